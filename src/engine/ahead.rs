//! Keeps an eye on what later links could otherwise miss: Jobs that a TTL deletes, and kinds that get removed.

use std::sync::Arc;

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

pub struct Ahead {
    pub jobs: Vec<Probe>,
    /// Kinds that a later link wants absent, and that were served during this link.
    pub served_kinds: Vec<String>,
    looked_up_kinds: bool,
    poll: Poll,
}

impl Ahead {
    pub fn new(jobs: Vec<Probe>) -> Self {
        Self { jobs, served_kinds: Vec::new(), looked_up_kinds: false, poll: Poll::default() }
    }

    pub fn next_poll(&mut self) -> Option<Instant> {
        self.poll.plan(&self.jobs)
    }

    /// No read goes on past `until`, so none holds up the current link's deadline.
    pub async fn follow(&mut self, scope: &Scope, current: usize, bell: &Arc<Notify>, until: Instant) {
        let polls = self.poll.fire(&scope.engine.polls);
        join_all(self.jobs.iter_mut().map(|probe| Box::pin(follow_job(scope, probe, bell, polls, until)))).await;
        if !self.looked_up_kinds {
            self.looked_up_kinds = timeout_at(until, Box::pin(self.look_up_kinds(scope, current))).await.is_ok();
        }
    }

    async fn look_up_kinds(&mut self, scope: &Scope, current: usize) {
        let later = scope.spec.links[current + 1..].iter().flat_map(|link| &link.wait_for);
        for target in later.filter(|target| target.state() == State::Absent) {
            let found = scope.reader.glance(&target.api_version, &target.kind, GLANCE_AGE).await;
            if matches!(found, Ok(Resolution::Served(_) | Resolution::OtherVersion(_))) {
                self.served_kinds.push(kind_key(target));
            }
        }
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
