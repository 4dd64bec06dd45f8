//! Sorts an install's members into the groups that are listed together.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use crate::{
    api::{self, Gate, Target, group_of, limits},
    health::{Apply, Inventory, glob},
};

/// Fewer than this of one kind are read by name, and not picked from a list of the whole namespace.
const SMALLEST_GROUP: usize = 5;
/// The same for kinds whose other objects may run to megabytes.
const SMALLEST_GROUP_OF_LARGE: usize = 33;
/// What a member that no rule can judge may own.
const OWNED_KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// Objects of one kind in one namespace, which one list and one watch cover.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupKey {
    pub api_version: String,
    pub kind: String,
    /// Empty for every namespace. It is ignored if the kind turns out to be cluster-scoped.
    pub namespace: String,
    pub selection: Selection,
    /// Only for Jobs, which may be gone by the time that they are looked for.
    pub apply: Option<Apply>,
}

impl GroupKey {
    pub fn is_of_jobs(&self) -> bool {
        is_job(group_of(&self.api_version), &self.kind)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    Members(Arc<BTreeSet<String>>),
    /// Helm's hook Jobs. They are not counted as members, but one that was deleted before it finished is an abort.
    Hooks(Arc<BTreeSet<String>>),
    /// The workloads of the members with these UIDs.
    OwnedBy(Arc<BTreeSet<String>>),
}

impl Selection {
    pub fn names(&self) -> Option<&Arc<BTreeSet<String>>> {
        match self {
            Self::Members(names) | Self::Hooks(names) => Some(names),
            Self::OwnedBy(_) => None,
        }
    }
}

/// An object's group, kind, namespace and name.
type Identity<'a> = (&'a str, &'a str, &'a str, &'a str);

/// Takes the inventories of an install a level at a time, and visits each object once.
pub struct Expansion<'a> {
    target: &'a Target,
    namespace: &'a str,
    /// The gate and the target's own object.
    outsiders: [Identity<'a>; 2],
    members: HashSet<Identity<'a>>,
    collections: HashSet<(&'a str, &'a str, &'a str)>,
    levels: usize,
}

impl<'a> Expansion<'a> {
    pub fn new(gate: &'a Gate, target: &'a Target) -> Self {
        let namespace = target.namespace.as_deref().unwrap_or(&gate.namespace);
        let outsiders = [
            (api::GROUP, api::KIND, gate.namespace.as_str(), gate.name.as_str()),
            (target.group(), &target.kind, namespace, target.name.as_deref().unwrap_or_default()),
        ];
        Self { target, namespace, outsiders, members: HashSet::new(), collections: HashSet::new(), levels: 0 }
    }

    /// The groups of the next level, or else the limit that it passes.
    pub fn level(&mut self, inventories: &'a [Inventory]) -> Result<Vec<GroupKey>, String> {
        let mut names: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        let entries = inventories.iter().flat_map(|it| it.objects.iter().map(|entry| (entry, it.apply)));
        for (entry, apply) in entries.filter(|(entry, _)| !is_excepted(self.target, &entry.kind, &entry.name)) {
            let namespace = entry.namespace.as_deref().unwrap_or(self.namespace);
            let identity = (entry.group(), entry.kind.as_str(), namespace, entry.name.as_str());
            if !self.outsiders.contains(&identity) && self.members.insert(identity) {
                self.collections.insert((entry.group(), &entry.kind, namespace));
                let apply = apply.filter(|_| is_job(entry.group(), &entry.kind));
                names
                    .entry((&entry.kind, &entry.api_version, namespace, apply))
                    .or_default()
                    .insert(entry.name.clone());
            }
        }
        self.levels += usize::from(!names.is_empty());
        let sizes = [
            (self.members.len(), limits::INSTALL_MEMBERS, "members"),
            (self.levels, limits::INSTALL_LEVELS, "levels"),
            (self.collections.len(), limits::INSTALL_COLLECTIONS, "pairs of kind and namespace"),
        ];
        if let Some((_, limit, what)) = sizes.iter().find(|(size, limit, _)| size > limit) {
            return Err(format!("has more than {limit} {what}, which is the limit: leave some out with except"));
        }
        let groups = names.into_iter().flat_map(|((kind, api_version, namespace, apply), names)| {
            split(kind, names).into_iter().map(move |names| GroupKey {
                api_version: api_version.clone(),
                kind: kind.clone(),
                namespace: namespace.into(),
                selection: Selection::Members(Arc::new(names)),
                apply,
            })
        });
        Ok(groups.collect())
    }

    /// A group for each hook that is a Job, so that it is watched without a break while others are added or dropped.
    pub fn hooks(&self, hooks: &Inventory) -> Vec<GroupKey> {
        let jobs = hooks
            .objects
            .iter()
            .filter(|hook| is_job(hook.group(), &hook.kind) && !is_excepted(self.target, &hook.kind, &hook.name));
        let jobs: BTreeSet<_> =
            jobs.map(|job| (job.namespace.as_deref().unwrap_or(self.namespace), &job.name)).collect();
        let groups = jobs.into_iter().take(limits::INSTALL_COLLECTIONS).map(|(namespace, name)| GroupKey {
            api_version: "batch/v1".into(),
            kind: "Job".into(),
            namespace: namespace.into(),
            selection: Selection::Hooks(Arc::new([name.clone()].into())),
            apply: hooks.apply,
        });
        groups.collect()
    }

    /// The groups for the workloads of `owners`, given as namespace and UID.
    pub fn owned(owners: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<GroupKey> {
        let mut by_namespace: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for (namespace, uid) in owners {
            by_namespace.entry(namespace).or_default().insert(uid.into());
        }
        let groups = by_namespace.into_iter().flat_map(|(namespace, uids)| {
            let selection = Selection::OwnedBy(Arc::new(uids));
            OWNED_KINDS.map(|kind| GroupKey {
                api_version: "apps/v1".into(),
                kind: kind.into(),
                namespace: namespace.into(),
                selection: selection.clone(),
                apply: None,
            })
        });
        groups.collect()
    }
}

fn is_job(group: &str, kind: &str) -> bool {
    (group, kind) == ("batch", "Job")
}

pub(super) fn is_excepted(target: &Target, kind: &str, name: &str) -> bool {
    target.except.iter().flatten().any(|pattern| {
        let (kinds, names) = pattern.split_once('/').unwrap_or((pattern, "*"));
        glob(&kinds.to_lowercase(), '*', &kind.to_lowercase()) && glob(names, '*', name)
    })
}

fn split(kind: &str, names: BTreeSet<String>) -> Vec<BTreeSet<String>> {
    let is_large = ["CustomResourceDefinition", "Secret"].contains(&kind);
    if names.len() >= if is_large { SMALLEST_GROUP_OF_LARGE } else { SMALLEST_GROUP } {
        return vec![names];
    }
    names.into_iter().map(|name| [name].into()).collect()
}
