//! The ways in which a call or a read fails.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {}s", .0.as_secs())]
    TimedOut(Duration),
    #[error("{message} (HTTP {code})")]
    Refused { code: u16, message: String, retry_after: Option<Duration> },
    #[error("the API server is still starting")]
    Starting,
    #[error("cannot decode the API server's answer: {0}")]
    Malformed(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether this is what a server that is away would give, directly or behind a load balancer.
    pub fn is_absence(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::TimedOut(_) | Self::Starting | Self::Refused { code: 502..=504, .. }
        )
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

impl From<serde_json::Error> for ApiError {
    // Only the position: serde's own text can quote the body, which may hold a Secret.
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(format!("{:?} error at byte {}", error.classify(), error.column()))
    }
}

/// Why a gate could not see something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// Says what was refused and how to grant it.
    #[error("{0}")]
    Forbidden(String),
    #[error(transparent)]
    Api(#[from] ApiError),
}
