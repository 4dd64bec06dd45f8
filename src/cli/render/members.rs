//! The members of a link that has a `memberBudget`: those that are at work, and the critical path.

use jiff::{SignedDuration, Timestamp};

use super::{
    page::{Cell, PIPE_COLUMNS, TextPage, Tone, cells_of, column_widths, row_width},
    rounded,
};
use crate::api::{LinkPhase, LinkStatus, MemberStatus, Status, format_duration};

const BAR_CELLS: usize = 10;
const AXIS_MIN: usize = 10;
const AXIS_MAX: usize = 60;

/// A row for each member that is on its clock or stuck, in at most `room` lines.
pub fn active(page: &mut TextPage, status: &Status, now: Timestamp, indent: usize, room: usize) {
    let Some(members) = status.members.as_deref().filter(|_| room > 0) else { return };
    let has_more = members.waiting > 0 || members.more_active > 0 || members.active.len() > room;
    let shown = &members.active[..members.active.len().min(room - usize::from(has_more))];
    let screen = page.style.width.unwrap_or(usize::MAX);
    let row = |member: &MemberStatus| {
        let clock = member.spent(now).zip(member.budget());
        let used = clock.map(|(spent, budget)| spent.div_duration_f64(budget));
        let tone = if used.is_some_and(|used| used >= 1.0) { Tone::Bad } else { Tone::Active };
        let bar = used.filter(|_| screen >= 100).map(|used| page.style.bar(cells_of(used, BAR_CELLS), BAR_CELLS));
        let clock = clock.map(|(spent, budget)| {
            format!("{} / {}", rounded(SignedDuration::from_secs(spent.as_secs())), format_duration(budget))
        });
        let blocks = if member.blocks > 0 { format!("blocks {}", member.blocks) } else { String::new() };
        vec![
            Cell::new(&member.label(), tone).indented(indent),
            Cell::new(&bar.unwrap_or_default(), tone),
            Cell::plain(clock.as_deref().unwrap_or("no clock")),
            Cell::new(&blocks, Tone::Warning),
            Cell::new(&member.message, Tone::Faint),
        ]
    };
    let rows: Vec<_> = shown.iter().map(row).collect();
    let mut widths = column_widths(&rows);
    widths.iter_mut().take(1).for_each(|name| *name = (*name).min(screen / 2));
    for row in &rows {
        page.row(row, &widths);
    }
    let more = members.active.len() - shown.len() + members.more_active as usize;
    let counts = [(more, "more at work or stuck"), (members.waiting as usize, "waiting for others")];
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    page.paragraph(indent, &counts.collect::<Vec<_>>().join(", "), Tone::Faint);
}

/// Each member of the path, laid out in the time since the link started.
pub fn critical_path(page: &mut TextPage, link: &LinkStatus, now: Timestamp, indent: usize) {
    let (Some(start), Some(length)) = (link.started_at.as_ref(), link.spent(now)) else { return };
    let offset = |member: &MemberStatus| member.started_at.as_ref().map(|time| time.0.duration_since(start.0));
    let row = |member: &MemberStatus| {
        let [offset, spent] = [offset(member), member.spent(now)].map(|time| time.map_or("-".into(), rounded));
        let budget = member.budget().map_or("-".into(), format_duration);
        vec![
            Cell::plain(&member.label()).indented(indent),
            Cell::plain(&offset),
            Cell::plain(&spent),
            Cell::plain(&budget),
        ]
    };
    let titles = ["MEMBER", "START", "SPENT", "BUDGET", "TIMELINE"].map(|title| Cell::new(title, Tone::Faint));
    let mut rows = vec![titles.to_vec()];
    rows[0][0] = rows[0][0].clone().indented(indent);
    rows.extend(link.critical_path.iter().map(row));
    let (mut widths, screen) = (column_widths(&rows), page.style.width.unwrap_or(PIPE_COLUMNS));
    widths[4] = AXIS_MIN;
    widths[0] = widths[0].saturating_sub(row_width(&widths).saturating_sub(screen)).max(indent + 6);
    widths[4] = AXIS_MAX.min(AXIS_MIN + screen.saturating_sub(row_width(&widths)));
    let last = link.critical_path.len();
    for (number, (row, member)) in (1..).zip(rows[1..].iter_mut().zip(&link.critical_path)) {
        let tone = match &link.phase {
            LinkPhase::Failed if number == last => Tone::Bad,
            _ if member.finished_at.is_none() => Tone::Active,
            _ => Tone::Good,
        };
        if let Some((offset, spent)) = offset(member).zip(member.spent(now)) {
            row.push(Cell::span(page.style, (offset, offset + spent), length, widths[4], tone));
        }
    }
    for row in &rows {
        page.row(row, &widths);
    }
}

/// A section for each link that has one.
pub fn critical_paths(page: &mut TextPage, status: &Status, now: Timestamp) {
    for link in status.links.iter().filter(|link| !link.critical_path.is_empty()) {
        let so_far = if link.phase == LinkPhase::Waiting { " so far" } else { "" };
        page.heading(&format!("Critical path of link {}{so_far}", link.name));
        critical_path(page, link, now, 2);
    }
}

/// A section with `active`, if the current link has members.
pub fn section(page: &mut TextPage, status: &Status, now: Timestamp) {
    if let Some(link) =
        status.current_link.as_ref().filter(|_| status.members.as_ref().is_some_and(|it| !it.active.is_empty()))
    {
        page.heading(&format!("Members of link {link}"));
        active(page, status, now, 2, usize::MAX);
    }
}
