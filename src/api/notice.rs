//! The Events that a gate publishes.

use super::limits;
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
}

impl Notice {
    /// The note is made harmless, and cut to what the server accepts.
    pub fn new(reason: NoticeReason, note: &str) -> Self {
        Self { reason, note: text::truncate(text::block(note), limits::NOTE_BYTES) }
    }
}
