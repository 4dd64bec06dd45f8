//! Waits for a kind to be served, or to be served otherwise.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::Target,
    cluster::{Reader, Resolution, Resource},
    concurrency::task,
};

/// The mean wait between two looks.
const ROUND: Duration = Duration::from_millis(1500);
/// How old discovery's answer may be. All gates share it, so this sets the rate of requests.
const DISCOVERY_AGE: Duration = Duration::from_secs(1);
/// A round that takes longer is no proof that the kind did not come and go.
const LONGEST_ROUND: Duration = Duration::from_secs(10);

/// Discovery cannot be watched, so this polls it, without waking the gate.
pub struct KindWatch {
    task: Option<AbortOnDropHandle<()>>,
    confirmed_at: Arc<Mutex<Instant>>,
}

impl KindWatch {
    pub fn start(reader: Reader, target: &Target, known: Resolution) -> Self {
        let (api_version, group, kind) = (target.api_version.clone(), target.group().to_owned(), target.kind.clone());
        let confirmed_at = Arc::new(Mutex::new(Instant::now()));
        let confirmed = confirmed_at.clone();
        let task = task::spawn(async move {
            let mut first = None;
            loop {
                sleep(ROUND.mul_f64(0.5 + fastrand::f64())).await;
                let Ok(kinds) = Box::pin(reader.discovery().kinds_in_group(&group, DISCOVERY_AGE)).await else {
                    return;
                };
                let is_unchanged = *first.get_or_insert_with(|| kinds.clone()) == kinds;
                let is_late = confirmed.lock().elapsed() > LONGEST_ROUND;
                if !is_unchanged || !agrees(&known, &kinds, &api_version, &kind) || is_late {
                    return;
                }
                *confirmed.lock() = Instant::now();
            }
        });
        Self { task: Some(task), confirmed_at }
    }

    /// Returns once, when the kind should be resolved again. Cancel-safe.
    pub async fn changed(&mut self) {
        task::join(&mut self.task).await;
    }

    /// When the kind was last seen to be as it was known.
    pub fn confirmed_at(&self) -> Instant {
        *self.confirmed_at.lock()
    }
}

fn agrees(known: &Resolution, kinds: &[Arc<Resource>], api_version: &str, kind: &str) -> bool {
    let versions: Vec<_> = kinds.iter().filter(|it| it.kind == kind).map(|it| it.api_version.as_str()).collect();
    match known {
        Resolution::Served(_) | Resolution::NotListable => versions.contains(&api_version),
        Resolution::OtherVersion(_) => !versions.is_empty() && !versions.contains(&api_version),
        Resolution::NearMiss(_) => !versions.contains(&api_version),
        Resolution::Unserved => versions.is_empty(),
    }
}
