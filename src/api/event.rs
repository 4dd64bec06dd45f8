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
    DiagnosticPods,
    DiagnosticEvents,
    DiagnosticReadFailed,
}

impl EventReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RunStarted => "RunStarted",
            Self::LinkPassed => "LinkPassed",
            Self::LinkRecovered => "LinkRecovered",
            Self::GatePassed => "GatePassed",
            Self::CauseFound => "CauseFound",
            Self::LinkFailed => "LinkFailed",
            Self::InvalidSpec => "InvalidSpec",
            Self::AccessMissing => "AccessMissing",
            Self::SpecMistake => "SpecMistake",
            Self::DiagnosticPods => "DiagnosticPods",
            Self::DiagnosticEvents => "DiagnosticEvents",
            Self::DiagnosticReadFailed => "DiagnosticReadFailed",
        }
    }

    pub fn is_warning(self) -> bool {
        !matches!(self, Self::RunStarted | Self::LinkPassed | Self::LinkRecovered | Self::GatePassed)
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
