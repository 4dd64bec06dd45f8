//! The signs in a status's counts.

use serde_json::{Map, Value};

use crate::readiness::{Fields, Finding, Object, whole_number, words};

/// Words in the names of counts that must reach what is wanted, as in `readyReplicas`.
pub const COUNTS: &str = "ready available healthy updated";

/// Compares `readyReplicas` with `spec.replicas`, `status.desiredReplicas` and the like.
pub fn read(object: Object<'_>, status: &Map<String, Value>, field: &str) -> Option<Finding> {
    let name = words::split(field);
    let position = name.iter().rposition(|word| words::is_in(COUNTS, word))?;
    if name[0] == "desired" {
        return None;
    }
    if let Some((have, wanted)) = status[field].as_str().and_then(fraction) {
        return (have < wanted).then(|| Finding::progressing(format!("status.{field} is {have}/{wanted}")));
    }
    let (state, counted) = (name[position], &name[position + 1..]);
    let (what, wanted) = match field {
        "numberReady" | "updatedNumberScheduled" => {
            ("pods".to_owned(), object.number("status.desiredNumberScheduled")?)
        }
        _ => (counted.join(" ").to_lowercase(), wanted(object, status, field, counted)?),
    };
    let (have, state) = (whole_number(&status[field])?, state.to_lowercase());
    let seen = format!("{have} of {wanted} {what} {state}");
    if have < wanted {
        return Some(Finding::progressing(seen));
    }
    // A new status also says 0 of 0, and an updated replica need not be ready, so neither proves readiness.
    let is_scaled_down = object.at("spec").number(&what) == Some(0);
    // `readyWorkerReplicas` counts only a part, so it can show that the object is not ready, but not that it is.
    let is_of_whole = counted.len() <= 1 || field == "numberReady";
    (state != "updated" && is_of_whole && (have > 0 || is_scaled_down)).then(|| Finding::ready(seen))
}

/// The most that the spec or the status wants of what is `counted`, such as `["Worker", "Replicas"]`.
fn wanted(object: Object<'_>, status: &Map<String, Value>, field: &str, counted: &[&str]) -> Option<i64> {
    let (first, rest) = counted.split_first()?;
    let (suffix, plain) = (counted.concat(), first.to_lowercase() + &rest.concat());
    let names = [format!("desired{suffix}"), format!("expected{suffix}"), format!("total{suffix}"), plain.clone()];
    // As in `desiredReadyClusters`.
    let is_goal = |name: &str| name.strip_prefix("desired").is_some_and(|rest| rest.eq_ignore_ascii_case(field));
    let goals = status.iter().filter(|(name, _)| names.contains(name) || is_goal(name));
    let in_status = goals.filter_map(|(_, count)| whole_number(count)).max();
    in_status.max(object.at("spec").number(&plain))
}

/// A count written as `2/3`.
pub fn fraction(text: &str) -> Option<(u32, u32)> {
    let (have, wanted) = text.split_once('/')?;
    Some((have.parse().ok()?, wanted.parse().ok()?))
}
