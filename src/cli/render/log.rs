//! The lines that a pipe gets while a gate runs: one for each change.

use jiff::Timestamp;

use super::{ChainLink, Detail, chain_links, full_name, quoted_log, run_facts, run_notes};
use crate::api::{Cause, Gate, Link, LinkPhase, LinkStatus, Phase, Status, format_duration};

/// What is new in `gate` since `before`.
pub fn changes(before: Option<&Gate>, gate: &Gate, now: Timestamp, detail: Detail) -> Vec<String> {
    let before = before.filter(|old| old.uid == gate.uid && old.status.run == gate.status.run).map(|old| &*old.status);
    let mut lines = Vec::new();
    if before.is_none() && !gate.status.links.is_empty() && detail != Detail::BesideHelm {
        lines.push(format!("gate {}: {}", full_name(gate), run_facts(gate)));
    }
    let earlier_notes = before.map(run_notes).unwrap_or_default();
    let [trigger, withheld] =
        run_notes(&gate.status).map(|note| note.filter(|it| !earlier_notes.contains(&Some(it.clone()))));
    lines.extend(trigger);
    let chain_links = chain_links(gate);
    for (index, step) in chain_links.iter().enumerate() {
        let news = link_changes(before.and_then(|status| status.links.get(index)), step, now, detail);
        lines.extend(news.into_iter().map(|news| format!("{} {news}", label(&chain_links, index))));
    }
    if let Some(index) = gate.status.current_index() {
        let (status, earlier) = (&gate.status, before.and_then(explanation));
        let news = explanation(status).filter(|it| earlier.as_ref() != Some(it));
        let log = new_log(before, status, news.is_some(), detail);
        let others = status.other_causes.iter().filter(|it| before.is_none_or(|old| !old.other_causes.contains(it)));
        let others = others.map(|other| format!("also {}: {}", other.reason, other.message));
        lines.extend(
            news.into_iter().chain(log).chain(others).map(|line| format!("{} {line}", label(&chain_links, index))),
        );
    }
    lines.extend(withheld);
    lines
}

/// The end of a run has the log whole, so by default only a little of it is printed, once for each cause.
fn new_log(before: Option<&Status>, status: &Status, is_reworded: bool, detail: Detail) -> Vec<String> {
    const LINES: usize = 3;
    let shown = before.map(quoted_log).unwrap_or_default();
    if detail == Detail::Full {
        return quoted_log(status).into_iter().filter(|line| is_reworded || !shown.contains(line)).collect();
    }
    let subject = |status: &Status| status.cause.as_ref().map(Cause::identity);
    let is_new = shown.is_empty() || before.map(subject) != Some(subject(status));
    let mut lines = if is_new && status.phase == Some(Phase::Waiting) { quoted_log(status) } else { Vec::new() };
    lines.split_off(lines.len().saturating_sub(LINES))
}

/// A sign of life from the link that is waited for.
pub fn heartbeat(gate: &Gate, now: Timestamp) -> Option<String> {
    let (chain_links, index) = (chain_links(gate), gate.status.current_index()?);
    let step = &chain_links[index];
    let seen = gate.status.explanation().map_or(&step.status.message, |(message, _)| message);
    Some(with_detail(format!("{} still waiting after {}", label(&chain_links, index), clock(step, now)), seen))
}

fn explanation(status: &Status) -> Option<String> {
    let cause = status.cause.as_ref().map(|cause| format!("cause {}: {}", cause.reason, cause.message));
    cause.or(status.distinct_waiting_on().map(|slow| format!("waiting on {}", slow.message)))
}

fn link_changes(before: Option<&LinkStatus>, step: &ChainLink, now: Timestamp, detail: Detail) -> Vec<String> {
    let LinkStatus { phase, message, reason, overran, .. } = step.status;
    let has_moved = before.is_none_or(|old| old.phase != *phase);
    match phase {
        LinkPhase::Waiting => {
            let has_new_budget = has_moved || before.is_some_and(|old| old.deadline != step.status.deadline);
            let has_new_message = !message.is_empty() && before.is_none_or(|old| old.message != *message);
            let each = step
                .link
                .and_then(Link::member_budget)
                .map(|it| format!(", and {} for each member", format_duration(it)));
            let start = (has_new_budget && detail != Detail::BesideHelm).then(|| {
                format!("waiting up to {} for {}{}", step.budget_text(), step.targets(), each.unwrap_or_default())
            });
            start.into_iter().chain(has_new_message.then(|| message.clone())).collect()
        }
        _ if detail == Detail::BesideHelm => Vec::new(),
        LinkPhase::Passed if has_moved => {
            vec![format!("passed{} after {}", if *overran { " late," } else { "" }, clock(step, now))]
        }
        LinkPhase::Failed if has_moved => {
            let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            vec![with_detail(format!("failed after {}{reason}", clock(step, now)), message)]
        }
        LinkPhase::Pending if !message.is_empty() && before.is_none_or(|old| old.message != *message) => {
            vec![format!("cannot become ready as things are: {message}")]
        }
        _ => Vec::new(),
    }
}

fn label(chain_links: &[ChainLink], index: usize) -> String {
    format!("[{}/{}] {}:", index + 1, chain_links.len(), chain_links[index].status.name)
}

fn clock(step: &ChainLink, now: Timestamp) -> String {
    format!("{} of {}", step.spent_text(now), step.budget_text())
}

fn with_detail(line: String, detail: &str) -> String {
    if detail.is_empty() { line } else { format!("{line}: {detail}") }
}
