//! Turns evidence into a cause.

mod case;

pub use case::{Case, Suspect, Trouble};

use crate::api::{Diagnostics, Notice};

/// The DiagnosticPods, DiagnosticEvents and DiagnosticReadFailed Events for a failure.
pub fn notices(_diagnostics: &Diagnostics) -> Vec<Notice> {
    Vec::new()
}
