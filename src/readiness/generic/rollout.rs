//! Counts of pods that show an unfinished rollout, in a status or in a part of one. They never prove readiness.

use serde_json::Value;

use crate::readiness::{Fields, Finding, whole_number, words};

/// What operators call their pods. Counts of other things, such as free addresses, need not be full.
pub const PODS: &str = "instances members nodes pods replicas";
/// How the names begin of the counts that must be full.
const STATES: [&str; 4] = ["ready", "available", "updated", "upToDate"];

/// Progressing if `status` counts pods that are not ready or not yet updated.
pub fn objection(status: &Value) -> Option<Finding> {
    let mut counts = status.as_object()?.iter().filter_map(|(field, count)| Some((field, whole_number(count)?)));
    let seen = counts.find_map(|(field, have)| shortfall(status, field, have)).or_else(|| none_ready(status))?;
    Some(Finding::progressing(seen))
}

fn shortfall(status: &Value, field: &str, have: i64) -> Option<String> {
    if field.strip_prefix("unavailable").is_some_and(|counted| words::is_in(PODS, counted)) {
        return (have > 0).then(|| format!("{field} is {have}"));
    }
    let (state, counted) = STATES.into_iter().find_map(|state| Some((state, field.strip_prefix(state)?)))?;
    let goals = match counted {
        "" => vec!["desired".to_owned()],
        _ if !words::is_in(PODS, counted) => return None,
        // Ready nodes may be the cluster's, or only some of the pods. Every replica has to be updated.
        _ if state == "upToDate" || state == "updated" => vec![counted.to_lowercase(), "replicas".to_owned()],
        _ => vec![counted.to_lowercase()],
    };
    let (goal, wanted) = goals.iter().find_map(|goal| Some((goal, status.number(goal)?)))?;
    (have < wanted).then(|| format!("{field} is {have}, and {goal} is {wanted}"))
}

/// Counts of zero are left out, so a copy of a workload's status with no ready pod has only these two.
fn none_ready(status: &Value) -> Option<String> {
    let replicas = status.number("replicas").filter(|replicas| *replicas > 0)?;
    let is_copy = status.number("updatedReplicas").is_some();
    let tells_more = status.as_object()?.keys().any(|field| super::reads_field(field) && !field.starts_with("updated"));
    (is_copy && !tells_more).then(|| format!("0 of {replicas} replicas ready"))
}
