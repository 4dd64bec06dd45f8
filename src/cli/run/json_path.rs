//! Translates the JSONPath test of `kubectl wait` into CEL, so that a gate can store it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const ADVICE: &str = "write {.status.phase}=Running, or {.status.phase} for any value";
/// The fields that have a variable of their own.
const VARIABLES: [&str; 4] = ["metadata", "spec", "status", "data"];

/// One step: `.name`, `['name']`, `[2]`, `[-1:]`, `[*]` or `[?(@.path == value)]`.
static STEP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let field = r"\.(?<name>(?:[^.\[\]\\*,@${}\s]|\\.)+)|\.?\['(?<quoted>[^']+)'\]";
    let position = r"\.?\[(?<index>-?\d+)\]|\.?\[(?<last>-1:)\]|\.?\[(?<every>\*|:)\]";
    let filter = r#"\.?\[\?\(\s*@(?<left>[^=!<>)\s]*)\s*(?:(?<operator>[=!<>]=|[<>])\s*(?<right>"[^"]*"|'[^']*'|[\w.+-]+)\s*)?\)\]"#;
    Regex::new(&format!("^(?:{field}|{position}|{filter})")).ok()
});

/// `test` is `{PATH}=VALUE`, or `{PATH}` for any value. The braces and the first dot may be left out.
pub fn to_cel(test: &str) -> Result<String, String> {
    // An equals sign in a filter is doubled, or follows another sign.
    let end = test.rfind(")]").unwrap_or(0);
    let (path, value) = match test[end..].find('=') {
        Some(at) => (&test[..end + at], Some(test[end + at + 1..].trim_matches(['\'', '"']).trim())),
        None => (test, None),
    };
    let path =
        path.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(path).trim().trim_start_matches('$');
    if path.is_empty() || value.is_some_and(|value| value.is_empty() || value.starts_with('=')) {
        return Err(ADVICE.into());
    }
    let path = if path.starts_with(['.', '[']) { path.to_owned() } else { format!(".{path}") };
    walk("self", &path, value.map(|value| format!("== {}", literal(value))).as_deref(), true)
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('\r', r"\r"))
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && !["true", "false", "null", "in"].contains(&name)
}

/// CEL that is true if `path` leads from `base` to something that meets `comparison`, `as_text` or as it is.
fn walk(base: &str, path: &str, comparison: Option<&str>, as_text: bool) -> Result<String, String> {
    if path.is_empty() {
        return Ok(match comparison {
            Some(comparison) if as_text => format!("string({base}) {comparison}"),
            Some(comparison) => format!("{base} {comparison}"),
            None => "true".into(),
        });
    }
    let step = STEP.as_ref().and_then(|step| step.captures(path));
    let step =
        step.ok_or_else(|| format!("{path} is not supported: write fields, [0], [-1], [*] or [?(@.field==\"x\")]"))?;
    let rest = &path[step.get_match().end()..];
    let Some((next, exists)) = single(base, &step) else {
        let items = if step.name("every").is_some() {
            base.to_owned()
        } else {
            format!("{base}.filter(it, {})", filter(&step)?)
        };
        let each = walk("it", rest, comparison, as_text)?;
        // kubectl refuses a path that matches several values. Here each must meet the test.
        return Ok(match comparison {
            Some(_) => format!("size({items}) > 0 && {items}.all(it, {each})"),
            None => format!("{items}.exists(it, {each})"),
        });
    };
    let inner = walk(&next, rest, comparison, as_text)?;
    // In a list, an item that lacks the field is passed over. Elsewhere the message should name the field.
    let is_guarded = !as_text || step.name("name").or(step.name("quoted")).is_none();
    Ok(match comparison {
        None if rest.is_empty() => exists,
        _ if is_guarded => format!("{exists} && {inner}"),
        _ => inner,
    })
}

/// For a step to one value: CEL for that value, and for whether it exists.
fn single(base: &str, step: &Captures<'_>) -> Option<(String, String)> {
    if let Some(name) = step.name("name").or(step.name("quoted")) {
        let name = name.as_str().replace('\\', "");
        return Some(match base {
            "self" if VARIABLES.contains(&name.as_str()) => (name.clone(), format!("has(self.{name})")),
            _ if is_identifier(&name) => (format!("{base}.{name}"), format!("has({base}.{name})")),
            _ => (format!("{base}[{}]", literal(&name)), format!("{} in {base}", literal(&name))),
        });
    }
    let index = step.name("index").map(|it| it.as_str()).or(step.name("last").map(|_| "-1"))?;
    Some(match index.strip_prefix('-') {
        Some(back) => (format!("{base}[size({base}) - {back}]"), format!("size({base}) >= {back}")),
        None => (format!("{base}[{index}]"), format!("size({base}) > {index}")),
    })
}

fn filter(step: &Captures<'_>) -> Result<String, String> {
    let comparison = step.name("operator").zip(step.name("right")).map(|(operator, right)| {
        let (operator, right) = (operator.as_str(), right.as_str());
        let is_plain = ["true", "false"].contains(&right) || right.parse::<f64>().is_ok_and(f64::is_finite);
        format!("{operator} {}", if is_plain { right.to_owned() } else { literal(right.trim_matches(['\'', '"'])) })
    });
    walk("it", &step["left"], comparison.as_deref(), false)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::to_cel;
    use crate::{
        api::Target,
        health::{Check, Facts, Membership, Verdict},
    };

    fn is_met(test: &str) -> bool {
        let object = json!({
            "apiVersion": "example.com/v1", "kind": "Widget", "type": "it's",
            "metadata": {"name": "a", "namespace": "shop", "labels": {"app.example.com/part-of": "shop"}},
            "status": {"phase": "Running", "count": 3, "ready": true, "none": [], "ports": [{"n": 80}, {"n": 443, "tls": true}],
                "conditions": [{"type": "Synced", "reason": "Done"}, {"reason": "Nameless"}, {"type": "Ready", "reason": "No"}]},
        });
        let target = Target { name: Some("a".into()), cel: Some(to_cel(test).unwrap().into()), ..Target::default() };
        let check = Check { target: &target, kind_script: None, facts: &Facts::at(Timestamp::UNIX_EPOCH) };
        let Membership::Member(judgement) = check.judge(&object, &|_| {}) else { panic!("{test}") };
        assert!(judgement.verdict <= Verdict::Progressing, "{test}: {}", judgement.message);
        judgement.verdict == Verdict::Ready
    }

    #[test]
    fn a_path_means_what_it_means_to_kubectl() {
        let met = r#"{.status.phase}=Running status.phase=Running .status.phase='Running' {$.status.count}=3
            {.status.ready}=true {.status.phase} {.status} {.metadata.namespace}=shop {.type}=it's {.status.none}
            {.metadata.labels.app\.example\.com/part-of}=shop {.metadata.labels['app\.example\.com/part-of']}
            {.status.ports[1].n}=443 {.status.ports[-1].tls}=true {.status.ports[-1:].n}=443 {.status.ports[0]}
            {.status.conditions[?(@.type=="Synced")].reason}=Done {.status.conditions[?(@.type=='Ready')]}
            {.status.ports[?(@.n>80)].n}=443 {.status.ports[?(@.tls)].n}=443 {.status.ports[?(@.tls==true)].n}=443
            {.status.ports[*].tls} {.status.ports[?(@.n!=80)].n}=443"#;
        let unmet = r#"{.status.phase}=running {.status.count}=4 {.status.other} {.status.other.deep}=1 {.other}
            {.status.ports[2].n}=80 {.status.ports[-3]} {.status.none[*].n}=1 {.status.none[0]} {.status.ports[*].n}=80
            {.status.conditions[?(@.type=="Ready")].reason}=Done {.status.conditions[?(@.type=="Other")].reason}=Done
            {.status.conditions[?(@.type=="Ready")].message} {.status.ports[*].other}"#;
        met.split_whitespace().for_each(|test| assert!(is_met(test), "{test}"));
        unmet.split_whitespace().for_each(|test| assert!(!is_met(test), "{test}"));
    }

    #[test]
    fn a_plain_path_stays_readable_and_the_rest_is_refused() {
        assert_eq!(to_cel("{.status.phase}=Running").unwrap(), "string(status.phase) == 'Running'");
        for test in [
            "",
            "{}",
            "{.a}=",
            "{.a}==b",
            "{..a}",
            "{.a.*}",
            "{.a[0,1]}",
            "{.a[1:3]}",
            "{.a}{.b}",
            "{.a",
            "{.a[?(@.b=1)]}",
        ] {
            assert!(to_cel(test).is_err(), "{test}");
        }
    }
}
