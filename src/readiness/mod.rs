//! Reads the readiness of an object from its status, with no knowledge of its project.
//!
//! `object` and `condition` give access to any object's fields. Rules turn those into a `Finding`: a `Verdict`, a typed
//! `Why` and a message. `generic` is the rule for kinds that have none of their own, and works from the vocabulary in
//! `words`. `generation`, `outdated`, `failure` and `pause` are checks that most rules share.

pub mod condition;
pub mod failure;
pub mod finding;
pub mod generation;
pub mod generic;
mod glob;
mod image;
pub mod object;
pub mod outdated;
mod pause;
mod verdict;
mod warning;
pub mod words;

pub use condition::{Condition, Conditions};
pub use finding::Finding;
pub use glob::glob;
pub use image::Image;
pub use object::{Fields, Object, group_kind, label_or_annotation, whole_number};
pub use pause::Pause;
pub use verdict::{Verdict, Why};
pub use warning::{Warning, WarningKind};
pub use words::WordClass;
