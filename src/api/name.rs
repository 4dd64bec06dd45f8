//! The names and labels that Kubernetes accepts.

use super::{limits, rules::is_label};

/// A DNS subdomain, which most objects' names must be.
pub fn is_name(text: &str) -> bool {
    text.len() <= limits::NAME_CHARS && text.split('.').all(is_label)
}

pub fn is_namespace(text: &str) -> bool {
    text.len() <= limits::LABEL_CHARS && is_label(text)
}

/// A label's value, or its key after the prefix.
pub fn is_label_word(text: &str) -> bool {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    text.len() <= limits::LABEL_CHARS
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|character| is_edge(character) || "-_.".contains(character))
}

pub fn is_label_key(text: &str) -> bool {
    text.split_once('/').map_or_else(|| is_label_word(text), |(prefix, name)| is_name(prefix) && is_label_word(name))
}
