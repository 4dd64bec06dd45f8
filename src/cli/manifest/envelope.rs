//! What the API server demands of any object: its type and its metadata.

use serde_json::Value;

use super::problem;
use crate::api::{self, Problem, Selector, is_name, is_namespace};

const ANNOTATIONS_BYTES: usize = 256 * 1024;

pub fn problems(object: &Value) -> Vec<Problem> {
    let mut found = Vec::new();
    for (field, expected) in [("apiVersion", api::API_VERSION), ("kind", api::KIND)] {
        if object[field] != expected {
            found.push(problem(field, format!("write {field}: {expected}")));
        }
    }
    let metadata = &object["metadata"];
    let text = |field: &str| metadata[field].as_str().filter(|text| !text.is_empty());
    let generated = text("generateName").map(|prefix| format!("{prefix}x"));
    if !text("name").or(generated.as_deref()).is_some_and(is_name) {
        found.push(problem(
            "metadata.name",
            "give the gate a name of up to 253 lower-case letters, digits, '-' and '.'",
        ));
    }
    if !text("namespace").is_none_or(is_namespace) {
        found.push(problem("metadata.namespace", "write up to 63 lower-case letters, digits and '-'"));
    }
    for (key, value) in entries(&metadata["labels"]) {
        found.extend(label_mistake(key, value).map(|mistake| problem(&format!("metadata.labels.{key}"), mistake)));
    }
    let annotations = || entries(&metadata["annotations"]);
    for (key, _) in annotations().filter(|(key, _)| label_mistake(&key.to_lowercase(), "").is_some()) {
        found.push(problem(&format!("metadata.annotations.{key}"), "write a key like note or example.com/note"));
    }
    if annotations().map(|(key, value)| key.len() + value.len()).sum::<usize>() > ANNOTATIONS_BYTES {
        found.push(problem("metadata.annotations", format!("the limit is {ANNOTATIONS_BYTES} bytes in all")));
    }
    found
}

fn entries(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

fn label_mistake(key: &str, value: &str) -> Option<String> {
    Selector { match_labels: Some([(key.into(), value.into())].into()), match_expressions: None }.mistake()
}
