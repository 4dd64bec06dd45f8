//! Keeps an eye on what later links could otherwise miss: Jobs that a TTL deletes, and kinds that get removed.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    polling::{GLANCE_AGE, Poll, needs_polling},
    probe::{Probe, Sight, kind_key},
    scope::Scope,
};
use crate::{
    api::State,
    cluster::{Change, Resolution, Subscription},
};

const LOOKUP_GAP: Duration = Duration::from_secs(2);

pub struct Ahead {
    pub jobs: Vec<Probe>,
    /// Kinds that a later link wants absent, and that were served during this run.
    pub served_kinds: Vec<String>,
    /// When to look again for those that were not.
    next_lookup: Option<Instant>,
    poll: Poll,
}

impl Ahead {
    pub fn new(jobs: Vec<Probe>, served_kinds: Vec<String>) -> Self {
        Self { jobs, served_kinds, next_lookup: Some(Instant::now()), poll: Poll::default() }
    }

    pub fn next_poll(&mut self) -> Option<Instant> {
        self.poll.plan(&self.jobs).into_iter().chain(self.next_lookup).min()
    }

    /// No read goes on past `until`, so none holds up the current link's deadline.
    pub async fn follow(&mut self, scope: &Scope, current: usize, bell: &Arc<Notify>, until: Instant) {
        let polls = self.poll.fire(&scope.engine.polls);
        join_all(self.jobs.iter_mut().map(|probe| Box::pin(follow_job(scope, probe, bell, polls, until)))).await;
        if self.next_lookup.is_some_and(|due| due <= Instant::now()) {
            let found_all = timeout_at(until, Box::pin(self.look_up_kinds(scope, current))).await == Ok(true);
            self.next_lookup = (!found_all).then(|| Instant::now() + LOOKUP_GAP);
        }
    }

    async fn look_up_kinds(&mut self, scope: &Scope, current: usize) -> bool {
        let later = scope.spec.links[current + 1..].iter().flat_map(|link| &link.wait_for);
        let mut found_all = true;
        for target in later.filter(|target| target.state() == State::Absent && target.allow_unserved != Some(true)) {
            if self.served_kinds.contains(&kind_key(target)) {
                continue;
            }
            match scope.reader.resolve_cached(&target.api_version, &target.kind, GLANCE_AGE).await {
                Ok(Resolution::Served(_) | Resolution::OtherVersion(_)) => self.served_kinds.push(kind_key(target)),
                _ => found_all = false,
            }
        }
        found_all
    }
}

async fn follow_job(scope: &Scope, probe: &mut Probe, bell: &Arc<Notify>, polls: bool, until: Instant) {
    let mut must_read = polls && needs_polling(probe);
    loop {
        // A subscription that is behind survives the gap, and needs one more list.
        must_read |= probe.has_gap() && probe.subscription.is_some();
        if !std::mem::take(&mut must_read) {
            let changes = probe.subscription.as_ref().map(Subscription::take_changes);
            return take_in(scope, probe, changes.unwrap_or_default()).await;
        }
        let Ok((sight, job)) = timeout_at(until, Probe::fetch(scope, probe.slot)).await else {
            return bell.notify_one();
        };
        if let (Some(subscription), Sight::Listed(listing)) = (&mut probe.subscription, &sight) {
            let changes = subscription.advance_to(listing.version.unwrap_or_default());
            take_in(scope, probe, changes).await;
        }
        probe.settle(scope, sight, job).await;
        probe.subscribe(scope, bell);
    }
}

async fn take_in(scope: &Scope, probe: &mut Probe, changes: Vec<Change>) {
    match probe.judge(scope, changes).await {
        Ok(judged) => judged.into_iter().for_each(|change| probe.apply(scope, change)),
        Err(error) => probe.refuse(error),
    }
}
