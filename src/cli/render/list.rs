//! Gates in a table, for `status` with no name.

use jiff::Timestamp;

use super::{
    chain_links,
    page::{Cell, Style, TextPage, Tone, column_widths},
    staleness,
};
use crate::api::{Gate, Phase};

const TITLES: [&str; 10] =
    ["NAMESPACE", "NAME", "PHASE", "PROGRESS", "LINK", "WAITED", "BUDGET", "CAUSE", "RUN", "TRIGGER"];
const ONLY_WIDE: usize = 3;

#[derive(Clone, Copy)]
pub struct Columns {
    pub has_namespace: bool,
    pub is_wide: bool,
}

pub fn list(gates: &[Gate], columns: Columns, now: Timestamp, style: Style) -> String {
    let titles = TITLES.map(|title| Cell::new(title, Tone::Faint));
    let rows = [titles].into_iter().chain(gates.iter().map(|gate| row(gate, now)));
    let shown = usize::from(!columns.has_namespace)..TITLES.len() - if columns.is_wide { 0 } else { ONLY_WIDE };
    let rows: Vec<_> = rows.map(|row| row[shown.clone()].to_vec()).collect();
    let (mut page, widths) = (TextPage::new(style), column_widths(&rows));
    page.row_with_notes(&rows[0], &widths, &[Cell::new("STATUS", Tone::Faint)]);
    for (row, gate) in rows[1..].iter().zip(gates) {
        let summary = staleness(gate).or(gate.status.summary.clone()).unwrap_or_default();
        page.row_with_notes(row, &widths, &[Cell::plain(&summary)]);
    }
    page.finish()
}

fn row(gate: &Gate, now: Timestamp) -> [Cell; TITLES.len()] {
    let (status, chain_links) = (&gate.status, chain_links(gate));
    let current = status.current_index().map(|index| &chain_links[index]);
    let tone = match status.phase {
        Some(Phase::Passed) => Tone::Good,
        Some(Phase::Failed | Phase::Invalid) => Tone::Bad,
        _ => Tone::Active,
    };
    let cell = |text: Option<String>| Cell::plain(text.as_deref().unwrap_or("-"));
    [
        Cell::plain(&gate.namespace),
        Cell::plain(&gate.name),
        Cell::new(&status.phase.as_ref().map_or_else(|| "-".into(), Phase::to_string), tone),
        cell(status.progress.clone()),
        cell(status.current_link.clone()),
        cell(current.map(|step| step.spent_text(now))),
        cell(current.map(super::ChainLink::budget_text)),
        cell(status.cause.as_ref().map(|cause| cause.reason.to_string())),
        cell((status.run > 0).then(|| status.run.to_string())),
        cell(status.trigger.clone()),
    ]
}
