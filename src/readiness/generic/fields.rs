//! The signs in a status's phases, flags, counts and errors.

use serde_json::Value;

use super::{Signals, counts};
use crate::readiness::{Fields, Finding, Object, WordClass, words};

/// Fields with the phase of the whole object. A longer name that ends in one of these has the phase of a part.
pub const PHASES: &str = "phase state status health result stage";
/// Words before those that still mean the whole object, as the words of its kind do.
pub const WHOLE: &str = "app application cluster current health overall provisioning";
pub const FLAGS: &str = "ready isReady readyToUse available healthy succeeded synced pass passed";
/// Flags that are false on some objects that are fine, so they count only if nothing else speaks for the whole.
pub const WEAK_FLAGS: &str = "active applied enforced valid";
/// Flags that hold the whole object back if they are false in one of its members.
pub const MEMBER_FLAGS: &str = "ready isReady healthy";
pub const ERRORS: &str = "error errors errorMessage errorMsg failureMessage failureReason problems validationErrors";
/// Fields that say when a run ended.
pub const END_TIMES: &str = "completedAt completionTime completionTimestamp endTime finishedAt finishTime stoppedAt";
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
            (Value::Bool(is_set), _) if words::is_in(FLAGS, field) => {
                signals.whole.push(flag(&format!("status.{field}"), *is_set));
            }
            _ if words::is_in(ERRORS, field) => signals.parts.extend(error(&format!("status.{field}"), value)),
            (_, Some((path, phase))) if is_about_now(field) => {
                let is_whole = |word: &&str| words::is_in(WHOLE, word) || words::is_part_of(kind, word);
                if name.iter().rev().skip(1).all(is_whole) {
                    whole_phase(&path, phase, kind, signals);
                } else {
                    of_parts.push((path, phase));
                }
            }
            _ => signals.parts.extend(counts::read(object, status, field)),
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
    // A run that is active has not finished, and a status with conditions gives its verdict there.
    if signals.whole.is_empty() && !words::is_finite(kind) && object.items("status.conditions").is_empty() {
        let flags = WEAK_FLAGS.split(' ').filter_map(|field| Some((field, status.get(field)?.as_bool()?)));
        signals.parts.extend(flags.map(|(field, is_set)| flag(&format!("status.{field}"), is_set)));
    }
}

/// The flags, phases and errors of one member of a list or map in the status.
pub fn read_member(member: &Value, kind: &str, signals: &mut Signals) {
    for (field, value) in member.as_object().into_iter().flatten() {
        match value {
            Value::Bool(is_set) if words::is_in(FLAGS, field) || words::is_in(WEAK_FLAGS, field) => {
                signals.whole.push(flag(field, *is_set));
            }
            Value::String(phase) if words::is_in(PHASES, field) => whole_phase(field, phase, kind, signals),
            _ if words::is_in(ERRORS, field) => signals.parts.extend(error(field, value)),
            _ => {}
        }
    }
}

/// A member's phase or `progress`, if it is against.
pub fn phase_of_member(member: &Value) -> Option<Finding> {
    let is_phase = |field: &str| words::is_in(PHASES, field) || words::is_in("progress", words::last(field));
    let mut phases = member.as_object()?.iter().filter(|(field, _)| is_phase(field) && is_about_now(field));
    phases.find_map(|(field, phase)| objection(field, phase.as_str()?))
}

/// A member that says that it is not ready, or has an error, and not that it is switched off.
pub fn failing_member(member: &Value) -> Option<Finding> {
    let is_unwanted = PHASES.split(' ').chain(["reason"]).any(|field| words::is_unwanted(member.text(field)));
    let is_off = member["enabled"] == false || member.flag("disabled") || is_unwanted;
    let mut fields = member.as_object().filter(|_| !is_off)?.iter();
    fields.find_map(|(field, value)| match value {
        Value::Bool(false) if words::is_in(MEMBER_FLAGS, field) => Some(flag(field, false)),
        _ if words::is_in(ERRORS, field) => error(field, value),
        _ => None,
    })
}

/// A phase that is in no list, and reads as work under way.
pub fn unknown_work(object: Object<'_>) -> Option<Finding> {
    // A stage may be `staging`.
    PHASES.split(' ').filter(|field| *field != "stage").find_map(|field| {
        let phase = object.at("status").text(field);
        let is_work =
            words::is_work(phase) && words::classify_phase(phase, object.group_kind().1) == WordClass::Unknown;
        is_work.then(|| Finding::progressing(format!("status.{field} is {phase}")))
    })
}

/// The controller's own words, in a status or a member of one.
pub fn explanation(status: &Value) -> &str {
    let said = |field| Some(status.text(field)).filter(|text| !text.is_empty());
    let is_error = |field: &str| words::is_in(ERRORS, field) || words::last(field) == "Error";
    let mut errors = status.as_object().into_iter().flatten().filter(|(field, _)| is_error(field));
    said("message")
        .or_else(|| said("failureMessage"))
        .or_else(|| errors.find_map(|(_, value)| error_text(value)))
        .or_else(|| said("errorReason"))
        .or_else(|| said("reason"))
        .unwrap_or_default()
}

/// Whether a kind that runs once has recorded its end.
pub fn has_ended(object: Object<'_>) -> bool {
    let has_end_time = || END_TIMES.split(' ').any(|field| object.at("status").time(field).is_some());
    let mut ends = ["Complete", "Completed"].into_iter().filter_map(|kind| object.conditions().with(kind, "True"));
    object.is_finite()
        && object.at("spec.schedule").is_null()
        && (has_end_time() || ends.any(|end| words::classify(end.reason()) == WordClass::Bad))
}

fn flag(path: &str, is_set: bool) -> Finding {
    Finding::ready_if(is_set, format!("{path} is {is_set}"))
}

pub fn is_about_now(field: &str) -> bool {
    !words::split(field).iter().any(|word| words::is_in(NOT_NOW, word))
}

/// A part's phase that outweighs a good word about the whole. A part that is switched off or unknown does not.
pub fn objection(path: &str, phase: &str) -> Option<Finding> {
    let class = words::classify(phase);
    let is_work = words::is_in("scale upgrade", phase);
    let objects = (is_work || matches!(class, WordClass::Bad | WordClass::Busy | WordClass::Negated))
        && !phase.eq_ignore_ascii_case("unknown");
    (objects && !words::is_unwanted(phase))
        .then(|| Finding::new(class.verdict_when_unready(), format!("{path} is {phase}")))
}

/// The phase in a field, directly or as in `health: {status: Healthy}`, with its path.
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
    match words::classify_phase(phase, kind) {
        WordClass::Good => Ok(Finding::ready(seen)),
        WordClass::Unknown | WordClass::Step => Err(seen),
        class => Ok(Finding::new(class.verdict_when_unready(), seen)),
    }
}

fn error(path: &str, value: &Value) -> Option<Finding> {
    Some(Finding::degraded(format!("{path}: {}", error_text(value)?)))
}

fn error_text(value: &Value) -> Option<&str> {
    let first = value.as_array().and_then(|errors| errors.first()).unwrap_or(value);
    let message = first.as_str().or_else(|| first["message"].as_str())?;
    (!message.is_empty() && !message.eq_ignore_ascii_case("none")).then_some(message)
}
