//! The Events that a gate publishes.

use jiff::SignedDuration;

use super::{CauseReason, FailureReason, limits};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeReason {
    RunStarted,
    LinkPassed,
    LinkRecovered,
    GatePassed,
    CauseFound,
    LinkFailed,
    InvalidSpec,
    DiagnosticPods,
    DiagnosticEvents,
    DiagnosticReadFailed,
}

impl NoticeReason {
    pub fn is_warning(self) -> bool {
        !matches!(self, Self::RunStarted | Self::LinkPassed | Self::LinkRecovered | Self::GatePassed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: NoticeReason,
    pub note: String,
    /// For the Events that end a link.
    pub ending: Option<Box<Ending>>,
}

/// How a link ended, for metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub spent: SignedDuration,
    pub budget: SignedDuration,
    pub failure: Option<FailureReason>,
    pub cause: Option<CauseReason>,
}

impl Notice {
    /// The note is made harmless, and cut to what the server accepts.
    pub fn new(reason: NoticeReason, note: &str) -> Self {
        Self { reason, note: text::truncate(text::block(note), limits::NOTE_BYTES), ending: None }
    }
}
