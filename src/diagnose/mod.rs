//! Turns evidence into a cause, and into the diagnostics of a failure.
//!
//! Nothing here reads. Each function is given the evidence so far and says what else it wants, and is called again
//! once that has been read.

mod case;
mod event;
mod evidence;
mod lead;
mod notices;
mod report;
mod selection;
#[cfg(test)]
mod tests;
mod walk;
mod want;

pub use case::{Case, Suspect, Trouble};
pub use event::Event;
pub use evidence::{Answer, Evidence, Failure, Sample, Tail};
pub use notices::notices;
pub use report::Dossier;
pub use selection::{Selection, slim};
pub use walk::inquire;
pub use want::{LogWant, Want, Which};
