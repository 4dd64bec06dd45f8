//! From an object to those that its spec names, by the conventions that most APIs follow.

use serde_json::Value;

use super::{Walk, inputs::Input};
use crate::{
    diagnose::candidate::{CandidateCause, Grade, deepest},
    health::{self, Fields, group_kind},
};

const MOST_DEPTH: usize = 5;
const MOST_REFERENCES: usize = 8;
/// Starts of fields that name what the object makes, or what uses it.
const NOT_INPUTS: [&str; 5] = ["write", "publish", "output", "privateKey", "claim"];
const CORE_KINDS: [&str; 5] = ["Secret", "ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim"];

impl Walk<'_> {
    pub(super) fn references(&mut self, object: &Value) -> Option<CandidateCause> {
        let mut found = Vec::new();
        collect(object.at("spec"), MOST_DEPTH, &mut found);
        found.truncate(MOST_REFERENCES);
        let candidates = found.into_iter().filter_map(|(field, reference)| {
            let lower = field.to_lowercase();
            let kind = match reference["kind"].as_str() {
                Some(kind) => kind,
                None if lower.contains("secret") && !lower.contains("store") => "Secret",
                None if lower.contains("configmap") => "ConfigMap",
                None if field == "parentRefs" => "Gateway",
                None if field == "backendRefs" => "Service",
                None => return None,
            };
            let own_namespace = object.text("metadata.namespace");
            let namespace = reference["namespace"].as_str().unwrap_or(own_namespace);
            match Input::new(kind, reference) {
                Some(input) if namespace == own_namespace && !namespace.is_empty() => self.inputs(object, [input]),
                _ if reference.flag("optional") || (namespace.is_empty() && CORE_KINDS.contains(&kind)) => None,
                _ => self.dependency(
                    object,
                    &api_version(object, reference, kind),
                    kind,
                    (namespace, reference.text("name")),
                ),
            }
        });
        // What it refers to may be slow without holding it up.
        deepest(candidates.filter(|candidate| !matches!(candidate.grade, Grade::Slow(_))).collect::<Vec<_>>())
    }

    /// What an object stands for, as its rule says.
    pub(super) fn stand_in(&mut self, object: &Value) -> Option<CandidateCause> {
        let target = health::stand_in(object)?.target();
        self.dependency(
            object,
            &target.api_version,
            &target.kind,
            (target.namespace.as_deref()?, target.name.as_deref()?),
        )
    }
}

/// Each object under a field that ends in `Ref` or `Refs` and has a name, with that field.
fn collect<'a>(value: &'a Value, depth: usize, found: &mut Vec<(&'a str, &'a Value)>) {
    // A template's references are those of what is made from it.
    let fields = value.as_object().into_iter().flatten().filter(|(field, _)| depth > 0 && *field != "template");
    for (field, value) in fields {
        let is_reference = field.trim_end_matches('s').ends_with("Ref");
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            if !is_reference {
                collect(item, depth - 1, found);
            } else if item["name"].is_string() && !NOT_INPUTS.iter().any(|start| field.starts_with(start)) {
                found.push((field, item));
            }
        }
    }
}

/// Any version will do, since evidence is read at whichever is served.
fn api_version(holder: &Value, reference: &Value, kind: &str) -> String {
    let group = reference["group"].as_str().or(reference["apiGroup"].as_str());
    match (reference["apiVersion"].as_str(), group) {
        (Some(api_version), _) => api_version.into(),
        (None, Some("" | "core")) => "v1".into(),
        (None, None) if CORE_KINDS.contains(&kind) => "v1".into(),
        (None, Some(group)) if group != group_kind(holder).0 => format!("{group}/v1"),
        (None, _) => holder.text("apiVersion").into(),
    }
}
