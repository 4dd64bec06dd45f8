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
    /// Those whose names are among these words, most of which are no names.
    Mentioned(BTreeSet<String>),
    /// Those with these labels and, if a UID is given, that owner.
    Labelled(Selector, Option<String>),
    /// Those that have the object of this UID as an owner.
    Owned(String),
    /// Those that are named like an operator of a kind that has these words in its name or group.
    Operators(Vec<String>),
    /// The pods on a node that use the claim of this name.
    Mounting(String),
    /// The pods that are in trouble.
    Troubled,
    /// No objects, but the `apiVersion` and `kind` of all that is served in this domain, such as `cert-manager.io`.
    KindsIn(String),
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
}

impl EvidenceQuery {
    /// An empty namespace is none.
    pub fn new(api_version: &str, kind: &str, namespace: &str, subset: Subset) -> Self {
        let namespace = (!namespace.is_empty()).then(|| namespace.to_owned());
        Self { api_version: api_version.into(), kind: kind.into(), namespace, subset }
    }
}

impl Subset {
    /// Whether an object may be wanted, before it is decoded.
    pub fn may_match(&self, name: &str, json: &str) -> bool {
        match self {
            Self::Owned(text) | Self::Mounting(text) => json.contains(text),
            _ => self.allows_name(name),
        }
    }

    /// Whether it is read on the chance that something is there, so that its absence or refusal is no news.
    pub fn is_speculative(&self) -> bool {
        matches!(
            self,
            Self::Mentioned(_)
                | Self::Owned(_)
                | Self::Operators(_)
                | Self::Mounting(_)
                | Self::Troubled
                | Self::KindsIn(_)
        )
    }

    /// Whether it may come to lead to pods that cannot be told from their names or owners.
    pub fn is_open_ended(&self) -> bool {
        !matches!(
            self,
            Self::Named(_)
                | Self::Mentioned(_)
                | Self::Labelled(_, Some(_))
                | Self::About { .. }
                | Self::Producing(_)
                | Self::Mounting(_)
        )
    }

    fn allows_name(&self, name: &str) -> bool {
        match self {
            Self::Named(wanted) => wanted == name,
            Self::Among(wanted) | Self::Mentioned(wanted) => wanted.contains(name),
            Self::Operators(words) => is_named_like_operator(name, words),
            _ => true,
        }
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let name = object.text("metadata.name");
        let owned_by = |uid: &str| object.items("metadata.ownerReferences").iter().any(|it| it.text("uid") == uid);
        match self {
            Self::Owned(uid) => owned_by(uid),
            Self::Labelled(selector, owner) => {
                selector.matches(object.at("metadata.labels")) && owner.as_deref().is_none_or(owned_by)
            }
            Self::Mounting(claim) => {
                !object.text("spec.nodeName").is_empty()
                    && object.items("spec.volumes").iter().any(|it| it.text("persistentVolumeClaim.claimName") == claim)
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
            Self::Labelled(_, Some(_))
            | Self::Mentioned(_)
            | Self::Owned(_)
            | Self::Operators(_)
            | Self::Mounting(_) => 4,
            Self::Labelled(_, None) | Self::Among(_) | Self::Released(_) | Self::Troubled => 6,
            Self::KindsIn(_) => usize::MAX,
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

/// `postgres-operator` is, for the word `postgresql`, and so is `cert-manager` for `cert-manager`.
fn is_named_like_operator(name: &str, words: &[String]) -> bool {
    const SHORTEST_STEM: usize = 4;
    let parts = || name.split('-');
    let shares_stem = |part: &str, word: &str| {
        part == word
            || (part.len().min(word.len()) >= SHORTEST_STEM && (word.starts_with(part) || part.starts_with(word)))
    };
    let is_related = words.iter().any(|word| name.contains(word) || parts().any(|part| shares_stem(part, word)));
    is_related
        && (parts().any(|part| ["operator", "controller", "manager"].contains(&part))
            || words.iter().any(|word| word == name && word.contains('-')))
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
            Subset::Among(_) | Subset::Mentioned(_) => write!(out, "{kind} by name"),
            Subset::Owned(_) => write!(out, "{kind} by owner"),
            Subset::Operators(_) => write!(out, "{kind} of an operator"),
            Subset::Mounting(claim) => write!(out, "{kind} using PersistentVolumeClaim/{claim}"),
            Subset::Troubled => write!(out, "{kind} in trouble"),
            Subset::KindsIn(domain) => write!(out, "kinds in {domain}"),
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
