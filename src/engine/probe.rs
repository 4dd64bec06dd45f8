//! Keeps one target in sight, by lists and by the changes between them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Notify;

use super::{
    job::{JobRecord, is_named_job},
    members::{Key, Members},
    scope::{Scope, Slot},
};
use crate::{
    api::{State, Target, limits},
    chain::Remembered,
    cluster::{ApiError, Change, Filter, Query, ReadError, Resolution, Resource, Subscription, WatchLoss},
    health::Membership,
};

pub enum Sight {
    Unread,
    Listed(Listing),
    /// Any resolution but `Served`.
    Unserved(Resolution),
    Refused(ReadError),
}

pub struct Listing {
    pub query: Query,
    /// `None` if no watch can start from it.
    pub version: Option<u64>,
    pub members: Members,
}

/// A change to one object, judged. `None` takes it out of the target.
pub struct Judged(Arc<Value>, Option<Membership>);

pub struct Probe {
    pub slot: Slot,
    pub sight: Sight,
    pub subscription: Option<Subscription>,
    /// The server refused the watch.
    pub unwatchable: bool,
    /// The kind was served at some point in this run.
    pub seen_served: bool,
    pub job: Option<Box<JobRecord>>,
}

/// How `status.servedKinds` names a target's kind.
pub fn kind_key(target: &Target) -> String {
    format!("{}.{}", target.kind, target.group()).trim_end_matches('.').to_owned()
}

impl Probe {
    pub fn new(scope: &Scope, slot: Slot, remembered: &Remembered) -> Self {
        let (target, link) = (scope.target(slot), &scope.spec.links[slot.link].name);
        let outcome = remembered.jobs.iter().find(|job| job.link == *link && usize::from(job.target) == slot.target);
        let job = is_named_job(target).then(|| Box::new(JobRecord::restored(outcome.cloned())));
        let seen_served = remembered.served_kinds.contains(&kind_key(target));
        Self { slot, sight: Sight::Unread, subscription: None, unwatchable: false, seen_served, job }
    }

    /// A consistent read, which is not adopted until `settle`. A named Job's object comes with it.
    pub async fn fetch(scope: &Scope, slot: Slot) -> (Sight, Option<Arc<Value>>) {
        let mut job = None;
        let mut sight = look(scope, slot, &mut job).await;
        // The resource has gone since it was discovered, or the list expired between two pages.
        if matches!(&sight, Err(ReadError::Api(error)) if matches!(error.code(), Some(404 | 410))) {
            sight = look(scope, slot, &mut job).await;
        }
        (sight.unwrap_or_else(Sight::Refused), job)
    }

    /// Adopts what `fetch` gave.
    pub async fn settle(&mut self, scope: &Scope, mut sight: Sight, job: Option<Arc<Value>>) {
        if let Sight::Listed(listing) = &mut sight {
            self.seen_served = true;
            if let Err(error) = self.settle_job(scope, listing, job).await {
                return self.refuse(error.into());
            }
            if let Sight::Listed(earlier) = &self.sight {
                listing.members.succeed(&earlier.members);
            }
        }
        let watchable = match &sight {
            Sight::Listed(Listing { query, version: Some(_), .. }) => Some(query),
            _ => None,
        };
        self.subscription = self.subscription.take().filter(|subscription| Some(subscription.query()) == watchable);
        self.sight = sight;
    }

    pub fn fingerprint(&self) -> Option<u64> {
        if let Sight::Listed(listing) = &self.sight { Some(listing.members.fingerprint) } else { None }
    }

    pub fn refuse(&mut self, error: ReadError) {
        (self.sight, self.subscription) = (Sight::Refused(error), None);
    }

    pub fn subscribe(&mut self, scope: &Scope, bell: &Arc<Notify>) {
        if let (None, Sight::Listed(Listing { query, version: Some(version), .. })) = (&self.subscription, &self.sight)
            && !self.unwatchable
        {
            self.subscription = Some(scope.reader.subscribe(query, *version, bell));
        }
    }

    /// A Job that is gone is judged from memory, which is stale if another took its name behind a dead watch.
    pub async fn vouch_for_memory(&self) -> Result<(), ApiError> {
        match (&self.job, &self.subscription) {
            (Some(record), Some(subscription)) if !record.is_empty() => Box::pin(subscription.catch_up()).await,
            _ => Ok(()),
        }
    }

    /// Says whether a watch that was refused is allowed after all. Polls are then no longer good enough.
    pub async fn regains_watch(&mut self, scope: &Scope) -> bool {
        let Sight::Listed(Listing { query, version: Some(version), .. }) = &self.sight else { return false };
        let regains = self.unwatchable && Box::pin(scope.reader.can_watch(query, *version)).await;
        self.unwatchable &= !regains;
        regains
    }

    /// Says whether the watch missed changes, in which case the target must be read again.
    pub fn has_gap(&mut self) -> bool {
        let Some(subscription) = &self.subscription else { return false };
        let Some(loss) = subscription.loss() else { return subscription.is_behind() };
        (self.unwatchable, self.subscription, self.sight) = (loss == WatchLoss::Unwatchable, None, Sight::Unread);
        true
    }

    /// Judges changes from the watch, for `apply` to take one at a time.
    pub async fn judge(&mut self, scope: &Scope, changes: Vec<Change>) -> Result<Vec<Judged>, ReadError> {
        let Sight::Listed(listing) = &self.sight else { return Ok(Vec::new()) };
        // A shared watch also brings its other subscribers' objects, which must not wake an idle gate's reviews.
        if changes.iter().all(|change| change.gone && !listing.members.contains(&Key::of(&change.object))) {
            return Ok(Vec::new());
        }
        scope.reader.authorize(&listing.query).await?;
        let states = changes.into_iter().map(|Change { object, gone, .. }| match (&mut self.job, gone) {
            (None, _) => (object, gone),
            (Some(job), false) => (job.present(object), false),
            (Some(job), true) => {
                job.absent(Some(&object), Timestamp::now()).map_or((object, true), |kept| (kept, false))
            }
        });
        let states: Vec<_> = states.collect();
        let present: Vec<_> = states.iter().filter(|(_, gone)| !gone).map(|(object, _)| object.clone()).collect();
        let mut memberships = scope.judge(self.slot, &listing.query.resource, &present).await?.into_iter();
        Ok(states
            .into_iter()
            .map(|(object, gone)| Judged(object, if gone { None } else { memberships.next() }))
            .collect())
    }

    pub fn apply(&mut self, scope: &Scope, Judged(object, membership): Judged) {
        let Sight::Listed(listing) = &mut self.sight else { return };
        if let (Some(job), Some(membership)) = (&mut self.job, &membership) {
            job.judged(scope, self.slot, &object, membership);
        }
        listing.members.put(&object, membership.unwrap_or(Membership::Excluded));
    }

    async fn settle_job(
        &mut self,
        scope: &Scope,
        listing: &mut Listing,
        listed: Option<Arc<Value>>,
    ) -> Result<(), ApiError> {
        let Some(record) = &mut self.job else { return Ok(()) };
        let object = match listed {
            Some(job) => Some(record.present(job)),
            None => record.absent(None, Timestamp::now()),
        };
        if let Some(job) = object {
            for membership in scope.judge(self.slot, &listing.query.resource, std::slice::from_ref(&job)).await? {
                record.judged(scope, self.slot, &job, &membership);
                listing.members.put(&job, membership);
            }
        } else if let Some((uid, judgement)) = record.recalled() {
            let query = &listing.query;
            let key = Key::new(query.namespace.as_deref().unwrap_or_default(), query.name().unwrap_or_default());
            listing.members.insert(key, uid, "", judgement);
        }
        Ok(())
    }
}

async fn look(scope: &Scope, slot: Slot, job: &mut Option<Arc<Value>>) -> Result<Sight, ReadError> {
    let target = scope.target(slot);
    let wants_absence = target.state() == State::Absent;
    let resource = match scope.reader.resolve(&target.api_version, &target.kind).await? {
        Resolution::Served(resource) => resource,
        Resolution::OtherVersion(resource) if wants_absence => resource,
        other => return scope.reader.authorize_principal().await.map(|()| Sight::Unserved(other)),
    };
    let (listing, listed) = list(scope, slot, resource.clone(), job).await?;
    if wants_absence && listed == 0 {
        for other in scope.reader.other_versions(&resource).await? {
            let (elsewhere, _) = list(scope, slot, other, job).await?;
            if elsewhere.members.count() > 0 {
                return Ok(Sight::Listed(elsewhere));
            }
        }
    }
    Ok(Sight::Listed(listing))
}

/// Also gives the number of objects listed, members or not.
async fn list(
    scope: &Scope,
    slot: Slot,
    resource: Arc<Resource>,
    job: &mut Option<Arc<Value>>,
) -> Result<(Listing, usize), ReadError> {
    let target = scope.target(slot);
    let filter = match (&target.name, &target.selector) {
        (Some(name), _) => Filter::Name(name.clone()),
        (None, Some(selector)) => Filter::Labels(selector.as_ref().clone()),
        (None, None) => Filter::All,
    };
    let query = Query::new(resource, target.namespace_or(&scope.gate.namespace), filter);
    let (mut members, mut listed) = (Members::default(), 0);
    let read = async {
        let mut pages = scope.reader.list(&query).await?;
        while let Some(mut objects) = pages.next().await? {
            listed += objects.len();
            if is_named_job(target) {
                *job = objects.pop().or(job.take());
            }
            for (object, membership) in objects.iter().zip(scope.judge(slot, &query.resource, &objects).await?) {
                members.put(object, membership);
            }
            if members.count() > limits::SET_MEMBERS {
                // The rest is unread, so no watch may build on it.
                return Ok(None);
            }
        }
        // A long list can outlast the review that allowed it.
        scope.reader.authorize(&query).await?;
        Ok(pages.version().filter(|_| query.resource.watchable))
    };
    match Box::pin(read).await {
        Ok(version) => Ok((Listing { query, version, members }, listed)),
        Err(error) => Err(Box::pin(scope.reader.explain(&query, error)).await),
    }
}
