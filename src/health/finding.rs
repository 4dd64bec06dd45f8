//! A verdict with its reason, as the rules give it.

use std::collections::BTreeMap;

use super::{Judgement, Verdict};
use crate::{api::limits, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub verdict: Verdict,
    pub message: String,
    pub depends_on_time: bool,
}

impl Finding {
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        Self { verdict, message: message.into(), depends_on_time: false }
    }

    pub fn ready(message: impl Into<String>) -> Self {
        Self::new(Verdict::Ready, message)
    }

    pub fn progressing(message: impl Into<String>) -> Self {
        Self::new(Verdict::Progressing, message)
    }

    pub fn degraded(message: impl Into<String>) -> Self {
        Self::new(Verdict::Degraded, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Verdict::Failed, message)
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }

    /// Adds the controller's own words, unless there are none or they are there already.
    pub fn because(mut self, detail: &str) -> Self {
        if !self.message.contains(detail.trim()) {
            self.message = format!("{}: {detail}", self.message);
        }
        self
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.message = format!("{prefix}: {}", self.message);
        self
    }
}

impl From<Finding> for Judgement {
    fn from(finding: Finding) -> Self {
        Self {
            verdict: finding.verdict,
            message: text::line(&finding.message, limits::MESSAGE_BYTES),
            captured: BTreeMap::new(),
            depends_on_time: finding.depends_on_time,
            lua_status: None,
        }
    }
}
