//! What the kubelet says in an Event about a probe or a lifecycle hook, split into our own words and the container's.
//!
//! The kubelet quotes an exec probe's output, the body of a redirect, and a gRPC server's error. No pattern tells that
//! text from the kubelet's own, so all of it is treated as a log, and only fixed words say what it means.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::candidate::because;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HandlerFailure {
    /// `readiness probe`, or `preStop hook`.
    pub source: String,
    pub gist: Option<Gist>,
    /// As private as a log.
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Gist {
    HttpStatus(u16),
    NoCommandInImage,
    NoCommandInShell,
    Refused,
    TimedOut,
}

impl HandlerFailure {
    /// For an Event of a pod, if it is about a probe or a hook. It comes with a message that anyone may read.
    pub fn parse(reason: &str, message: &str) -> Option<(Self, String)> {
        let message = message.trim_start_matches("(combined from similar events): ");
        let (source, outcome, text) = match reason {
            "FailedPostStartHook" => ("postStart hook", "failed", message.trim_start_matches("PostStartHook failed")),
            "FailedPreStopHook" => ("preStop hook", "failed", message.trim_start_matches("PreStopHook failed")),
            "Unhealthy" | "ProbeWarning" => {
                let (heading, text) = message.split_once(':').unwrap_or((message, ""));
                let outcome = if reason == "Unhealthy" { "failed" } else { "gave a warning" };
                let mut probes = ["readiness probe", "liveness probe", "startup probe"].into_iter();
                let probe = probes.find(|probe| heading.to_lowercase().starts_with(probe));
                probe.map_or(("probe", outcome, message), |probe| (probe, outcome, text))
            }
            _ => return None,
        };
        let (text, gist) = (text.trim(), Gist::of(text.trim()));
        // Of a failed HTTP or TCP probe, the gist says it all.
        let is_told = gist.is_some() && ["HTTP probe ", "Get \"", "dial tcp "].iter().any(|it| text.starts_with(it));
        let output = if is_told { "" } else { text };
        let statement = format!("{}{} {outcome}", source[..1].to_uppercase(), &source[1..]);
        let mut public = because(statement, &gist.map(|gist| gist.to_string()).unwrap_or_default());
        if !output.is_empty() {
            public.push_str(" (kubectl describe pod shows its output)");
        }
        Some((Self { source: source.into(), gist, output: output.into() }, public))
    }
}

impl Gist {
    fn of(text: &str) -> Option<Self> {
        if let Some(code) = text.strip_prefix("HTTP probe failed with statuscode: ") {
            return code.parse().ok().map(Self::HttpStatus);
        }
        if text.split_once("sh: ").is_some_and(|(_, complaint)| complaint.contains("not found")) {
            return Some(Self::NoCommandInShell);
        }
        let signs = [
            // In the words of runc.
            ("executable file not found", Self::NoCommandInImage),
            ("connection refused", Self::Refused),
            ("deadline exceeded", Self::TimedOut),
            ("timed out", Self::TimedOut),
            ("i/o timeout", Self::TimedOut),
        ];
        signs.into_iter().find(|(sign, _)| text.contains(sign)).map(|(_, gist)| gist)
    }
}

impl fmt::Display for Gist {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HttpStatus(code) => write!(out, "HTTP status {code}"),
            Self::NoCommandInImage => out.write_str("the image has no such command"),
            Self::NoCommandInShell => out.write_str("its shell does not find a command"),
            Self::Refused => out.write_str("connection refused"),
            Self::TimedOut => out.write_str("timed out"),
        }
    }
}
