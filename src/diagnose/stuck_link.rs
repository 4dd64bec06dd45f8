//! What the engine knows about a link that does not hold.

use crate::api::{DiagnosticsSettings, TargetReport};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StuckLink {
    pub gate_namespace: String,
    pub gate_name: String,
    /// The gate's labels and annotations that name the Helm release or Flux object that applied it.
    pub owner_marks: Vec<(String, String)>,
    pub link: String,
    /// What does not hold, in the order of the link's targets; of a set, its first few stragglers.
    pub unmet: Vec<UnmetTarget>,
    /// Every target of the link, for `status.diagnostics`.
    pub targets: Vec<TargetReport>,
    /// Where the link's targets are. Empty if all are cluster-scoped.
    pub namespaces: Vec<String>,
    pub settings: DiagnosticsSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnmetTarget {
    /// A served version, where the kind has one.
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// `None` for a set as a whole.
    pub name: Option<String>,
    /// `Deployment/web`, or `Pod[app=web]` for a set as a whole.
    pub label: String,
    pub trouble: Trouble,
    /// What the verdict said, without the label.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It exists and its verdict is not Ready.
    NotReady,
    /// A named object does not exist, or a set has no members.
    Missing,
    /// A set has too few or too many members.
    WrongCount,
    /// It should be absent.
    StillPresent,
    /// The kind is not served, or not as it was written.
    Unserved,
    Forbidden,
    /// The read failed, as it does when an aggregated API is down.
    Unreadable,
}
