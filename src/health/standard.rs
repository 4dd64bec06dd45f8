//! How an object is judged when neither its target nor the health directory has a check for it.

use serde_json::Value;

use super::gate;
use crate::{
    projects::{self, kubernetes},
    readiness::{Fields, Finding, Object, Pause, Verdict, failure, generation, generic},
};

/// Why no check may look at the object yet: it is going away, or its status describes an older spec.
pub fn not_yet_judgeable(object: Object<'_>) -> Option<Finding> {
    if object.is_terminating() {
        return Some(terminating(object));
    }
    if gate::has_foreign_status(object) {
        return Some(Finding::progressing("its status was made for another gate"));
    }
    let generation = object.generation?;
    generation::behind("status", object.number("status.observedGeneration")?, generation).map(|behind| {
        // Flux moves the status's generation only once an attempt has ended, and meanwhile explains itself here.
        let attempt = object.conditions().get("Ready").filter(|ready| {
            !ready.is("True") && ready.json.number("observedGeneration").is_some() && !gate::is_gate(object)
        });
        let finding = match attempt {
            Some(ready) => failure::explain(behind.because(&ready.to_string()), object.conditions()),
            None if gate::is_gate(object) => behind,
            None => failure::with_last_complaint(behind, object.conditions()),
        };
        with_pause(object, finding)
    })
}

pub fn terminating(object: Object<'_>) -> Finding {
    let finalizers: Vec<_> = object.items("metadata.finalizers").iter().filter_map(Value::as_str).collect();
    Finding::progressing(if finalizers.is_empty() {
        "terminating".to_owned()
    } else {
        format!("terminating, held by finalizers {}", finalizers.join(", "))
    })
}

/// The built-in rule of the object's kind, else the generic rule.
pub fn rule(object: Object<'_>, kind_has_status: Option<bool>) -> Finding {
    if gate::is_gate(object) {
        return gate::judge(object);
    }
    if let Some(stalled) = object.conditions().with("Stalled", "True") {
        return failure::explain(stalled.gives(Verdict::Failed), object.conditions());
    }
    if let Some(kind) = kubernetes::find(object.group_kind()) {
        return with_pause(object, (kind.judge)(object));
    }
    if kind_has_status == Some(false) || kubernetes::has_no_status(object.group_kind()) {
        return Finding::ready("exists");
    }
    let finding = projects::judge(object).unwrap_or_else(|| generic::judge(object));
    let finding = failure::explain(finding, object.conditions());
    match Pause::of(object.json) {
        // Kubernetes keeps the status of a paused workload true. Other controllers leave theirs as it last was.
        Some(Pause { word, .. }) if finding.is_ready() && !object.at("status").is_null() => {
            Finding::progressing(format!("{word}, so its status is not kept up to date"))
        }
        _ => with_pause(object, finding),
    }
}

/// A paused or suspended object will not become ready by itself, so the message says that first.
fn with_pause(object: Object<'_>, finding: Finding) -> Finding {
    match Pause::of(object.json) {
        Some(Pause { word, .. }) if !finding.is_ready() && !finding.message.contains(word) => finding.prefixed(word),
        _ => finding,
    }
}
