//! A gate's progress through its links, as a function of its spec, its status, what was observed and the time.

mod fit;
mod link;
mod memory;
mod observation;
mod report;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
pub use memory::Memory;
pub use observation::{Attempt, Finding, Holding, Notes, Observation};
pub use report::differs_only_in_words;

use crate::api::{Notice, Problem, Spec, Status};

/// What the gate's author asks for.
#[derive(Clone, Debug)]
pub struct Intent {
    pub plan: Result<Plan, Vec<Problem>>,
    pub generation: i64,
    pub retry: Option<String>,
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
pub enum Want {
    /// Make a consistent read of the link's targets.
    Read,
    /// Gather evidence: a failure is decided, and is reported when the evidence comes.
    Evidence,
    /// Look for the cause, without holding up anything else.
    Cause,
}

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    /// Events to publish once the status is stored.
    pub notices: Vec<Notice>,
    /// The link to keep watch on. `None` when only an edit or a retry can change anything.
    pub attempt: Option<Attempt>,
    /// The link that failed under `Stop`. Only `Notes` are taken for it.
    pub stopped: Option<Attempt>,
    pub want: Option<Want>,
    /// A window of `stableFor` or `failAfter` is open, so any read must also show that the watches missed nothing.
    pub vouch: bool,
    /// When to call again if nothing is observed before.
    pub wake: Option<Timestamp>,
}

/// Brings `status` up to date. Losing `memory` can delay a verdict, and can never cause a pass.
pub fn advance(
    intent: &Intent,
    status: &mut Status,
    memory: &mut Memory,
    observed: Option<(Attempt, Observation)>,
    now: Timestamp,
) -> Step {
    let now = as_stored(now);
    let may_grow = !matches!(observed, Some((_, Observation::Change(_))));
    let mut step = Step::default();
    match &intent.plan {
        Err(problems) => {
            *memory = Memory::default();
            run::archive(status, now);
            step.notices.extend(report::invalid(status, problems, intent.generation, now));
        }
        Ok(plan) => {
            let mut chain = Chain { spec: &plan.spec, status, memory, notices: &mut step.notices, now };
            chain.follow_intent(&plan.digest, intent.retry.as_ref());
            if let Some((attempt, observation)) = observed {
                chain.observe(attempt, observation);
            }
            step.attempt = chain.open_attempt();
            step.stopped = chain.current_attempt().filter(|_| step.attempt.is_none());
            if let Some(attempt) = step.attempt {
                (step.want, step.wake) = chain.schedule(attempt.link);
                step.vouch = chain.is_counting(attempt.link);
            }
            report::valid(status, &plan.spec, intent.generation, now);
        }
    }
    if intent.retry.is_some() {
        status.last_handled_retry.clone_from(&intent.retry);
    }
    if may_grow {
        fit::within_limit(status);
    }
    step
}

/// One call's working state.
struct Chain<'a> {
    spec: &'a Spec,
    status: &'a mut Status,
    memory: &'a mut Memory,
    notices: &'a mut Vec<Notice>,
    now: Timestamp,
}

/// Status holds microseconds, and what is decided must be what is read back.
pub fn as_stored(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}

/// Rounds up to a microsecond, so that no wait is shorter than was asked.
fn after(start: Timestamp, wait: SignedDuration) -> Timestamp {
    let micros = i64::try_from((wait.as_nanos() + 999) / 1000).unwrap_or(i64::MAX);
    Timestamp::from_microsecond(start.as_microsecond().saturating_add(micros)).unwrap_or(Timestamp::MAX)
}
