//! Names objects of one kind in one place.

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Selector, group_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectQuery {
    /// Any other served version of the kind will do.
    pub api_version: String,
    pub kind: String,
    /// `None` for every namespace. It is ignored if the kind turns out to be cluster-scoped.
    pub namespace: Option<String>,
    pub subset: Subset,
}

/// The objects that matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subset {
    /// Nothing names them yet. Only a permission follows from it.
    Unknown,
    Named(String),
    Among(Arc<BTreeSet<String>>),
    /// Those whose names are among these words, most of which are no names.
    Mentioned(BTreeSet<String>),
    /// Those with these labels and, if a UID is given, that owner.
    Labelled(Selector, Option<String>),
    /// Those that have an owner with one of these UIDs, and none of these names.
    Owned {
        owners: BTreeSet<String>,
        except: BTreeSet<String>,
    },
    /// Those that carry this applier's labels or annotations.
    AppliedBy(Box<ApplierRef>),
    /// Those that should produce the Secret of this name.
    Producing(String),
    /// The IngressClasses that are marked as the default.
    DefaultClass,
    /// Those that are named like an operator of a kind that has these words in its name or group.
    Operators(Vec<String>),
    /// The pods on a node that use the PVC of this name.
    Mounting(String),
    /// The pods that are in trouble.
    Troubled,
    /// No objects, but the `apiVersion` and `kind` of all that is served in this domain, such as `cert-manager.io`.
    KindsIn(String),
    /// The events of one object.
    About {
        kind: String,
        name: String,
    },
    /// This many of everything: the least healthy pods, or the latest events.
    Survey(usize),
}

/// As much of an applier as it writes on what it applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ApplierRef {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The namespace and name of the Helm release that it manages, if any.
    pub release: Option<(String, String)>,
}

impl ObjectQuery {
    /// An empty namespace is none.
    pub fn new(api_version: &str, kind: &str, namespace: &str, subset: Subset) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        Self { api_version: api_version.into(), kind: kind.into(), namespace, subset }
    }

    pub fn group_kind(&self) -> (&str, &str) {
        (group_of(&self.api_version), &self.kind)
    }

    /// Stands for objects that have not been seen. It has only their kind and namespace.
    pub fn blank_object(&self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"namespace": self.namespace}})
    }

    /// Empty for every namespace.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

impl Subset {
    pub fn of_names(mut names: BTreeSet<String>) -> Self {
        match names.len() {
            1 => names.pop_first().map_or(Self::Unknown, Self::Named),
            _ => Self::Among(Arc::new(names)),
        }
    }

    pub fn owned_by(uid: &str) -> Self {
        Self::Owned { owners: [uid.to_owned()].into(), except: BTreeSet::new() }
    }

    /// The objects that should exist, if it names any.
    pub fn names(&self) -> Option<Arc<BTreeSet<String>>> {
        match self {
            Self::Named(name) => Some(Arc::new([name.clone()].into())),
            Self::Among(names) => Some(names.clone()),
            _ => None,
        }
    }
}

/// The name of the read in `status.diagnostics.reads`.
impl fmt::Display for ObjectQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.kind;
        match &self.subset {
            Subset::Named(name) => write!(out, "{kind}/{name}"),
            Subset::Among(_) | Subset::Mentioned(_) => write!(out, "{kind} by name"),
            Subset::Owned { .. } => write!(out, "{kind} by owner"),
            Subset::Operators(_) => write!(out, "{kind} of an operator"),
            Subset::Mounting(claim) => write!(out, "{kind} using PersistentVolumeClaim/{claim}"),
            Subset::DefaultClass => write!(out, "default {kind}"),
            Subset::Troubled => write!(out, "{kind} in trouble"),
            Subset::KindsIn(domain) => write!(out, "kinds in {domain}"),
            Subset::Labelled(selector, _) => write!(out, "{kind}[{}]", selector.query()),
            Subset::AppliedBy(applier) => match &applier.release {
                Some((_, release)) => write!(out, "{kind} of release {release}"),
                None => write!(out, "{kind} of {}/{}", applier.kind, applier.name),
            },
            Subset::Producing(secret) => write!(out, "{kind} for Secret/{secret}"),
            Subset::About { kind: subject, name } => write!(out, "{kind} about {subject}/{name}"),
            Subset::Unknown | Subset::Survey(_) => write!(out, "{}s", kind.to_lowercase()),
        }
    }
}
