//! Keeps `cause` and `waitingOn` in status, and writes them only when they change.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::{Chain, after, kept, report};
use crate::{
    api::{Cause, CauseReason, EventReason, Explanation, GateEvent, LinkPhase, WaitingOn, limits},
    evaluate::LinkState,
    health::{Verdict, Why},
    text,
};

/// The causes that any target has just after its spec was changed.
const AFTER_A_CHANGE: [CauseReason; 2] = [CauseReason::NotReconciled, CauseReason::VersionNotArrived];

/// For how long each cause has stood.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CauseTimers {
    since: Vec<(Cause, Timestamp)>,
    /// A search has just found one that has stood for `failOnCause`, and the targets are to be read.
    pub has_stood: bool,
}

impl Chain<'_> {
    /// Takes what a search or a capture found. With nothing found, the link waits on what its own message names.
    pub(super) fn explain(&mut self, index: usize, mut found: Explanation) {
        let has_pod = found.cause.iter().chain(&self.status.cause).any(|cause| kept::pod_name(cause).is_some());
        if let Some(verdict) = self.tracker.verdict.filter(|_| has_pod || self.tracker.kept.is_some()) {
            found = self.tracker.kept.get_or_insert_default().complete(self.status.cause.as_ref(), found, verdict);
        }
        let Explanation { cause, other_causes, waiting_on, .. } = found;
        let known = std::mem::take(&mut self.status.other_causes);
        let as_known = |found: Cause| known.iter().find(|known| is_same_quote(known, &found)).cloned().unwrap_or(found);
        self.status.other_causes = other_causes.into_iter().map(as_known).collect();
        let identity = Cause::identity;
        self.tracker.shows_hold = false;
        let Some(found) = cause else {
            let had_any = self.status.cause.take().is_some() || self.status.waiting_on.is_some();
            self.status.waiting_on = waiting_on.or_else(|| self.waiting_on_target(index).filter(|_| had_any));
            return;
        };
        let search = &mut self.tracker.search;
        if self.status.cause.as_ref().map(identity).or(search.announced.take()) != Some(identity(&found)) {
            let link = self.status.current_link.as_deref().unwrap_or_default();
            self.events.push(GateEvent::new(EventReason::CauseFound, &report::cause_found(link, &found)));
            search.note_new_cause(self.now);
        }
        search.announced = Some(identity(&found));
        let known = self.status.cause.take().filter(|known| is_same_quote(known, &found));
        (self.status.cause, self.status.waiting_on) = (known.or(Some(found)), None);
    }

    /// For `failOnCause`, after a search. Gives the time at which another must show whether a cause has stood.
    pub(super) fn time_causes(&mut self, index: usize, is_conclusive: bool) -> Option<Timestamp> {
        let limit =
            self.spec.links[index].fail_on_cause().filter(|_| self.status.links[index].phase == LinkPhase::Waiting);
        let earlier = std::mem::take(&mut self.tracker.causes);
        let limit = limit?;
        let since = |cause: &Cause| {
            let known = earlier.since.iter().find(|(known, _)| known.is_same_fault(cause));
            known.cloned().unwrap_or((Cause { log: None, ..cause.clone() }, self.now))
        };
        let timers = &mut self.tracker.causes;
        timers.since = self.status.causes().map(since).collect();
        let due = timers.since.iter().map(|(_, since)| after(*since, limit)).min()?;
        timers.has_stood = is_conclusive && self.now >= due;
        Some(due)
    }

    /// A rollback restores the targets a moment before it edits the gate, and history must still get the failure's
    /// cause.
    pub(super) fn would_erase_failure(&self, index: usize, found: &Explanation) -> bool {
        let has_failed = self.status.links[index].phase == LinkPhase::Failed;
        self.status.cause.as_ref().filter(|_| has_failed).is_some_and(|known| match &found.cause {
            Some(found) => AFTER_A_CHANGE.contains(&found.reason) && !AFTER_A_CHANGE.contains(&known.reason),
            None => found.waiting_on.is_none(),
        })
    }

    /// Sets the link's message, and `waitingOn` with it unless a search has found more. That costs no write of its own.
    pub(super) fn set_message(&mut self, index: usize, message: String, state: &LinkState) {
        let earlier = std::mem::replace(&mut self.status.links[index].message, message);
        let is_from_search =
            !self.tracker.shows_hold && self.status.waiting_on.as_ref().is_some_and(|it| it.message != earlier);
        if self.status.cause.is_none() && (!is_from_search || state.is_ready()) {
            let hold = state.hold.as_ref().filter(|_| self.tracker.hold.is_running(self.now));
            self.tracker.shows_hold = hold.is_some();
            self.status.waiting_on = match hold {
                Some(hold) => hold.pod.as_deref().map(|pod| waiting_on(pod, &hold.message)),
                // Anything worse is for the search to grade.
                None => self
                    .waiting_on_target(index)
                    .filter(|_| state.verdict == Verdict::Progressing && state.why != Why::Forbidden),
            };
        }
        self.tracker.search.note_new_message(self.now);
    }

    /// The link's own worst target, unless the link is ready.
    fn waiting_on_target(&self, index: usize) -> Option<WaitingOn> {
        let target = self.tracker.subject.as_deref().filter(|_| self.tracker.stable.is_none())?;
        Some(waiting_on(target, &self.status.links[index].message))
    }
}

fn waiting_on(object: &str, message: &str) -> WaitingOn {
    let [object, message] = [object, message].map(|it| text::line(it, limits::MESSAGE_BYTES));
    WaitingOn { object, message, log: None, log_withheld: None }
}

/// Whether to skip a write that would only refresh a quote. Another controller's error may have an address, a time, a
/// duration, an ID or a folder that is new at each attempt, and its text is all that there is to compare.
fn is_same_quote(known: &Cause, found: &Cause) -> bool {
    static VOLATILE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let address = r"\d+(\.\d+){3}(:\d+)?|\[[0-9a-f:]+\]:\d+";
        let time = r"[\d/-]*[T ]?\d\d:\d\d:\d\d[\d.]*|\b(\d[\d.]*(h|ms|m|s))+\b";
        let id = r"\b[0-9a-f]{8}[0-9a-f-]{8,}\b|kustomization-\d+|(?i:request ?id)\W+[\w=+/-]+|(?i:attempt|retry) \d+";
        Regex::new(&format!("{address}|{time}|{id}")).ok()
    });
    let words = |message| VOLATILE.as_ref().map(|volatile| volatile.replace_all(message, ""));
    let quotes = [
        CauseReason::WarningEvent,
        CauseReason::ConditionFailing,
        CauseReason::MissingSecret,
        CauseReason::DependencyNotReady,
        CauseReason::VolumeNotReady,
    ];
    let is_equal =
        (&known.message, &known.log, &known.log_withheld) == (&found.message, &found.log, &found.log_withheld);
    known.is_same_fault(found)
        && (is_equal || (quotes.contains(&found.reason) && words(&known.message) == words(&found.message)))
}
