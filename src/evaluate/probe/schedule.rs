//! When a probe is tried.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Link, LinkStatus},
    health::Why,
};

const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
/// Under the 5 s that are promised, since a timer fires late and never early.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_millis(4500);
/// The pause grows to this part of the time that the link has waited.
const PART_OF_WAIT: i32 = 20;
/// Tries are frequent for this long before the last moment at which a stability window can begin.
const LAST_STRETCH: SignedDuration = SignedDuration::from_secs(10);

/// The times of the probe's link.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Schedule {
    pub started: Timestamp,
    pub deadline: Timestamp,
    pub stable_for: SignedDuration,
}

impl Schedule {
    pub fn of(link: &Link, status: Option<&LinkStatus>) -> Self {
        let started = status.and_then(|it| it.started_at.as_ref()).map(|time| time.0).unwrap_or_default();
        let deadline = status.and_then(|it| it.deadline.as_ref()).map_or(started, |time| time.0);
        Self { started, deadline, stable_for: link.stable_for() }
    }

    /// From the beginning of a try that gave `why` to the beginning of the next. `None` if only a read asks for another.
    pub fn pause(&self, began: Timestamp, why: Why) -> Option<SignedDuration> {
        let is_precondition = self.deadline == self.started;
        let is_last_stretch = self.has_time_for_window(began) && self.spare_time(began) < LAST_STRETCH;
        if is_precondition && !why.is_unknown() {
            None
        } else if is_last_stretch || (why == Why::Ready && !self.stable_for.is_zero()) {
            Some(SHORTEST_PAUSE)
        } else {
            Some((began.duration_since(self.started) / PART_OF_WAIT).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
        }
    }

    /// Whether the link has a stability window, and one that began then would end within the budget.
    pub fn has_time_for_window(&self, from: Timestamp) -> bool {
        !self.stable_for.is_zero() && !self.spare_time(from).is_negative()
    }

    fn spare_time(&self, from: Timestamp) -> SignedDuration {
        self.deadline.duration_since(from) - self.stable_for
    }
}
