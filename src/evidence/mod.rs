//! Makes the reads that `diagnose` asks for: in a search while a link waits, and in a capture when it fails.
//!
//! Nothing is cached. Gates share a read by asking for it before it begins, so evidence is never older than the
//! question, and only gates with the same rights share one.

mod capture;
mod lists;
mod logs;
mod regression;
mod search;
mod search_queue;
mod shared_list;

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, watch};

use self::{lists::Lists, logs::Logs, search_queue::SearchQueue};
use crate::{
    api::{Cause, Diagnostics},
    cluster::{ApiError, ReadError},
    concurrency::RateLimiter,
    diagnose::{EvidenceError, StuckLink},
    observe::{GateContext, Observers, SharedStates},
};

/// The request rate that all searches share.
const SEARCH_INTERVAL: Duration = Duration::from_millis(400);
/// So that a handful of gates need not wait at all.
const SEARCH_BURST: u32 = 50;

/// The link that evidence is wanted for.
pub struct EvidenceRequest {
    pub gate: GateContext,
    pub link: usize,
    pub states: SharedStates,
}

impl EvidenceRequest {
    /// The link as it stands now.
    fn stuck_link(&self) -> StuckLink {
        StuckLink::of(&self.gate.gate, &self.gate.spec, self.link, &self.states.lock())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SearchResult {
    Found(Cause),
    /// The evidence was read and shows no cause, so an earlier one is withdrawn.
    Nothing,
    /// A read failed in passing, so an earlier cause stands.
    Inconclusive,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    pub cause: Option<Cause>,
    pub diagnostics: Diagnostics,
}

/// One for the whole process.
pub struct Collector {
    observers: Arc<Observers>,
    search_rate: Arc<RateLimiter>,
    /// Held while waiting on `search_rate` to read earlier links, so that thousands of gates take one place in its
    /// queue.
    regression_turn: Mutex<()>,
    queue: SearchQueue,
    for_searches: Arc<Lists>,
    for_captures: Arc<Lists>,
    logs: Logs,
}

impl Collector {
    pub fn new(observers: Arc<Observers>) -> Arc<Self> {
        let search_rate = Arc::new(RateLimiter::new(SEARCH_INTERVAL, SEARCH_BURST));
        Arc::new(Self {
            observers,
            for_searches: Arc::new(Lists::new(Some(search_rate.clone()))),
            for_captures: Arc::new(Lists::new(None)),
            search_rate,
            regression_turn: Mutex::default(),
            queue: SearchQueue::default(),
            logs: Logs::default(),
        })
    }

    /// Looks for the cause of a link that is still waiting.
    pub async fn search(self: Arc<Self>, request: EvidenceRequest) -> SearchResult {
        let needs_reads = search::needs_reads(&request.stuck_link());
        let admission = if needs_reads { Some(self.queue.admit(&request.gate.gate.namespace).await) } else { None };
        let reader = self.observers.reader(&request.gate);
        // Boxed, since thousands of searches may be queueing above.
        let found = Box::pin(async { search::run(&self.for_searches, &reader, &request.stuck_link()).await }).await;
        drop(admission);
        Box::pin(self.or_regression(&request, found)).await
    }

    /// Gathers a failure's evidence in a task of its own, which goes on whatever happens to the gate. The receiver
    /// always holds what could be published now, with unanswered reads as TimedOut. It closes when the capture
    /// has ended, within 30 s.
    pub fn capture(self: Arc<Self>, request: EvidenceRequest) -> watch::Receiver<Diagnosis> {
        capture::spawn(self, request)
    }
}

impl From<ApiError> for EvidenceError {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Refused { code: 403, .. } => Self::Forbidden(error.to_string()),
            ApiError::TimedOut(_) | ApiError::Refused { code: 504, .. } => Self::TimedOut(error.to_string()),
            _ => Self::Error(error.to_string()),
        }
    }
}

impl From<ReadError> for EvidenceError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Forbidden(why) => Self::Forbidden(why),
            ReadError::Api(error) => error.into(),
        }
    }
}
