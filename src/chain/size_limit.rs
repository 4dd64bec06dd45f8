//! Keeps status under its size limit, giving up the least useful parts first.

use crate::{
    api::{Diagnostics, ReadOutcome, Status, limits},
    text,
};

/// Left free for the messages that change between two calls.
const HEADROOM: usize = 8 * 1024;
const SHORT_MESSAGE_BYTES: usize = 80;

pub(super) fn within_limit(status: &mut Status) {
    while size(status) > limits::STATUS_BYTES - HEADROOM && shed(status) {}
}

fn size(status: &Status) -> usize {
    serde_json::to_vec(status).map_or(0, |json| json.len())
}

/// Says whether anything could be given up. None of it can make a link pass.
fn shed(status: &mut Status) -> bool {
    shorten_old_messages(status)
        || status.history.iter_mut().rev().any(|run| !std::mem::take(&mut run.links).is_empty())
        || drop_old_critical_path(status)
        || status.diagnostics.as_deref_mut().is_some_and(thin)
        || halve(&mut status.jobs)
        || halve(&mut status.served_kinds)
        || status.members.take().is_some()
}

fn drop_old_critical_path(status: &mut Status) -> bool {
    let done = status.current_index().unwrap_or(status.links.len());
    status.links[..done].iter_mut().any(|link| !std::mem::take(&mut link.critical_path).is_empty())
}

fn shorten_old_messages(status: &mut Status) -> bool {
    let done = status.current_index().unwrap_or(status.links.len());
    let long = status.links[..done].iter_mut().filter(|link| link.message.len() > SHORT_MESSAGE_BYTES);
    long.fold(false, |_, link| {
        link.message = text::truncate(std::mem::take(&mut link.message), SHORT_MESSAGE_BYTES);
        true
    })
}

fn thin(diagnostics: &mut Diagnostics) -> bool {
    let thinned = halve(&mut diagnostics.events) | halve(&mut diagnostics.pods)
        || halve(&mut diagnostics.logs)
        || halve(&mut diagnostics.targets);
    for read in diagnostics.reads.iter_mut().filter(|read| thinned && read.outcome == ReadOutcome::Complete) {
        (read.outcome, read.message) = (ReadOutcome::Truncated, "cut to fit the status".into());
    }
    thinned
}

fn halve<T>(list: &mut Vec<T>) -> bool {
    let before = list.len();
    list.truncate(before / 2);
    before > 0
}
