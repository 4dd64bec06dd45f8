//! Decides the current link from what is observed.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{
    Attempt, Chain, Observation, Priority, after,
    explanation::CauseTimers,
    members, report,
    tracker::{DEADLINE_RETRIES, Outage},
};
use crate::{
    api::{
        Cause, Diagnostics, EventReason, Explanation, FailureReason, GateEvent, LinkEnd, LinkPhase, LinkStatus,
        OnFailure, ReadOutcome, ReadReport, format_duration, limits,
    },
    evaluate::{LinkState, Listing},
    health::Why,
    text,
};

/// For how long after its first extension a link's window may be extended again, or else three times `stableFor`.
const EXTENSIONS_FOR: SignedDuration = SignedDuration::from_mins(10);

impl Chain<'_> {
    pub(super) fn observe(&mut self, attempt: Attempt, observation: Observation) {
        let is_current = self.open_attempt() == Some(attempt);
        let index = attempt.link;
        match observation {
            Observation::Evidence { explanation, diagnostics } => {
                match self.tracker.failure.clone().filter(|_| is_current) {
                    Some(reason) => self.fail(index, reason, explanation, diagnostics),
                    None => self.complete_evidence(explanation, diagnostics),
                }
            }
            Observation::Remembered(remembered) => {
                if self.current_attempt() == Some(attempt) {
                    self.status.jobs = remembered.jobs;
                    self.status.jobs_watched_from = remembered.jobs_watched_from;
                    self.status.served_kinds = remembered.served_kinds;
                    self.status.member_jobs = remembered.member_jobs;
                }
            }
            Observation::Preflight(found) => {
                if attempt.run == self.status.run {
                    self.report_preflight(&found);
                }
            }
            Observation::Versions(_) | Observation::Kustomization(_) | Observation::Compared(..)
                if self.followed_result() != Some(attempt) => {}
            Observation::Versions(listings) => self.follow_versions(&listings),
            Observation::Kustomization(progress) => self.follow_kustomization(progress.as_deref()),
            Observation::Compared(listings, kustomization) => self.end_comparison(&listings, kustomization),
            Observation::EarlyEvidence { explanation, diagnostics } => {
                if let Some(kept) = self.tracker.kept.as_mut().filter(|_| is_current) {
                    kept.end_capture(&explanation, diagnostics);
                }
            }
            _ if !is_current || self.tracker.failure.is_some() => {}
            Observation::Members(graph) => self.follow_members(index, &graph),
            Observation::Read { listings, .. } if self.reruns_failed_link(index, &listings) => {}
            Observation::Read { began, state, listings } => {
                self.tracker.last_read = Some((began, state.why));
                if state.is_ready() {
                    self.tracker.hold.track(&state);
                    self.tracker.hold.start(&state, self.now);
                }
                self.note(index, &state);
                self.decide(index, began, state, &listings);
            }
            Observation::Change(state) => {
                self.note(index, &state);
                // Past the deadline a link waits only for an answer, so a new one is read at once.
                let link = &self.status.links[index];
                let deadline = link.deadline.iter().map(|time| time.0).chain(self.member_deadline()).min();
                if link.phase == LinkPhase::Waiting && deadline <= Some(self.now) {
                    self.tracker.last_read.take_if(|(_, why)| *why != state.why);
                }
            }
            Observation::Gap(_) => self.tracker.interrupt(),
            Observation::Searched { explanation, recheck_at } => {
                // While the targets are ready, what was found is out of date.
                let explanation = explanation.filter(|_| self.tracker.stable.is_none());
                let (is_conclusive, known) = (explanation.is_some(), self.status.cause.as_ref().map(Cause::identity));
                if let Some(explanation) = explanation.filter(|found| !self.would_erase_failure(index, found)) {
                    self.explain(index, explanation);
                }
                if known != self.status.cause.as_ref().map(Cause::identity) {
                    self.follow_new_cause(index);
                }
                let cause_due = self.time_causes(index, is_conclusive);
                self.tracker.search.end(self.now, recheck_at.into_iter().chain(cause_due).min());
            }
            // Until there is a cause, any step of a loop may be the one that shows it.
            Observation::Clue(_) if self.status.cause.is_none() => self.tracker.search.wake(Priority::Prompt),
            Observation::Clue(priority) => self.tracker.search.wake(priority),
        }
    }

    fn note(&mut self, index: usize, state: &LinkState) {
        self.tracker.track(state, self.now);
        let (link, stable_for) = (&self.status.links[index], self.spec.links[index].stable_for());
        let is_on_hold = self.tracker.hold.is_running(self.now);
        let message = match state.why {
            // What a failed link last saw says more than an outage does.
            why if why.is_read_failure() && link.phase == LinkPhase::Failed => return,
            // It may be between two crashes, so the cause is kept.
            Why::Ready if let Some(hold) = state.hold.as_ref().filter(|_| is_on_hold && stable_for.is_zero()) => {
                text::line(&format!("is ready, but {}", hold.message), limits::MESSAGE_BYTES)
            }
            Why::Ready if stable_for.is_zero() && self.now < self.end_of_old_statuses(index) => {
                "is ready, but the deploy has 2s to take effect".into()
            }
            // A read is about to pass the link, and writes its own message.
            Why::Ready if stable_for.is_zero() => return,
            Why::Ready => {
                if !is_on_hold {
                    (self.status.cause, self.status.other_causes) = (None, Vec::new());
                    self.tracker.causes = CauseTimers::default();
                }
                report::stabilising(&state.message, stable_for, self.tracker.last_break.as_deref())
            }
            _ if link.phase == LinkPhase::Failed => with_reason(link, &state.message),
            _ => text::line(&state.message, limits::MESSAGE_BYTES),
        };
        self.tracker.subject = state.subject.as_deref().map(Into::into);
        if link.message != message {
            self.set_message(index, message, state);
        }
    }

    fn decide(&mut self, index: usize, began: Timestamp, state: LinkState, listings: &[Listing]) {
        let link = &self.spec.links[index];
        let outage = self.tracker.outage.take();
        let is_stable = self.tracker.stable.is_some_and(|window| window.is_complete(link.stable_for(), began));
        self.tracker.has_cause_stood =
            std::mem::take(&mut self.tracker.causes.has_stood) && !state.is_ready() && !state.why.is_read_failure();
        let has_failed = self.tracker.has_cause_stood
            || self.tracker.failing.is_some_and(|window| window.is_complete(link.fail_after(), began));
        let deadline = self.last_chance(index);
        let is_late = began >= deadline;
        let idle_end = link.no_progress_for().and_then(|limit| self.tracker.idle.end(limit));
        self.tracker.has_stalled = !is_late && !has_failed && idle_end.is_some_and(|end| began >= end);
        // Without a stability window, a link that was ever ready would have passed.
        let has_earned_grace = is_stable || link.stable_for().is_zero();
        self.tracker.failure = match state.why {
            Why::Ready if is_stable && began >= self.tracker.hold.end().max(self.end_of_old_statuses(index)) => {
                self.status.links[index].versions = self.versions_to_store(index, listings);
                return self.pass(index, state);
            }
            _ if self.status.links[index].phase == LinkPhase::Failed => None,
            why if why.is_unknown() && self.spec.is_precondition(link) && self.now < self.last_chance(index) => None,
            Why::Ready if self.spec.is_precondition(link) && self.tracker.hold.grant_grace(deadline, began) => None,
            _ if self.spec.is_precondition(link) => Some(FailureReason::PreconditionFailed),
            _ if has_failed => Some(FailureReason::TargetFailed),
            _ if self.tracker.has_stalled => Some(FailureReason::BudgetExceeded),
            _ if !is_late => None,
            _ if has_earned_grace && self.tracker.hold.grant_grace(deadline, began) => None,
            _ if self.extend_window(index) => None,
            why if why.is_read_failure() => {
                let server_answers = why != Why::Unreachable;
                let since = outage.and_then(|outage| outage.answering_since).unwrap_or(self.now);
                self.tracker.outage = Some(Outage { answering_since: server_answers.then_some(since) });
                (server_answers && began >= after(since, DEADLINE_RETRIES)).then_some(FailureReason::BudgetExceeded)
            }
            _ => Some(FailureReason::BudgetExceeded),
        };
        if self.status.links[index].phase == LinkPhase::Waiting {
            let is_out_of_time = is_late && self.tracker.failure == Some(FailureReason::BudgetExceeded);
            self.status.links[index].overdue_member = self.overdue_member(began).filter(|_| is_out_of_time);
        }
        if self.tracker.failure.is_some() {
            self.tracker.failed_versions = self.versions_to_store(index, listings);
        }
    }

    /// Says whether the stability window may finish past the deadline. It may if it began late, or began again, only
    /// because the targets could not be watched. Interruptions can extend it by `EXTENSIONS_FOR` at most.
    fn extend_window(&mut self, index: usize) -> bool {
        let (deadline, limit) = (self.last_chance(index), EXTENSIONS_FOR.max(self.spec.links[index].stable_for() * 3));
        let (Some(window), link) = (&mut self.tracker.stable, &mut self.status.links[index]) else { return false };
        if window.follows_interruption {
            // After a restart it is no longer known when the first time was.
            let first =
                *self.tracker.first_extended.get_or_insert(if link.window_extended { deadline } else { self.now });
            link.window_extended = true;
            window.extended |= self.now < after(first, limit);
        }
        window.extended
    }

    fn pass(&mut self, index: usize, state: LinkState) {
        self.record_critical_path(index);
        let link = &mut self.status.links[index];
        link.message = text::line(&state.message, limits::MESSAGE_BYTES);
        link.warnings = report::warning_lines(&state.warnings, self.spec.links.len());
        let recovered = link.phase == LinkPhase::Failed;
        link.overdue_member.take_if(|_| !recovered);
        link.overran = recovered && (link.overdue_member.is_some() || link.deadline < Some(MicroTime(self.now)));
        (link.phase, link.reason, link.finished_at) = (LinkPhase::Passed, None, Some(MicroTime(self.now)));
        (link.no_progress, link.no_progress_for, link.fail_on_cause) = (false, None, None);
        self.status.captured.extend(state.captured);
        let reason = if recovered { EventReason::LinkRecovered } else { EventReason::LinkPassed };
        self.announce_end(index, reason);
        self.move_past(index);
    }

    fn fail(&mut self, index: usize, reason: FailureReason, explanation: Explanation, diagnostics: Box<Diagnostics>) {
        let link = &mut self.status.links[index];
        (link.phase, link.reason, link.finished_at) = (LinkPhase::Failed, Some(reason), Some(MicroTime(self.now)));
        link.versions = self.tracker.failed_versions.take();
        let limit = self.spec.links[index].fail_on_cause().filter(|_| self.tracker.has_cause_stood);
        link.fail_on_cause = limit.map(|limit| format_duration(limit).into());
        link.message = with_reason(link, &link.message);
        if let Some(last) = link.critical_path.last_mut() {
            last.finished_at.get_or_insert(MicroTime(self.now));
        }
        link.no_progress = self.tracker.has_stalled;
        link.no_progress_for =
            self.spec.links[index].no_progress_for().filter(|_| link.no_progress).map(format_duration);
        self.tracker.failure = None;
        self.tracker.search.end(self.now, None);
        // Evidence that could not be read now does not erase what was found while the link waited.
        let is_unread = |read: &ReadReport| matches!(read.outcome, ReadOutcome::TimedOut | ReadOutcome::Error);
        // Nor does a container that is up between two crashes.
        let may_miss_cause = diagnostics.reads.iter().any(is_unread) || self.tracker.stable.is_some();
        if explanation.cause.is_some() || !may_miss_cause {
            self.explain(index, explanation);
        }
        self.status.diagnostics = Some(match &mut self.tracker.kept {
            Some(kept) => kept.fuller(diagnostics, self.status.cause.as_ref()),
            None => diagnostics,
        });
        self.announce_end(index, EventReason::LinkFailed);
        if self.spec.on_failure_of(&self.spec.links[index]) == OnFailure::Continue {
            self.move_past(index);
        }
    }

    pub(super) fn announce_end(&mut self, index: usize, reason: EventReason) {
        let link = &self.status.links[index];
        let link_end = LinkEnd {
            spent: link.spent(self.now).unwrap_or_default(),
            budget: link.budget().unwrap_or_default(),
            failure: link.reason.clone(),
            cause: self.status.cause.as_ref().map(|cause| cause.reason.clone()),
        };
        let note = report::with_source_revision(self.status, &report::link(self.status, index));
        self.events.push(GateEvent { link_end: Some(Box::new(link_end)), ..GateEvent::new(reason, &note) });
    }

    fn complete_evidence(&mut self, explanation: Explanation, diagnostics: Box<Diagnostics>) {
        let same_capture =
            |stored: &Diagnostics| (&stored.link, &stored.captured_at) == (&diagnostics.link, &diagnostics.captured_at);
        if self.status.diagnostics.as_deref().is_some_and(same_capture) {
            let has_failed = |link: &LinkStatus| link.name == diagnostics.link && link.phase == LinkPhase::Failed;
            let current = self.status.current_index().filter(|index| has_failed(&self.status.links[*index]));
            if let Some(index) = current.filter(|_| explanation.cause.is_some()) {
                self.explain(index, explanation);
            }
            self.status.diagnostics = Some(diagnostics);
        }
    }
}

/// The message of a link that has failed.
fn with_reason(link: &LinkStatus, seen: &str) -> String {
    let stood = link.fail_on_cause.as_ref().map(|limit| format!("a cause stood for {limit} (failOnCause)"));
    let reason = link.overdue_member.as_deref().map(members::exceeded).or(stood).map(|reason| reason + "; ");
    text::line(&(reason.unwrap_or_default() + seen), limits::MESSAGE_BYTES)
}
