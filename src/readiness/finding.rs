//! A verdict with its reason, as the rules give it.

use std::cmp::Reverse;

use super::{Verdict, Why};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub verdict: Verdict,
    pub why: Why,
    pub message: String,
}

/// Also if `detail` is a condition's `Reason: message`, and `words` quote that condition as `(Reason): message`.
fn already_says(words: &str, detail: &str) -> bool {
    let detail = detail.trim();
    words.contains(detail) || words.contains(&format!("({}", detail.replacen(": ", "): ", 1)))
}

/// Adds `more`, unless the words already say it.
pub fn with_more(words: String, more: &str) -> String {
    if already_says(&words, more) { words } else { format!("{words}; {}", more.trim()) }
}

impl Finding {
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        let why = if verdict == Verdict::Ready { Why::Ready } else { Why::Unhealthy };
        Self { verdict, why, message: message.into() }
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

    /// Ready if `is_met`, else Progressing.
    pub fn ready_if(is_met: bool, message: impl Into<String>) -> Self {
        Self::new(if is_met { Verdict::Ready } else { Verdict::Progressing }, message)
    }

    /// For an expression that could not be evaluated. The link keeps waiting.
    pub fn error(field: &str, error: &str) -> Self {
        Self::progressing(format!("error in {field}: {error}"))
    }

    /// The first of those furthest from Ready.
    pub fn worst(findings: impl IntoIterator<Item = Self>) -> Option<Self> {
        findings.into_iter().min_by_key(|finding| Reverse(finding.verdict))
    }

    pub fn with_why(self, why: Why) -> Self {
        Self { why, ..self }
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }

    /// Adds the controller's own words, unless there are none or they are there already.
    pub fn because(mut self, detail: &str) -> Self {
        if !already_says(&self.message, detail) {
            self.message = format!("{}: {detail}", self.message);
        }
        self
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.message = format!("{prefix}: {}", self.message);
        self
    }
}
