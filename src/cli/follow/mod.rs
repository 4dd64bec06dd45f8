//! Follows one gate in the cluster until it gives an answer, through outages and re-creation.

mod vigil;

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep, sleep_until};

pub use vigil::Patience;
use vigil::{Sight, Vigil};

use super::{Error, Exit, progress::Progress, remote::Remote};
use crate::{
    api::Gate,
    cluster::{Backoff, GateFilter, watch_gates},
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// What a state of the gate means to the one who waits.
#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Done(Exit),
    Running,
    /// The status is not about what is waited for, for this reason, and is not to be shown.
    NotYet(String),
}

/// Returns the state that ended the wait.
pub async fn follow(
    remote: &Remote,
    patience: Patience,
    mut progress: Option<&mut Progress>,
    mut judge: impl FnMut(&Gate) -> Result<Answer, Error>,
) -> Result<(Exit, Gate), Error> {
    let start = Instant::now();
    let mut vigil = Vigil::new(remote.full_name(), patience);
    let mut sights = Box::pin(sights(remote));
    loop {
        let sight = tokio::select! {
            biased;
            Some(sight) = sights.next() => sight,
            () = sleep_until(start + vigil.gives_up_at()) => return Err(vigil.give_up()),
            () = tick(progress.as_deref_mut()) => continue,
        };
        let answer = if let Sight::Gate(gate) = &sight { Some((judge(gate)?, gate)) } else { None };
        if let (Some(progress), Some((Answer::Running | Answer::Done(_), gate))) = (progress.as_deref_mut(), &answer) {
            progress.set_notice(None);
            progress.show(gate);
        }
        let not_yet = match answer {
            Some((Answer::Done(exit), gate)) => return Ok((exit, Gate::clone(gate))),
            Some((Answer::NotYet(why), _)) => Some(why),
            _ => None,
        };
        vigil.see(sight, not_yet, start.elapsed());
        if let Some(progress) = progress.as_deref_mut() {
            progress.set_notice(vigil.notice());
        }
    }
}

async fn tick(progress: Option<&mut Progress>) {
    match progress {
        Some(progress) => progress.tick().await,
        None => std::future::pending().await,
    }
}

/// After an error this lists again, since a watch that merely resumes would not show that contact is back.
fn sights(remote: &Remote) -> impl Stream<Item = Sight> {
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
                    return Some((Sight::Error(error), (open(), backoff, wait)));
                }
            }
        };
        Some((found.map_or(Sight::Missing, |gate| Sight::Gate(Box::new(gate))), (events, backoff, Duration::ZERO)))
    })
}
