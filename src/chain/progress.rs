//! Measures the watched time in which a link has not advanced, for `noProgressFor`.

use jiff::{SignedDuration, Timestamp};

use super::after;
use crate::{evaluate::LinkState, health::Why};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct IdleTimer {
    advances: u64,
    /// Before `running_since`.
    elapsed: SignedDuration,
    /// `None` while the targets are ready, or cannot be seen.
    running_since: Option<Timestamp>,
}

impl IdleTimer {
    pub fn track(&mut self, state: &LinkState, now: Timestamp) {
        if state.progress.advances != self.advances {
            *self = Self { advances: state.progress.advances, ..Self::default() };
        }
        if state.is_ready() || matches!(state.why, Why::Forbidden | Why::TooManyMembers | Why::NoRoom) {
            self.elapsed += self.running_since.take().map(|since| now.duration_since(since)).unwrap_or_default();
        } else {
            self.running_since.get_or_insert(now);
        }
    }

    /// When it reaches `limit`, if it is running.
    pub fn end(&self, limit: SignedDuration) -> Option<Timestamp> {
        Some(after(self.running_since?, (limit - self.elapsed).max(SignedDuration::ZERO)))
    }
}
