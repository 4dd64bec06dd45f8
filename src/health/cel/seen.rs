//! Shows what an expression was looking at.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::gate_variable;
use crate::{health::Facts, text};

const VALUES: usize = 3;
const VALUE_BYTES: usize = 96;

static PATH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:^|[\s(\[{,!=<>&|?:+*-])([a-z]\w*(?:\.\??\w+)*)").ok());

/// The first few plain values that `source` names by path: `status.phase is "Running"`.
pub fn values_read(source: &str, object: &Value, facts: &Facts) -> String {
    let gate = gate_variable(facts);
    let mut seen = Vec::new();
    for found in PATH.iter().flat_map(|path| path.captures_iter(source)) {
        let path = found[1].replace('?', "");
        // The function, not the field.
        if path == "type" && source[found.get_match().end()..].starts_with('(') {
            continue;
        }
        let mut fields = path.split('.');
        let (mut value, mut walked) = match fields.next().unwrap_or_default() {
            "self" => (object, "self".to_owned()),
            "gate" => (&gate, "gate".to_owned()),
            field => (&object[field], field.to_owned()),
        };
        // What follows a plain value is a method.
        while let (true, Some(field)) = (value.is_object(), fields.next()) {
            value = &value[field];
            walked = format!("{walked}.{field}");
        }
        if matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_)) {
            let entry = format!("{walked} is {}", text::truncate(value.to_string(), VALUE_BYTES));
            if seen.len() < VALUES && !seen.contains(&entry) {
                seen.push(entry);
            }
        }
    }
    seen.join(", ")
}

/// The path in `source` that ends short at `key`, such as `status.phase`. Failing that, the key alone.
pub fn absent_path(source: &str, key: &str, object: &Value, facts: &Facts) -> String {
    let gate = gate_variable(facts);
    let mut paths = PATH.iter().flat_map(|path| path.captures_iter(source)).map(|found| {
        let path = found[1].replace('?', "");
        // What comes before a bracket is a method.
        let is_call = source[found.get_match().end()..].starts_with('(');
        path.rsplit_once('.').filter(|_| is_call).map_or(path.as_str(), |(receiver, _)| receiver).to_owned()
    });
    let ends_at_key = |path: &String| {
        let (root, fields) = match path.split_once('.') {
            Some(("self", fields)) => (object, fields),
            Some(("gate", fields)) => (&gate, fields),
            _ => (object, path.as_str()),
        };
        fields.split('.').try_fold(root, |value, field| value.get(field).ok_or(field)).err() == Some(key)
    };
    paths.find(ends_at_key).unwrap_or_else(|| format!("the field {}", text::truncate(key.to_owned(), VALUE_BYTES)))
}
