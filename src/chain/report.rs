//! The parts of status that are derived from the links, and the words of conditions and Events.
//! No message has a running clock, since every change is a write.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::members;
use crate::{
    api::{
        Cause, EventReason, FailureReason, GateEvent, LinkPhase, LinkStatus, Phase, Problem, Spec, Status,
        format_duration, limits,
    },
    health::Warning,
    text,
};

const PROBLEMS_SHOWN: usize = 5;
const BREAK_BYTES: usize = 300;
const REVISION_BYTES: usize = 120;
const SUMMARY_BYTES: usize = 200;

pub(super) fn valid(status: &mut Status, spec: &Spec, generation: i64, now: Timestamp) {
    let current = status.current_index();
    let link_status = current.map(|index| &status.links[index]);
    let withheld = status.recheck.as_ref().filter(|_| status.has_result()).map(|recheck| match &*recheck.message {
        "" => "comparing the versions of its targets".to_owned(),
        message => message.to_owned(),
    });
    let (phase, reason, message) = match current {
        _ if let Some(message) = &withheld => (Phase::Waiting, "Waiting".to_owned(), message.clone()),
        None => {
            let (reason, message) = passed(status);
            (Phase::Passed, reason.to_owned(), message)
        }
        Some(index) => match &status.links[index].reason {
            Some(reason) => (Phase::Failed, reason.to_string(), link(status, index)),
            None => (Phase::Waiting, "Waiting".to_owned(), link(status, index)),
        },
    };
    let seen = link_status.map(|link| &link.message).filter(|seen| !seen.is_empty());
    let summary = withheld.as_ref().or(status.explanation().map(|(message, _)| message)).or(seen).unwrap_or(&message);
    status.summary = Some(text::line(summary, SUMMARY_BYTES));
    status.current_link_started_at = link_status.and_then(|link| link.started_at.clone());
    status.current_link_budget = link_status.and_then(LinkStatus::budget).map(format_duration);
    status.progress = Some(format!("{}/{}", current.unwrap_or(status.links.len()), status.links.len()));
    status.total_budget = Some(format_duration(spec.total_budget()));
    set_phase(status, phase, &reason, &message, generation, now);
}

/// Gives an Event the first time that this generation is found invalid.
pub(super) fn invalid(status: &mut Status, problems: &[Problem], generation: i64, now: Timestamp) -> Option<GateEvent> {
    let is_news = status.phase != Some(Phase::Invalid) || status.observed_generation != generation;
    let shown =
        problems.iter().take(PROBLEMS_SHOWN).map(|problem| text::line(&problem.to_string(), limits::MESSAGE_BYTES));
    let mut message = shown.collect::<Vec<_>>().join("; ");
    if problems.len() > PROBLEMS_SHOWN {
        let _ = write!(message, "; and {} more", problems.len() - PROBLEMS_SHOWN);
    }
    status.summary = Some(text::line(&message, SUMMARY_BYTES));
    set_phase(status, Phase::Invalid, "InvalidSpec", &message, generation, now);
    is_news.then(|| GateEvent::new(EventReason::InvalidSpec, &message))
}

fn set_phase(status: &mut Status, phase: Phase, reason: &str, message: &str, generation: i64, now: Timestamp) {
    let conditions: &[_] = match phase {
        Phase::Waiting | Phase::Other(_) => &[("Ready", "Unknown"), ("Reconciling", "True")],
        Phase::Passed => &[("Ready", "True"), ("Finished", "True")],
        Phase::Failed | Phase::Invalid => &[("Ready", "False"), ("Stalled", "True"), ("Finished", "True")],
    };
    let now = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    let conditions = conditions.iter().map(|&(kind, value)| {
        let unchanged = status.condition(kind).filter(|old| old.status == value);
        Condition {
            type_: kind.into(),
            status: value.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or(&now, |old| &old.last_transition_time).clone(),
        }
    });
    status.conditions = conditions.collect();
    (status.phase, status.observed_generation) = (Some(phase), generation);
}

/// The link, its budget, the object, what was seen and the cause: Helm shows this and nothing else.
pub(super) fn link(status: &Status, index: usize) -> String {
    let link = &status.links[index];
    let budget = format_duration(link.budget().unwrap_or_default());
    let spent = || format_duration(link.finished_at.as_ref().and_then(|end| link.spent(end.0)).unwrap_or_default());
    let outcome = match (&link.phase, &link.reason) {
        (LinkPhase::Passed, _) if let Some(member) = &link.overdue_member => {
            format!("passed late, after {}, as {}", spent(), members::exceeded(member))
        }
        // Its message names the member.
        (LinkPhase::Failed, _) if link.overdue_member.is_some() => format!("failed after {}", spent()),
        (LinkPhase::Passed, _) if link.overran => format!("passed late, after {} on a budget of {budget}", spent()),
        (LinkPhase::Passed, _) => format!("passed after {} of its {budget} budget", spent()),
        _ if let Some(limit) = &link.no_progress_for => {
            format!("made no progress for {limit} (noProgressFor), after {} of its {budget} budget", spent())
        }
        (_, Some(FailureReason::BudgetExceeded)) => format!("exceeded its {budget} budget"),
        (_, Some(FailureReason::TargetFailed | FailureReason::Other(_))) => {
            format!("failed after {} of its {budget} budget", spent())
        }
        (_, Some(FailureReason::PreconditionFailed)) => "is a precondition (budget 0s) that is not met".to_owned(),
        (_, None) => format!("is waiting on a budget of {budget}"),
    };
    let mut message = format!("link {} ({} of {}) {outcome}", link.name, index + 1, status.links.len());
    if !link.message.is_empty() {
        let _ = write!(message, ": {}", link.message);
    }
    for warning in &link.warnings {
        let _ = write!(message, "; warning: {warning}");
    }
    if let Some(cause) = status.cause.as_ref().filter(|_| link.phase != LinkPhase::Passed) {
        let _ = write!(message, "; cause: {}", cause.reason);
        if cause.message != link.message {
            let _ = write!(message, ": {}", cause.message);
        }
    }
    for other in status.other_causes.iter().filter(|_| link.phase != LinkPhase::Passed) {
        let _ = write!(message, "; also {}: {}", other.reason, text::line(&other.message, SUMMARY_BYTES));
    }
    if let Some(slow) = status.distinct_waiting_on().filter(|_| link.phase != LinkPhase::Passed) {
        let _ = write!(message, "; waiting on {}", slow.message);
    }
    message
}

/// What a link keeps of its warnings. The more links a gate has, the fewer each keeps, so that the status stays small.
pub(super) fn warning_lines(warnings: &[Warning], link_count: usize) -> Vec<String> {
    let kept = (limits::WARNINGS / link_count).clamp(1, limits::WARNINGS_PER_LINK);
    let lines = warnings.iter().take(kept).map(|warning| text::line(&warning.to_string(), limits::WARNING_BYTES));
    lines.chain((warnings.len() > kept).then(|| format!("and {} more", warnings.len() - kept))).collect()
}

/// The reason and message of a gate that passed.
pub(super) fn passed(status: &Status) -> (&'static str, String) {
    let setbacks = status.links.iter().filter_map(|link| match link.phase {
        LinkPhase::Failed => Some(format!("{} failed", link.name)),
        _ => link.overran.then(|| format!("{} overran", link.name)),
    });
    let setbacks = setbacks.collect::<Vec<_>>().join(", ");
    let warnings: Vec<_> = status.links.iter().flat_map(|link| &link.warnings).map(String::as_str).collect();
    let ends = status.links.first().and_then(|link| link.started_at.as_ref());
    let ends = ends.zip(status.links.last().and_then(|link| link.finished_at.as_ref()));
    let took = format_duration(ends.map(|(start, end)| end.0.duration_since(start.0)).unwrap_or_default());
    if setbacks.is_empty() && warnings.is_empty() {
        return ("Passed", format!("{} passed in {took}", links(status.links.len())));
    }
    let mut message = format!("passed in {took}");
    if !setbacks.is_empty() {
        let _ = write!(message, ", but {setbacks}");
    }
    if !warnings.is_empty() {
        let _ = write!(message, ", with warnings: {}", warnings.join("; "));
    }
    ("PassedWithWarnings", text::line(&message, limits::NOTE_BYTES))
}

pub(super) fn run_started(status: &Status, spec: &Spec) -> String {
    let revision =
        spec.revision.as_ref().map(|revision| format!(" for revision {}", text::line(revision, SUMMARY_BYTES)));
    let (count, total) = (links(spec.links.len()), format_duration(spec.total_budget()));
    let trigger = status.trigger.as_ref().map(|trigger| format!(", as {trigger}")).unwrap_or_default();
    let note = format!("run {} started{}{trigger}: {count}, {total} at most", status.run, revision.unwrap_or_default());
    with_source_revision(status, &note)
}

/// ` (source revision main@sha1:…)`, if there is one.
pub(super) fn of_revision(status: &Status) -> String {
    let revision = status.latest_source_revision().map(|revision| text::line(revision, REVISION_BYTES));
    revision.map(|revision| format!(" (source revision {revision})")).unwrap_or_default()
}

/// An Event's note. The revision stays if the rest must be cut.
pub(super) fn with_source_revision(status: &Status, note: &str) -> String {
    let revision = of_revision(status);
    text::truncate(text::block(note), limits::NOTE_BYTES - revision.len()) + &revision
}

pub(super) fn stabilising(seen: &str, stable_for: SignedDuration, last_break: Option<&str>) -> String {
    let last_break = last_break.map(|what| format!(" since its last break ({})", text::line(what, BREAK_BYTES)));
    let prefix = format!(
        "is ready, but has not yet stayed ready for {}{}: ",
        format_duration(stable_for),
        last_break.unwrap_or_default()
    );
    text::line(&(prefix + seen), limits::MESSAGE_BYTES)
}

pub(super) fn cause_found(link: &str, cause: &Cause) -> String {
    format!("link {link}: {}: {}", cause.reason, cause.message)
}

fn links(count: usize) -> String {
    format!("{count} link{}", if count == 1 { "" } else { "s" })
}

/// Whether two statuses differ in nothing but messages, causes and members, which need not be written at once.
pub fn differs_only_in_messages(old: &Status, new: &Status) -> bool {
    let without_messages = |status: &Status| {
        let mut status = Status { summary: None, cause: None, waiting_on: None, members: None, ..status.clone() };
        status.other_causes.clear();
        for link in &mut status.links {
            link.message.clear();
            link.critical_path.clear();
        }
        status.conditions.iter_mut().for_each(|condition| condition.message.clear());
        status
    };
    old.phase == new.phase && old.progress == new.progress && without_messages(old) == without_messages(new)
}
