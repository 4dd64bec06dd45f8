//! What the author of an unknown field or value probably meant.

use serde_json::Value;

use crate::cli::{input::is_odd_space, names::closest};

/// Words from kubectl, Helm, Flux and Argo CD, in lower case, and the fields that do their job here.
const SYNONYMS: [(&[&str], &str); 18] = [
    (&["timeout", "timeoutseconds", "deadline", "activedeadlineseconds", "duration", "maxwait"], "budget"),
    (&["steps", "stages", "phases", "chain", "checks"], "links"),
    (&["targets", "target", "resources", "objects", "wait", "for", "healthchecks"], "waitFor"),
    (&["version"], "revision"),
    (&["version", "group", "apigroup"], "apiVersion"),
    (&["serviceaccount"], "serviceAccountName"),
    (&["revision", "commit", "tag", "targetrevision"], "atRevision"),
    (&["runpolicy", "rerunpolicy", "once", "runonce"], "rerun"),
    (&["labels", "labelselector", "matchlabels", "matchexpressions"], "selector"),
    (&["labels"], "matchLabels"),
    (&["filter", "fieldselector"], "where"),
    (&["count", "min", "replicas"], "minCount"),
    (&["max"], "maxCount"),
    (&["for", "conditiontype"], "condition"),
    (&["jsonpath", "expression", "expr", "current", "readywhen"], "cel"),
    (&["failed", "failif"], "failWhen"),
    (&["minreadyseconds", "stable", "holdfor"], "stableFor"),
    (&["failurepolicy", "onerror", "continueonerror", "optional"], "onFailure"),
];

pub struct Advice<'a> {
    /// The field of the same object that was probably meant.
    pub meant: Option<&'a str>,
    pub message: String,
}

/// Advice on the field `name`, which the object with `schema` does not have. `root` is the gate's schema.
pub fn field<'a>(name: &str, schema: &'a Value, root: &Value) -> Advice<'a> {
    let known: Vec<_> = field_names(schema).collect();
    let lower = name.to_lowercase();
    let mut synonyms = SYNONYMS.iter().filter(|(words, _)| words.contains(&lower.as_str())).map(|(_, field)| *field);
    let synonym = synonyms.clone().find_map(|field| known.iter().copied().find(|known| *known == field));
    let meant = synonym.or_else(|| closest(name, known.iter().copied()));
    let message = if name.contains(is_odd_space) {
        "it has a no-break or other Unicode space: write plain spaces".into()
    } else if let Some(meant) = meant {
        format!("did you mean {meant}?")
    } else if let Some(home) = home_of(name, root) {
        format!("{name} belongs {home}: check the indentation")
    } else if let Some((field, home)) = synonyms.find_map(|field| Some((field, home_of(field, root)?))) {
        format!("did you mean {field}, which belongs {home}?")
    } else if known.contains(&"matchLabels") {
        "labels go under matchLabels".into()
    } else {
        format!("the fields here are {}", known.join(", "))
    };
    Advice { meant, message }
}

/// Advice on a value that is not among `allowed`.
pub fn value(value: &Value, allowed: &[Value]) -> String {
    let allowed: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
    let guess = value.as_str().and_then(|text| closest(text, allowed.iter().copied()));
    let guess = guess.map(|guess| format!(" (did you mean {guess}?)")).unwrap_or_default();
    format!(
        "unknown value {}{guess}: write one of {}",
        crate::text::truncate(value.to_string(), 60),
        allowed.join(", ")
    )
}

/// The fields of a small object, to follow the words "a mapping".
pub fn example_fields(schema: &Value) -> String {
    let names: Vec<_> = field_names(schema).collect();
    if (1..=6).contains(&names.len()) { format!(" (its fields are {})", names.join(", ")) } else { String::new() }
}

fn field_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

fn home_of(name: &str, root: &Value) -> Option<&'static str> {
    let spec = &root["properties"]["spec"];
    let link = &spec["properties"]["links"]["items"];
    let homes = [
        (link, "on a link"),
        (&link["properties"]["waitFor"]["items"], "on a target, under waitFor"),
        (spec, "under spec"),
        (&spec["properties"]["diagnostics"], "under spec.diagnostics"),
        (&root["properties"]["metadata"], "under metadata"),
    ];
    homes.into_iter().find(|(schema, _)| schema["properties"].get(name).is_some()).map(|(_, home)| home)
}
