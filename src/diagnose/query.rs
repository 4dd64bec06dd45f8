//! Names a piece of evidence.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use crate::{api::Selector, health::Fields};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EvidenceQuery {
    /// Any other served version of the kind will do.
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub subset: Subset,
}

/// The objects of one kind and place that matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subset {
    Named(String),
    Among(BTreeSet<String>),
    /// Those with these labels and, if a UID is given, that owner.
    Labelled(Selector, Option<String>),
    Released(Release),
    /// Those that should produce the Secret of this name.
    Producing(String),
    /// The events of one object.
    About {
        kind: String,
        name: String,
    },
    /// This many of everything: the least healthy pods, or the latest events.
    Survey(usize),
}

/// A HelmRelease and the Helm release that it manages, each as a namespace and a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Release {
    pub flux: (String, String),
    pub helm: (String, String),
}

/// The end of one container's log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogQuery {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub previous: bool,
    pub lines: usize,
}

impl EvidenceQuery {
    /// An empty namespace is none.
    pub fn new(api_version: &str, kind: &str, namespace: &str, subset: Subset) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        Self { api_version: api_version.into(), kind: kind.into(), namespace, subset }
    }
}

impl Subset {
    /// Whether an object may be wanted, when only its name is known.
    pub fn allows_name(&self, name: &str) -> bool {
        match self {
            Self::Named(wanted) => wanted == name,
            Self::Among(wanted) => wanted.contains(name),
            _ => true,
        }
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let name = object.text("metadata.name");
        match self {
            Self::Labelled(selector, owner) => {
                let owned_by = |uid| object.items("metadata.ownerReferences").iter().any(|it| it.text("uid") == uid);
                selector.matches(object.at("metadata.labels")) && owner.as_deref().is_none_or(owned_by)
            }
            Self::Released(release) => release.holds(|key| mark(object, key)),
            Self::Producing(secret) => {
                let names = [object.text("spec.secretName"), object.text("spec.target.name"), name];
                names.into_iter().find(|name| !name.is_empty()) == Some(secret)
            }
            _ => self.allows_name(name),
        }
    }

    /// How many objects are kept.
    pub(super) fn size_limit(&self) -> usize {
        match self {
            Self::Named(_) | Self::Producing(_) => 1,
            Self::Labelled(_, Some(_)) => 3,
            Self::Labelled(_, None) | Self::Among(_) | Self::Released(_) => 6,
            Self::About { .. } => 24,
            Self::Survey(count) => *count,
        }
    }
}

impl Release {
    /// Whether an object with these labels and annotations is part of the release.
    pub fn holds<'a>(&self, mark: impl Fn(&str) -> Option<&'a str>) -> bool {
        let names = |(namespace, name): &(String, String), prefix: &str| {
            let is = |field, wanted| mark(&format!("{prefix}{field}")).map(|found| found == wanted);
            Some(is("name", name)? && is("namespace", namespace) != Some(false))
        };
        // Neither Helm nor Flux marks a hook, so it is known by the label that charts give it.
        let is_hook = || mark("helm.sh/hook").is_some() && mark("app.kubernetes.io/instance") == Some(&self.helm.1);
        names(&self.flux, "helm.toolkit.fluxcd.io/")
            .or_else(|| names(&self.helm, "meta.helm.sh/release-"))
            .unwrap_or_else(is_hook)
    }
}

/// A label, or else an annotation.
pub(super) fn mark<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str().or_else(|| object["metadata"]["annotations"][key].as_str())
}

/// The name of the read in `status.diagnostics.reads`.
impl fmt::Display for EvidenceQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.kind;
        match &self.subset {
            Subset::Named(name) => write!(out, "{kind}/{name}"),
            Subset::Among(_) => write!(out, "{kind} in an inventory"),
            Subset::Labelled(selector, _) => write!(out, "{kind}[{}]", selector.query()),
            Subset::Released(release) => write!(out, "{kind} of release {}", release.helm.1),
            Subset::Producing(secret) => write!(out, "{kind} for Secret/{secret}"),
            Subset::About { kind: subject, name } => write!(out, "{kind} about {subject}/{name}"),
            Subset::Survey(_) => write!(out, "{}s", kind.to_lowercase()),
        }
    }
}

impl fmt::Display for LogQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}log of {}/{}", if self.previous { "previous " } else { "" }, self.pod, self.container)
    }
}
