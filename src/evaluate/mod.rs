//! Decides whether a target holds from its objects' verdicts, and whether a link holds from its targets' states.

pub mod install;
mod link;
mod members;
mod objects;
pub mod probe;
mod related;
mod state;
#[cfg(test)]
mod tests;
mod version_range;

pub use link::LinkState;
pub use members::Members;
pub use objects::{Reading, UnservedKind};
pub use related::Related;
pub use state::{Collection, Progress, Restarts, Straggler, TargetState};
pub use version_range::VersionRange;
