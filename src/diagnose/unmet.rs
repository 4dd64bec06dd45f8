//! Where the search for a cause starts.

use std::cmp::Reverse;

use super::candidate::{CandidateCause, Grade, culprit_of};
use crate::{
    api::Target,
    evaluate::{MemberGraph, Role, TargetState, UnreadyObject},
    health::{Verdict, Why},
};

/// A target that is not met, or one of its objects.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct UnmetTarget {
    /// A served version, where the kind has one.
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// `None` for a set or an install as a whole.
    pub name: Option<String>,
    /// `Deployment/web`, or `Pod[app=web]` for a set as a whole.
    pub label: String,
    pub why: Why,
    /// What the verdict said, without the label. It is only ever quoted.
    pub message: String,
    pub ignores_generation: bool,
    /// What a cause beneath it is kept for: the object, or a Helm release, whose members a rollback makes ready.
    pub origin: String,
    /// Its target's verdict is Failed.
    pub has_failed: bool,
    /// It has exceeded its member budget.
    pub is_overdue: bool,
    /// It may well be fine, so it counts only if the search finds a fault.
    pub is_doubtful: bool,
    /// It is missing, and is known only as another member's dependency.
    pub is_dependency: bool,
    /// Its position among the link's members, if those are known.
    pub member: Option<usize>,
    /// The positions of the members that wait for it.
    pub blocked: Vec<usize>,
    /// The other members of the circle of dependencies that it is in.
    pub circle: Option<Vec<String>>,
}

impl UnmetTarget {
    pub fn of_object(UnreadyObject { collection, key, why, message }: &UnreadyObject) -> Self {
        let label = format!("{}/{}", collection.kind, key.name());
        Self {
            api_version: collection.api_version.clone(),
            kind: collection.kind.clone(),
            namespace: key.namespace().map(str::to_owned),
            name: Some(key.name().to_owned()),
            origin: culprit_of(key.namespace().unwrap_or_default(), &label),
            ..Self::new(label, *why, message)
        }
    }

    pub fn new(label: String, why: Why, message: &str) -> Self {
        Self {
            api_version: String::new(),
            kind: String::new(),
            namespace: None,
            name: None,
            origin: label.clone(),
            label,
            why,
            message: message.into(),
            ignores_generation: false,
            has_failed: false,
            is_overdue: false,
            is_doubtful: false,
            is_dependency: false,
            member: None,
            blocked: Vec::new(),
            circle: None,
        }
    }

    pub(super) fn whole(target: &Target, state: &TargetState, namespace: Option<String>) -> Self {
        let own = Self::new(target.to_string(), state.why, &state.message);
        Self {
            api_version: state.collection.as_ref().map_or(&target.api_version, |it| &it.api_version).clone(),
            kind: target.kind.clone(),
            origin: culprit_of(namespace.as_deref().unwrap_or_default(), &own.label),
            namespace,
            name: target.name.clone(),
            ..own
        }
    }

    pub(super) fn of_member(graph: &MemberGraph, index: usize) -> Self {
        let member = &graph.members()[index];
        let others = |circle: &[usize]| circle[1..].iter().map(|it| graph.members()[*it].label()).collect();
        Self {
            is_dependency: member.role == Role::Dependency,
            is_doubtful: member.role == Role::Doubtful,
            member: Some(index),
            blocked: graph.blocked_by(index),
            circle: graph.circle_from(index).map(others),
            ..Self::of_object(&member.object)
        }
    }

    /// Adds what its target says of it.
    pub(super) fn within(self, target: &Target, state: &TargetState) -> Self {
        Self {
            ignores_generation: target.ignore_generation == Some(true),
            has_failed: state.verdict == Verdict::Failed,
            origin: if target.helm_release.is_some() { target.to_string() } else { self.origin },
            ..self
        }
    }

    pub(super) fn is_missing(&self) -> bool {
        matches!(self.why, Why::Missing | Why::Unserved)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        (&self.label, &self.namespace) == (&other.label, &other.namespace)
    }

    pub(super) fn candidate(&self, grade: Grade, detail: &str) -> CandidateCause {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        CandidateCause::named(grade, &self.api_version, self.label.clone(), namespace, detail)
    }
}

/// The members that do not merely wait for others, the worst first, and then those that most depend on.
pub(super) fn root_members(graph: &MemberGraph) -> Vec<usize> {
    let mut roots: Vec<_> = (0..graph.members().len()).filter(|index| graph.is_root(*index)).collect();
    roots.sort_by_key(|&index| {
        let member = &graph.members()[index];
        let lateness = if graph.circle_from(index).is_some() { 0 } else { member.object.why.lateness() };
        (member.role == Role::Doubtful, lateness, Reverse(member.verdict), Reverse(graph.dependant_count(index)))
    });
    roots
}
