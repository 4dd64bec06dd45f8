//! The signs further down in a status: in its listeners, members or shards, or the report of each controller.

use serde_json::Value;

use super::{ADVICE, Signals, conditions, fields, rollout};
use crate::readiness::{Conditions, Fields, Finding, Object, Verdict, generation, words};

/// How far into a component a `phase` is looked for.
const INNER_LEVELS: usize = 4;

/// A component that is in trouble, or still on its way, whatever the object says of itself.
pub fn objection(object: Object<'_>) -> Option<Finding> {
    // What has finished may well have failed attempts on record.
    if object.is_finite() {
        return None;
    }
    let objections = components(object).flat_map(|(field, members)| {
        let parts = members.into_iter().flat_map(|member| [member].into_iter().chain(inner_parts(member)));
        parts.filter_map(move |part| Some(objection_of(object, part)?.prefixed(&format!("status.{field}"))))
    });
    Finding::worst(objections)
}

fn objection_of(object: Object<'_>, part: &Value) -> Option<Finding> {
    let trouble = signals(object, part).conclude().ok().filter(|found| found.verdict == Verdict::Degraded);
    let found = trouble
        .or_else(|| fields::phase_of_member(part))
        .or_else(|| fields::failing_member(part))
        .or_else(|| inner_phase(part, INNER_LEVELS))
        .or_else(|| rollout::objection(part))?;
    Some(found.because(fields::explanation(part)))
}

/// What lies one level down, in a member that has no conditions to speak for it.
fn inner_parts(member: &Value) -> impl Iterator<Item = &Value> {
    let fields = member.as_object().filter(|_| !has_conditions(member)).into_iter().flatten();
    let values = fields.filter(|(field, _)| fields::is_about_now(field)).map(|(_, value)| value);
    values.flat_map(members_of).filter(|inner| inner.is_object())
}

fn has_conditions(part: &Value) -> bool {
    !part.items("conditions").is_empty()
}

/// Deeper down only a field called `phase` is trusted to be about progress.
fn inner_phase(value: &Value, levels: usize) -> Option<Finding> {
    let levels = levels.checked_sub(1)?;
    match value {
        Value::Array(items) => items.iter().find_map(|item| inner_phase(item, levels)),
        Value::Object(members) => {
            members.iter().filter(|(name, _)| fields::is_about_now(name)).find_map(|(name, inner)| {
                match inner.as_str().filter(|_| name == "phase") {
                    Some(phase) => fields::objection(name, phase),
                    None => Some(inner_phase(inner, levels)?.prefixed(name)),
                }
            })
        }
        _ => None,
    }
}

/// For a kind that says nothing of itself, and keeps all its signs in its components.
pub fn verdict(object: Object<'_>) -> Option<Finding> {
    let judged = components(object).flat_map(|(field, members)| {
        let reads_fields = may_speak_by_fields(object, field);
        let findings: Vec<_> = members.iter().map(|member| judge_with_parts(object, member, reads_fields)).collect();
        let has_signs = findings.iter().any(Option::is_some) || members.iter().copied().any(has_conditions);
        let wanted = wanted_members(object.at("spec"), field);
        let too_few =
            (members.len() < wanted).then(|| Finding::progressing(format!("has {} of {wanted}", members.len())));
        findings.into_iter().chain(too_few.map(Some)).filter(move |_| has_signs).map(move |finding| {
            finding.unwrap_or_else(|| Finding::progressing(ADVICE)).prefixed(&format!("status.{field}"))
        })
    });
    Finding::worst(judged)
}

/// As many as a list of the same name has, in the spec or one level down. Of pods, as many as the spec has replicas.
fn wanted_members(spec: &Value, field: &str) -> usize {
    let places = [spec].into_iter().chain(spec.as_object().into_iter().flat_map(|fields| fields.values()));
    let replicas = spec.number("replicas").filter(|_| words::is_in(rollout::PODS, field));
    let listed = places.map(|place| place[field].as_array().map_or(0, Vec::len));
    listed.chain(replicas.and_then(|count| count.try_into().ok())).max().unwrap_or(0)
}

/// Whether the flags and phases under `field` can prove the whole object ready. A list or a map has every member,
/// and `conditionStatus` is the status itself, but any other field is only one part.
/// The steps that a run has finished so far do not show that it has ended.
fn may_speak_by_fields(object: Object<'_>, field: &str) -> bool {
    let value = &object.json["status"][field];
    let is_plural = field.ends_with('s') && !field.ends_with("ss") && !field.ends_with("us");
    let is_map = is_map(value) && (is_plural || field.ends_with("Map"));
    let is_complete = value.is_array() || is_map || field == "conditionStatus";
    is_complete && object.items("status.conditions").is_empty() && !object.is_finite()
}

fn judge_with_parts(object: Object<'_>, member: &Value, reads_fields: bool) -> Option<Finding> {
    judge_member(object, member, reads_fields).or_else(|| {
        let unknown = || Finding::progressing(ADVICE);
        let parts = inner_parts(member).filter(|part| has_conditions(part));
        Finding::worst(parts.map(|part| judge_member(object, part, false).unwrap_or_else(unknown)))
    })
}

/// None if it has no sign either way.
fn judge_member(object: Object<'_>, member: &Value, reads_fields: bool) -> Option<Finding> {
    let mut signals = signals(object, member);
    if reads_fields {
        fields::read_member(member, object.group_kind().1, &mut signals);
    }
    let finding = signals.conclude().ok()?;
    let behind = member.number("observedGeneration").filter(|_| reads_fields);
    Some(match behind.and_then(|seen| generation::behind("it", seen, object.generation?)) {
        Some(behind) => behind,
        None if finding.is_ready() => finding,
        None => finding.because(fields::explanation(member)),
    })
}

fn signals(object: Object<'_>, member: &Value) -> Signals {
    let mut signals = Signals::default();
    conditions::read(Conditions::of(member, object.generation), &mut signals);
    signals
}

/// Each field of the status with its components: a list's or a map's members, or else itself.
fn components(object: Object<'_>) -> impl Iterator<Item = (&String, Vec<&Value>)> {
    let status = object.json["status"].as_object().into_iter().flatten();
    let about_now = status.filter(|(field, _)| *field != "conditions" && fields::is_about_now(field));
    about_now.map(|(field, value)| (field, members_of(value)))
}

fn members_of(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(members) => members.iter().collect(),
        Value::Object(members) if is_map(value) => members.values().collect(),
        other => vec![other],
    }
}

fn is_map(value: &Value) -> bool {
    value.as_object().is_some_and(|members| members.values().all(Value::is_object))
}
