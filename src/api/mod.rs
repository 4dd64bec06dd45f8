//! The `InstallGate` resource: its types, their validation and the generated CRD.
//!
//! `spec`, `target`, `install` and `probe` are what an author writes; `status`, `members` and `diagnostics` are what is reported
//! back. `rules` states each validation rule in CEL and in Rust: `crd` puts the first into the schema, and `validate`
//! runs the second. `gate` decodes a stored gate, however damaged, into the form that the other modules use.

mod crd;
mod diagnostics;
mod duration;
mod event;
mod gate;
mod install;
mod kind;
pub mod limits;
mod members;
mod min_ready;
mod name;
mod open_enum;
mod probe;
mod rules;
mod selector;
mod spec;
mod status;
mod target;
mod validate;

pub use crd::{UNSEEN, crd_json, crd_yaml};
pub use diagnostics::*;
pub use duration::{Span, format_duration, parse_duration};
pub use event::{EventReason, GateEvent, LinkEnd};
pub use gate::Gate;
pub use install::{HelmDriver, HelmRelease, ObjectRef, Pin};
pub use kind::{group_of, guess_plural};
pub use members::{MemberStatus, MembersStatus};
pub use min_ready::{MinReady, Quorum};
pub use name::{is_name, is_namespace};
pub use probe::{Admits, Destination, HttpProbe, Probe, ServicePort, TcpProbe, Trust};
pub use selector::{Requirement, Selector, SelectorOperator};
pub use spec::{DiagnosticsSettings, Link, OnFailure, Spec, TargetIndex};
pub use status::*;
pub use target::{ConditionCheck, State, Subject, Target};
pub use validate::{Problem, decode_spec, only_for_run, validate, validate_unstored};

pub const GROUP: &str = "installgate.io";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "installgate.io/v1alpha1";
pub const KIND: &str = "InstallGate";
pub const PLURAL: &str = "installgates";
/// A new value gives the failed link a fresh budget.
pub const RETRY_ANNOTATION: &str = "installgate.io/retry";
/// On a member, it replaces the link's `memberBudget`.
pub const BUDGET_ANNOTATION: &str = "installgate.io/budget";
