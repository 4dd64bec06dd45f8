//! Reads what the walk asks for, a round at a time, until it asks for nothing more.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{SearchResult, lists::Lists};
use crate::{
    cluster::Reader,
    diagnose::{Evidence, EvidenceError, EvidenceQuery, StuckLink, find_cause},
};

/// A search that takes longer may have begun on an access review that is now too old to reveal anything on.
const REVIEW_SLACK: Duration = Duration::from_secs(5);
/// The walk changes its mind as answers arrive, so this is more than it ever looks at in the end.
const MOST_READS: usize = 96;

pub fn needs_reads(link: &StuckLink) -> bool {
    step(link, &Evidence::default()).is_err()
}

pub async fn run(lists: &Arc<Lists>, reader: &Reader, link: &StuckLink) -> SearchResult {
    let began = Instant::now();
    let mut evidence = Evidence::default();
    let search = loop {
        let queries = match step(link, &evidence) {
            Ok(search) => break search,
            Err(queries) => queries,
        };
        let answers = join_all(queries.iter().map(|query| lists.read(reader, query, |_| {}))).await;
        evidence.lists.extend(queries.into_iter().zip(answers));
    };
    if began.elapsed() > REVIEW_SLACK && matches!(search, SearchResult::Found(_)) {
        for (query, _) in evidence.lists.iter().filter(|(_, answer)| answer.is_ok()) {
            match lists.authorized(reader, query).await {
                Ok(_) => {}
                Err(EvidenceError::Forbidden(_)) => return SearchResult::Nothing,
                Err(_) => return SearchResult::Inconclusive,
            }
        }
    }
    search
}

/// The result, or else what to read next.
fn step(link: &StuckLink, evidence: &Evidence) -> Result<SearchResult, Vec<EvidenceQuery>> {
    let walked = find_cause(link, evidence, Timestamp::now());
    let mut queries = walked.queries;
    queries.retain(|query| !evidence.lists.contains_key(query));
    if !queries.is_empty() && evidence.lists.len() < MOST_READS {
        return Err(queries);
    }
    Ok(if walked.is_inconclusive {
        SearchResult::Inconclusive
    } else {
        walked.cause.map_or(SearchResult::Nothing, SearchResult::Found)
    })
}
