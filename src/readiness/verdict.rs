//! How far something is from being ready, and why.

use serde::{Deserialize, Serialize};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verdict {
    Ready,
    Progressing,
    Degraded,
    Failed,
}

/// The reason for a verdict on an object or a target. Code decides by this, never by a message's wording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Why {
    Ready,
    /// Its status describes an older spec.
    StaleGeneration,
    /// By `require`, `atRevision` or an applier's source, the version that is waited for has not arrived.
    RequireUnmet,
    /// Its rule or check is not met.
    Unhealthy,
    /// It waits for the objects that it depends on.
    Blocked,
    /// Its status, if it has one, shows nothing that a rule can read.
    NoRule,
    /// It should be absent.
    StillPresent,
    /// A named object does not exist, or a set has no members.
    Missing,
    /// An install's Job is gone, and had failed or not finished.
    JobDeleted,
    /// A set has no members, because all its pods have finished.
    AllFinished,
    /// A Service has no ready endpoint for a port, or lacks the port.
    NoEndpoint,
    /// A set has too few or too many members.
    WrongCount,
    /// A set or an install is too large to be read.
    TooManyMembers,
    /// Its members do not fit in the memory that is free now.
    NoRoom,
    /// The kind is not served, or not as it was written.
    Unserved,
    Forbidden,
    /// The read failed though the API server answers, as when an aggregated API is down.
    Unreadable,
    /// The API server does not answer.
    Unreachable,
}

impl Why {
    /// Whether the target was not seen, so it is not known whether it is ready.
    pub fn is_unknown(self) -> bool {
        matches!(self, Self::TooManyMembers | Self::NoRoom | Self::Unserved | Self::Forbidden) || self.is_read_failure()
    }

    /// Such an object is named after all that are stuck by themselves: first the missing, and then the blocked.
    pub fn lateness(self) -> u8 {
        match self {
            Self::Missing => 1,
            Self::Blocked => 2,
            _ => 0,
        }
    }

    /// Whether a read failed, which may be temporary.
    pub fn is_read_failure(self) -> bool {
        matches!(self, Self::Unreadable | Self::Unreachable)
    }
}
