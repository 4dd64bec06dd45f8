//! Follows one gate in the cluster until it gives an answer, through outages and re-creation.
//!
//! The loop here watches the gate and asks the caller whether each state is the answer. `deadline` is told of every
//! update, and decides when to give up and what to say then.

mod deadline;

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep, sleep_until};

pub use deadline::Timeouts;
use deadline::{GateUpdate, WaitDeadline};

use super::{Error, Exit, progress::ProgressView, remote::RemoteGate};
use crate::{
    api::Gate,
    chain::SETTLE,
    cluster::{GateChange, GateFilter, watch_gates},
    concurrency::{self, Backoff},
    observe::{Currency, Observers, compare_versions},
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// What a state of the gate means to the one who waits.
#[derive(Debug, PartialEq, Eq)]
pub enum WaitState {
    Done(Exit),
    Running,
    /// The status is not about what is waited for, for this reason, and is not to be shown.
    NotYet(String),
}

/// Returns the state that ended the wait. With `observers`, a result counts only if its versions are still there.
pub async fn follow(
    remote: &RemoteGate,
    timeouts: Timeouts,
    mut progress: Option<&mut ProgressView>,
    observers: Option<&Arc<Observers>>,
    mut judge: impl FnMut(&Gate) -> Result<WaitState, Error>,
) -> Result<(Exit, Gate), Error> {
    let start = Instant::now();
    let mut deadline = WaitDeadline::new(remote.full_name(), timeouts);
    let mut updates = Box::pin(updates(remote));
    let (mut doubted, mut may_advise) = (None::<DoubtedResult>, true);
    loop {
        let is_in_grace = doubted.as_ref().is_some_and(|it| it.counts_then);
        let (update, has_outlasted_doubt) = tokio::select! {
            biased;
            Some(update) = updates.next() => (update, false),
            () = sleep_until(start + deadline.gives_up_at()), if !is_in_grace => return Err(deadline.give_up()),
            () = concurrency::sleep_until(doubted.as_ref().map(|it| it.until)) => match doubted.take() {
                Some(result) => (GateUpdate::Gate(result.gate), result.counts_then),
                None => continue,
            },
            () = tick(progress.as_deref_mut()) => continue,
        };
        doubted = None;
        if matches!(update, GateUpdate::Missing)
            && std::mem::take(&mut may_advise)
            && let Some(progress) = progress.as_deref_mut()
            && let Some(advice) = remote.advice().await
        {
            progress.note(&[advice]);
        }
        let mut answer = if let GateUpdate::Gate(gate) = &update { Some((judge(gate)?, gate)) } else { None };
        if let (Some((state @ WaitState::Done(_), gate)), Some(observers)) = (&mut answer, observers)
            && !has_outlasted_doubt
            && let Some((why, counts_then)) = doubt(observers, gate).await
        {
            *state = WaitState::NotYet(why);
            doubted = Some(DoubtedResult {
                gate: Box::clone(gate),
                until: Instant::now() + SETTLE.unsigned_abs(),
                counts_then,
            });
        }
        if let (Some(progress), Some((WaitState::Running | WaitState::Done(_), gate))) =
            (progress.as_deref_mut(), &answer)
        {
            progress.set_notice(None);
            progress.show(gate);
        }
        let not_yet = match answer {
            Some((WaitState::Done(exit), gate)) => return Ok((exit, Gate::clone(gate))),
            Some((WaitState::NotYet(why), _)) => Some(why),
            _ => None,
        };
        deadline.observe(update, not_yet, start.elapsed());
        if let Some(progress) = progress.as_deref_mut() {
            progress.set_notice(deadline.notice());
        }
    }
}

/// A result that may be older than the objects.
struct DoubtedResult {
    gate: Box<Gate>,
    until: Instant,
    /// It counts if the gate has not changed by then. Otherwise the versions are compared again.
    counts_then: bool,
}

/// Why a result does not count yet, if it does not, and whether only time can tell.
async fn doubt(observers: &Arc<Observers>, gate: &Gate) -> Option<(String, bool)> {
    // A link can pass while the gate still gives its targets time to be applied.
    if let Some(end) = gate.status.recheck.as_ref().and_then(|recheck| recheck.not_before.as_ref()) {
        sleep(end.0.duration_since(Timestamp::now()).clamp(SignedDuration::ZERO, SETTLE).unsigned_abs()).await;
    }
    match Box::pin(compare_versions(observers, gate)).await {
        Currency::Unknown => Some((Currency::NOT_COMPARED.into(), true)),
        known => known.objection().map(|why| (why, false)),
    }
}

async fn tick(progress: Option<&mut ProgressView>) {
    match progress {
        Some(progress) => progress.tick().await,
        None => std::future::pending().await,
    }
}

/// After an error this lists again, since a watch that merely resumes would not show that contact is back.
fn updates(remote: &RemoteGate) -> impl Stream<Item = GateUpdate> {
    let open = || watch_gates(&remote.api, Some(&remote.namespace), GateFilter::Name(remote.name.clone())).boxed();
    stream::unfold((open(), Backoff::default(), Duration::ZERO), move |(mut events, mut backoff, wait)| async move {
        if !wait.is_zero() {
            sleep(wait).await;
        }
        let mut listed = None;
        let found = loop {
            match events.next().await? {
                Ok(GateChange::ListStarted) => {}
                Ok(GateChange::Listed(gate)) => listed = Some(gate),
                Ok(GateChange::ListEnded) => break listed,
                Ok(GateChange::Changed(gate)) => break Some(gate),
                Ok(GateChange::Deleted(_)) => break None,
                Err(error) => {
                    let wait = backoff.next_wait(LONGEST_BACKOFF, error.retry_after());
                    return Some((GateUpdate::Error(error), (open(), backoff, wait)));
                }
            }
        };
        Some((
            found.map_or(GateUpdate::Missing, |gate| GateUpdate::Gate(Box::new(gate))),
            (events, backoff, Duration::ZERO),
        ))
    })
}
