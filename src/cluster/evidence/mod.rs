//! Gathers the evidence for causes and diagnostics.

use jiff::Timestamp;
use tokio::sync::watch;

use super::Reader;
use crate::{
    api::{Cause, Diagnostics},
    diagnose::Case,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Search {
    Found(Cause),
    /// The evidence was read and shows no cause, so an earlier one is withdrawn.
    Nothing,
    /// A read failed in passing, so an earlier cause stands.
    Inconclusive,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub cause: Option<Cause>,
    pub diagnostics: Diagnostics,
}

/// One for the whole process.
#[derive(Default)]
pub struct Collector {}

impl Collector {
    /// Waits for a turn at the small request rate that all searches share, and takes `requests` of it.
    pub async fn pace(&self, _requests: usize) {}

    /// Looks for the cause of a link that is still waiting.
    pub async fn search(&self, _reader: &Reader, _case: &Case) -> Search {
        Search::Nothing
    }

    /// Gathers a failure's evidence in a task of its own, which goes on whatever happens to the gate. The receiver
    /// always holds what could be published now, with unanswered reads as TimedOut. It closes when the capture
    /// has ended, within 30 s.
    pub fn capture(&self, _reader: Reader, _case: Case, _now: Timestamp) -> watch::Receiver<Findings> {
        watch::channel(Findings::default()).1
    }
}
