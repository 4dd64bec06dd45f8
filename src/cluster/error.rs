//! The ways in which a call or a read fails.

use std::{error::Error, time::Duration};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer within {}s", .0.as_secs())]
    TimedOut(Duration),
    #[error("{message} (HTTP {code})")]
    Refused { code: u16, message: String, retry_after: Option<Duration> },
    /// They could not be read, or a credential plugin failed.
    #[error("{0}")]
    Credentials(String),
    /// The kubeconfig, or the server that it names, has yet to come into being.
    #[error("{0}")]
    Unconnected(String),
    #[error("the API server is still starting")]
    Starting,
    /// Larger than the caller allows. Users see this only for a list that cannot be paged, whose limit is 16 MiB.
    #[error("the API server's answer is larger than 16 MiB, and it does not split it into pages")]
    TooLarge,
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

    /// Whether this says nothing about what was asked for: the server is unreachable, directly or behind a load balancer,
    /// or the caller's credentials have run out.
    pub fn is_unavailable(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_)
                | Self::TimedOut(_)
                | Self::Starting
                | Self::Unconnected(_)
                | Self::Credentials(_)
                | Self::Refused { code: 401 | 502..=504, .. }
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

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let seconds = status.details.as_ref().map(|details| details.retry_after_seconds.into());
                let message = crate::text::line(&status.message, 1024);
                Self::Refused { code: status.code, message, retry_after: seconds.map(Duration::from_secs) }
            }
            kube::Error::SerdeError(error) => error.into(),
            kube::Error::Service(error) => match error.downcast::<Self>() {
                Ok(from_transport) => *from_transport,
                Err(other) => Self::Unreachable(with_causes(&*other)),
            },
            other => Self::Unreachable(with_causes(&other)),
        }
    }
}

/// An error's text, followed by what its causes add.
pub fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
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
