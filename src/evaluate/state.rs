//! What is known of one target, whatever its sort.

use std::{collections::BTreeMap, fmt, sync::Arc};

use crate::{
    health::{Verdict, Why},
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
    /// Empty unless the target holds.
    pub captured: BTreeMap<String, String>,
    /// Where its objects were listed, if they were.
    pub collection: Option<Arc<Collection>>,
    /// The first few objects that do not hold, worst first.
    pub stragglers: Vec<Straggler>,
}

impl TargetState {
    /// A state with no objects behind it.
    pub fn new(why: Why, message: impl Into<String>) -> Self {
        Self {
            verdict: if why == Why::Holds { Verdict::Ready } else { Verdict::Progressing },
            why,
            progress: Progress::default(),
            message: message.into(),
            identity: 0,
            captured: BTreeMap::new(),
            collection: None,
            stragglers: Vec::new(),
        }
    }

    pub fn unread() -> Self {
        Self::new(Why::Unreadable, "not read yet")
    }

    pub fn holds(&self) -> bool {
        self.verdict == Verdict::Ready
    }

    /// Whether the two would open and close the same windows.
    pub fn decides_like(&self, other: &Self) -> bool {
        (self.verdict, self.why, self.identity) == (other.verdict, other.why, other.identity)
    }
}

/// How far a target or a link has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub existing: usize,
    pub holding: usize,
}

/// One kind in one place, as it is served.
#[derive(Debug, PartialEq, Eq)]
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    /// `None` for a cluster-scoped kind, or for every namespace.
    pub namespace: Option<String>,
}

/// An object that does not hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Straggler {
    pub collection: Arc<Collection>,
    pub key: ObjectKey,
    pub why: Why,
    pub message: String,
}

/// `Pod/web-0: phase is Pending`, with the namespace if several were listed.
impl fmt::Display for Straggler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.collection.kind, self.key.name())?;
        if let (Some(namespace), None) = (self.key.namespace(), &self.collection.namespace) {
            write!(out, " in {namespace}")?;
        }
        write!(out, ": {}", self.message)
    }
}
