//! Turns the edges of one level of objects into the reads of the next.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Edge, ObjectQuery, Relation, Subset};
use crate::{
    api::{self, Gate, Target, limits},
    readiness::glob,
};

/// Fewer than this of one kind are read by name, and not picked from a list of the whole namespace.
const SMALLEST_GROUP: usize = 5;
/// The same for kinds whose other objects may run to megabytes.
const SMALLEST_GROUP_OF_LARGE: usize = 33;

/// Visits each member once and follows each other edge once, so that a cycle ends.
pub struct Expansion<'a> {
    gate: &'a Gate,
    target: &'a Target,
    /// The names of the members so far, by group, kind and namespace.
    members: HashMap<[String; 3], HashSet<String>>,
    followed: HashSet<Edge>,
    levels: usize,
}

impl<'a> Expansion<'a> {
    pub fn new(gate: &'a Gate, target: &'a Target) -> Self {
        Self { gate, target, members: HashMap::new(), followed: HashSet::new(), levels: 0 }
    }

    /// The edges that lead to something new, each of which one list and one watch can cover. The error names the
    /// limit that the install has passed.
    pub fn level<'e>(&mut self, edges: impl IntoIterator<Item = &'e Edge>) -> Result<Vec<Edge>, String> {
        // The keys are edges without their subsets.
        let mut by_name: HashMap<Edge, BTreeSet<String>> = HashMap::new();
        let mut by_owner: HashMap<Edge, (BTreeSet<String>, BTreeSet<String>)> = HashMap::new();
        let mut others = Vec::new();
        for edge in edges {
            let is_to_members = edge.relation.leads_to_members();
            match (&edge.to.subset, edge.to.subset.names().filter(|_| is_to_members)) {
                _ if is_to_members && is_excepted(self.target, &edge.to.kind, "") => {}
                (_, Some(names)) => {
                    let group = self.group_of(edge);
                    let new: Vec<_> = names.iter().filter(|name| self.visit(&group, name)).cloned().collect();
                    by_name.entry(group).or_default().extend(new);
                }
                (Subset::Owned { owners, except }, _) => {
                    let merged = by_owner.entry(with_subset(edge, Subset::Unknown)).or_default();
                    merged.0.extend(owners.iter().cloned());
                    merged.1.extend(except.iter().cloned());
                }
                _ => others.push(edge.clone()),
            }
        }
        by_name.retain(|_, names| !names.is_empty());
        self.levels += usize::from(!by_name.is_empty());
        self.check_limits()?;
        others.extend(
            by_owner.into_iter().map(|(it, (owners, except))| with_subset(&it, Subset::Owned { owners, except })),
        );
        others.retain(|edge| self.followed.insert(edge.clone()));
        let mut level: Vec<_> =
            by_name.into_iter().flat_map(|(group, names)| split(&group, names)).chain(others).collect();
        // Messages name the members in this order.
        level.sort_by_cached_key(|Edge { relation, to }| {
            (!matches!(relation, Relation::Applied { .. }), to.kind.clone(), to.namespace.clone(), to.subset.names())
        });
        Ok(level)
    }

    /// What the members that are read together have in common.
    fn group_of(&self, edge: &Edge) -> Edge {
        let mut group = with_subset(edge, Subset::Unknown);
        group.to.namespace.get_or_insert_with(|| self.namespace().to_owned());
        // Only Jobs may be gone by the time that they are looked for.
        if let (Relation::Applied { apply, .. }, false) = (&mut group.relation, edge.is_to_jobs()) {
            *apply = None;
        }
        group
    }

    fn namespace(&self) -> &'a str {
        self.target.namespace.as_deref().unwrap_or(&self.gate.namespace)
    }

    /// Says whether the object is a new member. The gate and the target's own object are none.
    fn visit(&mut self, members: &Edge, name: &str) -> bool {
        let (Self { gate, target, .. }, (group, kind)) = (&*self, members.to.group_kind());
        let object = (group, kind, members.to.namespace(), name);
        let outsiders = [
            (api::GROUP, api::KIND, gate.namespace.as_str(), gate.name.as_str()),
            (target.group(), &target.kind, self.namespace(), target.name.as_deref().unwrap_or_default()),
        ];
        let collection = [group, kind, members.to.namespace()].map(str::to_owned);
        !outsiders.contains(&object)
            && !is_excepted(target, kind, name)
            && self.members.entry(collection).or_default().insert(name.to_owned())
    }

    fn check_limits(&self) -> Result<(), String> {
        let sizes = [
            (self.members.values().map(HashSet::len).sum(), limits::INSTALL_MEMBERS, "members"),
            (self.levels, limits::INSTALL_LEVELS, "levels"),
            (self.members.len(), limits::INSTALL_COLLECTIONS, "pairs of kind and namespace"),
        ];
        match sizes.iter().find(|(size, limit, _)| size > limit) {
            Some((_, limit, what)) => {
                Err(format!("has more than {limit} {what}, which is the limit: leave some out with except"))
            }
            None => Ok(()),
        }
    }
}

pub fn is_excepted(target: &Target, kind: &str, name: &str) -> bool {
    target.except.iter().flatten().any(|pattern| {
        let (kinds, names) = pattern.split_once('/').unwrap_or((pattern, "*"));
        glob(&kinds.to_lowercase(), '*', &kind.to_lowercase()) && glob(names, '*', name)
    })
}

fn with_subset(Edge { relation, to }: &Edge, subset: Subset) -> Edge {
    Edge { relation: relation.clone(), to: ObjectQuery::new(&to.api_version, &to.kind, to.namespace(), subset) }
}

fn split(group: &Edge, names: BTreeSet<String>) -> Vec<Edge> {
    let is_large = ["CustomResourceDefinition", "Secret"].contains(&group.to.kind.as_str());
    let smallest = if is_large { SMALLEST_GROUP_OF_LARGE } else { SMALLEST_GROUP };
    // Each hook is watched without a break while others are added or dropped.
    if names.len() >= smallest && !matches!(group.relation, Relation::Hook { .. }) {
        return vec![with_subset(group, Subset::of_names(names))];
    }
    names.into_iter().map(|name| with_subset(group, Subset::Named(name))).collect()
}
