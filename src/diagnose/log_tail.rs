//! The end of a log: harmless, bounded, and with repeated lines collapsed.

use std::{
    borrow::Cow,
    cmp::Reverse,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use crate::{readiness::words, text};

const BYTES: usize = 16 * 1024;
const ERROR_BYTES: usize = 256;
const ERROR_WORDS: &str = "cannot denied error exception failed fatal panic unable unauthorized";
/// A retry loop often prints a few lines in each round.
const LONGEST_ROUND: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogTail {
    pub text: Arc<str>,
    /// It is less than the lines that were asked for.
    pub cut: bool,
    /// The start of the last line that gives an error, even if that came before `text`.
    pub last_error: Option<Arc<str>>,
}

impl LogTail {
    /// The last `lines` that are left once repeats are collapsed.
    pub fn new(log: &[u8], lines: usize) -> Self {
        let log = String::from_utf8_lossy(log);
        let collapsed = collapse(&log);
        let end = collapsed[collapsed.len().saturating_sub(lines)..].join("\n");
        let end = text::block(last_bytes(&end, 2 * BYTES)) + if log.ends_with('\n') { "\n" } else { "" };
        let kept = last_bytes(&end, BYTES);
        let whole: usize = collapsed.iter().rev().take(lines).map(|line| line.len()).sum();
        let last_error = last_error(&collapsed).map(|line| text::block(&line[..line.floor_char_boundary(ERROR_BYTES)]));
        let last_error = last_error.map(|line| line[..line.floor_char_boundary(ERROR_BYTES)].into());
        Self { cut: whole > BYTES || kept.len() < end.len(), text: kept.into(), last_error }
    }
}

/// Frames of a stack trace and options in a page of usage are indented. What precedes that page is the complaint.
fn last_error<'a>(lines: &'a [Cow<'_, str>]) -> Option<&'a str> {
    let is_usage = |line: &str| line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("usage"));
    let (before, after) = lines.split_at(lines.iter().rposition(|line| is_usage(line)).unwrap_or(0));
    let error = after.iter().rfind(|line| !line.starts_with(char::is_whitespace) && reads_as_error(line));
    error.or_else(|| before.iter().rfind(|line| !line.trim().is_empty())).map(AsRef::as_ref)
}

/// In the words of most loggers. klog begins an error with `E` and the date.
pub(super) fn reads_as_error(line: &str) -> bool {
    let is_klog = line.strip_prefix('E').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    let has = |list| words::split(line).iter().any(|word| words::is_in(list, word));
    is_klog || has("forbidden") || (has(ERROR_WORDS) && !has("debug info"))
}

/// Whether `new` has a line that `old` lacks, apart from times and counts of repeats.
pub fn has_new_line(old: &str, new: &str) -> bool {
    let known: Vec<_> = old.lines().map(comparable).collect();
    new.lines().any(|line| !known.contains(&comparable(line)))
}

/// The end of `text`, in whole lines unless the last one alone is too long.
pub(super) fn last_bytes(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
    end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
}

/// Keeps the last round of each run of repeats, with their count.
fn collapse(log: &str) -> Vec<Cow<'_, str>> {
    let lines: Vec<_> = log.lines().collect();
    let keys: Vec<_> = lines.iter().copied().map(comparable).collect();
    let (mut collapsed, mut at) = (Vec::new(), 0);
    while at < lines.len() {
        let rest = &keys[at..];
        let rounds = |size| rest.chunks_exact(size).take_while(|round| *round == &rest[..size]).count();
        let repeats = (1..=LONGEST_ROUND).map(|size| (size, rounds(size))).filter(|(_, count)| *count > 1);
        let (size, count) = repeats.min_by_key(|(size, count)| Reverse(size * count)).unwrap_or((1, 1));
        at += size * count;
        collapsed.extend(lines[at - size..at].iter().map(|&line| {
            if count == 1 || line.trim().is_empty() { line.into() } else { format!("{line} (x{count})").into() }
        }));
    }
    collapsed
}

/// Without its timestamps and its count.
fn comparable(line: &str) -> Cow<'_, str> {
    static VOLATILE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u)\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d([.,]\d+)?|\b1\d{9}(\.\d+|\d{3})?\b| \(x\d+\)$").ok()
    });
    VOLATILE.as_ref().map_or(line.into(), |volatile| volatile.replace_all(line, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail(log: &str, lines: usize) -> String {
        LogTail::new(log.as_bytes(), lines).text.to_string()
    }

    #[test]
    fn repeats_do_not_push_out_the_line_before_them() {
        assert_eq!(tail(&format!("start\nno key\n{}", "retrying\n".repeat(50)), 2), "no key\nretrying (x50)\n");
        assert_eq!(tail(&"refused\nwaiting\n".repeat(9), 9), "refused (x9)\nwaiting (x9)\n");
        assert_eq!(tail("10:00:01.5 waiting\n10:00:06.25 waiting", 9), "10:00:06.25 waiting (x2)");
    }

    #[test]
    fn lines_that_differ_or_stand_apart_are_kept() {
        for log in ["step 1\nstep 2\n", "}\nat main\n}\n", ""] {
            assert_eq!(tail(log, 9), log);
        }
    }

    #[test]
    fn another_round_of_a_loop_is_no_new_line() {
        assert!(!has_new_line("start\n10:00:01 waiting", "start\n10:00:09 waiting (x3)"));
        assert!(has_new_line("waiting (x3)", "waiting (x4)\nconnected"));
    }
}
