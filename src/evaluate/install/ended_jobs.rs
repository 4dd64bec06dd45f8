//! The Jobs of a set that have ended and have a TTL. That it removes them must neither pass the set nor empty it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::jobs::{completed_and_gone, deleted_after, sighting};
use crate::{
    api::{MemberJob, Status, TargetIndex, limits},
    evaluate::Members,
    health::{Verdict, Why},
    object::ObjectKey,
};

/// How far the clock that a TTL runs on may be ahead of this one.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

/// From the start of the run to the end of one attempt at a link. A retry forgets them.
#[derive(Default)]
pub struct EndedJobs {
    link_started: Option<MicroTime>,
    /// Until the link starts, those that had ended by the first look. The deploy may be about to replace them.
    earlier: Option<BTreeSet<ObjectKey>>,
    /// With the time at which the TTL removes each, unless it was restored from status.
    failed: BTreeMap<ObjectKey, (MemberJob, Option<Timestamp>)>,
    /// Likewise. These are not stored in status.
    completed: BTreeMap<ObjectKey, Timestamp>,
}

impl EndedJobs {
    /// After a change to one Job, or with `None` after a list. One that is gone stays a member, until another Job takes
    /// its name. `now` is by the cluster's clock.
    pub fn account_for(
        &mut self,
        members: &mut Members,
        changed: Option<&ObjectKey>,
        status: &Status,
        index: TargetIndex,
        now: Timestamp,
    ) {
        let set = index.target.try_into().ok();
        self.follow_attempt(status.links[index.link].started_at.as_ref(), &status.member_jobs, set);
        if members.is_summary() {
            return;
        }
        let expiring = || members.details().filter(|(_, details, _)| details.expires_at.is_some()).map(|(key, ..)| key);
        let expiry_of = |key: &ObjectKey| members.details_of(key)?.expires_at;
        let is_ahead = self.link_started.is_none();
        let earlier = self.earlier.get_or_insert_with(|| expiring().filter(|_| is_ahead).cloned().collect());
        earlier.retain(|key| expiry_of(key).is_some());

        // A Job that someone deletes before its time is being replaced. Only a link that has seen it fail keeps it.
        let has_expired = |expiry: Timestamp| expiry.duration_since(now) <= CLOCK_TOLERANCE;
        self.failed.retain(|key, (_, expiry)| match members.verdict_of(key) {
            Some((verdict, _)) => verdict == Verdict::Failed,
            None => !is_ahead || expiry.is_some_and(has_expired),
        });
        for (key, verdict, why, message) in members.each().take_while(|(_, verdict, ..)| *verdict == Verdict::Failed) {
            let is_new = expiry_of(key).is_some() && why != Why::JobDeleted && !earlier.contains(key);
            if is_new && self.failed.len() < limits::MEMBER_JOBS {
                let job = sighting(key.namespace().unwrap_or_default(), key.name(), None, verdict, message);
                self.failed.insert(key.clone(), (MemberJob { set, ..job }, expiry_of(key)));
            }
        }

        self.completed.retain(|key, expiry| match members.verdict_of(key) {
            Some((verdict, _)) => verdict == Verdict::Ready,
            None => has_expired(*expiry),
        });
        let seen: Vec<_> = changed.map_or_else(|| expiring().collect(), |key| vec![key]);
        for key in seen.into_iter().filter(|key| !earlier.contains(key)) {
            if let (Some((Verdict::Ready, _)), Some(expiry)) = (members.verdict_of(key), expiry_of(key))
                && self.completed.len() < limits::MEMBER_JOBS
            {
                self.completed.insert(key.clone(), expiry);
            }
        }
        self.put_back(members);
    }

    fn follow_attempt(&mut self, link_started: Option<&MicroTime>, stored: &[MemberJob], set: Option<u8>) {
        if self.link_started.as_ref() == link_started {
            return;
        }
        if self.link_started.is_some() {
            *self = Self::default();
        }
        let own = stored.iter().filter(|job| job.set.is_some() && job.set == set);
        self.failed.extend(own.map(|job| (ObjectKey::new(&job.namespace, &job.name), (job.clone(), None))));
        (self.link_started, self.earlier) = (link_started.cloned(), None);
    }

    fn put_back(&self, members: &mut Members) {
        for (key, (job, _)) in &self.failed {
            if members.verdict_of(key).is_none() {
                members.insert(key.clone(), "", "", deleted_after(job.failure.as_deref().unwrap_or_default()));
            }
        }
        for key in self.completed.keys() {
            if members.verdict_of(key).is_none() {
                members.insert(key.clone(), "", "", completed_and_gone());
            }
        }
    }

    /// Replaces what `stored` has of this set. Status has room only for the current link's.
    pub fn remember(&self, status: &Status, index: TargetIndex, stored: &mut Vec<MemberJob>) {
        if self.link_started.is_some() && self.link_started == status.links[index.link].started_at {
            stored.retain(|job| job.set.map(usize::from) != Some(index.target));
            stored.extend(self.failed.values().map(|(job, _)| job.clone()));
        }
    }
}
