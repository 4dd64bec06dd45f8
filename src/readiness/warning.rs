//! What passed without the usual check.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WarningKind {
    /// What runs may not be what was deployed.
    OtherVersion,
    /// It could be broken, and nothing shows whether it is.
    NotChecked,
    NothingToWaitFor,
    /// The object is ready, but what is behind it could not be seen.
    PartlyChecked,
    /// It was not checked, and its kind has no status to check.
    NoStatus,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// Such as `Job/migrate`. Empty until `about` fills it in.
    pub object: String,
    pub message: String,
}

impl Warning {
    pub fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, object: String::new(), message: message.into() }
    }

    /// Names the object, unless the warning already names one beneath it.
    pub fn about(self, object: impl fmt::Display) -> Self {
        if self.object.is_empty() { Self { object: object.to_string(), ..self } } else { self }
    }

    pub fn is_not_checked(&self) -> bool {
        matches!(self.kind, WarningKind::NotChecked | WarningKind::NoStatus)
    }
}

/// `DaemonSet/agent: matches no node`.
impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.object, self.message)
    }
}
