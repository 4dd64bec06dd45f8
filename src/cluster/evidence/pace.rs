//! The request rate that all searches share.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

const INTERVAL: Duration = Duration::from_millis(333);
/// Requests that can be saved up, so that a handful of gates need not wait at all.
const BURST: u32 = 50;

#[derive(Default)]
pub struct Pace {
    /// When all that was taken will have been earned. The lock is fair, and so is also the queue.
    paid_until: Mutex<Option<Instant>>,
    aside: Mutex<()>,
}

impl Pace {
    pub async fn take(&self, requests: usize) {
        let mut paid_until = self.paid_until.lock().await;
        let now = Instant::now();
        let owed_from = paid_until.map_or(now, |until| until.max(now));
        if owed_from > now + INTERVAL * BURST {
            sleep_until(owed_from - INTERVAL * BURST).await;
        }
        *paid_until = Some(owed_from + INTERVAL * u32::try_from(requests).unwrap_or(BURST));
    }

    /// For callers that come in thousands. Together they hold one place in the queue.
    pub async fn take_aside(&self, requests: usize) {
        let _place = self.aside.lock().await;
        self.take(requests).await;
    }
}
