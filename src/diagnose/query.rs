//! How the search reads each subset of objects, and a container's log.

use std::fmt;

use serde_json::Value;

use crate::{graph::Subset, health::Fields, projects};

/// The end of one container's log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LogQuery {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub previous: bool,
}

impl Subset {
    /// Whether an object may be wanted, before it is decoded.
    pub fn may_match(&self, name: &str, json: &str) -> bool {
        match self {
            Self::Owned { owners, .. } => owners.iter().any(|uid| json.contains(uid)),
            Self::Mounting(pvc) => json.contains(pvc),
            _ => self.allows_name(name),
        }
    }

    /// Whether the read is only a guess, so that it is not reported if it is empty or forbidden.
    pub fn is_speculative(&self) -> bool {
        matches!(
            self,
            Self::Mentioned(_)
                | Self::Owned { .. }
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
            Self::Among(wanted) => wanted.contains(name),
            Self::Mentioned(wanted) => wanted.contains(name),
            Self::Operators(words) => is_named_like_operator(name, words),
            _ => true,
        }
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let owned_by = |uid: &str| object.items("metadata.ownerReferences").iter().any(|it| it.text("uid") == uid);
        match self {
            Self::Labelled(selector, owner) => {
                selector.matches(object.at("metadata.labels")) && owner.as_deref().is_none_or(owned_by)
            }
            Self::Mounting(pvc) => {
                !object.text("spec.nodeName").is_empty()
                    && object.items("spec.volumes").iter().any(|it| it.text("persistentVolumeClaim.claimName") == pvc)
            }
            _ => self.allows_name(object.text("metadata.name")) && projects::is_selected(self, object),
        }
    }

    /// How many objects are kept.
    pub fn size_limit(&self) -> usize {
        match self {
            Self::Unknown | Self::KindsIn(_) | Self::Named(_) | Self::Producing(_) | Self::DefaultClass => 1,
            Self::Labelled(_, Some(_))
            | Self::Mentioned(_)
            | Self::Owned { .. }
            | Self::Operators(_)
            | Self::Mounting(_) => 4,
            Self::Labelled(_, None) | Self::Among(_) | Self::AppliedBy(_) | Self::Troubled => 6,
            Self::About { .. } => 24,
            Self::Survey(count) => *count,
        }
    }
}

/// `postgres-operator` is, for the word `postgresql`, and so is `cert-manager` for `cert-manager`.
pub(super) fn is_named_like_operator(name: &str, words: &[String]) -> bool {
    const SHORTEST_STEM: usize = 4;
    let parts = || name.split('-');
    let shares_stem = |part: &str, word: &str| {
        part == word
            || (part.len().min(word.len()) >= SHORTEST_STEM && (word.starts_with(part) || part.starts_with(word)))
    };
    let is_related = words.iter().any(|word| name.contains(word) || parts().any(|part| shares_stem(part, word)));
    is_related && (has_operator_word(name) || words.iter().any(|word| word == name && word.contains('-')))
}

fn has_operator_word(name: &str) -> bool {
    name.split('-').any(|part| ["operator", "controller", "manager", "cainjector"].contains(&part))
}

impl fmt::Display for LogQuery {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}log of {}/{}", if self.previous { "previous " } else { "" }, self.pod, self.container)
    }
}
