//! A run laid out in time, beside the runs before it, for `status`.

use jiff::Timestamp;

use super::{
    ChainLink, Detail, chain_links,
    evidence::evidence,
    full_name, members,
    page::{Cell, PIPE_COLUMNS, Style, TextPage, Tone, column_widths, row_width},
    rounded, run_facts, staleness,
    verdict::{captured, current_evidence, verdict},
};
use crate::api::{Gate, LinkPhase, PastLink, PastRun, Phase, parse_duration};

const TITLES: [&str; 6] = ["LINK", "PHASE", "SPENT", "BUDGET", "USED", "TIMELINE"];
const NAME: usize = 0;
const USED: usize = 4;
const AXIS: usize = 5;
const AXIS_MIN: usize = 12;
const AXIS_MAX: usize = 40;

pub fn status(gate: &Gate, now: Timestamp, detail: Detail, style: Style) -> String {
    let mut page = TextPage::new(style);
    let start = gate.status.links.first().and_then(|link| link.started_at.as_ref()).map(|time| time.0);
    let facts = [
        gate.status.phase.as_ref().map(Phase::to_string),
        gate.status.progress.as_ref().map(|progress| format!("{progress} links")),
        Some(run_facts(gate)).filter(|facts| !facts.is_empty()),
        start.map(|start| format!("started {}", start.strftime("%F %T UTC"))),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    page.paragraph(0, format!("{}: {facts}", full_name(gate)).trim_end_matches([':', ' ']), Tone::Strong);
    if let Some(trigger) = &gate.status.trigger {
        page.paragraph(0, &format!("Started as {trigger}."), Tone::Plain);
    }
    if let Some(why) = staleness(gate) {
        page.paragraph(0, &format!("Not up to date: {why}."), Tone::Warning);
    }
    let runs_in_table = start.map_or(0, |start| table(&mut page, gate, start, now));
    members::critical_paths(&mut page, &gate.status, now);
    members::section(&mut page, &gate.status, now);
    earlier_runs(&mut page, gate, runs_in_table);
    if detail == Detail::Full {
        evidence(&mut page, &gate.status, now);
    } else {
        current_evidence(&mut page, gate, now, detail);
    }
    captured(&mut page, gate);
    if gate.status.phase.is_some() {
        page.blank();
        verdict(&mut page, gate, now);
    }
    page.finish()
}

/// Returns how many earlier runs got a column.
fn table(page: &mut TextPage, gate: &Gate, start: Timestamp, now: Timestamp) -> usize {
    let (chain_links, history) = (chain_links(gate), &gate.status.history);
    let titles = TITLES.map(String::from).into_iter().chain(history.iter().map(|past| format!("RUN {}", past.run)));
    let mut rows = vec![titles.map(|title| Cell::new(&title, Tone::Faint)).collect()];
    rows.extend(chain_links.iter().map(|step| row(step, history, now)));
    let widths = fit(column_widths(&rows), page.style.width.unwrap_or(PIPE_COLUMNS));

    let span = |step: &ChainLink| {
        let offset = step.status.started_at.as_ref()?.0.duration_since(start);
        Some((offset, offset + step.status.spent(now)?))
    };
    let length = chain_links.iter().filter_map(span).map(|(_, end)| end).max().unwrap_or_default();
    for (row, step) in rows[1..].iter_mut().zip(&chain_links) {
        if let Some(span) = span(step) {
            row[AXIS] = Cell::span(page.style, span, length, widths[AXIS], step.tone());
        }
    }
    page.blank();
    for row in &rows {
        page.row(row, &widths);
    }
    widths.len() - TITLES.len()
}

fn row(step: &ChainLink, history: &[PastRun], now: Timestamp) -> Vec<Cell> {
    let used = step.used(now).map_or_else(|| "-".into(), |share| format!("{:.0}%", share * 100.0));
    let mut cells = vec![Cell::plain(&step.status.name), Cell::new(&step.status.phase.to_string(), step.tone())];
    cells.extend([&step.spent_text(now), &step.budget_text(), &used, ""].map(Cell::plain));
    cells.extend(history.iter().map(|past| match past.links.iter().find(|link| link.name == step.status.name) {
        Some(link) => {
            Cell::new(&past_duration(link), if link.phase == LinkPhase::Failed { Tone::Bad } else { Tone::Plain })
        }
        None => Cell::plain("-"),
    }));
    cells
}

/// A link that did not pass would have needed longer than it got, which the plus says.
fn past_duration(link: &PastLink) -> String {
    let duration = parse_duration(&link.duration).map_or_else(|| link.duration.clone(), rounded);
    if link.phase == LinkPhase::Passed { duration } else { duration + "+" }
}

/// Gives up the oldest runs, the axis, the share and the ends of names, in that order, until the table fits.
fn fit(mut widths: Vec<usize>, screen: usize) -> Vec<usize> {
    widths[AXIS] = AXIS_MIN;
    while row_width(&widths) > screen && widths.len() > TITLES.len() {
        widths.pop();
    }
    for column in [AXIS, USED] {
        if row_width(&widths) > screen {
            widths[column] = 0;
        }
    }
    widths[NAME] = widths[NAME].saturating_sub(row_width(&widths).saturating_sub(screen)).max(TITLES[NAME].len());
    if widths[AXIS] > 0 {
        widths[AXIS] = AXIS_MAX.min(AXIS_MIN + screen.saturating_sub(row_width(&widths)));
    }
    widths
}

fn earlier_runs(page: &mut TextPage, gate: &Gate, runs_in_table: usize) {
    if !gate.status.history.is_empty() {
        page.heading("Earlier runs");
    }
    for (index, past) in gate.status.history.iter().enumerate() {
        let revision = past.revision.as_ref().map(|text| format!(", revision {}", crate::text::line(text, 80)));
        let start = past.started_at.as_ref().map(|time| format!(", started {}", time.0.strftime("%F %T UTC")));
        let source =
            past.source_revision.as_ref().map(|text| format!(", source revision {}", crate::text::line(text, 80)));
        let trigger = past.trigger.as_ref().map(|trigger| format!(", as {trigger}"));
        let facts: String = [revision, source, start, trigger].into_iter().flatten().collect();
        page.paragraph(2, &format!("run {}: {}{facts}", past.run, past.outcome), Tone::Plain);
        let has_row = |link: &&PastLink| index < runs_in_table && gate.status.links.iter().any(|l| l.name == link.name);
        let others = past.links.iter().filter(|link| !has_row(link));
        let durations: Vec<_> = others.map(|link| format!("{} {}", link.name, past_duration(link))).collect();
        page.paragraph(4, &durations.join(", "), Tone::Plain);
        if let Some(cause) = &past.cause {
            page.paragraph(4, &format!("{}: {}", cause.reason, cause.message), Tone::Plain);
        }
    }
}
