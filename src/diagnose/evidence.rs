//! What has been read so far.

use std::{collections::HashMap, sync::Arc};

use serde::de::DeserializeOwned;

use super::{EvidenceQuery, LogQuery};
use crate::api::limits;

/// A query that is not here has not been asked for.
#[derive(Debug, Default)]
pub struct Evidence {
    pub lists: HashMap<EvidenceQuery, ReadResult<Sample>>,
    pub logs: HashMap<LogQuery, ReadResult<LogTail>>,
}

pub type ReadResult<T> = Result<T, EvidenceError>;

/// Why there is nothing to look at. None of these means that an object is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvidenceError {
    /// Asked for, and not answered yet.
    Pending,
    Unserved,
    Forbidden(String),
    TimedOut(String),
    Error(String),
}

/// The few objects that were kept of a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// As JSON, which takes a tenth of the room of a decoded object while a search waits for its next read.
    pub kept: Vec<Arc<str>>,
    /// How many were wanted, kept or not.
    pub matched: usize,
    /// The first of the names that were asked for that does not exist.
    pub missing: Option<String>,
    /// The list was read to its end.
    pub whole: bool,
    /// A controller is expected to report on objects of this kind.
    pub kind_has_status: bool,
}

/// The end of a log, as harmless text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogTail {
    pub text: Arc<str>,
    /// It is less than the lines that were asked for.
    pub cut: bool,
}

impl Sample {
    pub(super) fn decode<T: DeserializeOwned>(&self) -> Vec<T> {
        self.kept.iter().filter_map(|json| serde_json::from_str(json).ok()).collect()
    }
}

impl LogTail {
    pub const EXCERPT_LINES: usize = 10;
    const BYTES: usize = 16 * 1024;

    pub fn new(log: &[u8], cut: bool) -> Self {
        let end = &log[log.len().saturating_sub(2 * Self::BYTES)..];
        let text = crate::text::block(&String::from_utf8_lossy(end));
        let kept = last_bytes(&text, Self::BYTES);
        Self { cut: cut || kept.len() < text.len(), text: kept.into() }
    }

    /// Its last few lines, to stand beside a cause.
    pub fn excerpt(&self) -> Option<String> {
        let lines: Vec<_> = self.text.trim_end().lines().rev().take(Self::EXCERPT_LINES).collect();
        let text = lines.into_iter().rev().collect::<Vec<_>>().join("\n");
        Some(last_bytes(text.trim_start_matches('\n'), limits::CAUSE_LOG_BYTES).to_owned())
            .filter(|text| !text.is_empty())
    }
}

/// The end of `text`, in whole lines unless the last one alone is too long.
pub(super) fn last_bytes(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
    end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end)
}
