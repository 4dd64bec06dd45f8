//! The signs in a status's phases, flags, counts and errors.

use serde_json::{Map, Value};

use super::Signals;
use crate::health::{
    Verdict,
    finding::Finding,
    object::{Fields, Object, whole_number},
    words::{self, WordClass},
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

pub fn read(object: Object<'_>, signals: &mut Signals) {
    let kind = object.group_kind().1;
    let status = match object.at("status") {
        Value::String(phase) => return whole_phase("status", phase, kind, signals),
        Value::Object(status) => status,
        _ => return,
    };
    let mut of_parts = Vec::new();
    for (field, value) in status {
        let name = words::split(field);
        match (value, phase_in(field, value)) {
            (Value::Bool(flag), _) if words::is_in(FLAGS, field) => {
                let verdict = if *flag { Verdict::Ready } else { Verdict::Progressing };
                signals.whole.push(Finding::new(verdict, format!("status.{field} is {flag}")));
            }
            _ if words::is_in(ERRORS, field) => signals.parts.extend(error(field, value)),
            (_, Some((path, phase))) if is_about_now(field) => {
                let is_whole = |word: &&str| words::is_in(WHOLE, word) || words::is_part_of(kind, word);
                if name.iter().rev().skip(1).all(is_whole) {
                    whole_phase(&path, phase, kind, signals);
                } else {
                    of_parts.push((path, phase));
                }
            }
            _ => signals.parts.extend(count(object, status, field, &name)),
        }
    }
    for (path, phase) in of_parts {
        if signals.whole.is_empty() {
            match judge_phase(&path, phase, kind) {
                Ok(finding) => signals.parts.push(finding),
                Err(seen) => signals.unknown = signals.unknown.take().or(Some(seen)),
            }
        } else {
            signals.parts.extend(objection(&path, phase));
        }
    }
}

pub fn is_about_now(field: &str) -> bool {
    !words::split(field).iter().any(|word| words::is_in(NOT_NOW, word))
}

/// A part's phase that outweighs a good word about the whole. A part that is switched off or unknown does not.
pub fn objection(path: &str, phase: &str) -> Option<Finding> {
    let classify = words::classify(phase);
    let objects = matches!(classify, WordClass::Bad | WordClass::Busy | WordClass::Negated)
        && !phase.eq_ignore_ascii_case("unknown");
    (objects && !words::is_unwanted(phase))
        .then(|| Finding::new(classify.verdict_when_unready(), format!("{path} is {phase}")))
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

fn whole_phase(path: &str, phase: &str, kind: &str, signals: &mut Signals) {
    match judge_phase(path, phase, kind) {
        Ok(finding) => signals.whole.push(finding),
        Err(seen) => signals.unknown = Some(seen),
    }
}

fn judge_phase(path: &str, phase: &str, kind: &str) -> Result<Finding, String> {
    let seen = format!("{path} is {phase}");
    match words::phase_tone(phase, kind) {
        WordClass::Good => Ok(Finding::ready(seen)),
        WordClass::Unknown | WordClass::Step => Err(seen),
        classify => Ok(Finding::new(classify.verdict_when_unready(), seen)),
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
