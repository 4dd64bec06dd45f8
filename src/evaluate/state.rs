//! What is known of one target, of whichever kind.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::Decision;
use crate::{
    api::ObjectRef,
    health::{Hold, Verdict, Warning, Why},
    object::ObjectKey,
};

/// What an observer reports. The link's verdict, its message and the search for a cause all start from this.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetState {
    pub verdict: Verdict,
    pub why: Why,
    pub progress: Progress,
    /// What was seen, without the target's name.
    pub message: String,
    /// Changes when other objects are behind the same verdict, which restarts a `stableFor` or `failAfter` window.
    pub identity: u64,
    /// Empty unless the target is ready.
    pub captured: BTreeMap<String, String>,
    /// Where its objects were listed, if they were.
    pub collection: Option<Arc<Collection>>,
    /// The first few objects that are not ready, worst first.
    pub unready: Vec<UnreadyObject>,
    /// While it is ready: a container that has yet to show that it stays up.
    pub hold: Option<Box<Hold>>,
    pub restarts: Restarts,
    /// Empty unless the target is ready.
    pub warnings: Vec<Warning>,
    /// Only for a Helm release that is not deployed.
    pub hooks: Option<Arc<Hooks>>,
    /// Nothing has been reported since the target was first looked at, or since a gap.
    pub is_stale: bool,
}

impl TargetState {
    /// A state with no objects behind it.
    pub fn new(why: Why, message: impl Into<String>) -> Self {
        Self {
            verdict: if why == Why::Ready { Verdict::Ready } else { Verdict::Progressing },
            why,
            progress: Progress::default(),
            message: message.into(),
            identity: 0,
            captured: BTreeMap::new(),
            collection: None,
            unready: Vec::new(),
            hold: None,
            restarts: Restarts::default(),
            warnings: Vec::new(),
            hooks: None,
            is_stale: false,
        }
    }

    pub fn unread() -> Self {
        Self { is_stale: true, ..Self::new(Why::Unreadable, "not read yet") }
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }
}

impl Decision for TargetState {
    fn decision(&self) -> (Verdict, Why, u64) {
        (self.verdict, self.why, self.identity)
    }
}

/// How far a target or a link has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub existing: usize,
    pub ready: usize,
    /// Changes each time that it gets further than ever before. Only for a link with `noProgressFor`.
    pub advances: u64,
}

/// Counts the times that other containers began to run for a target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Restarts {
    /// Each starts the hold again.
    pub all: u64,
    /// Those of members that the target could not spare. Each breaks a stability window.
    pub breaking: u64,
    /// The latest of those.
    pub last: Option<Box<UnreadyObject>>,
}

/// How far Helm has got with a revision's hooks.
#[derive(Debug, Default, PartialEq)]
pub struct Hooks {
    pub started: Vec<ObjectRef>,
    /// Those that come after the apply, while none of them has started. Under `--wait` they wait for the members.
    pub held_back: Vec<ObjectRef>,
    /// When those run, such as `post-install`.
    pub event: String,
}

/// One kind in one place, as it is served.
#[derive(Debug, PartialEq, Eq)]
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    /// `None` for a cluster-scoped kind, or for every namespace.
    pub namespace: Option<String>,
}

/// An object that is not ready.
#[derive(Clone, Debug, PartialEq)]
pub struct UnreadyObject {
    pub collection: Arc<Collection>,
    pub key: ObjectKey,
    pub verdict: Verdict,
    pub why: Why,
    pub message: String,
}

impl UnreadyObject {
    /// For an object that was not listed.
    pub fn named(
        (api_version, kind): (&str, &str),
        namespace: Option<&str>,
        name: &str,
        why: Why,
        message: &str,
    ) -> Self {
        let key = ObjectKey::new(namespace.unwrap_or_default(), name);
        let collection =
            Collection { api_version: api_version.into(), kind: kind.into(), namespace: namespace.map(str::to_owned) };
        Self { collection: Arc::new(collection), key, verdict: Verdict::Progressing, why, message: message.into() }
    }
}

impl Collection {
    /// `Pod/web-0`, with the namespace if several were listed.
    pub(super) fn label(&self, key: &ObjectKey) -> String {
        match (key.namespace(), &self.namespace) {
            (Some(namespace), None) => format!("{}/{} in {namespace}", self.kind, key.name()),
            _ => format!("{}/{}", self.kind, key.name()),
        }
    }
}

/// `Pod/web-0: phase is Pending`.
impl fmt::Display for UnreadyObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.collection.label(&self.key), self.message)
    }
}
