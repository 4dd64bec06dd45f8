//! What an Argo CD Application's health and sync status leave out.

use serde_json::{Map, Value};

use crate::readiness::{Fields, Finding, Object, Why};

/// An Application may not be ready, however Healthy and Synced it is.
pub fn correct(application: Object<'_>, by_rule: Finding) -> Finding {
    let objection = compared_to_older_spec(application)
        .or_else(|| compared_before_sync(application))
        .or_else(|| failed_sync(application));
    let objection = objection.filter(|it| it.verdict >= by_rule.verdict);
    objection.map_or(by_rule, |it| it.because(application.text("status.health.message")))
}

/// An Application has no `observedGeneration`, but its status has a copy of what was compared.
fn compared_to_older_spec(application: Object<'_>) -> Option<Finding> {
    let (spec, compared) = (application.at("spec"), application.at("status.sync.comparedTo"));
    // A spec that cannot be compared is never copied, and the rule gives its error.
    if application.conditions().get("InvalidSpecError").is_some() {
        return None;
    }
    let has_moved = |field: &&str| {
        let (wanted, seen) = (spec.at("destination").text(field), compared.at("destination").text(field));
        !wanted.is_empty() && !seen.is_empty() && wanted != seen
    };
    let changed = if sources_differ(spec, compared) {
        "source"
    } else if ["server", "name", "namespace"].iter().any(has_moved) {
        "destination"
    } else {
        return None;
    };
    let message = format!("status.sync.comparedTo has an earlier {changed} than the spec");
    Some(Finding::progressing(message).with_why(Why::StaleGeneration))
}

/// A sync of a commit that Argo CD had not polled yet ends before it looks again, so Healthy is of the commit before.
fn compared_before_sync(application: Object<'_>) -> Option<Finding> {
    let (compared_at, ended_at) =
        (application.time("status.reconciledAt")?, application.time("status.operationState.finishedAt")?);
    let synced = revisions(application.at("status.operationState.syncResult"));
    let compared = revisions(application.at("status.sync"));
    (compared_at <= ended_at && !synced.is_empty() && !compared.is_empty() && synced != compared).then(|| {
        let message = format!("has not been compared since its sync of {}", synced.join(", "));
        Finding::progressing(message).with_why(Why::StaleGeneration)
    })
}

/// A failed hook leaves the Application Synced and Healthy. The failure of another revision or source is history.
fn failed_sync(application: Object<'_>) -> Option<Finding> {
    let operation = application.at("status.operationState");
    let (phase, result) = (operation.text("phase"), operation.at("syncResult"));
    if !matches!(phase, "Failed" | "Error") || !application.at("operation").is_null() {
        return None;
    }
    let (tried, current) = (revisions(result), revisions(application.at("status.sync")));
    let is_history =
        !tried.is_empty() && !current.is_empty() && tried != current || sources_differ(application.at("spec"), result);
    let finding = Finding::degraded(format!("the last sync ended as {phase}"));
    (!is_history).then(|| finding.because(&failed_task(result).unwrap_or_else(|| operation.text("message").into())))
}

/// The operation's own message says only that some task failed.
fn failed_task(result: &Value) -> Option<String> {
    let has_failed =
        |task: &&Value| matches!(task.text("hookPhase"), "Failed" | "Error") && !task.text("message").is_empty();
    result.items("resources").iter().find(has_failed).map(failed_sync_task)
}

/// `Job/migrate: why`, for a failed task of an Argo CD sync. For a Pod that it has applied, Argo CD copies the
/// termination message or the postStart hook's output, so that one is only named.
pub fn failed_sync_task(task: &Value) -> String {
    let label = format!("{}/{}", task.text("kind"), task.text("name"));
    match task.text("message").trim() {
        _ if task.text("kind") == "Pod" && task.text("status") != "SyncFailed" => format!("{label} failed"),
        "" => label,
        message => format!("{label}: {message}"),
    }
}

fn revisions(holder: &Value) -> Vec<&str> {
    one_or_many(holder, "revision", "revisions").iter().filter_map(Value::as_str).filter(|it| !it.is_empty()).collect()
}

/// False if either has none. With a hydrator, the source is derived and not in the spec.
fn sources_differ(spec: &Value, copy: &Value) -> bool {
    let [wanted, copied] = [spec, copy].map(|holder| {
        let sources = one_or_many(holder, "source", "sources").iter();
        sources.filter_map(|source| without_defaults(source, false)).collect::<Vec<_>>()
    });
    spec.at("sourceHydrator").is_null() && !wanted.is_empty() && !copied.is_empty() && wanted != copied
}

pub(super) fn one_or_many<'a>(holder: &'a Value, one: &str, many: &str) -> &'a [Value] {
    match holder.items(many) {
        [] => std::slice::from_ref(&holder[one]),
        many => many,
    }
}

/// The copy omits empty and false fields. In a chart's values those are data, and only nulls are lost.
fn without_defaults(value: &Value, is_data: bool) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(name, field)| {
                Some((name.clone(), without_defaults(field, is_data || name == "valuesObject")?))
            });
            Some(kept.collect::<Map<_, _>>()).filter(|kept| !kept.is_empty()).map(Value::Object)
        }
        Value::Array(items) => {
            let kept: Vec<_> = items.iter().filter_map(|item| without_defaults(item, is_data)).collect();
            (is_data || !kept.is_empty()).then_some(Value::Array(kept))
        }
        _ => (is_data || *value != false && *value != "").then(|| value.clone()),
    }
}
