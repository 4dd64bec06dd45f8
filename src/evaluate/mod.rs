//! Decides whether a target holds from its objects' verdicts, and whether a link holds from its targets' states.

mod link;
mod members;
mod objects;
mod state;
#[cfg(test)]
mod tests;

pub use link::LinkState;
pub use members::Members;
pub use objects::{Reading, UnservedKind};
pub use state::{Collection, Progress, Straggler, TargetState};
