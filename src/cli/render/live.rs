//! The picture that a terminal redraws while a gate runs.

use jiff::Timestamp;

use super::{
    ChainLink, chain_links, full_name, members,
    page::{Cell, Style, TextPage, Tone, cells_of, column_widths, row_width},
    quoted_log, run_facts, run_notes,
};
use crate::api::{Gate, LinkPhase, Phase};

const NAME: usize = 0;
const BAR: usize = 1;
const CLOCK: usize = 2;
const TARGETS: usize = 3;
const LOG_LINES: usize = 3;
/// The rows of links that a list of members leaves room for.
const LINKS_KEPT: usize = 5;

/// At most `height` lines, none wider than the screen. `notice` is what blocks the command itself.
pub fn frame(gate: Option<&Gate>, notice: Option<&str>, now: Timestamp, style: Style, height: usize) -> Vec<String> {
    let mut page = TextPage::new(style);
    if let Some(gate) = gate {
        let title = [Cell::new(&full_name(gate), Tone::Strong), Cell::new(&run_facts(gate), Tone::Faint)];
        page.row(&title, &title.each_ref().map(Cell::width));
        run_notes(&gate.status).iter().flatten().for_each(|note| page.paragraph(0, note, Tone::Plain));
    }
    page.paragraph(0, notice.unwrap_or_default(), Tone::Warning);
    if let Some(gate) = gate {
        let room = height.saturating_sub(page.lines.len());
        links(&mut page, gate, now, room);
    }
    page.lines.truncate(height);
    page.lines
}

fn links(page: &mut TextPage, gate: &Gate, now: Timestamp, room: usize) {
    let chain_links = chain_links(gate);
    let current = gate.status.current_index();
    let mut details = TextPage::new(page.style);
    // Once there is a verdict, the report that follows says all this.
    if let Some(index) = current.filter(|_| gate.status.phase == Some(Phase::Waiting)) {
        details.paragraph(4, &chain_links[index].status.message, Tone::Plain);
        if let Some(cause) = &gate.status.cause {
            details.paragraph(4, &format!("{}: {}", cause.reason, cause.message), Tone::Warning);
        } else if let Some(slow) = gate.status.distinct_waiting_on() {
            details.paragraph(4, &slow.message, Tone::Plain);
        }
        let log = quoted_log(&gate.status);
        for line in &log[log.len().saturating_sub(LOG_LINES)..] {
            details.paragraph(4, line, Tone::Faint);
        }
        for other in &gate.status.other_causes {
            let line = Cell::new(&format!("{}: {}", other.reason, other.message), Tone::Warning).indented(4);
            details.row(std::slice::from_ref(&line), &[line.width()]);
        }
        // The links' own rows come first.
        let room_left =
            |details: &TextPage| room.saturating_sub(details.lines.len() + chain_links.len().min(LINKS_KEPT));
        let left = room_left(&details);
        members::active(&mut details, &gate.status, now, 4, left);
        let link = chain_links[index].status;
        if link.critical_path.len() > 1 && room_left(&details) > link.critical_path.len() + 1 {
            details.paragraph(4, "Critical path so far", Tone::Strong);
            members::critical_path(&mut details, link, now, 4);
        }
    }
    let (rows, widths) = table(&chain_links, now, page.style);

    // A long chain shows the links around the current one, and two lines that count the others.
    let room = room.saturating_sub(details.lines.len());
    let shown = if chain_links.len() <= room {
        chain_links.len()
    } else {
        room.saturating_sub(2).max(1).min(chain_links.len())
    };
    let first = current.unwrap_or(chain_links.len()).saturating_sub(shown / 2).min(chain_links.len() - shown);
    if first > 0 {
        page.paragraph(2, &format!("{first} earlier"), Tone::Faint);
    }
    for (index, row) in rows.iter().enumerate().skip(first).take(shown) {
        page.row(row, &widths);
        if Some(index) == current {
            page.lines.append(&mut details.lines);
        }
    }
    if first + shown < chain_links.len() {
        page.paragraph(2, &format!("{} more", chain_links.len() - first - shown), Tone::Faint);
    }
}

fn table(chain_links: &[ChainLink], now: Timestamp, style: Style) -> (Vec<Vec<Cell>>, Vec<usize>) {
    let screen = style.width.unwrap_or(usize::MAX);
    // Fixed room for the time spent, so that columns stay put as it grows.
    let spent_width = chain_links.iter().map(|step| step.spent_text(now).len()).fold("14m59s".len(), usize::max);
    let row = |step: &ChainLink| {
        let (spent, tone) = (step.spent_text(now), if step.tone() == Tone::Faint { Tone::Faint } else { Tone::Plain });
        let clock = Cell::new(&format!("{spent} / {}", step.budget_text()), tone).indented(spent_width - spent.len());
        let name = Cell::new(&format!("{} {}", mark(&step.status.phase, style), step.status.name), step.tone());
        vec![name, Cell::default(), clock, Cell::new(&step.targets(), tone)]
    };
    let mut rows: Vec<_> = chain_links.iter().map(row).collect();
    let mut widths = column_widths(&rows);
    widths.resize(TARGETS + 1, 0);
    widths[NAME] = widths[NAME].min((screen / 3).max(12));
    let spare = screen.saturating_sub(row_width(&[widths[NAME], widths[CLOCK]]) + 2);
    widths[BAR] = if spare < 5 { 0 } else { (spare / 3).clamp(10, 24).min(spare) };
    if spare < widths[BAR] + 12 {
        widths[TARGETS] = 0;
    }
    for (row, step) in rows.iter_mut().zip(chain_links) {
        let bar = style.bar(cells_of(step.used(now).unwrap_or(0.0), widths[BAR]), widths[BAR]);
        row[BAR] = Cell::new(&bar, step.tone());
    }
    (rows, widths)
}

fn mark(phase: &LinkPhase, style: Style) -> &'static str {
    match phase {
        LinkPhase::Pending | LinkPhase::Other(_) => style.pick("·", "-"),
        LinkPhase::Waiting => style.pick("▸", ">"),
        LinkPhase::Passed => style.pick("✓", "+"),
        LinkPhase::Failed => style.pick("✗", "x"),
    }
}
