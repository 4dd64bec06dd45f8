//! The hold: a wait that keeps a ready link from passing until its containers have shown that they stay up.
//! A command also holds for a gate whose result it cannot check.

use jiff::Timestamp;

use super::after;
use crate::evaluate::LinkState;

/// The hold as it was when the link was first ready. Pods that appear later do not lengthen it; a restart starts it
/// again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct HoldTimer {
    /// The `instances` of the state that it was taken from, and its end.
    first: Option<(u64, Timestamp)>,
    /// Its end by the latest ready state. `None` once every container has run for long enough.
    latest: Option<Timestamp>,
    /// How far past the deadline the link may go for it. It is extended only once.
    grace: Option<Timestamp>,
}

impl HoldTimer {
    /// Takes a state that is ready.
    pub fn track(&mut self, state: &LinkState) {
        self.latest = state.hold.as_ref().map(|hold| hold.until);
        self.first.take_if(|(instances, _)| *instances != state.instances);
    }

    /// Starts the hold, unless it is running. Only a read may: the watch of the pods can be behind their workload's.
    pub fn start(&mut self, state: &LinkState, now: Timestamp) {
        if self.first.is_none() {
            let end = state.hold.as_ref().map_or(now, |hold| hold.until.min(after(now, hold.length)));
            self.first = Some((state.instances, end));
        }
    }

    /// A read that begins before this cannot pass the link.
    pub fn end(&self) -> Timestamp {
        self.first.zip(self.latest).map_or(Timestamp::MIN, |((_, first), latest)| first.min(latest))
    }

    /// Also before the read that starts it.
    pub fn is_running(&self, now: Timestamp) -> bool {
        self.first.map_or(self.latest, |_| Some(self.end())) > Some(now)
    }

    /// For a link that only the hold has kept from passing. Says whether it may go on past its deadline.
    pub fn grant_grace(&mut self, deadline: Timestamp, began: Timestamp) -> bool {
        // The deadline may have been raised since the last time.
        let granted = self.grace.filter(|grace| *grace > deadline);
        self.grace = granted.or(Some(self.end()).filter(|end| *end > began));
        self.grace.is_some_and(|grace| began < grace)
    }

    pub fn grace(&self) -> Option<Timestamp> {
        self.grace
    }
}
