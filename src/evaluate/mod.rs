//! Decides whether a target is ready from its objects' verdicts, and a link from its targets' states.
//!
//! `members` keeps the verdicts of one list, and `objects` gives their `TargetState`. `graph` combines the states of all
//! the lists that a target leads to: `related` adds what each object rests on, and `install` adds up the members.
//! `link` combines a link's targets. `fold` decides when such a combined state is reported. `versions` tells whether
//! what a link judged is still what is there. `member` gathers the objects of all a link's targets, and `dependencies`
//! tells which of them wait for which. `survey` does the same for all that is in a namespace.

mod dependencies;
mod fold;
pub mod graph;
pub mod install;
mod link;
mod member;
mod members;
mod objects;
pub mod probe;
mod related;
mod state;
pub mod survey;
#[cfg(test)]
mod tests;
mod version_range;
mod versions;

pub use dependencies::{MemberGraph, Turn};
pub use fold::{Decision, Fold, GapReason, Update};
pub use link::LinkState;
pub use member::{Member, Role, TargetMembers, link_members};
pub use members::Members;
pub use objects::{Reading, UnservedKind};
pub use state::{Collection, Hooks, Progress, Restarts, TargetState, UnreadyObject};
#[cfg(test)]
pub use tests::versions::listing_of;
pub use version_range::VersionRange;
pub use versions::{Comparison, Listed, Listing, Sign, Versions};
