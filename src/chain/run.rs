//! Runs: how they start, move from link to link, take edits and retries, and end.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{Attempt, Chain, LinkTracker, after, report};
use crate::{
    api::{
        Cause, EventReason, FailureReason, GateEvent, LinkPhase, LinkStatus, OnFailure, PastLink, PastRun, RunOutcome,
        Status, format_duration, limits, parse_duration,
    },
    text,
};

const PAST_REVISION_BYTES: usize = 256;

impl Chain<'_> {
    pub(super) fn follow_desired(&mut self, digest: &str, retry: Option<&String>) {
        if self.status.spec_digest.as_deref() != Some(digest) || !self.status_fits_spec() {
            return self.start_run(digest);
        }
        let Some(index) = self.status.current_index() else { return };
        let is_new_retry = retry.is_some() && retry != self.status.last_handled_retry.as_ref();
        if is_new_retry && self.status.links[index].phase == LinkPhase::Failed {
            return self.start_link(index);
        }
        self.follow_edits(index);
        if let Some(attempt) = self.open_attempt() {
            self.tracker.resume(attempt, self.now);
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
                || self.spec.on_failure_of(&self.spec.links[link]) == OnFailure::Recover
        })
    }

    /// Starts the link after `index`, or passes the gate.
    pub(super) fn move_past(&mut self, index: usize) {
        let name = &self.spec.links[index].name;
        self.status.jobs.retain(|job| job.link != *name);
        self.status.member_jobs.clear();
        // A run that 0.1.0 began has no `gateUid` yet.
        self.record_gate_uid();
        if index + 1 < self.spec.links.len() {
            return self.start_link(index + 1);
        }
        *self.tracker = LinkTracker::default();
        (self.status.current_link, self.status.cause, self.status.waiting_on) = (None, None, None);
        self.status.jobs_watched_from = None;
        self.events.push(GateEvent::new(EventReason::GatePassed, &report::passed(self.status).1));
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
        self.status.gate_uid = (!self.uid.is_empty()).then(|| self.uid.to_owned());
    }

    fn start_run(&mut self, digest: &str) {
        archive(self.status, self.now);
        self.record_gate_uid();
        self.status.run += 1;
        self.status.revision.clone_from(&self.spec.revision);
        self.status.spec_digest = Some(digest.to_owned());
        self.status.links = self
            .spec
            .links
            .iter()
            .map(|link| LinkStatus { name: link.name.clone(), ..LinkStatus::default() })
            .collect();
        self.events.push(GateEvent::new(EventReason::RunStarted, &report::run_started(self.status, self.spec)));
        self.start_link(0);
    }

    fn start_link(&mut self, index: usize) {
        let link = &self.spec.links[index];
        self.status.links[index] = LinkStatus {
            name: link.name.clone(),
            phase: LinkPhase::Waiting,
            started_at: Some(MicroTime(self.now)),
            deadline: Some(MicroTime(after(self.now, self.spec.budget_of(link)))),
            ..LinkStatus::default()
        };
        (self.status.current_link, self.status.cause, self.status.waiting_on) = (Some(link.name.clone()), None, None);
        *self.tracker = LinkTracker::starting(Attempt { run: self.status.run, link: index, started: self.now });
    }

    /// Applies the current budget and `onFailure` to the current link.
    fn follow_edits(&mut self, index: usize) {
        let (wanted, link) = (&self.spec.links[index], &mut self.status.links[index]);
        let deadline = link.started_at.as_ref().map(|start| MicroTime(after(start.0, self.spec.budget_of(wanted))));
        match (&link.phase, self.spec.on_failure_of(wanted)) {
            (LinkPhase::Failed, OnFailure::Stop) => {}
            (LinkPhase::Failed, OnFailure::Continue) => self.move_past(index),
            (LinkPhase::Failed, OnFailure::Recover) => {
                // Only a raise reopens it: a clock that is behind the last leader's must not.
                let has_time = deadline > Some(MicroTime(self.now));
                let is_reopened = match link.no_progress_for.as_deref().and_then(parse_duration) {
                    Some(exceeded) => {
                        has_time && wanted.no_progress_for().is_none_or(|it| it.as_millis() > exceeded.as_millis())
                    }
                    None => has_time && deadline > link.deadline && link.reason != Some(FailureReason::TargetFailed),
                };
                if is_reopened {
                    (link.phase, link.reason, link.finished_at) = (LinkPhase::Waiting, None, None);
                    (link.no_progress, link.no_progress_for) = (false, None);
                }
                link.deadline = deadline;
            }
            _ => link.deadline = deadline,
        }
    }
}

/// Moves the run, if there is one, into the history.
pub(super) fn archive(status: &mut Status, now: Timestamp) {
    if !status.links.is_empty() {
        let outcome = match status.current_index().map(|index| &status.links[index].phase) {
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
            revision: status.revision.take().map(|revision| text::truncate(revision, PAST_REVISION_BYTES)),
            outcome,
            started_at: status.links[0].started_at.clone(),
            cause: status.cause.take().map(|cause| Cause { log: None, log_withheld: None, ..cause }),
            links: links.collect(),
        };
        status.history.insert(0, past);
        status.history.truncate(limits::HISTORY);
    }
    let Status { observed_generation, phase, conditions, run, history, last_handled_retry, .. } =
        std::mem::take(status);
    *status = Status { observed_generation, phase, conditions, run, history, last_handled_retry, ..Status::default() };
}
