//! What is remembered of a finished Job, which its TTL may delete.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{api::batch::v1::JobCondition, apimachinery::pkg::apis::meta::v1::MicroTime};
use serde::Deserialize;

use crate::{
    api::{JobOutcome, TargetIndex},
    health::{Judgement, Membership, Verdict},
    object::{ObjectFields, RawObject},
    observe::GateContext,
    text,
};

/// The Job's times are whole seconds from two components' clocks.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
const MESSAGE_BYTES: usize = 200;
const UNVERIFIED: &str = "it finished and its TTL removed it, but the changes since cannot be replayed, so another Job \
                          of this name may have failed unseen: run the Job again";

#[derive(Default)]
pub struct JobRecord {
    /// The finished Job itself, so that it can be judged with what earlier links capture later.
    finished: Option<Arc<RawObject>>,
    /// What survives a restart.
    outcome: Option<JobOutcome>,
    /// Changes to the name were missed since the Job was last seen.
    is_unverified: bool,
    /// An automatic run may begin late, when Helm has deleted a hook. So any deletion of a finished Job counts as a TTL.
    expires_at_once: bool,
}

impl JobRecord {
    /// With the outcome that the status has for this target.
    pub fn restored(gate: &GateContext, index: TargetIndex) -> Self {
        let outcome = gate.status.jobs.iter().find(|it| it.is_of(&gate.spec, index)).cloned();
        Self {
            finished: None,
            is_unverified: outcome.as_ref().is_some_and(|it| it.unverified),
            outcome,
            expires_at_once: gate.status.trigger.is_some(),
        }
    }

    pub fn outcome(&self) -> Option<JobOutcome> {
        self.outcome.clone().map(|outcome| JobOutcome { unverified: self.is_unverified, ..outcome })
    }

    /// Whether it has anything that a missed change would make untrue.
    pub fn is_trusted(&self) -> bool {
        (self.finished.is_some() || self.outcome.is_some()) && !self.is_unverified
    }

    pub fn size(&self) -> usize {
        self.finished.as_ref().map_or(0, |job| job.size())
    }

    pub fn keep_only_outcome(&mut self) {
        self.finished = None;
    }

    /// For when changes may have been missed for good.
    pub fn distrust(&mut self) {
        self.is_unverified |= self.is_trusted();
    }

    /// The resource version that a restart would replay from. An outcome that is kept from an earlier run has none.
    pub fn checkpoint(&self) -> Option<u64> {
        self.outcome.as_ref()?.resource_version.as_ref()?.parse().ok()
    }

    pub fn move_checkpoint(&mut self, version: u64) {
        if let Some(outcome) = &mut self.outcome {
            outcome.resource_version = Some(version.to_string());
        }
    }

    /// The object to judge for a Job that exists. One that its TTL is deleting is not held to be terminating.
    pub fn present(&mut self, mut job: Arc<RawObject>) -> Arc<RawObject> {
        let times = JobTimes::of(&job, self.expires_at_once);
        let is_kept = times.expires.is_some_and(|expiry| times.deleted.is_none_or(|time| has_expired(expiry, time)));
        if is_kept && times.deleted.is_some() {
            job = without_deletion_timestamp(&job).map_or(job, Arc::new);
        }
        let outcome = self.outcome.take().filter(|outcome| is_kept && *outcome.uid == *job.uid);
        *self = Self { finished: is_kept.then(|| job.clone()), outcome, is_unverified: false, ..*self };
        job
    }

    /// The object to judge for a Job whose deletion a watch showed, if its TTL deleted it. `now` is `None` if that
    /// may have been a while ago.
    pub fn deleted(&mut self, last: Arc<RawObject>, now: Option<Timestamp>) -> Option<Arc<RawObject>> {
        let times = JobTimes::of(&last, self.expires_at_once);
        self.present(last);
        self.absent(times.deleted.or(now).or(times.finished).unwrap_or(Timestamp::UNIX_EPOCH))
    }

    /// The object to judge for a Job that was gone at `time`, if its TTL can have deleted it.
    pub fn absent(&mut self, time: Timestamp) -> Option<Arc<RawObject>> {
        let of_outcome = self.outcome.as_ref().map(|outcome| outcome.expires_at.0);
        let expiry =
            self.finished.as_deref().and_then(|job| JobTimes::of(job, self.expires_at_once).expires).or(of_outcome);
        if !expiry.is_some_and(|expiry| has_expired(expiry, time)) {
            *self = Self { expires_at_once: self.expires_at_once, ..Self::default() };
        }
        self.finished.clone().filter(|_| !self.is_unverified)
    }

    /// Notes the verdict on the object that `present`, `deleted` or `absent` gave.
    pub fn judged(&mut self, gate: &GateContext, index: TargetIndex, job: &Arc<RawObject>, membership: &Membership) {
        if !self.finished.as_ref().is_some_and(|finished| Arc::ptr_eq(finished, job)) {
            return;
        }
        let checkpoint = self.checkpoint().max(job.resource_version.parse().ok());
        self.outcome = match membership {
            // Such a verdict is not final.
            Membership::Member(judgement) if judgement.depends_on_captures && awaits_captures(gate, index) => None,
            Membership::Member(judgement) => outcome(gate, index, job, judgement, checkpoint),
            Membership::Excluded | Membership::Finished { .. } => None,
        };
    }

    /// The UID and verdict of a Job that is gone, for when `absent` gives no object.
    pub fn recalled(&self) -> Option<(&str, Judgement)> {
        let verdict = match self.outcome.as_ref().map(|outcome| outcome.verdict.as_str()) {
            Some(JobOutcome::FAILED) => Verdict::Failed,
            _ if self.is_unverified => return Some(("", Judgement::new(Verdict::Progressing, UNVERIFIED))),
            Some(JobOutcome::READY) => Verdict::Ready,
            _ => return None,
        };
        let JobOutcome { uid, message, captured, .. } = self.outcome.as_ref()?;
        Some((uid, Judgement { captured: captured.clone(), ..Judgement::new(verdict, message) }))
    }
}

/// Whether a link before the target's has yet to capture a value.
fn awaits_captures(gate: &GateContext, index: TargetIndex) -> bool {
    let unfinished = gate.spec.links[..index.link].iter().skip(gate.status.current_index().unwrap_or_default());
    unfinished.flat_map(|link| &link.wait_for).any(|target| target.capture.is_some())
}

fn outcome(
    gate: &GateContext,
    index: TargetIndex,
    job: &RawObject,
    judgement: &Judgement,
    checkpoint: Option<u64>,
) -> Option<JobOutcome> {
    Some(JobOutcome {
        link: gate.spec.links[index.link].name.clone(),
        target: index.target.try_into().ok()?,
        uid: job.uid.to_string(),
        expires_at: MicroTime(JobTimes::of(job, gate.status.trigger.is_some()).expires?),
        verdict: match judgement.verdict {
            Verdict::Ready => JobOutcome::READY.into(),
            Verdict::Failed => JobOutcome::FAILED.into(),
            Verdict::Progressing | Verdict::Degraded => return None,
        },
        message: text::line(&judgement.message, MESSAGE_BYTES),
        resource_version: checkpoint.map(|version| version.to_string()),
        unverified: false,
        captured: judgement.captured.clone(),
    })
}

struct JobTimes {
    finished: Option<Timestamp>,
    /// As the TTL controller works it out: from the condition that finished the Job.
    expires: Option<Timestamp>,
    deleted: Option<Timestamp>,
}

impl JobTimes {
    fn of(job: &RawObject, expires_at_once: bool) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct PartialJob {
            metadata: JobFields,
            spec: JobFields,
            status: JobFields,
        }
        /// One from each of the three parts.
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct JobFields {
            deletion_timestamp: Option<Timestamp>,
            ttl_seconds_after_finished: Option<i64>,
            conditions: Option<Vec<JobCondition>>,
        }
        let PartialJob { metadata, spec, status } = job.decode().unwrap_or_default();
        let is_final = |it: &JobCondition| ["Complete", "Failed"].contains(&it.type_.as_str()) && it.status == "True";
        let finished =
            status.conditions.into_iter().flatten().find(is_final).and_then(|it| Some(it.last_transition_time?.0));
        let ttl =
            if expires_at_once { Some(0) } else { spec.ttl_seconds_after_finished }.map(SignedDuration::from_secs);
        let expires = finished.zip(ttl).and_then(|(finished, ttl)| finished.checked_add(ttl).ok());
        Self { finished, expires, deleted: metadata.deletion_timestamp }
    }
}

fn has_expired(expiry: Timestamp, at: Timestamp) -> bool {
    expiry.duration_since(at) <= CLOCK_TOLERANCE
}

fn without_deletion_timestamp(job: &RawObject) -> serde_json::Result<RawObject> {
    let mut fields = ObjectFields::parse(job.json())?;
    fields.remove_metadata("deletionTimestamp");
    fields.into_object()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const EXPIRY: &str = "2026-01-01T00:01:00Z";
    const EARLY: &str = "2026-01-01T00:00:30Z";

    fn raw(job: &Value) -> Arc<RawObject> {
        Arc::new(RawObject::from_value(job).unwrap())
    }

    fn finished(deleted_at: Option<&str>) -> Arc<RawObject> {
        raw(&json!({
            "metadata": {"uid": "1", "deletionTimestamp": deleted_at},
            "spec": {"ttlSecondsAfterFinished": 60},
            "status": {"conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]},
        }))
    }

    #[test]
    fn only_a_deletion_at_or_after_expiry_keeps_the_job() {
        for (deleted_at, kept) in [(EXPIRY, true), (EARLY, false)] {
            let mut record = JobRecord::default();
            let shown: Value = record.present(finished(Some(deleted_at))).decode().unwrap();
            assert_eq!(shown["metadata"]["deletionTimestamp"].is_null(), kept);
            assert_eq!(record.deleted(finished(Some(deleted_at)), Some(Timestamp::MAX)).is_some(), kept);

            record.present(finished(None));
            assert_eq!(record.absent(deleted_at.parse().unwrap()).is_some(), kept);
        }
    }

    #[test]
    fn a_replayed_deletion_with_no_time_is_not_taken_for_the_ttls() {
        assert!(JobRecord::default().deleted(finished(None), None).is_none());
    }

    #[test]
    fn a_new_job_of_the_same_name_replaces_the_outcome() {
        let mut record = JobRecord::default();
        record.present(finished(None));
        record.present(raw(&json!({"metadata": {"uid": "2"}, "spec": {"ttlSecondsAfterFinished": 0}})));
        assert!(record.absent(Timestamp::MAX).is_none());
    }

    #[test]
    fn after_a_gap_a_job_that_is_gone_waits_until_one_is_seen_again() {
        let mut record = JobRecord::default();
        record.present(finished(None));
        record.distrust();
        assert!(record.absent(Timestamp::MAX).is_none());
        assert_eq!(record.recalled().unwrap().1.verdict, Verdict::Progressing);
        assert!(record.deleted(finished(Some(EXPIRY)), None).is_some());
    }
}
