//! Turns evidence into a cause, and into the diagnostics of a failure.
//!
//! Nothing here reads. Each function is given the evidence so far and says what else it wants, and is called again
//! once that has been read.
//!
//! A `StuckLink` has the objects that the verdict found `unmet`. The `walk` follows their edges through the `Evidence` to
//! a `candidate` for each, and `roots` merges those that have one fix. The deepest is the cause. `selection` decides which few objects of a list are kept as
//! evidence, `leads` which changes are worth another search, and `report` what a failure's diagnostics show.

mod candidate;
mod container_log;
mod event;
mod evidence;
mod gate_events;
mod handler;
mod leads;
mod log_tail;
mod query;
mod report;
mod roots;
mod selection;
mod stuck_link;
#[cfg(test)]
mod tests;
mod unmet;
mod walk;

pub use container_log::{ContainerLog, LogStep};
pub use event::Event;
pub use evidence::{Evidence, EvidenceError, ReadResult, Sample};
pub use gate_events::gate_events;
pub use leads::{Clue, Lead, Leads};
pub use log_tail::{LogTail, has_new_line};
pub use query::LogQuery;
pub use report::Report;
pub use roots::Root;
pub use selection::{Selection, slim};
pub use stuck_link::{LinkView, StuckLink};
pub use unmet::UnmetTarget;
pub use walk::{WalkResult, find_cause};

pub use crate::graph::{ObjectQuery, Subset};

/// The first of each, in order.
fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut seen = std::collections::HashSet::new();
    items.filter(move |item| seen.insert(item.clone()))
}
