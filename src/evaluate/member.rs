//! The members of a link: the objects of all its targets, and stand-ins for those that are not there.

use std::{collections::HashSet, sync::Arc};

use super::{Collection, MemberGraph, TargetState, UnreadyObject};
use crate::{
    api::{ObjectRef, Subject, Target},
    health::{Verdict, Why},
    projects::order::{MemberId, Order},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: MemberId,
    /// The position of its target in the link.
    pub target: usize,
    pub role: Role,
    /// Its message is empty if it is ready.
    pub object: UnreadyObject,
    pub order: Option<Arc<Order>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// A target names it, selects it or has applied it.
    Object,
    /// A survey found it, and it may well be as it should be, such as a PVC that no pod uses yet.
    Doubtful,
    /// Another member depends on it, and it is not there.
    Dependency,
    /// A target that is not ready though none of its objects shows why, such as a set that is too small. With its name.
    Target(String),
}

/// What one target's observer has.
#[derive(Default)]
pub struct TargetMembers {
    pub members: Vec<Member>,
    /// Some could not be read.
    pub is_partial: bool,
}

impl Member {
    pub fn new(object: UnreadyObject, order: Option<Arc<Order>>) -> Self {
        Self { id: Self::id_of(&object), target: 0, role: Role::Object, object, order }
    }

    pub fn id_of(UnreadyObject { collection, key, .. }: &UnreadyObject) -> MemberId {
        MemberId::new(&collection.api_version, &collection.kind, key.namespace(), key.name())
    }

    pub fn is_ready(&self) -> bool {
        self.object.verdict == Verdict::Ready
    }

    /// Whether there is no object, or none that could be read.
    pub fn is_missing(&self) -> bool {
        matches!(self.role, Role::Target(_)) || self.object.why == Why::Missing
    }

    /// `HelmRelease/web`.
    pub fn label(&self) -> String {
        match &self.role {
            Role::Target(name) => name.clone(),
            _ => format!("{}/{}", self.object.collection.kind, self.object.key.name()),
        }
    }

    pub(super) fn depends_on(&self) -> &[(MemberId, ObjectRef)] {
        self.order.as_ref().map_or(&[], |order| &order.depends_on)
    }

    /// For a target that is not ready. A named one has the ID that its object will have.
    fn of_target(target: &Target, state: &TargetState) -> Self {
        let namespace = state.collection.as_ref().map_or(&target.namespace, |listed| &listed.namespace).as_deref();
        let name = target.name.clone().filter(|_| state.why == Why::Missing).unwrap_or_else(|| target.to_string());
        let object =
            UnreadyObject::named((&target.api_version, &target.kind), namespace, &name, state.why, &state.message);
        Self {
            role: Role::Target(target.to_string()),
            ..Self::new(UnreadyObject { verdict: state.verdict, ..object }, None)
        }
    }

    fn of_dependency(dependency: &ObjectRef, dependant: &Self) -> Self {
        let ObjectRef { api_version, kind, name, namespace, .. } = dependency;
        let UnreadyObject { collection, key, .. } = &dependant.object;
        let message = format!("does not exist, and {} {} needs it", collection.kind, key.name());
        let object = UnreadyObject::named((api_version, kind), namespace.as_deref(), name, Why::Missing, &message);
        Self { role: Role::Dependency, ..Self::new(object, None) }
    }
}

/// `states` and `seen` have one entry for each of `targets`.
pub fn link_members(targets: &[Target], states: &[TargetState], seen: Vec<TargetMembers>) -> MemberGraph {
    let is_partial = seen.iter().any(|it| it.is_partial);
    let mut members = Vec::new();
    for (position, ((target, state), mut own)) in targets.iter().zip(states).zip(seen).enumerate() {
        if !state.is_ready() && own.members.iter().all(Member::is_ready) {
            own.members.push(Member::of_target(target, state));
        }
        members.extend(own.members.into_iter().map(|member| Member { target: position, ..member }));
    }
    let mut known: HashSet<_> = members.iter().map(|member| member.id).collect();
    let mut missing = Vec::new();
    for dependant in members.iter().filter(|member| !member.is_ready()) {
        for (id, dependency) in dependant.depends_on() {
            if !known.contains(id)
                && let Some(target) =
                    targets.iter().zip(states).position(|(it, state)| would_list(it, state, dependency))
            {
                known.insert(*id);
                missing.push(Member { target, ..Member::of_dependency(dependency, dependant) });
            }
        }
    }
    members.extend(missing);
    let spare = targets.iter().zip(states).map(|(target, state)| spare(target, state)).collect();
    MemberGraph::new(members, spare, is_partial)
}

/// Whether the object would be one of the target's if it existed, or may be one that the target still lacks.
fn would_list(target: &Target, state: &TargetState, object: &ObjectRef) -> bool {
    let is_all = matches!(target.subject(), Subject::Set(None)) && target.filter.is_none();
    let is_there = |listed: &Collection| {
        listed.kind == object.kind && (listed.namespace.is_none() || listed.namespace == object.namespace)
    };
    let is_too_small = target.is_set() && state.progress.existing < target.min_count().max(target.quorum().of(0));
    (is_all || is_too_small) && state.collection.as_deref().is_some_and(is_there)
}

/// How many of its members the target can do without.
fn spare(target: &Target, state: &TargetState) -> usize {
    let count = state.progress.existing;
    match target.min_ready {
        _ if state.is_ready() => usize::MAX,
        Some(_) if count >= target.min_count() => count.saturating_sub(target.quorum().of(count)),
        _ => 0,
    }
}
