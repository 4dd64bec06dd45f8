//! Puts a failure's evidence into Events, which outlive a gate that is rolled back. Logs never go there.

use std::fmt::Write;

use super::candidate::because;
use crate::{
    api::{Diagnostics, EventReason, EventReport, GateEvent, PodReport, ReadOutcome, ReadReport, limits},
    text,
};

/// Leaves room for a heading, with a link's name, and for the count of what did not fit.
const BODY_BYTES: usize = limits::NOTE_BYTES - 160;
/// Not a line break, at which kubectl would cut the note.
const SEPARATOR: &str = " | ";

/// The DiagnosticPods, DiagnosticEvents and DiagnosticReadFailed Events for a failure.
pub fn gate_events(diagnostics: &Diagnostics) -> Vec<GateEvent> {
    let Diagnostics { link, pods, events, reads, .. } = diagnostics;
    let failed = reads
        .iter()
        .filter(|read| matches!(read.outcome, ReadOutcome::Forbidden | ReadOutcome::TimedOut | ReadOutcome::Error));
    [
        pack(EventReason::DiagnosticPods, &format!("Pods when link {link} failed"), pods.iter().map(pod), 4),
        pack(EventReason::DiagnosticEvents, &format!("Events when link {link} failed"), events.iter().map(event), 16),
        pack(EventReason::DiagnosticReadFailed, &format!("Evidence missing for link {link}"), failed.map(read), 4),
    ]
    .concat()
}

/// Whole entries, in at most `most` notes.
fn pack(reason: EventReason, heading: &str, mut entries: impl Iterator<Item = String>, most: usize) -> Vec<GateEvent> {
    let mut bodies: Vec<String> = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = text::line(&entry, BODY_BYTES);
        let is_full = bodies.len() == most;
        match bodies.last_mut() {
            Some(body) if body.len() + SEPARATOR.len() + entry.len() <= BODY_BYTES => body.extend([SEPARATOR, &entry]),
            Some(body) if is_full => {
                let _ = write!(body, "{SEPARATOR}and {} more", 1 + entries.by_ref().count());
            }
            _ => bodies.push(entry),
        }
    }
    let part =
        |index: usize| if bodies.len() > 1 { format!(" ({}/{})", index + 1, bodies.len()) } else { String::new() };
    bodies
        .iter()
        .enumerate()
        .map(|(index, body)| GateEvent::new(reason, &format!("{heading}{}: {body}", part(index))))
        .collect()
}

fn pod(pod: &PodReport) -> String {
    let mut line = because(format!("{}/{} {}, {} ready", pod.namespace, pod.name, pod.phase, pod.ready), &pod.message);
    for container in pod.containers.iter().filter(|container| !container.ready) {
        let role = if container.init { "init container" } else { "container" };
        let _ = write!(line, "; {role} {} {}", container.name, container.state);
        if container.restarts > 0 {
            let _ = write!(line, " (restarts: {})", container.restarts);
        }
    }
    line
}

fn event(event: &EventReport) -> String {
    let seen = event.last_seen.as_ref().map(|time| time.0.strftime("%H:%M:%SZ").to_string()).unwrap_or_default();
    let times = if event.count > 1 { format!(" (x{})", event.count) } else { String::new() };
    because(format!("{seen} {} {} {}{times}", event.severity, event.reason, event.object), &event.message)
}

fn read(read: &ReadReport) -> String {
    let place = read.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    because(format!("{}{place}: {}", read.name, read.outcome), &read.message)
}
