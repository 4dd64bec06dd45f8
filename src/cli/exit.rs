//! How a command ends.

use std::process::ExitCode;

/// The end of a command that has said all there is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Passed, or valid.
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Unreachable = 3,
}

/// The end of a command that could not finish. `main` makes the message harmless and prints it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Unreachable(String),
}

impl Error {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Failed(_) => Exit::Failure,
            Self::BadInput(_) => Exit::BadInput,
            Self::Unreachable(_) => Exit::Unreachable,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
