mod cases;
mod cel;
mod checks;
mod details;
mod docs;
mod lua;
mod members;
mod properties;
mod release;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Check, Facts, Judgement, Membership, Verdict, Why};
use crate::api::Target;

/// 2030-01-02T03:04:05Z.
const NOW: Timestamp = Timestamp::constant(1_893_553_445, 0);

/// An object of a kind such as `apps/v1 Deployment`, at generation 2 unless `body` says otherwise.
fn object(kind: &str, mut body: Value) -> Value {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
    if body["metadata"].get("generation").is_none() {
        body["metadata"]["generation"] = 2.into();
    }
    expand_conditions(&mut body);
    body
}

/// A condition may be written as `Type[=Status][:Reason][@generation]`, and its status defaults to True.
fn expand_conditions(value: &mut Value) {
    for condition in value.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(text) = condition.as_str() else { continue };
        let (text, generation) = text.split_once('@').map_or((text, None), |(text, at)| (text, at.parse::<i64>().ok()));
        let (text, reason) = text.split_once(':').unwrap_or((text, ""));
        let (kind, status) = text.split_once('=').unwrap_or((text, "True"));
        *condition = json!({"type": kind, "status": status, "reason": reason, "observedGeneration": generation});
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(expand_conditions),
        Value::Object(fields) => fields.values_mut().for_each(expand_conditions),
        _ => {}
    }
}

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap()
}

fn widget(body: &str) -> Value {
    object("example.test/v1 Widget", yaml(body))
}

fn facts() -> Facts {
    Facts { revision: "2.0".into(), captured: [("digest".into(), "sha256:aa".into())].into(), ..Facts::at(NOW) }
}

fn membership(target: &Target, object: &Value) -> Membership {
    Check { target, kind_script: None, facts: &facts() }.judge(object, &|_| {})
}

#[track_caller]
fn counted(membership: Membership) -> Judgement {
    match membership {
        Membership::Member(judgement) => judgement,
        Membership::Excluded | Membership::Finished { .. } => panic!("the object was left out"),
    }
}

#[track_caller]
fn assert_says(judgement: &Judgement, verdict: Verdict, part: &str) {
    assert!(
        judgement.verdict == verdict && judgement.message.contains(part),
        "not {verdict:?} {part:?}: {judgement:?}"
    );
}
