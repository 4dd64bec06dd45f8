//! Follows a named Job past its deletion.
//!
//! A Job that its TTL has deleted is judged from memory. That is sound only if no other Job has taken its name and
//! gone since, so every change to the name must have been seen: by the watch, or by a replay.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use super::{Coverage, ObjectObserver, fetch::Listed, job_record::JobRecord};
use crate::{
    api::TargetIndex,
    chain::Remembered,
    cluster::{ApiError, Change, ListVersion, Query, ReadError, WatchLoss},
    concurrency::Task,
    object::ObjectKey,
    observe::{GateContext, Update},
};

/// The API server keeps at least 75 s of changes, which must cover this and a failover.
const CHECKPOINT_CHECK: Duration = Duration::from_secs(30);

pub struct FollowedJob {
    pub record: JobRecord,
    /// Every change up to this resource version has been seen.
    seen_through: Option<u64>,
    /// Ends when a restart could no longer replay from the record's checkpoint.
    expiry_check: Option<Task<()>>,
    is_checkpoint_expired: bool,
}

impl FollowedJob {
    pub fn restored(gate: &GateContext, index: TargetIndex) -> Self {
        let record = JobRecord::restored(gate, index);
        let start_of_run = gate.status.jobs_watched_from.as_ref().and_then(|version| version.parse().ok());
        let seen_through = if record.outcome().is_some() { record.checkpoint() } else { start_of_run };
        Self { record, seen_through, expiry_check: None, is_checkpoint_expired: false }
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

    /// Returns when the checkpoint should be moved, which takes a list. Cancel-safe.
    pub async fn checkpoint_expired(&mut self) {
        Task::join(&mut self.expiry_check).await;
        self.is_checkpoint_expired = true;
    }

    pub fn remember(&self, gate: &GateContext, remembered: &mut Remembered) {
        remembered.jobs.extend(self.record.outcome());
        // A run that 0.1.0 began has no UID, and is resumed with no write.
        if remembered.jobs_watched_from.is_none() && gate.status.gate_uid.is_some() {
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
        let (Some(job), Some(list)) = (&self.job, &listed.version) else { return Ok(()) };
        if let Coverage::Watch(subscription) = &self.coverage
            && subscription.loss().is_none()
        {
            if job.record.is_trusted() {
                subscription.replay().await?;
            }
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
            Some(_) if self.is_unwatchable && !self.has_lapsed() => return Ok(()),
            Some(since) => self.reader.changes_since(since, list).await,
        };
        match (replayed, &mut self.job) {
            (Ok(Some(changes)), _) => self.apply(gate, &listed.query, changes, updates).await?,
            (Err(error), Some(job)) if job.record.is_trusted() => return Err(error.into()),
            (_, job) => job.iter_mut().for_each(|job| job.record.distrust()),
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
            job.record.judged(gate, self.index, &object, &membership);
            members.put(&object, membership);
        } else if let Some((uid, judgement)) = job.record.recalled() {
            let key = ObjectKey::new(query.namespace.as_deref().unwrap_or_default(), query.name().unwrap_or_default());
            members.insert(key, uid, "", judgement);
        }
        job.seen_through = version.as_ref().map(ListVersion::resource_version);
        if let Some(version) = job.seen_through.filter(|_| std::mem::take(&mut job.is_checkpoint_expired)) {
            job.record.move_checkpoint(version);
        }
        self.watch_checkpoint(query);
        Ok(())
    }

    /// Keeps the stored checkpoint within the API server's history, from shortly before the TTL deletes the Job.
    /// Moving it is a write, so on a cluster where few Jobs change it stays where it is.
    pub(super) fn watch_checkpoint(&mut self, query: &Query) {
        let Some(job) = &mut self.job else { return };
        let checkpoint = job.record.checkpoint().filter(|_| job.record.is_trusted() && !self.is_unwatchable);
        job.expiry_check = checkpoint.zip(job.record.outcome()).map(|(version, outcome)| {
            let (reader, query, polls) = (self.reader.clone(), query.clone(), self.shared.polls.clone());
            let until_deletion = Duration::try_from(outcome.expires_at.0.duration_since(Timestamp::now()));
            Task::spawn(async move {
                sleep(until_deletion.unwrap_or_default().saturating_sub(2 * CHECKPOINT_CHECK)).await;
                loop {
                    sleep(CHECKPOINT_CHECK).await;
                    polls.acquire(1).await;
                    if Box::pin(reader.has_expired(&query, version)).await {
                        return;
                    }
                }
            })
        });
    }
}
