//! The Jobs of a set that have failed and have a TTL. The set must not pass because that has removed them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::jobs::{deleted_after, sighting};
use crate::{
    api::{MemberJob, Status, TargetIndex, limits},
    evaluate::Members,
    health::{Verdict, Why},
    object::ObjectKey,
};

/// Of one attempt at a link. A retry forgets them.
#[derive(Default)]
pub struct FailedJobs {
    link_started: Option<MicroTime>,
    jobs: BTreeMap<ObjectKey, MemberJob>,
}

impl FailedJobs {
    /// After a list or a change. One that is gone stays a member, until another Job takes its name.
    pub fn account_for(&mut self, members: &mut Members, status: &Status, index: TargetIndex) {
        let (link_started, set) = (&status.links[index.link].started_at, index.target.try_into().ok());
        if self.link_started != *link_started {
            let stored = status.member_jobs.iter().filter(|job| job.set.is_some() && job.set == set);
            self.jobs = stored.map(|job| (ObjectKey::new(&job.namespace, &job.name), job.clone())).collect();
            self.link_started.clone_from(link_started);
        }
        if members.is_summary() {
            return;
        }
        self.jobs.retain(|key, _| members.verdict_of(key).is_none_or(|(verdict, _)| verdict == Verdict::Failed));
        for (key, verdict, why, message) in members.each().take_while(|(_, verdict, ..)| *verdict == Verdict::Failed) {
            let has_ttl = members.details_of(key).is_some_and(|details| details.has_ttl);
            if has_ttl && why != Why::JobDeleted && self.jobs.len() < limits::MEMBER_JOBS {
                let job = sighting(key.namespace().unwrap_or_default(), key.name(), None, verdict, message);
                self.jobs.insert(key.clone(), MemberJob { set, ..job });
            }
        }
        for (key, job) in &self.jobs {
            if members.verdict_of(key).is_none() {
                members.insert(key.clone(), "", "", deleted_after(job.failure.as_deref().unwrap_or_default()));
            }
        }
    }

    /// Replaces what `stored` has of this set.
    pub fn remember(&self, status: &Status, index: TargetIndex, stored: &mut Vec<MemberJob>) {
        if self.link_started == status.links[index.link].started_at {
            stored.retain(|job| job.set.map(usize::from) != Some(index.target));
            stored.extend(self.jobs.values().cloned());
        }
    }
}
