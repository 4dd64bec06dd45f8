//! Reads what the walk asks for, a round at a time, until it asks for nothing more.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{Search, lists::Lists};
use crate::{
    cluster::Reader,
    diagnose::{Case, Evidence, Failure, Want, inquire},
};

/// A search that takes longer may have begun on an access review that is now too old to reveal anything on.
const REVIEW_SLACK: Duration = Duration::from_secs(5);
/// The walk changes its mind as answers arrive, so this is more than it ever looks at in the end.
const MOST_READS: usize = 96;

pub fn without_reading(case: &Case) -> Option<Search> {
    step(case, &Evidence::default()).ok()
}

pub async fn run(lists: &Arc<Lists>, reader: &Reader, case: &Case) -> Search {
    let began = Instant::now();
    let mut evidence = Evidence::default();
    let search = loop {
        let wants = match step(case, &evidence) {
            Ok(search) => break search,
            Err(wants) => wants,
        };
        let answers = join_all(wants.iter().map(|want| lists.read(reader, want, |_| {}))).await;
        evidence.lists.extend(wants.into_iter().zip(answers));
    };
    if began.elapsed() > REVIEW_SLACK && matches!(search, Search::Found(_)) {
        for (want, _) in evidence.lists.iter().filter(|(_, answer)| answer.is_ok()) {
            match lists.authorized(reader, want).await {
                Ok(_) => {}
                Err(Failure::Forbidden(_)) => return Search::Nothing,
                Err(_) => return Search::Inconclusive,
            }
        }
    }
    search
}

/// The result, or else what to read next.
fn step(case: &Case, evidence: &Evidence) -> Result<Search, Vec<Want>> {
    let inquiry = inquire(case, evidence, Timestamp::now());
    let mut wants = inquiry.wants;
    wants.retain(|want| !evidence.lists.contains_key(want));
    if !wants.is_empty() && evidence.lists.len() < MOST_READS {
        return Err(wants);
    }
    Ok(if inquiry.is_doubtful { Search::Inconclusive } else { inquiry.cause.map_or(Search::Nothing, Search::Found) })
}
