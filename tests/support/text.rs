//! YAML in, and text out of JSON values.

use serde_json::Value;

/// The documents of a YAML stream, which may be indented to suit the source around it.
#[track_caller]
pub fn documents(stream: &str) -> Vec<Value> {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let margin = stream.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<_> = stream.lines().map(|line| line.get(margin..).unwrap_or("")).collect();
    let parsed: Vec<Value> = serde_saphyr::from_multiple(&lines.join("\n")).expect("the test's YAML is malformed");
    parsed.into_iter().filter(|document| !document.is_null()).collect()
}

#[track_caller]
pub fn yaml(document: &str) -> Value {
    let [value] = documents(document).try_into().expect("expected exactly one YAML document");
    value
}

/// The string in a value; empty if there is none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The elements of a value; none if it is not an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn assert_contains(whole: &str, parts: &[&str]) {
    for part in parts {
        assert!(whole.contains(part), "expected {part:?} in:\n{whole}");
    }
}
