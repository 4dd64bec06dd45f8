//! From one object to others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApplierRef, ObjectQuery, Subset};
use crate::{
    api::{ObjectRef, State, Target},
    readiness::Fields,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub relation: Relation,
    pub to: ObjectQuery,
}

/// What an object is to those that it leads to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    /// From the gate to the objects that a target names.
    Target,

    // These lead to the members of an install.
    /// `may_skip` if its inventory also lists what it was told not to apply.
    Applied {
        apply: Option<Apply>,
        may_skip: bool,
        revision: Option<Box<WantedRevision>>,
    },
    /// A hook is not counted as a member, but one that was deleted before it finished is an abort.
    Hook {
        apply: Option<Apply>,
        /// Until it ends, the members are those of the version before.
        precedes_apply: bool,
    },
    Owns,

    // An object with one of these is ready only if what it leads to is too.
    /// A workload's pods. `are_held` if their containers must prove that they stay up. With fewer than
    /// `at_least`, one has just gone and the workload's status does not show that yet.
    Runs {
        owner: PodOwner,
        are_held: bool,
        at_least: i32,
    },
    /// The controller of a pod or a ReplicaSet, which must still want pods of this revision.
    ControlledBy {
        revision: String,
    },
    StandsFor,
    /// What would show that an applier's source has a newer revision: the source, or another applier of it.
    Deploys(Box<Deployed>),
    /// The StorageClass of a PVC that is not bound, which is as it should be if the class waits for a consumer.
    BindsBy {
        claim: String,
    },
    /// A Service, with the number or the name of a port.
    RoutesTo {
        port: Option<String>,
    },
    /// The EndpointSlices of a Service, for one of its ports.
    ServedBy {
        service: String,
        port: Option<ServicePort>,
    },
    /// Some members of an applier that names another cluster. If one of them here carries its labels, that cluster
    /// is this one, and the object leads on to all the `members`.
    MayHaveApplied {
        applier: Box<ApplierRef>,
        members: Arc<[Edge]>,
    },
    /// What could still give a member what it lacks. While there is any, the member waits.
    ProvidedBy(Box<Lack>),
    /// The records of a Helm release.
    RecordedIn,

    // These only lead to causes.
    /// It must exist and be ready.
    DependsOn,
    /// A spec names it, so it is probably needed.
    RefersTo,
    /// It matters only while it exists, and does not have this field.
    ReadsFrom {
        unless_set: Option<String>,
    },
    /// A Secret or ConfigMap that must exist, with these keys.
    Input {
        keys: Vec<String>,
    },
}

/// A member that is not ready, for want of something that may never come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lack {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
    /// What it says while it waits.
    pub message: String,
}

/// What an applier has deployed from one source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Deployed {
    pub revision: String,
    /// For an applier that polls its source by itself: the name of that source, and when it last did.
    pub polled: Option<(String, Timestamp)>,
}

/// A target's `atRevision`, for the appliers among its members that have one of these sources.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WantedRevision {
    pub revision: String,
    pub sources: Vec<String>,
}

/// When the current version was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Apply {
    /// Whatever is older belongs to an earlier version.
    pub began: Timestamp,
    /// A Kustomization applies the same version again and again.
    pub latest: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PodOwner {
    uid: String,
    name: String,
}

/// An only port may have an empty name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServicePort {
    pub name: String,
    pub number: i64,
}

impl Relation {
    /// For members of which it is not known when they were applied.
    pub const APPLIED: Self = Self::Applied { apply: None, may_skip: false, revision: None };

    pub fn leads_to_members(&self) -> bool {
        matches!(self, Self::Applied { .. } | Self::Hook { .. } | Self::Owns)
    }

    /// Whether the search for a cause follows it.
    pub fn leads_to_causes(&self) -> bool {
        let is_for_causes =
            matches!(self, Self::DependsOn | Self::RefersTo | Self::ReadsFrom { .. } | Self::Input { .. });
        is_for_causes || self.leads_to_members() || matches!(self, Self::Runs { .. } | Self::StandsFor)
    }

    pub fn apply(&self) -> Option<Apply> {
        if let Self::Applied { apply, .. } | Self::Hook { apply, .. } = self { *apply } else { None }
    }
}

impl Edge {
    /// An empty namespace is none.
    pub fn new(relation: Relation, (api_version, kind): (&str, &str), namespace: &str, subset: Subset) -> Self {
        Self { relation, to: ObjectQuery::new(api_version, kind, namespace, subset) }
    }

    /// An empty name is unknown.
    pub fn named(relation: Relation, kind: (&str, &str), namespace: &str, name: &str) -> Self {
        Self::new(relation, kind, namespace, if name.is_empty() { Subset::Unknown } else { Subset::Named(name.into()) })
    }

    /// One edge for each kind and namespace.
    pub fn to_each(relation: &Relation, objects: impl IntoIterator<Item = ObjectRef>) -> Vec<Self> {
        let mut groups: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for ObjectRef { api_version, kind, namespace, name, .. } in objects {
            groups.entry((kind, api_version, namespace)).or_default().insert(name);
        }
        let edges = groups.into_iter().map(|((kind, api_version, namespace), names)| Self {
            relation: relation.clone(),
            to: ObjectQuery { api_version, kind, namespace, subset: Subset::of_names(names) },
        });
        edges.collect()
    }

    /// From any of the shapes in which a Secret or a ConfigMap is referred to. `None` if it is optional.
    pub fn input(user: &Value, kind: &str, reference: &Value) -> Option<Self> {
        let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
        let keys = [reference].into_iter().chain(reference.items("items")).filter_map(|it| it["key"].as_str());
        let keys = keys.chain(reference["valuesKey"].as_str()).map(str::to_owned).collect();
        (!reference.flag("optional") && ["Secret", "ConfigMap"].contains(&kind))
            .then(|| Self::named(Relation::Input { keys }, ("v1", kind), user.text("metadata.namespace"), name))
    }

    /// The objects as a target of their own. Those that their kind's rule does not judge need only exist.
    pub fn target(&self) -> Target {
        let is_judged_by_rule = self.relation.leads_to_members() || self.relation == Relation::StandsFor;
        let (name, selector) = match &self.to.subset {
            Subset::Named(name) if !self.relation.leads_to_members() => (Some(name.clone()), None),
            Subset::Labelled(selector, _) => (None, Some(Box::new(selector.clone()))),
            _ => (None, None),
        };
        let min_count = match &self.relation {
            Relation::Runs { at_least, .. } => Some(*at_least),
            relation if relation.leads_to_members() || *relation == Relation::RecordedIn => Some(0),
            _ => None,
        };
        Target {
            api_version: self.to.api_version.clone(),
            kind: self.to.kind.clone(),
            namespace: self.to.namespace.clone(),
            all_namespaces: (self.to.namespace.is_none() && name.is_none()).then_some(true),
            state: match self.relation {
                Relation::ProvidedBy(_) => Some(State::Absent),
                _ => (!is_judged_by_rule).then_some(State::Exists),
            },
            name,
            selector,
            min_count,
            ..Target::default()
        }
    }

    /// Whether a gate that may not list the objects can still pass.
    pub fn is_optional(&self) -> bool {
        match self.relation {
            // That a custom resource owns workloads is only a guess.
            Relation::Owns => self.to.group_kind().0 == "apps",
            Relation::Runs { .. }
            | Relation::ControlledBy { .. }
            | Relation::MayHaveApplied { .. }
            | Relation::ProvidedBy(_)
            | Relation::Deploys(_) => true,
            _ => false,
        }
    }

    pub fn is_to_jobs(&self) -> bool {
        self.to.group_kind() == ("batch", "Job")
    }

    /// The objects that it names.
    pub fn objects(&self) -> Vec<ObjectRef> {
        let (to, names) = (&self.to, self.to.subset.names().unwrap_or_default());
        names.iter().map(|name| ObjectRef::new(&to.api_version, &to.kind, to.namespace(), name)).collect()
    }

    /// How many objects it names.
    pub fn name_count(&self) -> usize {
        match &self.to.subset {
            Subset::Among(names) => names.len(),
            subset => usize::from(matches!(subset, Subset::Named(_))),
        }
    }
}

impl Apply {
    pub fn at(time: Timestamp) -> Self {
        Self { began: time, latest: time }
    }
}

impl Lack {
    pub fn of(member: &Value, message: &str) -> Self {
        let [api_version, kind, name, uid] =
            ["apiVersion", "kind", "metadata.name", "metadata.uid"].map(|field| member.text(field).to_owned());
        let namespace = member["metadata"]["namespace"].as_str().map(str::to_owned);
        Self { api_version, kind, namespace, name, uid, message: message.into() }
    }
}

impl PodOwner {
    pub fn of(workload: &Value) -> Self {
        Self { uid: workload.text("metadata.uid").into(), name: workload.text("metadata.name").into() }
    }

    /// A ReplicaSet in between is known by its name, so that no permission to list ReplicaSets is needed.
    pub fn owns(&self, pod: &Value) -> bool {
        pod.items("metadata.ownerReferences").iter().any(|owner| {
            let named_after = owner.text("name").rsplit_once('-').map(|(name, _hash)| name);
            owner.text("uid") == self.uid
                || (["ReplicaSet", "ReplicationController"].contains(&owner.text("kind"))
                    && named_after == Some(&self.name))
        })
    }
}
