//! The diagnostics of a failed link.

use jiff::Timestamp;

use super::{
    page::{Cell, TextPage, Tone, column_widths},
    rounded,
};
use crate::api::{Diagnostics, EventReport, PodReport, ReadOutcome, ReadReport, Status};

/// How many lines of each kind the brief form has.
const BRIEF_LINES: usize = 5;

/// The members that are not ready, the warnings about what the targets lead to, and the reads that failed.
pub fn brief_evidence(page: &mut TextPage, status: &Status, has_logs: bool, now: Timestamp) {
    let Some(found) = status.diagnostics.as_deref() else { return };
    let members: Vec<_> = found.targets.iter().flat_map(|target| &target.stragglers).collect();
    // The verdict names the first.
    if members.len() > 1 {
        page.heading("Not ready");
        members.iter().take(BRIEF_LINES).for_each(|member| page.paragraph(2, member, Tone::Plain));
        let uncounted = found.targets.iter().filter_map(|target| usize::try_from(target.more_stragglers?).ok());
        let more = members.len().saturating_sub(BRIEF_LINES) + uncounted.sum::<usize>();
        if more > 0 {
            page.paragraph(2, &format!("and {more} more"), Tone::Plain);
        }
    }
    let warnings = found.events.iter().filter(|event| event.severity == "Warning" && !event.unrelated);
    let warnings: Vec<_> = warnings.take(BRIEF_LINES).cloned().collect();
    if !warnings.is_empty() {
        page.heading("Warning Events, and how long before the end they were last seen");
        events(page, &warnings, found.captured_at.as_ref().map_or(now, |time| time.0));
    }
    if has_logs {
        logs(page, found);
    }
    let has_failed =
        |it: &&ReadReport| matches!(it.outcome, ReadOutcome::Forbidden | ReadOutcome::TimedOut | ReadOutcome::Error);
    gaps(page, found.reads.iter().filter(has_failed).take(BRIEF_LINES));
    if !(found.pods.is_empty() && found.events.is_empty()) {
        page.blank();
        page.paragraph(0, "For all the pods, Events and logs, give -v.", Tone::Faint);
    }
}

pub fn evidence(page: &mut TextPage, status: &Status, now: Timestamp) {
    let Some(found) = status.diagnostics.as_deref() else { return };
    let captured_at = found.captured_at.as_ref().map_or(now, |time| time.0);
    page.heading(&format!("Evidence for link {}, gathered {}", found.link, captured_at.strftime("%F %T UTC")));
    for target in &found.targets {
        let place = target.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        page.paragraph(2, &format!("{}{place}", target.target), Tone::Plain);
        page.paragraph(4, &format!("expected: {}", target.expected), Tone::Plain);
        page.paragraph(4, &format!("seen: {}", target.seen), Tone::Plain);
        for member in &target.stragglers {
            page.paragraph(6, member, Tone::Plain);
        }
        if let Some(more) = target.more_stragglers {
            page.paragraph(6, &format!("and {more} more"), Tone::Plain);
        }
    }
    if !found.pods.is_empty() {
        page.heading("Pods");
        found.pods.iter().for_each(|report| pod(page, report));
    }
    if !found.events.is_empty() {
        page.heading("Events, and how long before then they were last seen");
        events(page, &found.events, captured_at);
    }
    logs(page, found);
    gaps(page, found.reads.iter().filter(|read| !matches!(read.outcome, ReadOutcome::Complete | ReadOutcome::Empty)));
}

fn logs(page: &mut TextPage, found: &Diagnostics) {
    for log in &found.logs {
        let instance = if log.previous { ", before its last restart" } else { "" };
        let source = log.source.as_ref().map_or_else(|| "Log".to_owned(), |source| format!("Output ({source})"));
        page.heading(&format!("{source} of {}/{}, container {}{instance}", log.namespace, log.pod, log.container));
        page.verbatim(2, &log.text);
    }
}

fn pod(page: &mut TextPage, pod: &PodReport) {
    let PodReport { namespace, name, phase, ready, .. } = pod;
    let node = pod.node.as_ref().map(|node| format!(", on {node}")).unwrap_or_default();
    page.paragraph(2, &format!("{namespace}/{name}: {phase}, {ready} ready{node}"), Tone::Plain);
    page.paragraph(4, &pod.message, Tone::Plain);
    for container in pod.containers.iter().filter(|container| !container.ready || container.restarts > 0) {
        let kind = if container.init { "init container" } else { "container" };
        let restarts =
            if container.restarts > 0 { format!(" (restarts: {})", container.restarts) } else { String::new() };
        page.paragraph(4, &format!("{kind} {}: {}{restarts}", container.name, container.state), Tone::Plain);
    }
}

fn events(page: &mut TextPage, events: &[EventReport], captured_at: Timestamp) {
    let row = |event: &EventReport| {
        let age = event.last_seen.as_ref().map(|time| captured_at.duration_since(time.0).as_secs());
        let age = age.map_or_else(|| "-".into(), |seconds| rounded(jiff::SignedDuration::from_secs(seconds)));
        let tone = if event.severity == "Warning" { Tone::Warning } else { Tone::Plain };
        vec![Cell::plain(&age).indented(2), Cell::new(&event.severity, tone), Cell::new(&event.reason, tone)]
    };
    let rows: Vec<_> = events.iter().map(row).collect();
    let widths = column_widths(&rows);
    let is_spread = events.iter().any(|event| event.namespace != events[0].namespace);
    for (row, event) in rows.iter().zip(events) {
        let place = if is_spread { format!(" in {}", event.namespace) } else { String::new() };
        let count = if event.count > 1 { format!(" (x{})", event.count) } else { String::new() };
        page.row_with_notes(
            row,
            &widths,
            &[Cell::plain(&format!("{}{place}: {}{count}", event.object, event.message))],
        );
    }
}

/// The reads that did not go well, so that missing evidence is not taken for none.
fn gaps<'a>(page: &mut TextPage, reads: impl Iterator<Item = &'a ReadReport>) {
    let mut reads = reads.peekable();
    if reads.peek().is_some() {
        page.heading("Incomplete reads");
    }
    for read in reads {
        let place = read.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        page.paragraph(2, &format!("{}{place} ({}): {}", read.name, read.outcome, read.message), Tone::Plain);
    }
}
