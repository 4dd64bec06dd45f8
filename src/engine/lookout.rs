//! Observes the current link for the chain, and keeps an eye on what later links could otherwise miss.

use std::{sync::Arc, time::Duration};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use tokio::{sync::Notify, time::Instant};

use super::{
    describe,
    job::is_named_job,
    polling::{Poll, needs_polling},
    probe::{Probe, Sight, kind_key},
    scope::Scope,
};
use crate::{
    api::State,
    chain::{Attempt, Holding, Notes, Observation},
    cluster::{ApiError, Change, ReadError, Resolution, Subscription},
    diagnose::Case,
};

/// How old shared discovery may be when it decides nothing.
const GLANCE_AGE: Duration = Duration::from_secs(1);

pub struct Lookout {
    pub scope: Arc<Scope>,
    pub attempt: Attempt,
    /// Rung by every watch.
    pub bell: Arc<Notify>,
    probes: Vec<Probe>,
    /// Later links' Jobs, which their TTL may delete before their turn.
    jobs_ahead: Vec<Probe>,
    /// Whether the kinds that later links want absent were looked up during this link.
    noted_kinds: bool,
    poll: Poll,
    poll_ahead: Poll,
}

impl Lookout {
    /// Takes over the watches of `earlier`, which must be of the same run and the same viewer.
    pub fn new(scope: Arc<Scope>, attempt: Attempt, notes: &Notes, earlier: Option<Self>) -> Self {
        let (bell, mut kept) = earlier.map_or_else(Default::default, |it| {
            (it.bell, it.probes.into_iter().chain(it.jobs_ahead).collect::<Vec<_>>())
        });
        let mut probe_for = |slot| match kept.iter().position(|probe: &Probe| probe.slot == slot) {
            Some(index) => kept.swap_remove(index),
            None => Probe::new(&scope, slot, notes),
        };
        let probes = scope.slots(attempt.link).map(&mut probe_for).collect();
        let later = (attempt.link + 1..scope.spec.links.len()).flat_map(|link| scope.slots(link));
        let jobs_ahead = later.filter(|slot| is_named_job(scope.target(*slot))).map(probe_for).collect();
        Self {
            scope,
            attempt,
            bell,
            probes,
            jobs_ahead,
            noted_kinds: false,
            poll: Poll::default(),
            poll_ahead: Poll::default(),
        }
    }

    /// Reads all the link's targets. The changes that led up to the read come before it.
    pub async fn read(&mut self, vouch: bool) -> Vec<Observation> {
        let (scope, began) = (self.scope.clone(), Timestamp::now());
        let mut fetched = join_all(self.probes.iter().map(|probe| Box::pin(Probe::fetch(&scope, probe.slot)))).await;
        let mut observed = Vec::new();
        if vouch {
            let subscriptions = self.probes.iter().filter_map(|probe| probe.subscription.as_ref());
            if try_join_all(subscriptions.map(|it| Box::pin(it.catch_up()))).await.is_err() {
                observed.push(Observation::Gap);
            }
        }
        for (index, (sight, job)) in fetched.drain(..).enumerate() {
            if self.probes[index].has_gap() {
                observed.push(Observation::Gap);
            }
            if let (Some(subscription), Sight::Listed(listing)) = (&mut self.probes[index].subscription, &sight) {
                let changes = subscription.advance_to(listing.version.unwrap_or_default());
                self.replay(index, changes, &mut observed).await;
            }
            let probe = &mut self.probes[index];
            let watched = probe.subscription.is_some().then(|| describe::seen(&scope, probe).trouble.is_none());
            probe.settle(&scope, sight, job).await;
            // The watch is behind, so the time that it would have counted is the operator's loss.
            if watched == Some(false) && describe::seen(&scope, probe).trouble.is_none() {
                observed.push(Observation::Gap);
            }
        }
        let mut finding = describe::finding(&scope, &self.probes);
        let got_no_answer = |probe: &Probe| {
            matches!(probe.sight, Sight::Refused(ReadError::Api(ApiError::Unreachable(_) | ApiError::TimedOut(_))))
        };
        if let Holding::Unreadable { server_answers } = &mut finding.holding
            && self.probes.iter().any(got_no_answer)
        {
            *server_answers = Box::pin(scope.reader.server_answers()).await;
        }
        observed.push(Observation::Read { began, finding });
        observed
    }

    /// Opens the watches that are missing, and takes in what they have brought. Reads if a poll is due.
    pub async fn catch_changes(&mut self, vouch: bool) -> Vec<Observation> {
        let (mut observed, mut must_read) = (Vec::new(), false);
        for index in 0..self.probes.len() {
            let probe = &mut self.probes[index];
            probe.subscribe(&self.scope, &self.bell);
            if probe.has_gap() {
                observed.push(Observation::Gap);
                must_read |= probe.subscription.is_some();
            } else if let Some(changes) = probe.subscription.as_ref().map(Subscription::take_changes) {
                self.replay(index, changes, &mut observed).await;
            }
        }
        if must_read || (self.poll.fire(&self.scope.engine.polls) && !self.is_still_unserved().await) {
            observed.extend(Box::pin(self.read(vouch && !must_read)).await);
        }
        observed
    }

    /// Follows later links' Jobs and kinds. It loses nothing if it is cancelled while it reads.
    pub async fn look_ahead(&mut self, notes: &mut Notes) {
        let (scope, polls) = (&*self.scope, self.poll_ahead.fire(&self.scope.engine.polls));
        join_all(self.jobs_ahead.iter_mut().map(|probe| Box::pin(follow_job(scope, probe, &self.bell, polls)))).await;
        if std::mem::replace(&mut self.noted_kinds, true) {
            return;
        }
        let later = scope.spec.links[self.attempt.link + 1..].iter().flat_map(|link| &link.wait_for);
        for target in later.filter(|target| target.state() == State::Absent) {
            if !notes.served_kinds.contains(&kind_key(target))
                && let Ok(Resolution::Served(_) | Resolution::OtherVersion(_)) =
                    scope.reader.glance(&target.api_version, &target.kind, GLANCE_AGE).await
            {
                notes.served_kinds.push(kind_key(target));
            }
        }
    }

    /// Adds what a restart must not lose.
    pub fn take_notes(&self, notes: &mut Notes) {
        notes.jobs = self
            .probes
            .iter()
            .chain(&self.jobs_ahead)
            .filter_map(|probe| probe.job.as_ref()?.outcome.clone())
            .collect();
        for probe in self.probes.iter().filter(|probe| probe.seen_served) {
            let target = self.scope.target(probe.slot);
            if target.state() == State::Absent && !notes.served_kinds.contains(&kind_key(target)) {
                notes.served_kinds.push(kind_key(target));
            }
        }
    }

    pub fn next_poll(&mut self) -> Option<Instant> {
        self.poll.plan(&self.probes).into_iter().chain(self.poll_ahead.plan(&self.jobs_ahead)).min()
    }

    pub fn case(&self) -> Case {
        describe::case(&self.scope, self.attempt.link, &self.probes)
    }

    /// Every change counts, since one that does not hold breaks a stability window however briefly it lasts.
    async fn replay(&mut self, index: usize, changes: Vec<Change>, observed: &mut Vec<Observation>) {
        if changes.is_empty() {
            return;
        }
        match Box::pin(self.probes[index].judge(&self.scope, changes)).await {
            Ok(judged) => judged.into_iter().for_each(|change| {
                self.probes[index].apply(&self.scope, change);
                self.report_change(observed);
            }),
            Err(error) => {
                self.probes[index].refuse(error);
                self.report_change(observed);
            }
        }
    }

    fn report_change(&self, observed: &mut Vec<Observation>) {
        if self.probes.iter().any(|probe| matches!(probe.sight, Sight::Unread)) {
            return;
        }
        let finding = describe::finding(&self.scope, &self.probes);
        observed.pop_if(|last| matches!(last, Observation::Change(last) if last.holding == finding.holding));
        observed.push(Observation::Change(finding));
    }

    /// Whether the only reason to poll is kinds that shared discovery still shows as they were.
    async fn is_still_unserved(&self) -> bool {
        for probe in self.probes.iter().filter(|probe| needs_polling(probe)) {
            let (Sight::Unserved(known), target) = (&probe.sight, self.scope.target(probe.slot)) else { return false };
            if self.scope.reader.glance(&target.api_version, &target.kind, GLANCE_AGE).await.as_ref() != Ok(known) {
                return false;
            }
        }
        true
    }
}

async fn follow_job(scope: &Scope, probe: &mut Probe, bell: &Arc<Notify>, polls: bool) {
    let mut must_read = polls && needs_polling(probe);
    // Twice at most: a new subscription may find the shared watch past its list.
    for _ in 0..2 {
        if let Some(changes) = probe.subscription.as_ref().map(Subscription::take_changes) {
            match probe.judge(scope, changes).await {
                Ok(judged) => judged.into_iter().for_each(|change| probe.apply(scope, change)),
                Err(error) => probe.refuse(error),
            }
        }
        if (probe.has_gap() && probe.subscription.is_some()) || std::mem::take(&mut must_read) {
            let (sight, job) = Probe::fetch(scope, probe.slot).await;
            if let (Some(subscription), Sight::Listed(listing)) = (&mut probe.subscription, &sight) {
                let changes = subscription.advance_to(listing.version.unwrap_or_default());
                probe.judge(scope, changes).await.into_iter().flatten().for_each(|change| probe.apply(scope, change));
            }
            probe.settle(scope, sight, job).await;
            probe.subscribe(scope, bell);
        }
    }
}
