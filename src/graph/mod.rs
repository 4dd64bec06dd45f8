//! The graph of an install: which objects an object leads to, and why.
//!
//! An `Edge` is a `Relation` and an `ObjectQuery`, which names objects of one kind in one place. `projects` gives the
//! edges of an object, and `Expansion` turns those of one level into the reads of the next, each once.
//!
//! ```text
//! Kustomization ─Applied→ HelmRelease ─Applied→ Deployment ─Runs→ Pod      for the verdict, and for causes
//!       └─DependsOn→ GitRepository ─Input→ Secret                          for causes only
//! ```
//!
//! `observe` follows the edges that count for a verdict, `diagnose` those that can explain one, and a gate's
//! permissions are those to read what either follows.

mod edge;
mod expansion;
mod query;

pub use edge::{Apply, Deployed, Edge, Lack, PodOwner, Relation, ServicePort, WantedRevision};
pub use expansion::{Expansion, is_excepted};
pub use query::{ApplierRef, ObjectQuery, Subset};
