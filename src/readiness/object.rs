//! Reads an object of any shape. A field of the wrong type reads as absent.

use jiff::Timestamp;
use serde_json::Value;

use super::{Conditions, words};

/// Field access by dotted path, such as `status.replicas`.
pub trait Fields {
    /// Null if absent.
    fn at(&self, path: &str) -> &Value;

    /// Empty if absent.
    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// A whole number, written as a number or a string.
    fn number(&self, path: &str) -> Option<i64> {
        whole_number(self.at(path))
    }

    /// Controllers omit counts of zero.
    fn count(&self, path: &str) -> i64 {
        self.number(path).unwrap_or(0)
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path) == true
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn time(&self, path: &str) -> Option<Timestamp> {
        self.at(path).as_str()?.parse().ok()
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, field| &value[field])
    }
}

pub fn whole_number(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.as_i64().or_else(|| number.as_f64()?.to_string().parse().ok()),
        _ => None,
    }
}

/// An object, as it is being judged.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub json: &'a Value,
    /// The generation that its status must describe. None if it has no generation, or the target ignores it.
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Fields for Object<'_> {
    fn at(&self, path: &str) -> &Value {
        self.json.at(path)
    }
}

impl<'a> Object<'a> {
    pub fn new(json: &'a Value, now: Timestamp) -> Self {
        Self { json, generation: json.number("metadata.generation"), now }
    }

    /// The API group, empty for the core one, and the kind.
    pub fn group_kind(self) -> (&'a str, &'a str) {
        group_kind(self.json)
    }

    pub fn conditions(self) -> Conditions<'a> {
        Conditions::of(self.json.at("status"), self.generation)
    }

    /// Whether its kind runs to an end, as a backup does.
    pub fn is_finite(self) -> bool {
        words::is_finite(self.group_kind().1)
    }

    pub fn is_terminating(self) -> bool {
        !self.at("metadata.deletionTimestamp").is_null()
    }
}

pub fn group_kind(object: &Value) -> (&str, &str) {
    (object.text("apiVersion").split_once('/').map_or("", |(group, _)| group), object.text("kind"))
}

pub fn label_or_annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str().or_else(|| object["metadata"]["annotations"][key].as_str())
}
