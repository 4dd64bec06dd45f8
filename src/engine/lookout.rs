//! Observes the current link for the chain.

use std::{sync::Arc, time::Duration};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{sync::Notify, time::Instant};

use super::{
    ahead::Ahead,
    case, describe,
    job::is_named_job,
    polling::{GLANCE_AGE, Poll, needs_polling},
    probe::{Probe, Sight, kind_key},
    scope::Scope,
};
use crate::{
    api::State,
    chain::{Attempt, Holding, Observation, Remembered},
    cluster::{Change, ReadError, Subscription},
    diagnose::StuckLink,
};

/// Polls stand in for a watch only while they come at least this often.
const LONGEST_POLL_GAP: Duration = Duration::from_secs(10);
/// A read that takes longer may have begun on an access review that is now too old to reveal anything on.
const SLOW_READ: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Post {
    Open(Attempt),
    /// Only Jobs are followed, so that a retry finds their outcomes up to date.
    Stopped(Attempt),
}

pub struct Lookout {
    pub scope: Arc<Scope>,
    pub attempt: Attempt,
    pub post: Post,
    /// Rung by every watch.
    pub bell: Arc<Notify>,
    probes: Vec<Probe>,
    ahead: Ahead,
    poll: Poll,
    looked_at: Instant,
}

impl Lookout {
    /// Takes over the watches of `earlier`, which must be of the same run and the same viewer. `None` if there is
    /// nothing to watch.
    pub fn new(scope: Arc<Scope>, post: Post, remembered: &Remembered, earlier: Option<Self>) -> Option<Self> {
        let (Post::Open(attempt) | Post::Stopped(attempt)) = post;
        let (bell, mut kept) = earlier.map_or_else(Default::default, |it| {
            (it.bell, it.probes.into_iter().chain(it.ahead.jobs).collect::<Vec<_>>())
        });
        let mut probe_for = |slot| match kept.iter().position(|probe: &Probe| probe.slot == slot) {
            Some(index) => kept.swap_remove(index),
            None => Probe::new(&scope, slot, remembered),
        };
        let first_ahead = attempt.link + usize::from(post == Post::Open(attempt));
        let slots = |links: std::ops::Range<usize>| links.flat_map(|link| scope.slots(link));
        // A vector that is collected has room for four, and thousands are held at once.
        let probes = slots(attempt.link..first_ahead).map(&mut probe_for).collect::<Box<[_]>>().into_vec();
        let jobs = slots(first_ahead..scope.spec.links.len()).filter(|slot| is_named_job(scope.target(*slot)));
        let ahead = Ahead::new(jobs.map(probe_for).collect(), remembered.served_kinds.clone());
        let (poll, looked_at) = (Poll::default(), Instant::now());
        let has_work = !probes.is_empty() || !ahead.jobs.is_empty();
        has_work.then_some(Self { scope, attempt, post, bell, probes, ahead, poll, looked_at })
    }

    /// Reads all the link's targets. The changes that led up to the read come before it.
    pub async fn read(&mut self, verify_continuity: bool) -> Vec<Observation> {
        let (scope, began) = (self.scope.clone(), Timestamp::now());
        if verify_continuity {
            self.probes.iter_mut().for_each(|probe| probe.subscribe(&scope, &self.bell));
        }
        let mut observed = Vec::from_iter(self.note_look().filter(|_| verify_continuity));
        let fetched = join_all(self.probes.iter().map(|probe| Box::pin(fetch(&scope, probe)))).await;
        if verify_continuity {
            let subscriptions = self.probes.iter().filter_map(|probe| probe.subscription.as_ref());
            if try_join_all(subscriptions.map(|it| Box::pin(it.catch_up()))).await.is_err() {
                observed.push(Observation::Gap);
            }
        }
        for (index, (mut sight, job)) in fetched.into_iter().enumerate() {
            if let Sight::Listed(listing) = &sight
                && self.looked_at.elapsed() > SLOW_READ
                && let Err(error) = scope.reader.authorize(&listing.query).await
            {
                sight = Sight::Refused(error);
            }
            if self.probes[index].has_gap() {
                observed.push(Observation::Gap);
            }
            if let (Some(subscription), Sight::Listed(listing)) = (&mut self.probes[index].subscription, &sight) {
                let changes = subscription.advance_to(listing.version.unwrap_or_default());
                self.replay(index, changes, &mut observed).await;
            }
            let probe = &mut self.probes[index];
            let watched = probe.subscription.is_some().then(|| (holds(&scope, probe), probe.fingerprint()));
            probe.settle(&scope, sight, job).await;
            // A list that shows what the watch did not means a window opens late, or may have been broken unseen.
            let is_news = |(held, seen): (bool, _)| {
                (!held && holds(&scope, probe)) || (verify_continuity && seen != probe.fingerprint())
            };
            if watched.is_some_and(is_news) || probe.regains_watch(&scope).await {
                observed.push(Observation::Gap);
            }
        }
        let mut finding = describe::finding(&scope, &self.probes);
        let got_no_answer =
            |probe: &Probe| matches!(&probe.sight, Sight::Refused(ReadError::Api(e)) if e.is_unavailable());
        if let Holding::Unreadable { server_answers } = &mut finding.holding
            && self.probes.iter().any(got_no_answer)
        {
            *server_answers = Box::pin(scope.reader.server_answers()).await;
        }
        observed.push(Observation::Read { began, finding });
        observed
    }

    /// Opens the watches that are missing, and takes in what they have brought. Reads if a poll is due.
    pub async fn catch_changes(&mut self, verify_continuity: bool, until: Instant) -> Vec<Observation> {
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
        let polls = self.poll.fire(&self.scope.engine.polls);
        if must_read || (polls && !self.is_still_unserved().await) {
            observed.extend(Box::pin(self.read(verify_continuity && !must_read)).await);
        } else if polls {
            observed.extend(self.note_look().filter(|_| verify_continuity));
        }
        self.ahead.follow(&self.scope, self.attempt.link, &self.bell, until).await;
        observed
    }

    /// `remembered` with what has been seen since.
    pub fn update(&self, mut remembered: Remembered) -> Remembered {
        let probes = self.probes.iter().chain(&self.ahead.jobs);
        remembered.jobs = probes.filter_map(|probe| probe.job.as_ref()?.outcome.clone()).collect();
        let served = self.probes.iter().filter(|probe| probe.seen_served).map(|probe| self.scope.target(probe.slot));
        let served = served.filter(|target| target.state() == State::Absent).map(kind_key);
        for kind in served.chain(self.ahead.served_kinds.iter().cloned()) {
            if !remembered.served_kinds.contains(&kind) {
                remembered.served_kinds.push(kind);
            }
        }
        remembered
    }

    pub fn next_poll(&mut self) -> Option<Instant> {
        self.poll.plan(&self.probes).into_iter().chain(self.ahead.next_poll()).min()
    }

    pub fn has_lost_sight(&self) -> bool {
        self.probes.iter().any(|probe| matches!(probe.sight, Sight::Unread))
    }

    pub fn case(&self) -> StuckLink {
        case::of(&self.scope, self.attempt.link, &self.probes)
    }

    /// Every change counts, since one that does not hold breaks a stability window however briefly it lasts.
    async fn replay(&mut self, index: usize, changes: Vec<Change>, observed: &mut Vec<Observation>) {
        if changes.is_empty() {
            return;
        }
        let is_late = changes.iter().any(|change| change.is_late);
        match Box::pin(self.probes[index].judge(&self.scope, changes)).await {
            Ok(judged) => judged.into_iter().for_each(|change| {
                let probe = &mut self.probes[index];
                let may_open_late = is_late && !holds(&self.scope, probe);
                probe.apply(&self.scope, change);
                // The window should have opened earlier, and the time lost is the operator's.
                if may_open_late && holds(&self.scope, probe) {
                    observed.push(Observation::Gap);
                }
                self.report_change(observed);
            }),
            Err(error) => {
                self.probes[index].refuse(error);
                self.report_change(observed);
            }
        }
    }

    fn report_change(&self, observed: &mut Vec<Observation>) {
        if self.has_lost_sight() {
            return;
        }
        let finding = describe::finding(&self.scope, &self.probes);
        observed.pop_if(|last| matches!(last, Observation::Change(last) if last.holding == finding.holding));
        observed.push(Observation::Change(finding));
    }

    /// Gives a gap if a target that only polls cover has been out of sight for too long.
    fn note_look(&mut self) -> Option<Observation> {
        let away = std::mem::replace(&mut self.looked_at, Instant::now()).elapsed();
        let is_polled = self.probes.iter().any(|probe| probe.subscription.is_none());
        (is_polled && away > LONGEST_POLL_GAP).then_some(Observation::Gap)
    }

    /// Whether the only reason to poll is kinds that shared discovery still shows as they were.
    async fn is_still_unserved(&self) -> bool {
        for probe in self.probes.iter().filter(|probe| needs_polling(probe)) {
            let (Sight::Unserved(known), target) = (&probe.sight, self.scope.target(probe.slot)) else { return false };
            if self.scope.reader.resolve_cached(&target.api_version, &target.kind, GLANCE_AGE).await.as_ref()
                != Ok(known)
            {
                return false;
            }
        }
        true
    }
}

async fn fetch(scope: &Scope, probe: &Probe) -> (Sight, Option<Arc<Value>>) {
    match Probe::fetch(scope, probe.slot).await {
        (sight @ Sight::Listed(_), None) => {
            (probe.vouch_for_memory().await.map_or_else(|error| Sight::Refused(error.into()), |()| sight), None)
        }
        fetched => fetched,
    }
}

fn holds(scope: &Scope, probe: &Probe) -> bool {
    describe::seen(scope, probe).trouble.is_none()
}
