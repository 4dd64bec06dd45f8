//! Keeps a result true of the versions that are there.
//!
//! Each link stores the versions that it judged, and a gate that has a result follows them. A new one starts the next
//! run. While a deploy may be under way, `status.recheck` withholds the result until a fresh read has shown none.
//!
//! ```text
//! the last link passes, or a new generation ─────────────────┐
//! a new revision or sourceRevision ───────────────┐          │
//! the Kustomization takes up a version ─ applied ─┴─ 2 s ─ compare ─ none is new: the result
//!                                                            └────── one is new: the next run
//! ```

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{Action, Attempt, Chain, after, report};
use crate::{
    api::{Applied, FailureReason, JobOutcome, LinkPhase, MemberJob, Recheck, Status, limits},
    evaluate::{Comparison, Listed, Listing, Sign, Versions},
    health::Why,
    object::ObjectKey,
    projects::flux::progress::{ApplyProgress, ApplyStage},
    text,
};

/// How long targets have to show a new version, and their controllers to take it up.
pub const SETTLE: SignedDuration = SignedDuration::from_secs(2);
/// Between the starts of two automatic runs.
const BETWEEN_RUNS: SignedDuration = SignedDuration::from_secs(10);
const TRIGGER_BYTES: usize = 400;
/// Under `run`, which must end.
const MOST_UNSTORED_RUNS: i64 = 5;
/// A comparison whose read fails is tried again this often. If that goes on while the API server answers, a new run
/// waits for the read on its budget.
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(2);
const RETRY_FOR: SignedDuration = SignedDuration::from_secs(30);

/// The comparisons that have failed in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FailedComparisons {
    first: Timestamp,
    last: Timestamp,
}

impl Chain<'_> {
    pub(super) fn follows_versions(&self) -> bool {
        self.spec.links.iter().any(|link| self.spec.follows(link) || self.spec.reruns_on_every_deploy(link))
    }

    /// The first finished link whose targets cannot be compared.
    fn link_without_versions(&self) -> Option<&str> {
        let mut finished = self.spec.links[..self.status.finished_links()].iter();
        finished.find(|link| self.spec.reruns_on_every_deploy(link)).map(|link| link.name.as_str())
    }

    /// Something has been deployed, which may or may not have changed the targets.
    fn expect_deploy(&mut self) {
        self.settle();
        if let Some(link) = self.link_without_versions().filter(|_| !self.is_rerun_due()) {
            self.trigger(&format!("a deploy may have replaced the Pods or Jobs of link {link}"));
        }
    }

    /// The result whose versions are to be watched. Under `run` nothing is watched once the result is given.
    pub(super) fn followed_result(&self) -> Option<Attempt> {
        let is_followed = self.status.has_result()
            && (self.status.recheck.is_some() || !self.desired.uid.is_empty())
            && self.follows_versions();
        let links = self.status.finished_links();
        let started = self.status.links[..links].last()?.started_at.as_ref().map(|time| time.0).unwrap_or_default();
        is_followed.then_some(Attempt { run: self.status.run, link: links, started })
    }

    pub(super) fn recheck(&mut self) -> &mut Recheck {
        self.status.recheck.get_or_insert_default()
    }

    pub(super) fn settle(&mut self) {
        self.recheck().not_before = Some(MicroTime(after(self.now, SETTLE)));
    }

    /// Right after a deploy, a Job may be yet to join its set, and a status may not show that it is about the last
    /// version. So the link does not pass until this time.
    pub(super) fn end_of_old_statuses(&self, index: usize) -> Timestamp {
        let started = self.status.links[0].started_at.as_ref().filter(|_| self.status.trigger.is_some());
        let settled = self.status.recheck.as_ref().and_then(|it| it.not_before.as_ref()).map(|time| time.0);
        let end = settled.max(started.map(|start| after(start.0, SETTLE)));
        let end = end.filter(|_| !self.spec.is_precondition(&self.spec.links[index]));
        end.map_or(Timestamp::MIN, |end| end.min(self.last_chance(index)))
    }

    /// Whether the next run is only waiting for its turn.
    pub(super) fn is_rerun_due(&self) -> bool {
        self.status.has_result() && self.status.recheck.as_ref().is_some_and(|it| it.trigger.is_some())
    }

    /// Under `run`, no other may follow this one.
    pub(super) fn is_last_run(&self) -> bool {
        self.desired.uid.is_empty() && self.status.run >= MOST_UNSTORED_RUNS
    }

    pub(super) fn has_new_source_revision(&self) -> bool {
        self.spec.source_revision.as_ref().is_some_and(|it| Some(it) != self.status.latest_source_revision())
    }

    /// Takes an edit that keeps the run. It may be part of a deploy.
    pub(super) fn follow_source(&mut self) {
        if self.has_new_source_revision() {
            self.expect_deploy();
            self.take_source_revision(self.spec.source_revision.clone());
        } else if self.status.has_result() && self.status.observed_generation != self.desired.generation {
            self.recheck();
        }
        if !self.follows_versions() {
            self.release_result();
        }
    }

    /// `None` if no Kustomization is known to have applied the gate.
    pub(super) fn follow_kustomization(&mut self, progress: Option<&ApplyProgress>) {
        let applying_until = self.status.recheck.as_mut().and_then(|recheck| recheck.applying_until.take());
        // A result is not for a revision until that has been applied.
        if applying_until.is_some() && self.spec.source_revision.is_none() {
            self.recheck().source_revision = None;
        }
        let Some(ApplyProgress { version, stage, timeout }) = progress.cloned() else { return };
        let until = applying_until.clone().unwrap_or(MicroTime(after(self.now, timeout)));
        let revision =
            Some(version.revision.clone()).filter(|it| !it.is_empty() && self.spec.source_revision.is_none());
        let is_new = self.status.applied.as_deref() != Some(&version);
        match stage {
            ApplyStage::Applying if is_new && self.now < until.0 => {
                // If it stops halfway, even the last version has to be applied again.
                self.status.applied.iter_mut().for_each(|applied| **applied = Applied::default());
                self.recheck().applying_until = Some(until);
                self.take_source_revision(revision);
            }
            ApplyStage::Applying if is_new => self.status.applied = Some(Box::new(version)),
            ApplyStage::Applied
                if is_new || revision.is_some() && revision.as_ref() != self.status.latest_source_revision() =>
            {
                // Other controllers need a moment to take up what was applied, as helm-controller does its values.
                // A first run cannot tell at which revision it judged a set.
                let is_first_pass = self.status.recheck.as_ref().is_some_and(|it| it.first_pass);
                if self.status.applied.replace(Box::new(version)).is_some()
                    || is_first_pass && self.link_without_versions().is_some()
                {
                    self.expect_deploy();
                } else if applying_until.is_some() {
                    self.settle();
                }
                self.take_source_revision(revision);
            }
            _ => {}
        }
    }

    /// A run in progress will end on that revision. A result is for it only once it has been compared.
    fn take_source_revision(&mut self, revision: Option<String>) {
        let has_result = self.status.has_result();
        let Status { recheck, source_revision, .. } = &mut *self.status;
        match recheck.as_mut().filter(|it| has_result || it.source_revision.is_some()) {
            _ if revision.is_none() => {}
            Some(recheck) => recheck.source_revision = revision,
            None => *source_revision = revision,
        }
    }

    /// What a link that is about to pass or fail should store.
    pub(super) fn versions_to_store(&self, index: usize, listings: &[Listing]) -> Option<Box<str>> {
        if !self.spec.follows(&self.spec.links[index]) {
            return None;
        }
        let others = self.status.links[..index].iter().filter_map(|link| link.versions.as_deref()?.parse().ok());
        let taken: usize = others.map(|versions: Versions| versions.hash_count()).sum();
        Some(Versions::of(listings, limits::VERSION_HASHES.saturating_sub(taken)).to_string().into())
    }

    /// Takes a read of a failed link that could recover. A new version gets a run, and a budget, of its own.
    pub(super) fn reruns_failed_link(&mut self, index: usize, listings: &[Listing]) -> bool {
        let is_new = self.spec.follows(&self.spec.links[index])
            && self.status.links[index].phase == LinkPhase::Failed
            && !Comparison::of(&self.status.links[index..=index], &[listings.to_vec()]).new.is_empty();
        if is_new {
            let mut all = vec![Vec::new(); index];
            all.push(listings.to_vec());
            self.compare_versions(&all);
        }
        is_new
    }

    /// Takes what is there now for each finished link, and says what could not be compared.
    fn compare_versions(&mut self, listings: &[Vec<Listing>]) -> Option<(Why, String)> {
        let Comparison { new, unread } = Comparison::of(&self.status.links, listings);
        for (index, listings) in listings.iter().enumerate() {
            if self.status.links[index].versions.is_none() && !listings.is_empty() {
                self.adopt_versions(index, listings);
            }
        }
        let jobs = || new.iter().filter_map(|it| it.object).filter(|(listing, _)| listing.edge.is_to_jobs());
        jobs().for_each(|(_, job)| self.forget_job(job));
        for sign in listings.iter().flatten().flat_map(|listing| &listing.signs).filter(|_| !new.is_empty()) {
            if let Sign::MissedJob(_, Some(missed)) = sign {
                self.status.jobs.retain(|it| (&it.link, it.target) != (&missed.link, missed.target));
                self.status.jobs.push(JobOutcome::clone(missed));
            }
        }
        // Its TTL may remove a new Job before the next run starts, which then replays it from here.
        if let Some(arrival) = jobs().filter_map(|(listing, _)| listing.last_arrival).min() {
            self.status.jobs_watched_from = Some(arrival.saturating_sub(1).to_string());
        }
        match &new[..] {
            [] => {}
            [only] => self.trigger(&only.message),
            [first, others @ ..] => self.trigger(&format!("{} (and {} more)", first.message, others.len())),
        }
        unread
    }

    /// Takes what a watch has shown. If the gate may no longer read its targets, it cannot know that its result stands.
    pub(super) fn follow_versions(&mut self, listings: &[Vec<Listing>]) {
        if matches!(self.compare_versions(listings), Some((Why::Forbidden, _))) {
            self.recheck();
        }
    }

    fn trigger(&mut self, why: &str) {
        // Nothing would notice a Job that joins a set just after its link has passed.
        if self.link_without_versions().is_some() && !self.is_rerun_due() {
            self.settle();
        }
        self.recheck().trigger = Some(text::line(why, TRIGGER_BYTES));
    }

    /// Takes the reads of `Action::Compare`, which alone can release a result.
    pub(super) fn end_comparison(
        &mut self,
        listings: &[Vec<Listing>],
        kustomization: Result<Option<Box<ApplyProgress>>, String>,
    ) {
        if let Ok(progress) = &kustomization {
            self.follow_kustomization(progress.as_deref());
        }
        let unread = self.compare_versions(listings);
        let earlier = self.tracker.failed_comparisons.take();
        let Some((why, message)) = kustomization.err().map(|error| (Why::Unreachable, error)).or(unread) else {
            if self.is_comparison_due() {
                self.release_result();
            }
            return;
        };
        let message = text::line(&format!("its versions cannot be compared: {message}"), limits::MESSAGE_BYTES);
        let first = earlier.filter(|_| why != Why::Unreachable).map_or(self.now, |it| it.first);
        if why.is_read_failure() && self.now < after(first, RETRY_FOR) {
            self.tracker.failed_comparisons = Some(FailedComparisons { first, last: self.now });
            self.recheck().message = message;
        } else if !self.is_rerun_due() {
            self.trigger(&message);
        }
    }

    /// A link that finished under an earlier release, or under `rerun: Never`, takes what is there as its versions.
    fn adopt_versions(&mut self, index: usize, listings: &[Listing]) {
        if listings.iter().any(|it| matches!(it.objects, Listed::Unread(why, _) if why.is_read_failure())) {
            return;
        }
        self.status.links[index].versions = self.versions_to_store(index, listings);
        self.keep_jobs_of(index);
        let has_passed = self.status.links[index].phase == LinkPhase::Passed;
        for listing in
            listings.iter().filter(|it| has_passed && it.edge.is_to_jobs() && it.edge.relation.leads_to_members())
        {
            let (namespace, jobs) = (listing.edge.to.namespace(), &mut self.status.member_jobs);
            for name in listing.edge.to.subset.names().unwrap_or_default().iter() {
                if !jobs.iter().any(|it| it.namespace == namespace && it.name == *name)
                    && jobs.len() < limits::MEMBER_JOBS
                {
                    jobs.push(MemberJob { namespace: namespace.into(), name: name.clone(), ..MemberJob::default() });
                }
            }
        }
    }

    /// For a name that another Job has taken.
    fn forget_job(&mut self, job: &ObjectKey) {
        let Status { jobs, member_jobs, .. } = &mut *self.status;
        let is_replaced = |outcome: &JobOutcome| {
            let link = self.spec.links.iter().find(|link| link.name == outcome.link);
            let target = link.and_then(|link| link.wait_for.get(usize::from(outcome.target)));
            target.is_some_and(|it| {
                it.name.as_deref() == Some(job.name())
                    && it.namespace.as_deref().is_none_or(|it| Some(it) == job.namespace())
            })
        };
        jobs.retain(|outcome| !is_replaced(outcome));
        member_jobs.retain(|it| ObjectKey::new(&it.namespace, &it.name) != *job);
    }

    fn is_comparison_due(&self) -> bool {
        self.status.recheck.as_ref().is_some_and(|it| {
            it.trigger.is_none() && it.applying_until.is_none() && it.not_before <= Some(MicroTime(self.now))
        })
    }

    /// Lets the run's result be seen.
    fn release_result(&mut self) {
        let Some(recheck) = self.status.recheck.take() else { return };
        self.status.source_revision = recheck.source_revision.or(self.status.source_revision.take());
        if recheck.first_pass {
            self.announce_pass();
        }
    }

    /// Starts the next run if it is due. Otherwise says what a result that is withheld needs, and when.
    pub(super) fn schedule_recheck(&mut self, digest: &str) -> (Option<Action>, Option<Timestamp>) {
        let Some(recheck) = self.status.recheck.clone().filter(|_| self.status.has_result()) else {
            return (None, None);
        };
        let (now, revision) = (self.now, report::of_revision(self.status));
        let has_sets = self.link_without_versions().is_some();
        let mut wait = |until: Timestamp, message: String| {
            self.recheck().message = message;
            (None, Some(until))
        };
        match (recheck.applying_until, recheck.trigger, recheck.not_before) {
            (Some(until), ..) if now < until.0 => wait(until.0, format!("waiting for Flux to apply{revision}")),
            (None, Some(trigger), Some(end)) if now < end.0 && has_sets => wait(end.0, trigger),
            (None, Some(trigger), _) => self.start_next_run(digest, trigger),
            (None, None, Some(end)) if now < end.0 => {
                wait(end.0, format!("waiting for new versions of its targets{revision}"))
            }
            // A read of the Kustomization also ends a wait for it that has timed out.
            _ => match self.tracker.failed_comparisons.map(|it| after(it.last, RETRY_EVERY)) {
                Some(retry) if now < retry => (None, Some(retry)),
                _ => (Some(Action::Compare), Some(now)),
            },
        }
    }

    fn start_next_run(&mut self, digest: &str, trigger: String) -> (Option<Action>, Option<Timestamp>) {
        let is_stored = !self.desired.uid.is_empty();
        let last_start = self.status.links[0].started_at.as_ref().filter(|_| self.status.trigger.is_some());
        match last_start.map(|start| after(start.0, BETWEEN_RUNS)) {
            // A clock that is behind the last leader's must not make the wait longer.
            Some(turn) if is_stored && self.now < turn && turn <= after(self.now, BETWEEN_RUNS) => {
                self.recheck().message =
                    format!("{trigger}; its versions keep changing, so at most one run starts in 10s");
                return (None, Some(turn));
            }
            _ if self.is_last_run() => {
                self.status.recheck = None;
                let index = self.status.links.len() - 1;
                let link = &mut self.status.links[index];
                (link.phase, link.reason) = (LinkPhase::Failed, Some(FailureReason::TargetFailed));
                link.message = format!("{trigger}, and the versions have not settled in {MOST_UNSTORED_RUNS} runs");
                self.status.current_link = Some(link.name.clone());
            }
            _ => self.start_run(digest, Some(trigger)),
        }
        (None, None)
    }
}
