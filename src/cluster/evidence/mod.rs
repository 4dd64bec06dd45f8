//! Gathers the evidence for causes and diagnostics.
//!
//! Nothing is cached. Gates share a read by asking for it before it begins, so evidence is never older than the
//! question, and only gates with the same rights share one.

mod capture;
mod lines;
mod lists;
mod logs;
mod pace;
mod search;
mod stream;
mod turns;

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;

pub use self::turns::Turn;
use self::{lists::Lists, logs::Logs, pace::Pace, turns::Turns};
use super::{ApiError, ReadError, Reader};
use crate::{
    api::{Cause, Diagnostics},
    diagnose::{EvidenceError, StuckLink},
};

#[derive(Clone, Debug, PartialEq)]
pub enum SearchResult {
    Found(Cause),
    /// The evidence was read and shows no cause, so an earlier one is withdrawn.
    Nothing,
    /// A read failed in passing, so an earlier cause stands.
    Inconclusive,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    pub cause: Option<Cause>,
    pub diagnostics: Diagnostics,
}

/// One for the whole process.
pub struct Collector {
    pace: Arc<Pace>,
    turns: Turns,
    for_searches: Arc<Lists>,
    for_captures: Arc<Lists>,
    logs: Arc<Logs>,
}

impl Default for Collector {
    fn default() -> Self {
        let pace = Arc::new(Pace::default());
        Self {
            for_searches: Arc::new(Lists::new(Some(pace.clone()))),
            for_captures: Arc::new(Lists::new(None)),
            pace,
            turns: Turns::default(),
            logs: Arc::default(),
        }
    }
}

impl Collector {
    /// Waits for a turn at the small request rate that all searches share, and takes `requests` of it.
    pub async fn pace(&self, requests: usize) {
        self.pace.take_aside(requests).await;
    }

    /// Whether a search would read anything, and so must hold a turn.
    pub fn needs_turn(link: &StuckLink) -> bool {
        search::without_reading(link).is_none()
    }

    pub async fn turn(&self, gate_namespace: &str) -> Arc<Turn> {
        self.turns.take(gate_namespace).await
    }

    /// Looks for the cause of a link that is still waiting.
    pub async fn search(&self, reader: &Reader, link: &StuckLink) -> SearchResult {
        search::run(&self.for_searches, reader, link).await
    }

    /// Gathers a failure's evidence in a task of its own, which goes on whatever happens to the gate. The receiver
    /// always holds what could be published now, with unanswered reads as TimedOut. It closes when the capture
    /// has ended, within 30 s.
    pub fn capture(&self, reader: Reader, link: StuckLink, now: Timestamp) -> watch::Receiver<Diagnosis> {
        capture::spawn(self.for_captures.clone(), self.logs.clone(), reader, link, now)
    }
}

impl From<ApiError> for EvidenceError {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Refused { code: 403, .. } => Self::Forbidden(error.to_string()),
            ApiError::TimedOut(_) | ApiError::Refused { code: 504, .. } => Self::TimedOut(error.to_string()),
            _ => Self::Error(error.to_string()),
        }
    }
}

impl From<ReadError> for EvidenceError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Forbidden(why) => Self::Forbidden(why),
            ReadError::Api(error) => error.into(),
        }
    }
}
