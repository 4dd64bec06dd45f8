//! Where the search for a cause starts.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use super::candidate::{CandidateCause, Grade, culprit_of};
use crate::{
    api::{ObjectRef, Target},
    evaluate::{Hooks, MemberGraph, Role, TargetState, UnreadyObject},
    health::{Judgement, Verdict, Why},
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
    /// That of its target, where the search could not reach the same from the object and its kind.
    pub own_judgement: Option<Judgement>,
    /// What a cause beneath it is kept for: the object, or a Helm release, whose members a rollback makes ready.
    pub origin: String,
    /// That of its origin, as far as it counts for its target.
    pub verdict: Verdict,
    /// Its target is a Helm release.
    pub is_of_release: bool,
    /// Those of its Helm release.
    pub hooks: Option<Arc<Hooks>>,
    /// Its target names it, so it is no member of a set or an install.
    pub is_named: bool,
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
    pub fn of_object(UnreadyObject { collection, key, verdict, why, message }: &UnreadyObject) -> Self {
        let label = format!("{}/{}", collection.kind, key.name());
        Self {
            api_version: collection.api_version.clone(),
            kind: collection.kind.clone(),
            namespace: key.namespace().map(str::to_owned),
            name: Some(key.name().to_owned()),
            verdict: *verdict,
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
            own_judgement: None,
            verdict: Verdict::Progressing,
            is_of_release: false,
            hooks: None,
            is_named: false,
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
            verdict: state.verdict,
            ..own
        }
    }

    pub(super) fn of_member(graph: &MemberGraph, RootMember { index, peers }: &RootMember) -> Self {
        let (index, member) = (*index, &graph.members()[*index]);
        let behind_peers = peers.iter().flat_map(|peer| graph.blocked_by(*peer));
        let blocked: Vec<_> =
            graph.blocked_by(index).into_iter().chain(peers.iter().copied()).chain(behind_peers).collect();
        let others = |circle: &[usize]| circle[1..].iter().map(|it| graph.members()[*it].label()).collect();
        Self {
            is_dependency: member.role == Role::Dependency,
            is_doubtful: member.role == Role::Doubtful && blocked.is_empty(),
            member: Some(index),
            blocked,
            circle: graph.circle_from(index).map(others),
            ..Self::of_object(&member.object)
        }
    }

    /// No verdict depends on it, and Helm may not wait for it or may have deleted it.
    pub(super) fn of_hook(hook: &ObjectRef, namespace: Option<&str>) -> Self {
        let (kind, namespace) = ((&*hook.api_version, &*hook.kind), hook.namespace.as_deref().or(namespace));
        let object = UnreadyObject::named(kind, namespace, &hook.name, Why::NoRule, "is a hook");
        Self { is_doubtful: true, ..Self::of_object(&object) }
    }

    /// Adds what its target says of it.
    pub(super) fn within(self, target: &Target, state: &TargetState) -> Self {
        let is_of_release = target.helm_release.is_some();
        let ignores_generation = target.ignore_generation == Some(true);
        let has_own_fault = (target.has_own_check() || ignores_generation) && self.verdict >= Verdict::Degraded;
        Self {
            ignores_generation,
            own_judgement: has_own_fault.then(|| Judgement::new(self.verdict, &self.message)),
            verdict: if is_of_release { state.verdict } else { self.verdict.min(state.verdict) },
            origin: if is_of_release { target.to_string() } else { self.origin },
            is_of_release,
            hooks: state.hooks.clone(),
            is_named: self.label == target.to_string(),
            ..self
        }
    }

    pub(super) fn is_hook(&self) -> bool {
        self.hooks.iter().flat_map(|hooks| &hooks.started).any(|hook| hook.to_string() == self.label)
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

/// A member that does not merely wait for other members.
pub(super) struct RootMember {
    pub index: usize,
    /// Those that wait for the same objects outside the link, and so lead to the same.
    peers: Vec<usize>,
}

/// The worst first, and then those that most depend on.
pub(super) fn root_members(graph: &MemberGraph) -> Vec<RootMember> {
    let (mut roots, mut by_awaited) = (Vec::<RootMember>::new(), HashMap::new());
    for index in (0..graph.members().len()).filter(|index| graph.is_root(*index)) {
        let awaited =
            Some(graph.awaited_elsewhere(index)).filter(|it| !it.is_empty() && graph.circle_from(index).is_none());
        match awaited
            .map(|awaited| *by_awaited.entry(awaited).or_insert(roots.len()))
            .and_then(|first| roots.get_mut(first))
        {
            Some(first) => first.peers.push(index),
            None => roots.push(RootMember { index, peers: Vec::new() }),
        }
    }
    roots.sort_by_key(|&RootMember { index, ref peers }| {
        let (member, dependants) = (&graph.members()[index], graph.dependant_count(index) + peers.len());
        let lateness = if graph.circle_from(index).is_some() { 0 } else { member.object.why.lateness() };
        let doubt = (member.role == Role::Doubtful && dependants == 0).then_some(member.object.why == Why::NoRule);
        (doubt, lateness, Reverse(member.object.verdict), Reverse(dependants))
    });
    roots
}
