//! Makes the reads that `diagnose` asks for: in a search while a link waits, and in a capture when it fails.
//!
//! The `Collector` runs both. A `search` is admitted by the `search_queue`, reads at its lane's rate, and subscribes to
//! the `clues` that wake the next one. A `capture` reads at once, against the clock. Both list through `lists`, where
//! a `sampler` keeps the few objects that matter, and read container `logs`. If they find nothing deep, `regression`
//! checks the earlier links. `roots` reads once for `why`.
//!
//! No object is cached. Gates share a list by asking for it before it begins, so evidence is never older than the
//! question. Each gate's access is checked before it joins a list.

mod capture;
mod clues;
mod judge;
mod lists;
mod logs;
mod regression;
mod roots;
mod sampler;
mod search;
mod search_queue;

use std::{sync::Arc, time::Duration};

pub use clues::ClueSubscription;
use jiff::Timestamp;
pub use roots::{FoundRoot, Roots};
use tokio::sync::watch;

use self::{clues::ClueWatches, lists::Lists, logs::Logs, search_queue::SearchQueue};
use crate::{
    api::{Diagnostics, Explanation},
    chain::Priority,
    cluster::{ApiError, ReadError},
    concurrency::RateLimiter,
    diagnose::{EvidenceError, LinkView, StuckLink},
    evaluate::MemberGraph,
    observe::{GateContext, LinkObserver, Observers, SharedStates},
};

/// The request rate that routine searches share, which is all that a settled fleet makes.
const ROUTINE_INTERVAL: Duration = Duration::from_millis(600);
/// So that one search need not wait. With the poll for kinds, any 10 s stay under 5 requests a second.
const ROUTINE_BURST: u32 = 15;
/// The same for first searches, and for those that a clue has woken.
const PROMPT_INTERVAL: Duration = Duration::from_millis(20);
const PROMPT_BURST: u32 = 300;

/// The link that evidence is wanted for.
pub struct EvidenceRequest {
    pub gate: GateContext,
    pub link: usize,
    states: SharedStates,
    members: Option<Box<MemberGraph>>,
    advanced: Option<Timestamp>,
}

impl EvidenceRequest {
    pub fn new(gate: GateContext, observer: &LinkObserver) -> Self {
        let link = observer.attempt().link;
        let has_clocks = gate.spec.links[link].member_budget.is_some();
        let members = (has_clocks || observer.has_dependencies()).then(|| Box::new(observer.members(&gate)));
        Self { gate, link, states: observer.states(), members, advanced: observer.advanced() }
    }

    /// The link as it stands now.
    fn stuck_link(&self) -> StuckLink {
        let (GateContext { gate, spec, status }, states) = (&self.gate, self.states.lock());
        let view = LinkView {
            link: self.link,
            states: &states,
            members: self.members.as_deref(),
            advanced: self.advanced,
            is_exhaustive: false,
        };
        StuckLink::of(gate, spec, status, view)
    }
}

#[derive(Default)]
pub struct SearchResult {
    /// An empty one withdraws the last. `None` if a read failed temporarily, so that the last one is kept.
    pub explanation: Option<Explanation>,
    /// When time alone may change it.
    pub recheck_at: Option<Timestamp>,
    /// Tells when something else may have.
    pub clues: Option<ClueSubscription>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    pub explanation: Explanation,
    pub diagnostics: Diagnostics,
}

/// The searches of one priority. They never wait for those of the other.
struct Lane {
    rate: Arc<RateLimiter>,
    queue: SearchQueue,
    lists: Lists,
}

impl Lane {
    fn new(interval: Duration, burst: u32, groups_at_once: usize) -> Self {
        let rate = Arc::new(RateLimiter::new(interval, burst));
        Self { lists: Lists::new(Some(rate.clone())), queue: SearchQueue::new(groups_at_once), rate }
    }
}

/// One for the whole process.
pub struct Collector {
    observers: Arc<Observers>,
    prompt: Lane,
    routine: Lane,
    for_captures: Lists,
    logs: Logs,
    clues: ClueWatches,
}

impl Collector {
    pub fn new(observers: Arc<Observers>) -> Arc<Self> {
        Arc::new(Self {
            observers,
            prompt: Lane::new(PROMPT_INTERVAL, PROMPT_BURST, 12),
            routine: Lane::new(ROUTINE_INTERVAL, ROUTINE_BURST, 4),
            for_captures: Lists::new(None),
            logs: Logs::new(),
            clues: ClueWatches::default(),
        })
    }

    /// Looks for the cause of a link that is still waiting.
    ///
    /// Thousands of searches may be queueing, so all that comes after the queue is boxed.
    pub async fn search(self: Arc<Self>, request: Box<EvidenceRequest>, priority: Priority) -> Box<SearchResult> {
        let lane = if priority == Priority::Prompt { &self.prompt } else { &self.routine };
        let needs_reads = search::needs_reads(&request.stuck_link());
        let admission = if needs_reads { Some(lane.queue.admit(&request.gate.gate.namespace).await) } else { None };
        Box::pin(async {
            let mut found = self.search_now(lane, &request).await;
            drop(admission);
            if let Some(explanation) = found.explanation {
                found.explanation = Box::pin(self.or_regression(lane, &request, explanation)).await;
            }
            Box::new(found)
        })
        .await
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
