//! Keeps diagnostics small enough to leave the rest of a status its room.

use serde::Serialize;

use crate::{
    api::{Diagnostics, LogReport, ReadReport, TargetReport},
    diagnose::log_tail::last_bytes,
    text,
};

/// As JSON.
const DIAGNOSTICS_BYTES: usize = 48 * 1024;
/// The link's name, the time and the names of the fields.
const FRAME_BYTES: usize = 512;
const READS_BYTES: usize = 16 * 1024;
/// How much longer a read becomes by saying what was left out.
const TRUNCATION_BYTES: usize = 48;

/// Cuts the longest sections first, each from its least important end. `reads` describes what was kept.
pub fn fit(diagnostics: &mut Diagnostics, reads: impl Fn(&Diagnostics) -> Vec<ReadReport>) {
    let uncut = reads(diagnostics);
    let for_reads = (size(&uncut) + uncut.len() * TRUNCATION_BYTES).min(READS_BYTES);
    let Diagnostics { targets, pods, events, logs, .. } = diagnostics;
    let sizes = [size(targets), size(pods), size(events), size(logs)];
    let share = fair_share(sizes.to_vec(), DIAGNOSTICS_BYTES - FRAME_BYTES - for_reads);
    shorten_targets(targets, share);
    keep_first(pods, share);
    keep_first(events, share);
    shorten_logs(logs, share);
    diagnostics.reads = reads(diagnostics);
    keep_first(&mut diagnostics.reads, for_reads);
}

/// The most that each may have, if those that need less leave the difference to the others.
fn fair_share(mut sizes: Vec<usize>, mut size_limit: usize) -> usize {
    sizes.sort_unstable();
    for (served, size) in sizes.iter().enumerate() {
        let share = size_limit / (sizes.len() - served);
        if *size > share {
            return share;
        }
        size_limit -= size;
    }
    usize::MAX
}

fn keep_first<T: Serialize>(rows: &mut Vec<T>, size_limit: usize) {
    let mut used = 1;
    rows.retain(|row| {
        used += size(row) + 1;
        used <= size_limit
    });
}

fn shorten_logs(logs: &mut Vec<LogReport>, size_limit: usize) {
    let share = fair_share(logs.iter().map(|log| size(log) + 1).collect(), size_limit - 1);
    for log in logs.iter_mut() {
        // Escapes can double a text's size as JSON, so cutting half the excess never cuts too much.
        while !log.text.is_empty() && size(log) >= share {
            let excess = (size(log) + 1 - share).div_ceil(2);
            log.text = last_bytes(&log.text, log.text.len().saturating_sub(excess)).to_owned();
        }
    }
    keep_first(logs, size_limit);
}

fn shorten_targets(targets: &mut Vec<TargetReport>, size_limit: usize) {
    let share = fair_share(targets.iter().map(|target| size(target) + 1).collect(), size_limit - 1);
    for target in targets.iter_mut() {
        while size(target) >= share && target.stragglers.pop().is_some() {}
        while size(target) >= share {
            let texts = [&mut target.target, &mut target.expected, &mut target.seen];
            let Some(longest) = texts.into_iter().filter(|it| !it.is_empty()).max_by_key(|it| it.len()) else { break };
            *longest = text::truncate(longest.clone(), longest.len() * 3 / 4);
        }
    }
    keep_first(targets, size_limit);
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
