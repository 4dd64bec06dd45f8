//! Follows one gate in the cluster until it gives an answer, through outages and re-creation.
//!
//! The loop here watches the gate and asks the caller whether each state is the answer. `deadline` is told of every
//! update, and decides when to give up and what to say then.

mod deadline;

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep, sleep_until};

pub use deadline::Timeouts;
use deadline::{GateUpdate, WaitDeadline};

use super::{Error, Exit, progress::ProgressView, remote::RemoteGate};
use crate::{
    api::Gate,
    cluster::{GateFilter, watch_gates},
    concurrency::Backoff,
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

/// Returns the state that ended the wait.
pub async fn follow(
    remote: &RemoteGate,
    timeouts: Timeouts,
    mut progress: Option<&mut ProgressView>,
    mut judge: impl FnMut(&Gate) -> Result<WaitState, Error>,
) -> Result<(Exit, Gate), Error> {
    let start = Instant::now();
    let mut deadline = WaitDeadline::new(remote.full_name(), timeouts);
    let mut updates = Box::pin(updates(remote));
    loop {
        let update = tokio::select! {
            biased;
            Some(update) = updates.next() => update,
            () = sleep_until(start + deadline.gives_up_at()) => return Err(deadline.give_up()),
            () = tick(progress.as_deref_mut()) => continue,
        };
        let answer = if let GateUpdate::Gate(gate) = &update { Some((judge(gate)?, gate)) } else { None };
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
                Ok(Event::Init) => {}
                Ok(Event::InitApply(gate)) => listed = Some(gate),
                Ok(Event::InitDone) => break listed,
                Ok(Event::Apply(gate)) => break Some(gate),
                Ok(Event::Delete(_)) => break None,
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
