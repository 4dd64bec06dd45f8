//! Kinds that keep a number of pods running.

use serde_json::Value;

use crate::readiness::{Fields, Finding, Object, Verdict, Warning, WarningKind, group_kind};

pub fn deployment(object: Object<'_>) -> Finding {
    let wanted = wanted_replicas(object.json);
    // Available stays True on the old ReplicaSet's pods all through a rollout, so only the counts tell.
    let missing = unobserved(object)
        .or_else(|| match (new_pods(object), short(object, "status.updatedReplicas", wanted, "replicas updated")) {
            (Some(new), Some(updated)) => Some(format!("{new}, {updated}")),
            (new, updated) => new.or(updated),
        })
        .or_else(|| surplus(object, wanted))
        .or_else(|| short(object, "status.availableReplicas", wanted, "replicas available"));
    conclude(object, missing, format!("{wanted} of {wanted} replicas available"))
}

/// In a rollout the old pods stay until the new ones are available, so they are not what it waits for.
fn new_pods(deployment: Object<'_>) -> Option<String> {
    let [all, new, available] =
        ["status.replicas", "status.updatedReplicas", "status.availableReplicas"].map(|field| deployment.count(field));
    match all.saturating_sub(available).min(new) {
        _ if all <= new => None,
        ..=0 => None,
        1 => Some("1 new pod is not available yet".to_owned()),
        count => Some(format!("{count} new pods are not available yet")),
    }
}

pub fn stateful_set(object: Object<'_>) -> Finding {
    let wanted = wanted_replicas(object.json);
    let to_update = if updates_on_delete(object.json) {
        0
    } else {
        wanted.saturating_sub(object.count("spec.updateStrategy.rollingUpdate.partition"))
    };
    let (current, update) = (object.text("status.currentRevision"), object.text("status.updateRevision"));
    let is_unfinished = to_update == wanted && wanted > 0 && !update.is_empty() && current != update;
    // Without minReadySeconds, ready and available are the same, and old clusters report only the first.
    let to_be_available = if object.count("spec.minReadySeconds") > 0 { wanted } else { 0 };
    let missing = unobserved(object)
        .or_else(|| short(object, "status.readyReplicas", wanted, "replicas ready"))
        .or_else(|| short(object, "status.updatedReplicas", to_update, "replicas updated"))
        .or_else(|| is_unfinished.then(|| format!("revision {update} has not replaced {current} yet")))
        .or_else(|| surplus(object, wanted))
        .or_else(|| short(object, "status.availableReplicas", to_be_available, "replicas available"));
    conclude(object, missing, format!("{wanted} of {wanted} replicas ready"))
}

pub fn daemon_set(object: Object<'_>) -> Finding {
    let wanted = object.count("status.desiredNumberScheduled");
    let to_update = if updates_on_delete(object.json) { 0 } else { wanted };
    let missing = unobserved(object)
        .or_else(|| short(object, "status.updatedNumberScheduled", to_update, "pods updated"))
        .or_else(|| short(object, "status.numberAvailable", wanted, "pods available"));
    conclude(object, missing, format!("{wanted} of {wanted} pods available"))
}

pub fn replica_set(object: Object<'_>) -> Finding {
    let wanted = wanted_replicas(object.json);
    let missing = unobserved(object)
        .or_else(|| short(object, "status.availableReplicas", wanted, "replicas available"))
        .or_else(|| surplus(object, wanted));
    conclude(object, missing, format!("{wanted} of {wanted} replicas available"))
}

/// How many pods it keeps running. `None` unless it is one of these kinds.
pub fn wanted_pods(object: &Value) -> Option<i64> {
    match group_kind(object) {
        ("apps", "DaemonSet") => Some(object.count("status.desiredNumberScheduled")),
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
            Some(wanted_replicas(object))
        }
        _ => None,
    }
}

/// For a workload that is ready although it has no pods, or some of them run an older template.
pub fn workload_warning(object: &Value) -> Option<Warning> {
    if group_kind(object) == ("apps", "DaemonSet") && wanted_pods(object) == Some(0) {
        return Some(Warning::new(WarningKind::NothingToWaitFor, "matches no node, so it has no pods"));
    }
    old_pods_on_delete(object)
}

pub fn old_pods_on_delete(object: &Value) -> Option<Warning> {
    let wanted = wanted_pods(object).filter(|_| updates_on_delete(object))?;
    let old = wanted - object.count("status.updatedReplicas").max(object.count("status.updatedNumberScheduled"));
    let message = format!("{old} of {wanted} pods run an older revision, until they are deleted (OnDelete)");
    (old > 0).then(|| Warning::new(WarningKind::OtherVersion, message))
}

/// These controllers always write `observedGeneration`. Until they have, every count reads as a satisfied zero.
pub fn unobserved(object: Object<'_>) -> Option<String> {
    let mut counts = object.at("status").as_object().into_iter().flatten().filter_map(|(_, count)| count.as_i64());
    let counts_suffice = object.generation.is_none() && counts.any(|count| count > 0);
    (object.number("status.observedGeneration").is_none() && !counts_suffice)
        .then(|| "its controller has not observed any generation yet".to_owned())
}

fn wanted_replicas(object: &Value) -> i64 {
    object.number("spec.replicas").unwrap_or(1)
}

/// Under OnDelete the controller replaces no pod by itself, so there is no update to wait for.
pub fn updates_on_delete(object: &Value) -> bool {
    object.text("spec.updateStrategy.type") == "OnDelete"
}

fn short(object: Object<'_>, field: &str, wanted: i64, what: &str) -> Option<String> {
    let have = object.count(field);
    (have < wanted).then(|| format!("{have} of {wanted} {what}"))
}

fn surplus(object: Object<'_>, wanted: i64) -> Option<String> {
    match object.count("status.replicas").saturating_sub(wanted) {
        ..=0 => None,
        1 => Some("1 old replica still running".to_owned()),
        extra => Some(format!("{extra} old replicas still running")),
    }
}

fn conclude(object: Object<'_>, missing: Option<String>, done: String) -> Finding {
    let Some(missing) = missing else { return Finding::ready(done) };
    let conditions = object.conditions();
    match conditions.with("ReplicaFailure", "True").or_else(|| conditions.with("Progressing", "False")) {
        Some(trouble) => trouble.gives(Verdict::Degraded).prefixed(&missing),
        None => Finding::progressing(missing),
    }
}
