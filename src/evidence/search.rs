//! Reads what the walk asks for, a round at a time, until it asks for nothing more.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use super::{Collector, EvidenceRequest, Lane, SearchResult, lists::Lists};
use crate::{
    api::{Explanation, Status},
    cluster::Reader,
    diagnose::{
        ContainerLog, Evidence, EvidenceError, LogStep, ObjectQuery, StuckLink, Subset, WalkResult, find_cause,
        has_new_line,
    },
    observe::GateContext,
};

/// After a search that took longer, access is checked again, since it may have been revoked meanwhile.
const REVIEW_SLACK: Duration = Duration::from_secs(5);
/// Earlier rounds ask for reads that turn out not to matter. So many of those end the search.
const MOST_UNUSED_READS: usize = 192;
/// A node that does not answer must not hold up the cause.
pub(super) const LOG_TIMEOUT: Duration = Duration::from_secs(3);

pub fn needs_reads(link: &StuckLink) -> bool {
    step(link, &Evidence::default()).is_err()
}

impl Collector {
    /// The last walk, and all that was read for it.
    pub(super) async fn walk(&self, lists: &Lists, gate: &GateContext, link: &StuckLink) -> (WalkResult, Evidence) {
        let (reader, mut evidence) = (self.observers.reader(gate), Evidence::default());
        loop {
            let queries = match step(link, &evidence) {
                Ok(walked) => return (walked, evidence),
                Err(queries) => queries,
            };
            let read = |query| self.read_and_judge(lists, &reader, gate, query, |_| {});
            let answers = join_all(queries.iter().map(read)).await;
            evidence.lists.extend(queries.into_iter().zip(answers));
        }
    }

    pub(super) async fn search_now(&self, lane: &Lane, request: &EvidenceRequest) -> SearchResult {
        let (link, began) = (request.stuck_link(), Instant::now());
        let walk = self.walk(&lane.lists, &request.gate, &link).await;
        // Boxed, since a search spends most of its time above, beside hundreds of others.
        Box::pin(self.conclude(lane, request, &link, walk, began)).await
    }

    async fn conclude(
        &self,
        lane: &Lane,
        request: &EvidenceRequest,
        link: &StuckLink,
        (walked, evidence): (WalkResult, Evidence),
        began: Instant,
    ) -> SearchResult {
        let reader = self.observers.reader(&request.gate);
        let log_step = LogStep::of(link, &walked, Timestamp::now());
        let WalkResult { mut explanation, mut recheck_at, leads, is_inconclusive, .. } = walked;
        if began.elapsed() > REVIEW_SLACK && (explanation.cause.is_some() || explanation.waiting_on.is_some()) {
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
        match log_step {
            Some(LogStep::Read(log)) => {
                let stored = stored_log(&request.gate.status, &explanation);
                explanation.set_log(self.excerpt(lane, &reader, link, &log, stored).await);
            }
            Some(LogStep::WaitUntil(due)) => recheck_at = Some(recheck_at.map_or(due, |other| other.min(due))),
            Some(LogStep::Withhold(why)) => explanation.set_log(Err(why)),
            None => {}
        }
        SearchResult { explanation: (!is_inconclusive).then_some(explanation), recheck_at, clues }
    }

    /// A stored gate keeps the excerpt that it has, so that a growing log causes no status write. `run` reads it again.
    async fn excerpt(
        &self,
        lane: &Lane,
        reader: &Reader,
        link: &StuckLink,
        log: &ContainerLog,
        stored: Option<&String>,
    ) -> Result<Option<String>, String> {
        if link.is_stored && stored.is_some_and(|stored| !log.has_output_since(stored)) {
            return Ok(stored.cloned());
        }
        lane.rate.acquire(reader.tenant(), 1).await;
        let lines = link.settings.log_lines();
        let fresh = match timeout(LOG_TIMEOUT, self.logs.read(reader, &log.query, lines)).await {
            Ok(read) => log.excerpt(&read, lines)?,
            Err(_) => None,
        };
        Ok(fresh.filter(|fresh| stored.is_none_or(|stored| has_new_line(stored, fresh))).or(stored.cloned()))
    }
}

/// The log in the status, if the status has the same message as `found`.
fn stored_log<'a>(status: &'a Status, found: &Explanation) -> Option<&'a String> {
    let message = found.cause.as_ref().map(|it| &it.message).or(found.waiting_on.as_ref().map(|it| &it.message));
    let is_same_grade = status.cause.is_some() == found.cause.is_some();
    status.explanation().filter(|(stored, _)| is_same_grade && Some(*stored) == message)?.1
}

/// The result, or else what to read next.
fn step(link: &StuckLink, evidence: &Evidence) -> Result<WalkResult, Vec<ObjectQuery>> {
    let walked = find_cause(link, evidence, Timestamp::now());
    let wanted: Vec<_> = walked.queries.iter().filter(|query| !evidence.lists.contains_key(query)).cloned().collect();
    let is_over = wanted.is_empty() || evidence.lists.len() >= walked.queries.len() + MOST_UNUSED_READS;
    if is_over { Ok(walked) } else { Err(wanted) }
}
