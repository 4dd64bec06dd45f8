//! What an object says of its place in the order of an install.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::version;
use crate::{
    api::{ObjectRef, group_of},
    readiness::group_kind,
};

/// A hash of an object's group, kind, namespace and name. Status stores it, so its input must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemberId(pub u64);

impl MemberId {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self(version::hash([group_of(api_version), kind, namespace.unwrap_or_default(), name]))
    }

    pub fn of(object: &ObjectRef) -> Self {
        Self::new(&object.api_version, &object.kind, object.namespace.as_deref(), &object.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// What must be ready before its controller starts on it.
    pub depends_on: Vec<(MemberId, ObjectRef)>,
    /// Its own status says that it waits for one of those.
    pub is_blocked: bool,
    /// What it applies, each with its wave. Only for a link with a `memberBudget`.
    pub applied: Vec<(MemberId, i64)>,
    /// From its annotation.
    pub budget: Option<SignedDuration>,
}

impl Order {
    /// Its dependencies alone.
    pub fn of(object: &Value) -> Self {
        let kind = super::kind(group_kind(object));
        let depends_on: Vec<_> = kind.depends_on(object).into_iter().map(|it| (MemberId::of(&it), it)).collect();
        Self { is_blocked: !depends_on.is_empty() && kind.is_blocked(object), depends_on, ..Self::default() }
    }

    /// The memory that it takes, roughly.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.depends_on.len() * 224 + self.applied.len() * 16
    }
}

/// What an applier applies, each with its wave. Nothing for any other object.
pub fn applied(object: &Value) -> Vec<(MemberId, i64)> {
    let applier = super::applier(group_kind(object)).filter(|applier| applier.elsewhere(object).is_none());
    let waves = applier.map(|applier| applier.waves(object)).unwrap_or_default();
    waves.iter().map(|(member, wave)| (MemberId::of(member), *wave)).collect()
}
