//! Observes an object or a set: by a list, then by a watch from that list, and by polls where no watch will do.
//!
//! `fetch` lists and judges, `relist` takes such a list in, and `changes` applies what the watch brings. `served` waits
//! for a kind that the cluster lacks. `job` and `job_record` keep the outcome of a named Job past its TTL.

mod changes;
mod fetch;
mod job;
mod job_record;
mod relist;
mod served;

use std::{sync::Arc, time::Duration};

pub use fetch::Fetcher;
use jiff::Timestamp;
use job::FollowedJob;
use served::KindWatch;
use tokio::time::{Instant, timeout_at};

use super::{
    GateContext, Observers, Update,
    poll::{PollRate, PollTimer},
};
use crate::{
    api::{JobOutcome, State, Target, TargetIndex},
    chain::{Remembered, as_stored},
    cluster::{ListVersion, Reader, Resolution, Subscription},
    concurrency::Charge,
    evaluate::{
        Listing, Members, Reading, TargetState, VersionRange,
        install::{EndedJobs, JobEvents, Roster},
    },
    graph::{Edge, Relation},
    health::Tracking,
    projects,
};

/// How old discovery may be when looking ahead.
const LOOKAHEAD_DISCOVERY_AGE: Duration = Duration::from_secs(1);

/// A Job's TTL may delete it before its link starts. A kind that should be absent may be removed by then, and would
/// look like a typo.
pub fn needs_lookahead(target: &Target) -> bool {
    target.awaits_jobs() || (target.state() == State::Absent && target.allow_unserved != Some(true))
}

/// What tells of changes since the last list.
enum Coverage {
    /// Nothing, so it is polled.
    None,
    /// A watch can start from here. That is put off until the link has to wait.
    Listed(Box<ListVersion>),
    Watch(Subscription),
    /// The kind is not served.
    Discovery(KindWatch),
}

/// One of `Observer`'s two ways to take a look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Read,
    Refresh,
}

/// Objects that a target leads to.
struct Scope {
    edge: Edge,
    /// Names them, as a gate would.
    target: Target,
    /// For an edge that names members.
    roster: Option<Roster>,
    /// Only their versions matter. An object that is deleted stays, so that one that came and went is noticed.
    is_for_versions: bool,
    /// The resource version at which a watch last brought a new one.
    last_arrival: Option<u64>,
}

pub struct ObjectObserver {
    shared: Arc<Observers>,
    reader: Reader,
    index: TargetIndex,
    /// Set if it observes other objects for the sake of the target at `index`.
    scope: Option<Box<Scope>>,
    /// `None` until the first read.
    reading: Option<Reading>,
    /// Of the last list.
    versions: VersionRange,
    /// For the memory that the members of a set take.
    charge: Option<Charge>,
    coverage: Coverage,
    poll: PollTimer,
    /// When it was last known to be up to date, if it is not watched.
    looked_at: Instant,
    /// The server refused the watch.
    is_unwatchable: bool,
    /// The kind was served at some point in this run.
    was_served: bool,
    job: Option<Box<FollowedJob>>,
    /// Only for a set of Jobs.
    ended_jobs: Option<Box<EndedJobs>>,
    /// If the last list lacked Jobs that an earlier run had.
    job_events: Option<Box<JobEvents>>,
}

impl ObjectObserver {
    pub fn new(shared: Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
        let target = gate.spec.target(index);
        let charge = || shared.member_budget.account(&gate.gate.namespace).charge();
        let job = target.is_named_job().then(|| Box::new(FollowedJob::restored(gate, index, charge())));
        let was_served = gate.status.served_kinds.contains(&target.group_kind());
        let ended_jobs = target.is_set_of_jobs().then(Box::default);
        Self { was_served, job, ended_jobs, ..Self::unread(shared.reader(gate), shared, index) }
    }

    pub fn of_edge(shared: Arc<Observers>, gate: &GateContext, index: TargetIndex, edge: Edge) -> Self {
        let install = gate.spec.target(index);
        let roster = Roster::new(&edge, install, &gate.status);
        // What is excepted is already left out of the edges that name their objects.
        let except = install.except.as_ref().filter(|_| edge.relation == Relation::Owns).cloned();
        let target = Target { except, ..edge.target() };
        let scope = Some(Box::new(Scope { target, edge, roster, is_for_versions: false, last_arrival: None }));
        Self { scope, ..Self::unread(shared.reader(gate), shared, index) }
    }

    /// For the versions of the objects that the target at `index` names through `edge`.
    pub fn of_versions(shared: Arc<Observers>, gate: &GateContext, index: TargetIndex, edge: Edge) -> Self {
        let own = gate.spec.target(index);
        let target = match edge.relation {
            Relation::Target => Target {
                filter: own.filter.clone(),
                all_namespaces: own.all_namespaces,
                // The verdict on these can show that a new version is coming.
                state: (!own.is_named_gate() && projects::applier(edge.to.group_kind()).is_none())
                    .then_some(State::Exists),
                ..edge.target()
            },
            _ => Target { state: Some(State::Exists), ..edge.target() },
        };
        let scope = Some(Box::new(Scope { target, edge, roster: None, is_for_versions: true, last_arrival: None }));
        Self { scope, ..Self::unread(shared.reader(gate), shared, index) }
    }

    pub fn listing(&self, edge: Edge) -> Listing {
        let last_arrival = self.scope.as_ref().and_then(|scope| scope.last_arrival);
        Listing { last_arrival, ..Listing::of(edge, self.reading.as_ref()) }
    }

    pub fn job_events(&self) -> Option<&JobEvents> {
        self.job_events.as_deref()
    }

    pub fn edge(&self) -> Option<&Edge> {
        self.scope.as_ref().map(|scope| &scope.edge)
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// What the objects are listed as, and what that last gave.
    pub fn reading<'a>(&'a self, gate: &'a GateContext) -> Option<(&'a Target, &'a Reading)> {
        Some((self.target(gate), self.reading.as_ref()?))
    }

    pub fn members(&self) -> Option<&Members> {
        if let Some(Reading::Listed { members, .. }) = &self.reading { Some(members) } else { None }
    }

    fn unread(reader: Reader, shared: Arc<Observers>, index: TargetIndex) -> Self {
        let mut poll = PollTimer::default();
        poll.make_due();
        Self {
            reader,
            shared,
            index,
            scope: None,
            reading: None,
            versions: VersionRange::ANY,
            charge: None,
            coverage: Coverage::None,
            poll,
            looked_at: Instant::now(),
            is_unwatchable: false,
            was_served: false,
            job: None,
            ended_jobs: None,
            job_events: None,
        }
    }

    fn target<'a>(&'a self, gate: &'a GateContext) -> &'a Target {
        self.scope.as_ref().map_or_else(|| gate.spec.target(self.index), |scope| &scope.target)
    }

    fn fetcher<'a>(&'a self, gate: &'a GateContext) -> Fetcher<'a> {
        let (link, own) = (&gate.spec.links[self.index.link], gate.spec.target(self.index));
        let is_for_versions = self.scope.as_ref().is_some_and(|scope| scope.is_for_versions);
        let is_own = self.edge().is_none_or(|edge| match edge.relation {
            Relation::Applied { .. } => own.objects.is_some(),
            Relation::Target | Relation::RecordedIn => true,
            _ => false,
        });
        Fetcher {
            reader: &self.reader,
            shared: &self.shared,
            gate,
            target: self.target(gate),
            tracking: if is_for_versions { Tracking::default() } else { Tracking::of(&gate.spec, link) },
            has_versions: is_own && own.has_version() && gate.spec.follows(link),
            scope: self.scope.as_deref(),
            charge: self.charge.as_ref(),
        }
    }

    fn state(&self, gate: &GateContext) -> TargetState {
        self.reading.as_ref().map_or_else(TargetState::unread, |it| it.state(self.target(gate)))
    }

    fn subscribe(&mut self) {
        if let Coverage::Listed(list) = &self.coverage {
            self.coverage = Coverage::Watch(self.reader.subscribe(list));
        }
    }

    fn start_poll(&mut self, longest_wait_seconds: u64, shortest_wait: Option<Duration>, is_rate_limited: bool) {
        let rate = PollRate { longest_wait: Duration::from_secs(longest_wait_seconds), shortest_wait, is_rate_limited };
        self.poll.start(rate, &self.shared.polls, self.reader.tenant());
    }

    /// Takes in the watch's changes, and lists again if that is due. A list that is not done by `until` stays due.
    async fn catch_up(&mut self, gate: &GateContext, is_window_open: bool, until: Option<Instant>) -> Vec<Update> {
        let mut updates = Vec::new();
        self.subscribe();
        self.take_changes(gate, None, &mut updates).await;
        // A retry makes the gate wait again.
        if self.job.is_some() && !self.poll.is_set() {
            self.plan_poll_of_members(gate);
        }
        if self.poll.take_due() {
            let lister = self.fetcher(gate);
            let list = Box::pin(lister.fetch());
            let fetched = if let Some(until) = until { timeout_at(until, list).await.ok() } else { Some(list.await) };
            match fetched {
                Some(fetched) => Box::pin(self.adopt(gate, fetched, is_window_open, &mut updates)).await,
                None => self.poll.make_due(),
            }
        }
        updates
    }

    /// Finds out whether the kind is served, which is all that an Absent target needs to know ahead of its link.
    async fn look_up_kind(&mut self, target: &Target, until: Instant) {
        if !self.poll.take_due() || self.was_served {
            return;
        }
        let lookup = self.reader.resolve_cached(&target.api_version, &target.kind, LOOKAHEAD_DISCOVERY_AGE);
        match timeout_at(until, lookup).await {
            Ok(Ok(Resolution::Served(_) | Resolution::OtherVersion(_))) => self.was_served = true,
            Ok(Ok(other)) => {
                self.coverage = Coverage::Discovery(KindWatch::start(self.reader.clone(), target, other));
            }
            Ok(Err(error)) => self.start_poll(2, error.retry_after(), true),
            Err(_) => self.poll.make_due(),
        }
    }

    /// As `Observer::read` or `Observer::refresh`. The first look is always a read.
    pub async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        if look == Look::Refresh && self.reading.is_some() {
            return Box::pin(self.catch_up(gate, is_window_open, None)).await;
        }
        if is_window_open {
            self.subscribe();
        }
        let mut updates = Vec::new();
        let fetched = Box::pin(self.fetcher(gate).fetch()).await;
        if is_window_open {
            Box::pin(self.verify_continuity(&mut updates)).await;
        }
        Box::pin(self.adopt(gate, fetched, is_window_open, &mut updates)).await;
        updates
    }

    /// Returns when `look` or `look_ahead` has something to do. Cancel-safe.
    pub async fn changed(&mut self) {
        self.subscribe();
        match &mut self.coverage {
            Coverage::Watch(subscription) => tokio::select! {
                () = subscription.changed() => {}
                () = self.poll.due() => {}
            },
            Coverage::Discovery(watch) => {
                watch.changed().await;
                self.looked_at = watch.confirmed_at();
                self.coverage = Coverage::None;
                self.start_poll(0, None, true);
                self.poll.due().await;
            }
            Coverage::None | Coverage::Listed(_) => self.poll.due().await,
        }
    }

    pub async fn look_ahead(&mut self, gate: &GateContext, until: Instant) {
        if self.job.is_some() || self.ended_jobs.is_some() {
            self.catch_up(gate, false, Some(until)).await;
        } else {
            self.look_up_kind(gate.spec.target(self.index), until).await;
        }
    }

    pub fn take_charge(&mut self) -> Option<Charge> {
        self.charge.take()
    }

    /// Drops what it has read, so that the next look reads it again.
    pub fn forget(&mut self) {
        (self.reading, self.coverage) = (None, Coverage::None);
    }

    pub fn resource_versions(&self) -> VersionRange {
        if self.members().is_some() { self.versions } else { VersionRange::ANY }
    }

    pub fn remember(&self, gate: &GateContext, remembered: &mut Remembered) {
        if let Some(job) = &self.job {
            job.remember(remembered);
        }
        if let Some(roster) = self.scope.as_ref().and_then(|scope| scope.roster.as_ref()) {
            roster.remember(&mut remembered.member_jobs);
        }
        if let Some(ended) = &self.ended_jobs {
            ended.remember(&gate.status, self.index, &mut remembered.member_jobs);
        }
        let target = gate.spec.target(self.index);
        // What is left of a set of Jobs once they are gone is how it was last seen.
        let is_kept = self.scope.is_none() && target.is_set_of_jobs() && gate.status.trigger.is_some();
        // Before the link starts, only a failure says anything of how the set will end.
        let has_started = gate.status.links[self.index.link].started_at.is_some();
        if is_kept && self.members().is_some_and(|it| if has_started { it.count() > 0 } else { it.failed() > 0 }) {
            let is_own = |it: &JobOutcome| it.is_of(&gate.spec, self.index);
            if !self.state(gate).is_ready() {
                remembered.jobs.retain(|it| !is_own(it));
            } else if let (false, Ok(position)) = (remembered.jobs.iter().any(is_own), self.index.target.try_into()) {
                let (link, now) = (&gate.spec.links[self.index.link].name, as_stored(Timestamp::now()));
                remembered.jobs.push(JobOutcome::succeeded(link, position, now, [].into()));
            }
        }
        if self.was_served && target.state() == State::Absent && !remembered.served_kinds.contains(&target.group_kind())
        {
            remembered.served_kinds.push(target.group_kind());
        }
    }
}
