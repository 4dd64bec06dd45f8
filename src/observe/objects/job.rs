//! Keeps a finished Job in sight after its TTL has deleted it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::Value;

use crate::{
    api::{JobOutcome, TargetIndex},
    health::{Judgement, Membership, Verdict},
    observe::GateContext,
    text,
};

/// The values of `status.jobs[].verdict`.
const READY: &str = "Ready";
const FAILED: &str = "Failed";
/// The Job's times are whole seconds from two components' clocks.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
const MESSAGE_BYTES: usize = 200;

#[derive(Default)]
pub struct JobRecord {
    /// The finished Job itself, so that it can be judged with what earlier links capture later.
    finished: Option<Arc<Value>>,
    /// What survives a restart.
    pub outcome: Option<JobOutcome>,
}

impl JobRecord {
    /// With the outcome that the status has for this target.
    pub fn restored(gate: &GateContext, index: TargetIndex) -> Self {
        let is_own =
            |job: &&JobOutcome| job.link == gate.spec.links[index.link].name && usize::from(job.target) == index.target;
        Self { finished: None, outcome: gate.status.jobs.iter().find(is_own).cloned() }
    }

    pub fn is_empty(&self) -> bool {
        self.finished.is_none() && self.outcome.is_none()
    }

    /// The object to judge for a Job that exists. One that its TTL is deleting is not held to be terminating.
    pub fn present(&mut self, mut job: Arc<Value>) -> Arc<Value> {
        let deleted_at = time_at(&job["metadata"]["deletionTimestamp"]);
        let expires_at = expiry(&job).filter(|expiry| deleted_at.is_none_or(|time| has_expired(*expiry, time)));
        if expires_at.is_some() && deleted_at.is_some() {
            Arc::make_mut(&mut job)["metadata"].as_object_mut().map(|metadata| metadata.remove("deletionTimestamp"));
        }
        *self = Self { finished: expires_at.map(|_| job.clone()), outcome: None };
        job
    }

    /// The object to judge for a Job that is gone. `last` is its final state, if a watch showed it.
    pub fn absent(&mut self, last: Option<&Value>, now: Timestamp) -> Option<Arc<Value>> {
        let deleted_at = last.and_then(|job| time_at(&job["metadata"]["deletionTimestamp"])).unwrap_or(now);
        let expires_at =
            self.finished.as_deref().and_then(expiry).or(self.outcome.as_ref().map(|outcome| outcome.expires_at.0));
        if !expires_at.is_some_and(|expiry| has_expired(expiry, deleted_at)) {
            *self = Self::default();
        }
        self.finished.clone()
    }

    /// Notes the verdict on the object that `present` or `absent` gave.
    pub fn judged(&mut self, gate: &GateContext, index: TargetIndex, job: &Arc<Value>, membership: &Membership) {
        if !self.finished.as_ref().is_some_and(|finished| Arc::ptr_eq(finished, job)) {
            return;
        }
        self.outcome = match membership {
            // Such a verdict is not final.
            Membership::Member(judgement) if judgement.depends_on_captures && awaits_captures(gate, index) => None,
            Membership::Member(judgement) => outcome(gate, index, job, judgement),
            Membership::Excluded => None,
        };
    }

    /// The UID and verdict of a Job that only an earlier process saw.
    pub fn recalled(&self) -> Option<(&str, Judgement)> {
        let outcome = self.outcome.as_ref()?;
        let verdict = match outcome.verdict.as_str() {
            READY => Verdict::Ready,
            FAILED => Verdict::Failed,
            _ => return None,
        };
        Some((
            &outcome.uid,
            Judgement { captured: outcome.captured.clone(), ..Judgement::new(verdict, &outcome.message) },
        ))
    }
}

/// Whether a link before the target's has yet to capture a value.
fn awaits_captures(gate: &GateContext, index: TargetIndex) -> bool {
    let unfinished = gate.spec.links[..index.link].iter().skip(gate.status.current_index().unwrap_or_default());
    unfinished.flat_map(|link| &link.wait_for).any(|target| target.capture.is_some())
}

fn outcome(gate: &GateContext, index: TargetIndex, job: &Value, judgement: &Judgement) -> Option<JobOutcome> {
    Some(JobOutcome {
        link: gate.spec.links[index.link].name.clone(),
        target: index.target.try_into().ok()?,
        uid: job["metadata"]["uid"].as_str()?.to_owned(),
        expires_at: MicroTime(expiry(job)?),
        verdict: match judgement.verdict {
            Verdict::Ready => READY.into(),
            Verdict::Failed => FAILED.into(),
            Verdict::Progressing | Verdict::Degraded => return None,
        },
        message: text::line(&judgement.message, MESSAGE_BYTES),
        captured: judgement.captured.clone(),
    })
}

/// As the TTL controller works it out: from the condition that finished the Job.
fn expiry(job: &Value) -> Option<Timestamp> {
    let is_final = |condition: &&Value| {
        (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
    };
    let finished = time_at(&job["status"]["conditions"].as_array()?.iter().find(is_final)?["lastTransitionTime"])?;
    finished.checked_add(SignedDuration::from_secs(job["spec"]["ttlSecondsAfterFinished"].as_i64()?)).ok()
}

fn has_expired(expiry: Timestamp, at: Timestamp) -> bool {
    expiry.duration_since(at) <= CLOCK_TOLERANCE
}

fn time_at(field: &Value) -> Option<Timestamp> {
    field.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EXPIRY: &str = "2026-01-01T00:01:00Z";
    const EARLY: &str = "2026-01-01T00:00:30Z";

    fn finished(deleted_at: Option<&str>) -> Arc<Value> {
        Arc::new(json!({
            "metadata": {"uid": "1", "deletionTimestamp": deleted_at},
            "spec": {"ttlSecondsAfterFinished": 60},
            "status": {"conditions": [{"type": "Complete", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}]},
        }))
    }

    #[test]
    fn only_a_deletion_at_or_after_expiry_keeps_the_job() {
        for (deleted_at, kept) in [(EXPIRY, true), (EARLY, false)] {
            let mut record = JobRecord::default();
            let shown = record.present(finished(Some(deleted_at)));
            assert_eq!(shown["metadata"]["deletionTimestamp"].is_null(), kept);
            assert_eq!(record.absent(Some(&finished(Some(deleted_at))), Timestamp::MAX).is_some(), kept);

            record.present(finished(None));
            assert_eq!(record.absent(None, deleted_at.parse().unwrap()).is_some(), kept);
        }
    }

    #[test]
    fn a_new_job_of_the_same_name_replaces_the_outcome() {
        let mut record = JobRecord::default();
        record.present(finished(None));
        record.present(Arc::new(json!({"metadata": {"uid": "2"}, "spec": {"ttlSecondsAfterFinished": 0}})));
        assert_eq!(record.absent(None, Timestamp::MAX), None);
    }
}
