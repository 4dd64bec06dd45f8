//! The Events that a gate publishes.

use jiff::SignedDuration;

use super::{CauseReason, FailureReason, limits};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventReason {
    RunStarted,
    LinkPassed,
    LinkRecovered,
    GatePassed,
    CauseFound,
    LinkFailed,
    InvalidSpec,
    AccessMissing,
    SpecMistake,
    HealthScriptMissing,
    DiagnosticPods,
    DiagnosticEvents,
    DiagnosticReadFailed,
}

impl EventReason {
    pub fn is_warning(self) -> bool {
        !matches!(self, Self::RunStarted | Self::LinkPassed | Self::LinkRecovered | Self::GatePassed)
    }
}

impl std::fmt::Display for EventReason {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, out)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GateEvent {
    pub reason: EventReason,
    pub note: String,
    /// For the Events that end a link.
    pub link_end: Option<Box<LinkEnd>>,
}

/// How a link ended, for metrics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkEnd {
    pub spent: SignedDuration,
    pub budget: SignedDuration,
    pub failure: Option<FailureReason>,
    pub cause: Option<CauseReason>,
}

impl GateEvent {
    /// The note is made harmless, and cut to what the server accepts.
    pub fn new(reason: EventReason, note: &str) -> Self {
        Self { reason, note: text::truncate(text::block(note), limits::NOTE_BYTES), link_end: None }
    }
}
