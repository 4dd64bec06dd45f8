//! Reads what the walk asks for, a round at a time, until it asks for nothing more.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use super::{Audience, Collector, EvidenceRequest, Lane, SearchResult};
use crate::{
    api::{Explanation, Status},
    cluster::Reader,
    diagnose::{Evidence, EvidenceError, EvidenceQuery, LogQuery, StuckLink, Subset, WalkResult, find_cause},
};

/// A search that takes longer may have begun on an access review that is now too old to reveal anything on.
const REVIEW_SLACK: Duration = Duration::from_secs(5);
/// The walk changes its mind as answers arrive, so this is more than it ever looks at in the end.
const MOST_READS: usize = 192;
/// A node that does not answer must not hold up the cause.
const LOG_TIMEOUT: Duration = Duration::from_secs(3);

pub fn needs_reads(link: &StuckLink) -> bool {
    step(link, &Evidence::default()).is_err()
}

impl Collector {
    pub(super) async fn search_now(&self, lane: &Lane, request: &EvidenceRequest) -> SearchResult {
        let (reader, link, began) = (self.observers.reader(&request.gate), request.stuck_link(), Instant::now());
        let mut evidence = Evidence::default();
        let walked = loop {
            let queries = match step(&link, &evidence) {
                Ok(walked) => break walked,
                Err(queries) => queries,
            };
            let answers = join_all(queries.iter().map(|query| lane.lists.read(&reader, query, |_| {}))).await;
            evidence.lists.extend(queries.into_iter().zip(answers));
        };
        let WalkResult { mut explanation, log, recheck_at, leads, is_inconclusive, .. } = walked;
        if began.elapsed() > REVIEW_SLACK && explanation != Explanation::default() {
            let read = evidence
                .lists
                .iter()
                .filter(|(query, answer)| answer.is_ok() && !matches!(query.subset, Subset::KindsIn(_)));
            for (query, _) in read {
                match lane.lists.authorized(&reader, query).await {
                    Ok(_) => {}
                    Err(EvidenceError::Forbidden(_)) => {
                        return SearchResult { explanation: Some(Explanation::default()), ..SearchResult::default() };
                    }
                    Err(_) => return SearchResult::default(),
                }
            }
        }
        drop(evidence);
        let clues = self.clues.subscribe(&self.observers, leads);
        let shows_log = link.settings.log_lines() > 0 && (explanation.cause.is_some() || self.shows_slow_logs(&link));
        if let Some(query) = log.filter(|_| shows_log && !is_inconclusive) {
            let query = LogQuery { lines: query.lines.min(link.settings.log_lines()), ..query };
            let stored = stored_log(&request.gate.status, &explanation);
            let text = match stored.filter(|_| self.audience == Audience::Cluster) {
                Some(kept) => Some(kept.clone()),
                None => self.excerpt(lane, &reader, &query).await.or(stored.cloned()),
            };
            explanation.log_mut().into_iter().for_each(|log| log.clone_from(&text));
        }
        SearchResult { explanation: (!is_inconclusive).then_some(explanation), recheck_at, clues }
    }

    async fn excerpt(&self, lane: &Lane, reader: &Reader, query: &LogQuery) -> Option<String> {
        lane.rate.acquire(1).await;
        timeout(LOG_TIMEOUT, self.logs.read(reader, query)).await.ok()?.ok()?.excerpt()
    }
}

/// The log that stands beside the same words. It is kept, so that a log that moves on causes no write.
fn stored_log<'a>(status: &'a Status, found: &Explanation) -> Option<&'a String> {
    let message = found.cause.as_ref().map(|it| &it.message).or(found.waiting_on.as_ref().map(|it| &it.message));
    let is_same_grade = status.cause.is_some() == found.cause.is_some();
    status.explanation().filter(|(stored, _)| is_same_grade && Some(*stored) == message)?.1
}

/// The result, or else what to read next.
fn step(link: &StuckLink, evidence: &Evidence) -> Result<WalkResult, Vec<EvidenceQuery>> {
    let mut walked = find_cause(link, evidence, Timestamp::now());
    walked.queries.retain(|query| !evidence.lists.contains_key(query));
    if walked.queries.is_empty() || evidence.lists.len() >= MOST_READS { Ok(walked) } else { Err(walked.queries) }
}
