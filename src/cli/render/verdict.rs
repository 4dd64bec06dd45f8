//! How a run ended.

use jiff::Timestamp;

use super::{
    Detail,
    evidence::{brief_evidence, evidence},
    full_name, has_fresh_evidence, members,
    page::{Style, TextPage, Tone},
    quoted_log, rounded,
};
use crate::api::{Gate, LinkPhase, OnFailure, Phase};

/// The last words of `run` and `wait`. The verdict comes last, where the reader of a log looks first.
pub fn outcome(gate: &Gate, now: Timestamp, detail: Detail, style: Style) -> String {
    let mut page = TextPage::new(style);
    current_evidence(&mut page, gate, now, detail);
    captured(&mut page, gate);
    members::critical_paths(&mut page, &gate.status, now);
    page.blank();
    if gate.is_stored() {
        stored_result(&mut page, gate, now);
    }
    verdict(&mut page, gate, now);
    page.finish()
}

/// A stored gate's result may be from long before the command, and its failure need not be final.
fn stored_result(page: &mut TextPage, gate: &Gate, now: Timestamp) {
    let status = &gate.status;
    let finished = status.links.iter().filter_map(|link| link.finished_at.as_ref()).max();
    if let Some(end) = finished.filter(|_| matches!(status.phase, Some(Phase::Passed | Phase::Failed))) {
        let age = rounded(now.duration_since(end.0));
        page.paragraph(0, &format!("The result of run {} is {age} old.", status.run), Tone::Plain);
    }
    if let (Some(Phase::Failed), Ok(spec), Some(index)) = (&status.phase, &gate.spec, status.current_index())
        && spec.links.get(index).is_some_and(|link| spec.on_failure_of(link) == OnFailure::Recover)
    {
        let retry = format!("installgate retry {} -n {}", gate.name, gate.namespace);
        let advice = format!("It stands until the link is ready. To wait for a fix, first run `{retry}`.");
        page.paragraph(0, &advice, Tone::Plain);
    }
}

/// Unless the link that it was gathered for is over.
pub fn current_evidence(page: &mut TextPage, gate: &Gate, now: Timestamp, detail: Detail) {
    if gate.status.phase == Some(Phase::Failed) || has_fresh_evidence(&gate.status) {
        // The cause has only the end of its log.
        let settings = gate.spec.as_ref().ok().and_then(|spec| spec.diagnostics.as_ref());
        let asks_for_logs = !gate.is_stored() && settings.is_some_and(|it| it.log_lines.is_some());
        match detail {
            Detail::Full => evidence(page, &gate.status, now),
            Detail::Usual | Detail::BesideHelm => brief_evidence(page, &gate.status, asks_for_logs, now),
        }
    }
}

pub fn captured(page: &mut TextPage, gate: &Gate) {
    if !gate.status.captured.is_empty() {
        page.heading("Captured");
    }
    for (name, value) in &gate.status.captured {
        page.verbatim(2, &format!("{name}: {}", crate::text::line(value, 4096)));
    }
}

/// Where the gate stands, in a sentence, and the cause if there is one.
pub fn verdict(page: &mut TextPage, gate: &Gate, now: Timestamp) {
    let (status, name) = (&gate.status, full_name(gate));
    let current = status.current_index().map(|index| &status.links[index]);
    let ready = status.condition("Ready").map_or("", |condition| &condition.message);
    match (&status.phase, current) {
        (Some(Phase::Passed), _) => {
            let took = rounded(status.links.iter().filter_map(|link| link.spent(now)).sum());
            let has_warnings = status.links.iter().any(|link| !link.warnings.is_empty());
            let (qualifier, tone) = if has_warnings { (", with warnings", Tone::Warning) } else { ("", Tone::Good) };
            page.paragraph(0, &format!("Gate {name} passed in {took}{qualifier}."), tone);
        }
        (Some(Phase::Invalid), _) => page.paragraph(0, &format!("Gate {name} is invalid: {ready}"), Tone::Bad),
        (Some(Phase::Failed), Some(link)) => {
            let reason = link.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            page.paragraph(
                0,
                &format!("Gate {name} failed at link {}{reason}: {}", link.name, link.message),
                Tone::Bad,
            );
        }
        (Some(Phase::Failed), None) => page.paragraph(0, &format!("Gate {name} failed: {ready}"), Tone::Bad),
        (Some(Phase::Waiting), _) if status.has_result() => {
            page.paragraph(0, &format!("Gate {name} gives no result yet: {ready}"), Tone::Active);
        }
        (Some(Phase::Waiting), Some(link)) => {
            page.paragraph(0, &format!("Gate {name} is waiting at link {}: {}", link.name, link.message), Tone::Active);
        }
        _ => {}
    }
    if let Some(cause) = &status.cause {
        page.paragraph(0, &format!("Cause ({}): {}", cause.reason, cause.message), Tone::Warning);
    } else if let Some(slow) = status.distinct_waiting_on() {
        page.paragraph(0, &format!("Waiting on {}", slow.message), Tone::Plain);
    }
    page.verbatim(2, &quoted_log(status).join("\n"));
    for other in &status.other_causes {
        page.paragraph(0, &format!("Also ({}): {}", other.reason, other.message), Tone::Warning);
    }
    for link in status.links.iter().filter(|link| current.is_none_or(|current| current.name != link.name)) {
        if link.phase == LinkPhase::Failed {
            page.paragraph(
                0,
                &format!("Link {} failed, and the gate went on: {}", link.name, link.message),
                Tone::Warning,
            );
        } else if link.phase == LinkPhase::Pending && !link.message.is_empty() {
            page.paragraph(
                0,
                &format!("Link {} cannot become ready as things are: {}", link.name, link.message),
                Tone::Warning,
            );
        } else if let Some(member) = &link.overdue_member {
            page.paragraph(
                0,
                &format!("Link {} passed only after {} had run out of time.", link.name, member.label()),
                Tone::Warning,
            );
        } else if link.overran {
            page.paragraph(0, &format!("Link {} passed only after its budget had run out.", link.name), Tone::Warning);
        }
        for warning in &link.warnings {
            page.paragraph(0, &format!("Warning (link {}): {warning}", link.name), Tone::Warning);
        }
    }
}
