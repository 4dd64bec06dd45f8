//! The signs in a status's phases, flags, counts and errors.

use serde_json::{Map, Value};

use super::Signs;
use crate::health::{
    Verdict,
    finding::Finding,
    object::{Fields, Object, whole_number},
    words::{self, Tone},
};

/// Fields that hold a phase of the whole object. Other names that end in one of these hold a part's.
pub const PHASES: &str = "phase state status health result stage";
/// Words before those that still mean the whole object, as the words of its kind do.
pub const WHOLE: &str = "app application cluster current health overall provisioning";
pub const FLAGS: &str = "ready isReady readyToUse available healthy succeeded synced pass passed";
pub const ERRORS: &str = "error errors errorMessage errorMsg failureMessage failureReason";
/// First words of counts that must reach what is wanted, as in `readyReplicas`.
pub const COUNTS: &str = "ready available healthy updated";
/// Words in the name of a field that is not about the present.
pub const NOT_NOW: &str = "attempts backup backups desired events expected history jobs last next old past previous \
    recent requested runs target transition transitions";

pub fn read(object: Object<'_>, signs: &mut Signs) {
    let kind = object.group_kind().1;
    let status = match object.at("status") {
        Value::String(phase) => return whole_phase("status", phase, kind, signs),
        Value::Object(status) => status,
        _ => return,
    };
    let mut of_parts = Vec::new();
    for (field, value) in status {
        let name = words::split(field);
        match (value, phase_in(field, value)) {
            (Value::Bool(flag), _) if words::is_in(FLAGS, field) => {
                let verdict = if *flag { Verdict::Ready } else { Verdict::Progressing };
                signs.whole.push(Finding::new(verdict, format!("status.{field} is {flag}")));
            }
            _ if words::is_in(ERRORS, field) => signs.parts.extend(error(field, value)),
            (_, Some((path, phase))) if is_about_now(field) => {
                let is_whole = |word: &&str| words::is_in(WHOLE, word) || words::is_part_of(kind, word);
                if name.iter().rev().skip(1).all(is_whole) {
                    whole_phase(&path, phase, kind, signs);
                } else {
                    of_parts.push((path, phase));
                }
            }
            _ => signs.parts.extend(count(object, status, field, &name)),
        }
    }
    for (path, phase) in of_parts {
        if signs.whole.is_empty() {
            match judge_phase(&path, phase, kind) {
                Ok(finding) => signs.parts.push(finding),
                Err(seen) => signs.unknown = signs.unknown.take().or(Some(seen)),
            }
        } else {
            signs.parts.extend(objection(&path, phase));
        }
    }
}

pub fn is_about_now(field: &str) -> bool {
    !words::split(field).iter().any(|word| words::is_in(NOT_NOW, word))
}

/// A part's phase that outweighs a good word about the whole. A part that is switched off or unknown does not.
pub fn objection(path: &str, phase: &str) -> Option<Finding> {
    let tone = words::tone(phase);
    let objects = matches!(tone, Tone::Bad | Tone::Busy | Tone::Negated) && !phase.eq_ignore_ascii_case("unknown");
    (objects && !words::is_unwanted(phase)).then(|| Finding::new(tone.shortfall(), format!("{path} is {phase}")))
}

/// The phase that a field holds, itself or as in `health: {status: Healthy}`, with its path.
fn phase_in<'a>(field: &str, value: &'a Value) -> Option<(String, &'a str)> {
    if !words::is_in(PHASES, words::last(field)) {
        return None;
    }
    let inner =
        || PHASES.split(' ').find_map(|inner| Some((format!("status.{field}.{inner}"), value[inner].as_str()?)));
    value.as_str().map(|phase| (format!("status.{field}"), phase)).or_else(inner).filter(|(_, phase)| !phase.is_empty())
}

fn whole_phase(path: &str, phase: &str, kind: &str, signs: &mut Signs) {
    match judge_phase(path, phase, kind) {
        Ok(finding) => signs.whole.push(finding),
        Err(seen) => signs.unknown = Some(seen),
    }
}

fn judge_phase(path: &str, phase: &str, kind: &str) -> Result<Finding, String> {
    let seen = format!("{path} is {phase}");
    match words::phase_tone(phase, kind) {
        Tone::Good => Ok(Finding::ready(seen)),
        Tone::Unknown | Tone::Step => Err(seen),
        tone => Ok(Finding::new(tone.shortfall(), seen)),
    }
}

fn error(field: &str, value: &Value) -> Option<Finding> {
    let first = value.as_array().and_then(|errors| errors.first()).unwrap_or(value);
    let message = first.as_str().or_else(|| first["message"].as_str()).filter(|message| !message.is_empty())?;
    Some(Finding::degraded(format!("status.{field}: {message}")))
}

/// Holds `readyReplicas` against `spec.replicas`, `status.desiredReplicas` and the like.
fn count(object: Object<'_>, status: &Map<String, Value>, field: &str, name: &[&str]) -> Option<Finding> {
    let (state, what, wanted) = match (field, name) {
        ("numberReady", _) => ("ready", "pods".to_owned(), object.number("status.desiredNumberScheduled")?),
        ("updatedNumberScheduled", _) => {
            ("updated", "pods".to_owned(), object.number("status.desiredNumberScheduled")?)
        }
        (_, [.., state, what]) if words::is_in(COUNTS, state) => {
            let plain = what.to_lowercase();
            let in_status =
                [format!("desired{what}"), format!("expected{what}"), format!("total{what}"), plain.clone()];
            let in_status = in_status.iter().filter_map(|field| whole_number(status.get(field)?)).max();
            (*state, plain.clone(), in_status.max(object.at("spec").number(&plain))?)
        }
        _ => return None,
    };
    let have = whole_number(&status[field])?;
    let seen = format!("{have} of {wanted} {what} {state}");
    if have < wanted {
        return Some(Finding::progressing(seen));
    }
    // Nothing wanted and nothing there is also how a status begins, and an updated replica need not be ready.
    let is_scaled_down = object.at("spec").number(&what) == Some(0);
    (state != "updated" && (have > 0 || is_scaled_down)).then(|| Finding::ready(seen))
}
