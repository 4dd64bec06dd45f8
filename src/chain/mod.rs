//! A gate's progress through its links, as a function of its spec, its status, what was observed and the time.
//!
//! `advance` is the entry point. `run` applies edits and retries, and moves from link to link. `link` takes one
//! `Observation` and may pass or fail the current link, using the windows and timers in `tracker`, `hold` and
//! `progress`. Under a `memberBudget`, `clocks` gives each member a deadline, and `members` reports them. `search` says
//! when to look for a cause, `explanation` stores what was found, and `kept` saves it from a TTL or a rollback. `rerun` compares
//! versions, and withholds a result or starts the next run. Last, `report` derives
//! the conditions and `size_limit` trims the status.

mod clocks;
mod explanation;
mod hold;
mod kept;
mod link;
mod members;
mod observation;
mod preflight;
mod progress;
mod report;
mod rerun;
mod run;
mod search;
mod size_limit;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::Arc;

pub use crate::evaluate::GapReason;
use jiff::{SignedDuration, Timestamp};
pub use observation::{Attempt, Observation, Remembered};
pub use preflight::{Preflight, Refusal};
pub use report::differs_only_in_messages;
pub use rerun::SETTLE;
pub use search::Priority;
pub use tracker::{LinkTracker, OpenWindow};

use crate::api::{GateEvent, Problem, Spec, Status};

/// What the gate's author asks for.
#[derive(Clone, Debug)]
pub struct Desired {
    pub plan: Result<Plan, Vec<Problem>>,
    /// Empty for a gate that is not stored.
    pub uid: String,
    pub namespace: String,
    pub generation: i64,
    pub retry: Option<String>,
    /// Its labels name a Kustomization.
    pub has_kustomization: bool,
}

/// A valid spec.
#[derive(Clone, Debug)]
pub struct Plan {
    pub spec: Arc<Spec>,
    pub digest: String,
}

impl Plan {
    pub fn new(spec: Arc<Spec>) -> Self {
        Self { digest: spec.digest(), spec }
    }
}

/// What the caller should do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Make a consistent read of the link's targets.
    Read,
    /// Gather evidence: a failure is decided, and is reported when the evidence comes.
    Evidence,
    /// Make a consistent read of the versions of all that the run has judged.
    Compare,
    /// Look for the cause, without delaying anything else.
    Search(Priority),
}

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    /// Events to publish once the status is stored.
    pub events: Vec<GateEvent>,
    /// The link to keep watch on. `None` when only an edit or a retry can change anything.
    pub attempt: Option<Attempt>,
    /// The link that failed under `Stop`. Only `Remembered` are taken for it.
    pub stopped: Option<Attempt>,
    /// The result whose versions to keep watch on. Its `link` is the number of links that have finished.
    pub followed: Option<Attempt>,
    pub action: Option<Action>,
    /// A target has just failed. Gather its evidence while it is there, without delaying anything else.
    pub captures_early: bool,
    /// While a window is open, any read must also show that the watches missed nothing.
    pub window: Option<OpenWindow>,
    /// When to call again if nothing is observed before.
    pub wake: Option<Timestamp>,
}

/// Brings `status` up to date. Losing `tracker` can delay a verdict, and can never cause a pass.
pub fn advance(
    desired: &Desired,
    status: &mut Status,
    tracker: &mut LinkTracker,
    observed: Option<(Attempt, Observation)>,
    now: Timestamp,
) -> Step {
    let now = as_stored(now);
    let may_grow = !matches!(observed, Some((_, Observation::Change(_) | Observation::Clue(_))));
    let mut step = Step::default();
    match &desired.plan {
        Err(problems) => {
            *tracker = LinkTracker::default();
            run::archive(status, now);
            step.events.extend(report::invalid(status, problems, desired.generation, now));
        }
        Ok(plan) => {
            let mut chain = Chain { spec: &plan.spec, desired, status, tracker, events: &mut step.events, now };
            chain.follow_desired(&plan.digest);
            chain.follow_source();
            if let Some((attempt, observation)) = observed {
                chain.observe(attempt, observation);
            }
            (step.action, step.wake) = chain.schedule_recheck(&plan.digest);
            step.followed = chain.followed_result();
            step.attempt = chain.open_attempt();
            step.stopped = chain.current_attempt().filter(|_| step.attempt.is_none());
            if let Some(attempt) = step.attempt {
                if step.action.is_none() {
                    let (action, wake) = chain.schedule(attempt.link);
                    (step.action, step.wake) = (action, wake.into_iter().chain(step.wake).min());
                }
                step.window = chain.open_window(attempt.link);
                step.captures_early = chain.begin_early_capture(attempt.link);
            }
            if plan.spec.diagnostics.as_ref().is_some_and(|settings| settings.log_lines() == 0) {
                status.remove_logs();
            }
            report::valid(status, &plan.spec, desired.generation, now);
        }
    }
    if desired.retry.is_some() {
        status.last_handled_retry.clone_from(&desired.retry);
    }
    if may_grow {
        size_limit::within_limit(status);
    }
    step
}

/// One call's working state.
struct Chain<'a> {
    spec: &'a Spec,
    desired: &'a Desired,
    status: &'a mut Status,
    tracker: &'a mut LinkTracker,
    events: &'a mut Vec<GateEvent>,
    now: Timestamp,
}

/// Rounds to the microseconds that status stores, so that a restart decides from the same times.
pub fn as_stored(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}

/// Rounds up to a microsecond, so that no wait is shorter than was asked.
fn after(start: Timestamp, wait: SignedDuration) -> Timestamp {
    let micros = i64::try_from((wait.as_nanos() + 999) / 1000).unwrap_or(i64::MAX);
    Timestamp::from_microsecond(start.as_microsecond().saturating_add(micros)).unwrap_or(Timestamp::MAX)
}
