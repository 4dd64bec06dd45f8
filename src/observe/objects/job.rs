//! Follows a named Job past its deletion.
//!
//! A Job that its TTL has deleted is judged from memory. That is sound only if no other Job has taken its name and
//! gone since, so every change to the name must have been seen: by the watch, or by a replay.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Coverage, ObjectObserver, fetch::Listed, job_record::JobRecord, relist::LONGEST_POLL_GAP};
use crate::{
    api::{Phase, TargetIndex},
    chain::Remembered,
    cluster::{ApiError, Change, ListVersion, ReadError, WatchLoss},
    concurrency::Charge,
    health::Membership,
    object::{ObjectKey, RawObject},
    observe::{GateContext, Update},
};

/// The API server keeps at least 75 s of changes, which must cover this and a failover.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(45);

pub struct FollowedJob {
    record: JobRecord,
    /// For the Job that the record keeps.
    charge: Charge,
    /// Every change up to this resource version has been seen.
    seen_through: Option<u64>,
    checkpoint_moved: Instant,
}

impl FollowedJob {
    pub fn restored(gate: &GateContext, index: TargetIndex, charge: Charge) -> Self {
        let record = JobRecord::restored(gate, index);
        let start_of_run = gate.status.jobs_watched_from.as_ref().and_then(|version| version.parse().ok());
        let seen_through = if record.outcome().is_some() { record.checkpoint() } else { start_of_run };
        Self { record, charge, seen_through, checkpoint_moved: Instant::now() }
    }

    /// Makes a deletion by the TTL a change to the Job as it last was, and drops the changes that were seen before.
    pub fn rewrite(&mut self, changes: &mut Vec<Change>) {
        changes.retain(|change| Some(change.version) > self.seen_through);
        for change in changes {
            self.seen_through = Some(change.version);
            let object = change.object.clone();
            if !change.is_gone {
                change.object = self.record.present(object);
            } else if let Some(kept) = self.record.deleted(object, (!change.is_late).then(Timestamp::now)) {
                (change.object, change.is_gone) = (kept, false);
            }
        }
    }

    /// Notes the verdict on an object that the record gave.
    pub fn judged(&mut self, gate: &GateContext, index: TargetIndex, job: &Arc<RawObject>, membership: &Membership) {
        let earlier = self.record.checkpoint();
        self.record.judged(gate, index, job, membership);
        if self.record.checkpoint() != earlier {
            self.checkpoint_moved = Instant::now();
        }
        if !self.charge.try_resize(self.record.size()) {
            self.record.keep_only_outcome();
        }
    }

    /// The checkpoint must stay within the API server's history from shortly before the TTL deletes the Job. To move
    /// it is a write, so that is done only while the gate waits.
    pub fn until_next_checkpoint(&self, gate: &GateContext) -> Option<Duration> {
        let is_needed = self.record.is_trusted() && gate.status.phase == Some(Phase::Waiting);
        let outcome = self.record.outcome().filter(|outcome| is_needed && outcome.resource_version.is_some())?;
        let until_deletion =
            Duration::try_from(outcome.expires_at.0.duration_since(Timestamp::now())).unwrap_or_default();
        Some(
            CHECKPOINT_EVERY
                .saturating_sub(self.checkpoint_moved.elapsed())
                .max(until_deletion.saturating_sub(CHECKPOINT_EVERY)),
        )
    }

    pub fn remember(&self, remembered: &mut Remembered) {
        remembered.jobs.extend(self.record.outcome());
        if remembered.jobs_watched_from.is_none() {
            remembered.jobs_watched_from = self.seen_through.map(|version| version.to_string());
        }
    }
}

impl ObjectObserver {
    /// For a list that lacks the Job: finds out what happened to its name since it was last seen.
    pub(super) async fn account_for_missing_job(
        &mut self,
        gate: &GateContext,
        listed: &Listed,
        updates: &mut Vec<Update>,
    ) -> Result<(), ReadError> {
        let Some(list) = &listed.version else { return Ok(()) };
        if let Coverage::Watch(subscription) = &self.coverage
            && subscription.loss().is_none()
        {
            subscription.replay().await?;
            if subscription.loss().is_none() {
                return Ok(());
            }
        }
        // What an unbroken watch brought before it was lost need not be replayed.
        if matches!(&self.coverage, Coverage::Watch(it) if it.loss() != Some(WatchLoss::Behind)) {
            self.take_changes(gate, Some(list), updates).await;
        }
        let replayed = match self.job.as_ref().and_then(|job| job.seen_through) {
            None => return Ok(()),
            // Where no watch is allowed, polls are all there is.
            Some(_) if self.is_unwatchable && self.looked_at.elapsed() <= LONGEST_POLL_GAP => return Ok(()),
            Some(since) => self.reader.changes_since(since, list).await?,
        };
        match replayed {
            Some(changes) => self.apply(gate, &listed.query, changes, updates).await?,
            None => self.job.iter_mut().for_each(|job| job.record.distrust()),
        }
        Ok(())
    }

    /// Makes the Job the list's member: the one that was listed, or else one that its TTL has deleted.
    pub(super) async fn adopt_job(&mut self, gate: &GateContext, listed: &mut Listed) -> Result<(), ApiError> {
        let Some(job) = &mut self.job else { return Ok(()) };
        let object = match listed.job.take() {
            Some(object) => Some(job.record.present(object)),
            None => job.record.absent(Timestamp::now()),
        };
        let Listed { query, members, version, .. } = listed;
        let membership = self.fetcher(gate).judge(&query.resource, object.as_slice()).await?.pop();
        let Some(job) = &mut self.job else { return Ok(()) };
        if let Some((object, membership)) = object.zip(membership) {
            job.judged(gate, self.index, &object, &membership);
            members.put(&object, membership);
        } else if let Some((uid, judgement)) = job.record.recalled() {
            let key = ObjectKey::new(query.namespace.as_deref().unwrap_or_default(), query.name().unwrap_or_default());
            members.insert(key, uid, "", judgement);
        }
        job.seen_through = version.as_ref().map(ListVersion::resource_version);
        if let Some(version) = job.seen_through.filter(|_| job.until_next_checkpoint(gate) == Some(Duration::ZERO)) {
            job.record.move_checkpoint(version);
            job.checkpoint_moved = Instant::now();
        }
        Ok(())
    }
}
