//! Runs: how they start, move from link to link, take edits and retries, and end.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{Attempt, Chain, LinkTracker, after, report};
use crate::{
    api::{
        Cause, EventReason, FailureReason, GateEvent, JobOutcome, LinkPhase, LinkStatus, OnFailure, PastLink, PastRun,
        RunOutcome, Status, format_duration, limits, parse_duration,
    },
    text,
};

const PAST_REVISION_BYTES: usize = 256;
const NOT_CHECKED_AGAIN: &str = "not checked again until `installgate retry`; an earlier run found: ";

impl Chain<'_> {
    pub(super) fn follow_desired(&mut self, digest: &str) {
        if self.status.spec_digest.as_deref() != Some(digest) || !self.status_fits_spec() {
            return self.start_run(digest, None);
        }
        let retry = self.desired.retry.as_ref();
        let Some(index) = self.status.current_index() else { return };
        let is_new_retry = retry.is_some() && retry != self.status.last_handled_retry.as_ref();
        if is_new_retry && self.status.links[index].phase == LinkPhase::Failed {
            return self.start_link(index);
        }
        self.follow_edits(index);
        if let Some(attempt) = self.open_attempt() {
            self.tracker.resume(attempt, self.now);
            self.follow_member_budget(attempt.link);
        }
    }

    pub(super) fn current_attempt(&self) -> Option<Attempt> {
        let link = self.status.current_index()?;
        Some(Attempt { run: self.status.run, link, started: self.status.links[link].started_at.as_ref()?.0 })
    }

    /// The current link, if anything in the cluster can still change its outcome.
    pub(super) fn open_attempt(&self) -> Option<Attempt> {
        self.current_attempt().filter(|&Attempt { link, .. }| {
            self.status.links[link].phase == LinkPhase::Waiting
                || (self.spec.on_failure_of(&self.spec.links[link]) == OnFailure::Recover
                    && !self.is_rerun_due()
                    && !self.is_last_run())
        })
    }

    /// Starts the link after `index`, or passes the gate.
    pub(super) fn move_past(&mut self, index: usize) {
        self.keep_jobs_of(index);
        // A run that 0.1.0 began has no `gateUid` yet.
        self.record_gate_uid();
        if index + 1 < self.spec.links.len() {
            return self.enter_link(index + 1);
        }
        *self.tracker = LinkTracker::default();
        self.status.set_current_link(None);
        self.status.jobs_watched_from = None;
        // What only the last link judged has just been read, unless it is a Job whose outcome was kept.
        let may_be_outdated = self.spec.links[..index].iter().any(|link| self.spec.follows(link))
            || (self.desired.has_kustomization && self.follows_versions())
            || (self.status.trigger.is_some() && !self.status.jobs.is_empty());
        if may_be_outdated || self.status.recheck.is_some() {
            self.recheck().first_pass = true;
        } else {
            self.announce_pass();
        }
    }

    pub(super) fn announce_pass(&mut self) {
        let note = report::with_source_revision(self.status, &report::passed(self.status).1);
        self.events.push(GateEvent::new(EventReason::GatePassed, &note));
    }

    /// Keeps how a finished link's Jobs ended, if an automatic run may need that once they are gone.
    pub(super) fn keep_jobs_of(&mut self, index: usize) {
        let (link, now) = (&self.spec.links[index], self.now);
        let may_rerun = self.follows_versions() && !self.spec.is_precondition(link);
        let has_passed = self.status.links[index].phase == LinkPhase::Passed;
        let mut outcomes: Vec<_> = self.status.jobs.extract_if(.., |job| job.link == link.name).collect();
        for (position, target) in (0..=u8::MAX).zip(&link.wait_for).filter(|(_, it)| may_rerun && it.is_named_job()) {
            // The next run may capture other values.
            if target.expressions().any(|(_, source)| source.contains("captured")) {
                continue;
            }
            let is_own = |(name, _): &(String, String)| target.capture.as_ref().is_some_and(|it| it.contains_key(name));
            let captured = self.status.captured.clone().into_iter().filter(is_own).collect();
            let seen = outcomes.extract_if(.., |job| job.target == position).next();
            let outcome =
                seen.or_else(|| has_passed.then(|| JobOutcome::succeeded(&link.name, position, now, captured)));
            // From now on it may be deleted, and a Job that takes its name is a new version.
            self.status.jobs.extend(outcome.map(|it| JobOutcome {
                resource_version: None,
                expires_at: MicroTime(it.expires_at.0.min(now)),
                ..it
            }));
        }
        if !self.follows_versions() {
            self.status.member_jobs.clear();
        }
    }

    /// A status that was damaged, or written by hand, is not trusted to say that links passed.
    fn status_fits_spec(&self) -> bool {
        let links = &self.status.links;
        let is_done = |link: &LinkStatus| matches!(link.phase, LinkPhase::Passed | LinkPhase::Failed);
        let current = self.status.current_index();
        let is_open = |link: &LinkStatus| {
            link.started_at.is_some() && matches!(link.phase, LinkPhase::Waiting | LinkPhase::Failed)
        };
        links.iter().map(|link| &link.name).eq(self.spec.links.iter().map(|link| &link.name))
            && links[..current.unwrap_or(links.len())].iter().all(is_done)
            && current.is_none_or(|index| is_open(&links[index]))
    }

    fn record_gate_uid(&mut self) {
        self.status.gate_uid = Some(self.desired.uid.clone()).filter(|uid| !uid.is_empty());
    }

    /// With a `trigger` it is an automatic run, which keeps what cannot be judged a second time.
    pub(super) fn start_run(&mut self, digest: &str, trigger: Option<String>) {
        let mut earlier = archive(self.status, self.now);
        self.record_gate_uid();
        self.status.run += 1;
        self.status.revision.clone_from(&self.spec.revision);
        self.status.source_revision = self.spec.source_revision.clone().or(earlier.latest_source_revision().cloned());
        self.status.spec_digest = Some(digest.to_owned());
        self.status.applied = earlier.applied.take();
        self.status.links = self.spec.links.iter().map(|link| LinkStatus::pending(&link.name)).collect();
        if trigger.is_some() {
            self.status.trigger = trigger;
            self.keep_from(earlier);
        } else if self.follows_versions() && self.may_precede_targets(&earlier) {
            self.settle();
        }
        self.events.push(GateEvent::new(EventReason::RunStarted, &report::run_started(self.status, self.spec)));
        self.enter_link(0);
    }

    /// Whether the gate was applied as part of a deploy whose other objects may be yet to come.
    fn may_precede_targets(&self, earlier: &Status) -> bool {
        let is_first = self.status.run == 1;
        let has_new_source =
            self.spec.source_revision.is_some() && self.spec.source_revision != earlier.source_revision;
        let is_settling = earlier.recheck.as_ref().is_some_and(|it| it.not_before > Some(MicroTime(self.now)));
        // A Kustomization lists a new gate only once it has applied everything.
        if is_first {
            self.desired.has_kustomization
        } else {
            self.spec.revision != earlier.revision || has_new_source || is_settling
        }
    }

    fn keep_from(&mut self, earlier: Status) {
        let Status { links, mut captured, mut jobs, jobs_watched_from, served_kinds, member_jobs, .. } = earlier;
        let now = Some(MicroTime(self.now));
        for (index, (link, result)) in self.spec.links.iter().zip(links).enumerate() {
            let passed_at = result.finished_at.as_ref().filter(|_| result.phase == LinkPhase::Passed);
            for (position, _) in (0..=u8::MAX).zip(&link.wait_for).filter(|(_, it)| it.is_set_of_jobs()) {
                jobs.extend(passed_at.map(|time| JobOutcome::succeeded(&link.name, position, time.0, [].into())));
            }
            if self.spec.is_precondition(link) && matches!(result.phase, LinkPhase::Passed | LinkPhase::Failed) {
                let names = link.wait_for.iter().flat_map(|target| target.capture.iter().flatten());
                self.status.captured.extend(names.filter_map(|(name, _)| captured.remove_entry(name)));
                self.status.links[index] =
                    LinkStatus { started_at: now.clone(), deadline: now.clone(), finished_at: now.clone(), ..result };
            }
        }
        (self.status.jobs, self.status.jobs_watched_from) = (jobs, jobs_watched_from);
        (self.status.served_kinds, self.status.member_jobs) = (served_kinds, member_jobs);
    }

    /// Starts a link, unless it is a precondition whose result was kept.
    fn enter_link(&mut self, index: usize) {
        let (link, now) = (&mut self.status.links[index], Some(MicroTime(self.now)));
        if !matches!(link.phase, LinkPhase::Passed | LinkPhase::Failed) || self.status.trigger.is_none() {
            return self.start_link(index);
        }
        (link.started_at, link.deadline, link.finished_at) = (now.clone(), now.clone(), now);
        let has_passed = link.phase == LinkPhase::Passed;
        if !has_passed {
            let seen = link.message.trim_start_matches(NOT_CHECKED_AGAIN);
            link.message = text::line(&format!("{NOT_CHECKED_AGAIN}{seen}"), limits::MESSAGE_BYTES);
            self.announce_end(index, EventReason::LinkFailed);
        }
        if has_passed || self.spec.on_failure_of(&self.spec.links[index]) == OnFailure::Continue {
            return self.move_past(index);
        }
        self.status.set_current_link(Some(self.spec.links[index].name.clone()));
    }

    fn start_link(&mut self, index: usize) {
        let link = &self.spec.links[index];
        self.status.links[index] = LinkStatus {
            name: link.name.clone(),
            phase: LinkPhase::Waiting,
            started_at: Some(MicroTime(self.now)),
            deadline: Some(MicroTime(after(self.now, self.spec.budget_of(link)))),
            versions: self.status.links[index].versions.take(),
            ..LinkStatus::default()
        };
        self.status.set_current_link(Some(link.name.clone()));
        *self.tracker = LinkTracker::starting(Attempt { run: self.status.run, link: index, started: self.now });
    }

    pub(super) fn may_be_deploying(&self) -> bool {
        self.status.recheck.is_some() || self.has_new_source_revision()
    }

    /// Applies the current budget and `onFailure` to the current link.
    fn follow_edits(&mut self, index: usize) {
        let may_be_deploying = self.may_be_deploying();

        let (wanted, link) = (&self.spec.links[index], &mut self.status.links[index]);
        let deadline = link.started_at.as_ref().map(|start| MicroTime(after(start.0, self.spec.budget_of(wanted))));
        match (&link.phase, self.spec.on_failure_of(wanted)) {
            (LinkPhase::Failed, OnFailure::Stop) => {}
            (LinkPhase::Failed, OnFailure::Continue) => self.move_past(index),
            // A fix that comes with a raised budget gets a run of its own, and not the rest of this one's time.
            (LinkPhase::Failed, OnFailure::Recover) if may_be_deploying => {}
            (LinkPhase::Failed, OnFailure::Recover) => {
                // Only a raise reopens it: a clock that is behind the last leader's must not.
                let has_time = deadline > Some(MicroTime(self.now));
                let is_reopened = match link.no_progress_for.as_deref().and_then(parse_duration) {
                    // A raise shows in the member's own clock.
                    _ if link.overdue_member.is_some() => has_time && wanted.member_budget.is_none(),
                    Some(exceeded) => {
                        has_time && wanted.no_progress_for().is_none_or(|it| it.as_millis() > exceeded.as_millis())
                    }
                    None => has_time && deadline > link.deadline && link.reason != Some(FailureReason::TargetFailed),
                };
                if is_reopened {
                    link.reopen();
                }
                link.deadline = deadline;
            }
            _ => link.deadline = deadline,
        }
    }
}

/// Moves the run, if there is one, into the history, and gives back the rest of its status.
pub(super) fn archive(status: &mut Status, now: Timestamp) -> Status {
    if !status.links.is_empty() {
        let outcome = match status.current_index().map(|index| &status.links[index].phase) {
            None if status.recheck.as_ref().is_some_and(|it| it.first_pass) => RunOutcome::Superseded,
            None => RunOutcome::Passed,
            Some(LinkPhase::Failed) => RunOutcome::Failed,
            Some(_) => RunOutcome::Superseded,
        };
        let links = status.links.iter().filter_map(|link| {
            Some(PastLink {
                name: link.name.clone(),
                phase: link.phase.clone(),
                duration: format_duration(link.spent(now)?),
            })
        });
        let past = PastRun {
            run: status.run,
            revision: status.revision.clone().map(|revision| text::truncate(revision, PAST_REVISION_BYTES)),
            source_revision: status
                .source_revision
                .clone()
                .map(|revision| text::truncate(revision, PAST_REVISION_BYTES)),
            trigger: status.trigger.take(),
            outcome,
            started_at: status.links[0].started_at.clone(),
            cause: status.cause.take().map(|cause| Cause { log: None, log_withheld: None, ..cause }),
            links: links.collect(),
        };
        status.history.insert(0, past);
        status.history.truncate(limits::HISTORY);
    }
    let lasting = Status {
        observed_generation: status.observed_generation,
        phase: status.phase.take(),
        conditions: std::mem::take(&mut status.conditions),
        run: status.run,
        history: std::mem::take(&mut status.history),
        last_handled_retry: status.last_handled_retry.take(),
        ..Status::default()
    };
    std::mem::replace(status, lasting)
}
