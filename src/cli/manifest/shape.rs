//! Checks a gate against the CRD's schema, for every unknown field and wrong type at once, where decoding gives only
//! the first.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::{problem, suggest};
use crate::api::{self, Problem, Span};

/// Past this many, more problems help nobody and cost time.
const MAX_PROBLEMS: usize = 200;
const KINDS_OF_TARGET: [&str; 6] = ["helmRelease", "objects", "http", "tcp", "admits", "command"];

/// The schema of a whole gate. `true` stands for a field whose content is not the author's concern.
static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let map = json!({"type": "object", "additionalProperties": text});
    let metadata = json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "resourceVersion": text, "labels": map, "annotations": map,
        "creationTimestamp": true, "deletionGracePeriodSeconds": true, "deletionTimestamp": true, "finalizers": true,
        "generation": true, "managedFields": true, "ownerReferences": true, "selfLink": true, "uid": true,
    }});
    let spec = api::crd_json()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take();
    let fields = json!({"apiVersion": true, "kind": true, "metadata": metadata, "spec": spec, "status": true});
    json!({"type": "object", "properties": fields})
});

#[derive(Default)]
pub struct Shape {
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The paths that were taken out, and those that their author probably meant.
    gaps: Vec<String>,
}

/// Takes out of `gate` what does not fit, so that the rest can be validated, and the nulls that the server drops.
pub fn conform(gate: &mut Value) -> Shape {
    let mut shape = Shape::default();
    shape.keeps("", &SCHEMA, gate);
    shape
}

impl Shape {
    /// Whether `problem` may only be the result of taking something out.
    pub fn explains(&self, problem: &Problem) -> bool {
        let within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_related = |gap: &String| within(&problem.path, gap) || within(gap, &problem.path);
        self.problems.len() == MAX_PROBLEMS || self.gaps.iter().any(is_related)
    }

    fn refuse(&mut self, path: &str, message: String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem(path, message));
            // Without this field the target would also be reported for having no `kind`.
            let target = path.rsplit_once('.').filter(|(_, field)| KINDS_OF_TARGET.contains(field));
            self.gaps.push(target.map_or(path, |(target, _)| target).to_owned());
        }
    }

    /// Whether `value` can stay.
    fn keeps(&mut self, path: &str, schema: &Value, value: &mut Value) -> bool {
        if let Some(message) = mismatch(schema, value) {
            self.refuse(path, message);
            return false;
        }
        match value {
            _ if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
            Value::Object(fields) if schema["type"] == "object" => self.fields(path, schema, fields),
            Value::Array(items) if schema["type"] == "array" => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !self.keeps(&format!("{path}[{index}]"), &schema["items"], item) {
                        // A placeholder stays, so that the items after it keep their numbers.
                        *item = if schema["items"]["type"] == "object" { json!({}) } else { json!("x") };
                    }
                }
            }
            _ => {}
        }
        true
    }

    fn fields(&mut self, parent: &str, schema: &Value, fields: &mut Map<String, Value>) {
        let path_of = |name: &str| if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
        fields.retain(|name, value| {
            let path = path_of(name);
            match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                None if self.problems.len() == MAX_PROBLEMS => {}
                None => {
                    let advice = suggest::field(name, schema, &SCHEMA);
                    self.gaps.extend(advice.meant.map(path_of));
                    self.refuse(&path, format!("unknown field: {}", advice.message));
                }
                Some(_) if value.is_null() && parent.starts_with("spec") => {
                    self.warnings.push(problem(&path, "has no value, so it counts as not written"));
                }
                Some(field) => return !value.is_null() && self.keeps(&path, field, value),
            }
            false
        });
    }
}

fn mismatch(schema: &Value, value: &Value) -> Option<String> {
    // Validation says what to write for a duration. Quotes would not fix `budget: 900`.
    if Span::is_schema(schema) {
        return None;
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        return Some(suggest::value(value, allowed));
    }
    let expected = match (schema["type"].as_str()?, value) {
        ("object", Value::Object(_))
        | ("array", Value::Array(_))
        | ("string", Value::String(_))
        | ("boolean", Value::Bool(_)) => return None,
        ("integer", Value::Number(number)) if !number.is_f64() => {
            let fits = number.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
            return (!fits).then(|| format!("write a number from 0 to {}", schema["maximum"].as_f64().unwrap_or(0.0)));
        }
        ("string", Value::Number(_) | Value::Bool(_)) => {
            return Some(format!("YAML reads this as {}, and it must be text: put it in quotes", describe(value)));
        }
        ("object", _) => format!("a mapping{}", suggest::example_fields(schema)),
        ("array", _) => "a list, with '- ' before each item".into(),
        ("boolean", _) => "true or false, without quotes".into(),
        ("integer", _) => "a whole number, without quotes".into(),
        _ => "text".into(),
    };
    Some(format!("found {}: write {expected}", describe(value)))
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "nothing".into(),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the text {:?}", crate::text::truncate(text.clone(), 60)),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a mapping".into(),
    }
}
