//! When to look again at a target that no watch covers.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

use super::{
    Task,
    probe::{Probe, Sight},
};
use crate::{
    api::limits,
    cluster::{Backoff, ReadError},
};

/// How old shared discovery may be when it decides nothing.
pub const GLANCE_AGE: Duration = Duration::from_secs(1);
const TURN: Duration = Duration::from_millis(50);
const REREADS_AT_ONCE: usize = 200;
const LONGEST_REREAD: Duration = Duration::from_secs(1);
/// Backoff starts afresh after this much calm.
const CALM: Duration = Duration::from_secs(30);

/// Spaces out the routine polls of all gates, so that many refused ones cannot flood the API server.
#[derive(Default)]
pub struct Turns(Mutex<Option<Instant>>);

impl Turns {
    fn take(&self, now: Instant) -> Instant {
        let mut next = self.0.lock();
        let turn = next.map_or(now, |next| next.max(now));
        *next = Some(turn + TURN);
        turn
    }
}

/// Lets the gates that lost their watches read again a few hundred at a time. A read holds nearly as much memory as
/// its gate, and a restart of the API server ends every watch at once.
pub struct Rereads(Arc<Semaphore>);

impl Default for Rereads {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REREADS_AT_ONCE)))
    }
}

impl Rereads {
    /// The place is held until the task is dropped, or runs out, so that reads that hang hold up no others for long.
    pub async fn enter(&self) -> Task<()> {
        let place = Box::pin(self.0.clone().acquire_owned()).await;
        Task::spawn(async move {
            tokio::time::sleep(LONGEST_REREAD).await;
            drop(place);
        })
    }
}

#[derive(Clone, Copy)]
struct Need {
    longest_wait: Duration,
    retry_after: Option<Duration>,
    takes_turns: bool,
}

fn need(probe: &Probe) -> Option<Need> {
    let (seconds, takes_turns) = match &probe.sight {
        Sight::Unread | Sight::Refused(ReadError::Api(_)) => (8, false),
        Sight::Refused(ReadError::Forbidden(_)) => (15, true),
        // These polls look at shared discovery first, and so cost nothing for each gate.
        Sight::Unserved(_) => (2, false),
        Sight::Listed(listing) if listing.members.count() > limits::SET_MEMBERS => (300, true),
        Sight::Listed(_) if probe.subscription.is_none() => (2, true),
        Sight::Listed(listing) if listing.members.depends_on_time => (5, true),
        Sight::Listed(_) => return None,
    };
    let retry_after = match &probe.sight {
        Sight::Refused(ReadError::Api(error)) => error.retry_after(),
        Sight::Listed(_) => Some(Duration::from_secs(seconds / 2)),
        _ => None,
    };
    Some(Need { longest_wait: Duration::from_secs(seconds), retry_after, takes_turns })
}

pub fn needs_polling(probe: &Probe) -> bool {
    need(probe).is_some()
}

#[derive(Default)]
pub struct Poll {
    due: Option<Instant>,
    /// The longest wait of the need that `due` was set for.
    patience: Duration,
    awaits_turn: bool,
    last: Option<Instant>,
    backoff: Backoff,
}

impl Poll {
    /// Sets the time of the next poll, if `probes` need one and none is set.
    pub fn plan(&mut self, probes: &[Probe]) -> Option<Instant> {
        let Some(need) = probes.iter().filter_map(need).min_by_key(|need| (need.takes_turns, need.longest_wait)) else {
            self.due = None;
            return None;
        };
        if self.due.is_none() || need.longest_wait < self.patience {
            let now = Instant::now();
            let is_calm = self.last.is_none_or(|last| now - last > CALM);
            if is_calm {
                self.backoff.reset();
            }
            // Gates that lost the same watch read together, so that one list serves them all.
            let at_once = is_calm && probes.iter().any(|probe| matches!(probe.sight, Sight::Unread));
            let wait =
                if at_once { Duration::ZERO } else { self.backoff.next_wait(need.longest_wait, need.retry_after) };
            (self.due, self.patience, self.awaits_turn) = (Some(now + wait), need.longest_wait, need.takes_turns);
        }
        self.due
    }

    /// Says whether to poll now.
    pub fn fire(&mut self, turns: &Turns) -> bool {
        let now = Instant::now();
        if self.due.is_some_and(|due| due <= now) && std::mem::take(&mut self.awaits_turn) {
            self.due = Some(turns.take(now));
        }
        let fires = self.due.take_if(|due| *due <= now).is_some();
        if fires {
            self.last = Some(now);
        }
        fires
    }
}
