//! What a container wrote, and when a gate may show it.
//!
//! Beside its log, that is its termination message and the output of its probes and hooks. Those come with the pod
//! and its Events, but are shown only once the log itself has been read, and so need the same permission.

use jiff::{SignedDuration, Timestamp};

use super::{
    Event, Evidence, EvidenceError, LogQuery, LogTail, ObjectQuery, ReadResult, Root, Sample, StuckLink, Subset,
    WalkResult,
    log_tail::{last_bytes, reads_as_error},
    walk::Container,
};
use crate::{
    api::limits,
    health::{self, Conditions, Fields},
    text,
};

/// How long a running container is unready before its log stands beside `waitingOn`.
const UNREADY_FOR: SignedDuration = SignedDuration::from_secs(10);
const EXCERPT_LINES: usize = 10;
const OUTPUT_LINE_BYTES: usize = limits::CAUSE_LOG_BYTES / 2;

/// One instance of a container.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainerLog {
    pub query: LogQuery,
    /// Only its name suggests that the pod has to do with the targets.
    pub(super) is_guess: bool,
    /// It is that of an operator, which works on much else, so only its errors are of use.
    is_of_operator: bool,
    started: Option<Timestamp>,
    /// `None` once it has ended.
    unready_since: Option<Timestamp>,
    termination_message: String,
    /// Which probe or hook failed last, and its output.
    handler: Option<(String, String)>,
}

/// What to do about the log beside a cause, or beside what is waited on.
#[derive(Debug, PartialEq)]
pub enum LogStep {
    Read(Box<ContainerLog>),
    WaitUntil(Timestamp),
    /// With the reason, and how to get it.
    Withhold(String),
}

impl LogStep {
    pub fn of(link: &StuckLink, walked: &WalkResult, now: Timestamp) -> Option<Self> {
        Self::of_root(link, walked.roots.first().filter(|_| !walked.is_inconclusive)?, now)
    }

    pub fn of_root(link: &StuckLink, Root { candidate, .. }: &Root, now: Timestamp) -> Option<Self> {
        let log = candidate.log.as_ref().filter(|_| link.settings.log_lines() > 0)?;
        let is_only_slow = !candidate.is_cause() && !link.has_failed;
        Some(match (log.why_withheld(link), log.due().filter(|due| is_only_slow && *due > now)) {
            (Some(why), _) => Self::Withhold(why),
            (None, Some(due)) => Self::WaitUntil(due),
            (None, None) => Self::Read(Box::new(log.clone())),
        })
    }
}

impl ContainerLog {
    /// `previous` is for the instance before the last restart.
    pub(super) fn of(container: Container<'_>, previous: bool) -> Self {
        let Container { pod, status, .. } = container;
        let state = status.at(if previous { "lastState" } else { "state" });
        let (exit, running_since) = (state.at("terminated"), state.time("running.startedAt"));
        let unready = Conditions::of(pod.at("status"), None).with("ContainersReady", "False");
        Self {
            query: LogQuery {
                namespace: pod.text("metadata.namespace").into(),
                pod: pod.text("metadata.name").into(),
                container: container.name().into(),
                previous,
            },
            is_guess: false,
            is_of_operator: false,
            started: running_since.or(exit.time("startedAt")),
            unready_since: running_since
                .and_then(|since| Some(since).max(unready.and_then(|it| it.json.time("lastTransitionTime")))),
            termination_message: if Container::start_error(exit).is_some() { "" } else { exit.text("message") }.into(),
            handler: health::post_start_output(status)
                .filter(|output| !output.trim().is_empty())
                .map(|output| ("postStart hook".into(), output.into())),
        }
    }

    pub(super) fn of_operator(container: Container<'_>, is_guess: bool) -> Self {
        Self { is_guess, is_of_operator: true, ..Self::of(container, false) }
    }

    /// When it has been unready for long enough to be worth a look. `None` once it has ended.
    pub(super) fn due(&self) -> Option<Timestamp> {
        self.unready_since?.checked_add(UNREADY_FOR).ok()
    }

    /// What may be shown of it. Of an operator's, that is its last refusal, or else its last error.
    pub(super) fn shown(&self, tail: &LogTail) -> LogTail {
        if !self.is_of_operator {
            return tail.clone();
        }
        let errors = || tail.text.lines().rev().filter(|line| reads_as_error(line));
        let error = errors().find(|line| line.contains("forbidden")).or(errors().next());
        LogTail { text: error.unwrap_or_default().into(), ..LogTail::default() }
    }

    /// Adds the output of its latest failed probe or hook, if its pod's Events have been read.
    pub(super) fn with_events(mut self, evidence: &Evidence) -> Self {
        let about = Subset::About { kind: "Pod".into(), name: self.query.pod.clone() };
        let sample = evidence.sample(&ObjectQuery::new("v1", "Event", &self.query.namespace, about));
        let mut events: Vec<Event> = sample.map(Sample::decode).unwrap_or_default();
        events.retain(|event| event.concerns_container(&self.query.container) && event.last_seen() >= self.started);
        // A probe that only warns has passed.
        events.sort_by_key(|event| event.reason == "ProbeWarning");
        // A readiness probe never kills a container, so it cannot explain one that has ended.
        let latest = events.into_iter().filter_map(|event| event.handler).find(|failure| {
            !failure.output.is_empty() && (self.unready_since.is_some() || failure.source != "readiness probe")
        });
        self.handler = self.handler.or(latest.map(|failure| (failure.source, failure.output)));
        self
    }

    /// Whoever reads a stored gate may not be allowed to read the logs of another namespace.
    pub(super) fn why_withheld(&self, link: &StuckLink) -> Option<String> {
        let LogQuery { namespace, pod, container, previous } = &self.query;
        let why = if self.is_guess {
            "no target leads to this pod; run"
        } else if link.is_stored && *namespace != link.gate_namespace && link.settings.log_lines.is_none() {
            "the pod is in another namespace; set diagnostics.logLines, or run"
        } else {
            return None;
        };
        let flag = if *previous { " --previous" } else { "" };
        let hint = format!("{why} kubectl logs -n {namespace} {pod} -c {container}{flag}");
        Some(text::line(&hint, limits::MESSAGE_BYTES))
    }

    /// What it wrote outside its log, `tail`, by source.
    pub(super) fn outputs(&self, tail: &LogTail, lines: usize) -> Vec<(&str, LogTail)> {
        // Under FallbackToLogsOnError, the termination message is a copy of the log's end.
        let last_line = self.termination_message.trim_end().lines().last();
        let is_copy = last_line.is_some_and(|line| tail.text.contains(&text::block(line)));
        let termination = (!is_copy).then_some(("termination message", &self.termination_message));
        let handler = self.handler.as_ref().map(|(source, output)| (source.as_str(), output));
        let outputs = termination.into_iter().chain(handler).filter(|(_, text)| !text.trim().is_empty());
        outputs.map(|(source, text)| (source, LogTail::new(text.trim().as_bytes(), lines))).collect()
    }

    /// The last few lines of its log, and then of its other output, to stand beside a cause. The error is a refusal.
    pub fn excerpt(&self, read: &ReadResult<LogTail>, lines: usize) -> Result<Option<String>, String> {
        let tail = match read {
            Ok(tail) => tail,
            Err(EvidenceError::Forbidden(why)) => return Err(text::line(why, limits::MESSAGE_BYTES)),
            Err(_) => return Ok(None),
        };
        if self.is_of_operator {
            let error = Some(self.shown(tail).text).filter(|line| !line.is_empty());
            return Ok(
                error.map(|line| text::truncate(format!("[{}] {line}", self.query.pod), limits::CAUSE_LOG_BYTES))
            );
        }
        let mut marked = Vec::new();
        for (source, output) in self.outputs(tail, lines) {
            let mark = |line| text::truncate(format!("[{source}] {line}"), OUTPUT_LINE_BYTES);
            marked.extend(last_lines(&output).into_iter().map(mark));
        }
        let (log, marked) = (last_lines(tail).join("\n"), marked.join("\n"));
        let marked = last_bytes(&marked, if log.is_empty() { limits::CAUSE_LOG_BYTES } else { OUTPUT_LINE_BYTES });
        let room = limits::CAUSE_LOG_BYTES.saturating_sub(marked.len() + usize::from(!marked.is_empty()));
        // A stack trace or a page of usage pushes the reason for an exit out of the last lines.
        let is_lost = |error: &&str| self.unready_since.is_none() && !last_bytes(&log, room).contains(error);
        let head =
            tail.last_error.as_deref().filter(is_lost).map(|error| format!("{error}\n...\n")).unwrap_or_default();
        let excerpt = format!("{head}{}\n{marked}", last_bytes(&log, room.saturating_sub(head.len())));
        Ok(Some(excerpt.trim_matches('\n').to_owned()).filter(|excerpt| !excerpt.is_empty()))
    }

    /// Whether `excerpt` was taken before a probe or a hook had any output.
    pub fn has_output_since(&self, excerpt: &str) -> bool {
        let mut sources = excerpt.lines().filter_map(|line| line.strip_prefix('[')?.split_once("] ")).map(|it| it.0);
        self.handler.is_some() && !sources.any(|source| matches!(source.rsplit(' ').next(), Some("probe" | "hook")))
    }
}

fn last_lines(tail: &LogTail) -> Vec<&str> {
    let lines: Vec<_> = tail.text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(EXCERPT_LINES)..].to_vec()
}
