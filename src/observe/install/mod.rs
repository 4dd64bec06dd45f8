//! Observes a whole install: what applied it, and its members, a group for each kind and namespace.

mod group;
mod release;

use std::sync::Arc;

use futures::future::{BoxFuture, join_all, select_all};
use group::Group;
use release::ReleaseObserver;
use tokio::time::Instant;

use super::{
    GateContext, LONGEST_DELAY, Need, Observer, Observers, Update,
    objects::{GraphObserver, Look, ObjectObserver},
};
use crate::{
    api::{MemberJob, TargetIndex, limits},
    chain::{GapReason, Remembered},
    concurrency::Charge,
    evaluate::{
        TargetState, VersionRange,
        install::{self, Expansion, GroupKey, GroupState},
    },
    health::{Inventory, Why},
};

/// What the observer of a group takes in memory, and a name in it. With one member, a group was measured at 3.6 KiB.
const GROUP_BYTES: usize = 3200;
const NAME_BYTES: usize = 256;

/// Where the first members come from.
enum Source {
    Listed(Inventory),
    Applier(Box<GraphObserver>),
    Release(Box<ReleaseObserver>),
}

/// The members that the level before applied.
#[derive(Default)]
struct Level {
    inventories: Vec<Inventory>,
    groups: Vec<Group>,
    /// The limit that it passed, in which case it has no groups.
    limit: Option<(Why, String)>,
    /// For the memory that its groups take.
    charge: Option<Charge>,
}

/// Each look goes down the levels in turn, so that no member is read before what applied it.
pub struct InstallObserver {
    shared: Arc<Observers>,
    index: TargetIndex,
    source: Source,
    /// The state of the source. `None` for a plain list, and until it has reported.
    applier: Option<TargetState>,
    is_applier_stale: bool,
    levels: Vec<Level>,
    /// The hook Jobs of a release, and the workloads of members that no rule can judge.
    extras: Vec<Group>,
    /// The last state that was reported held.
    held: bool,
}

/// One look in progress.
struct Sweep<'a> {
    gate: &'a GateContext,
    look: Look,
    is_window_open: bool,
    updates: Vec<Update>,
    has_news: bool,
}

impl InstallObserver {
    pub fn new(shared: Arc<Observers>, gate: &GateContext, index: TargetIndex) -> Self {
        let target = gate.spec.target(index);
        let source = match (&target.objects, &target.helm_release) {
            (Some(objects), _) => Source::Listed(Inventory { objects: objects.to_vec().into(), apply: None }),
            (_, Some(release)) => Source::Release(Box::new(ReleaseObserver::new(&shared, gate, index, release))),
            _ => Source::Applier(Box::new(GraphObserver::new(ObjectObserver::new(shared.clone(), gate, index)))),
        };
        let is_applier_stale = !matches!(source, Source::Listed(_));
        Self {
            shared,
            index,
            source,
            applier: None,
            is_applier_stale,
            levels: Vec::new(),
            extras: Vec::new(),
            held: false,
        }
    }

    async fn look(&mut self, gate: &GateContext, look: Look, is_window_open: bool) -> Vec<Update> {
        let (began, held) = (Instant::now(), self.held);
        let mut sweep = Sweep { gate, look, is_window_open, updates: Vec::new(), has_news: look == Look::Read };
        self.look_at_source(&mut sweep).await;
        // A read that fails says nothing of what was applied.
        let first = self.first_inventories().or_else(|| Some(self.levels.first()?.inventories.clone()));
        let (mut inventories, mut depth, mut has_changed) = (first.unwrap_or_default(), 0, false);
        while !inventories.is_empty() {
            has_changed |= self.levels.get(depth).is_none_or(|level| level.inventories != inventories);
            self.levels.resize_with(self.levels.len().max(depth + 1), Level::default);
            self.levels[depth].inventories = inventories;
            if has_changed {
                self.regroup(depth, &mut sweep);
            }
            self.look_at_groups(Some(depth), &mut sweep).await;
            let groups = &self.levels[depth].groups;
            depth += 1;
            inventories = match self.levels.get(depth) {
                Some(next) if groups.iter().any(Group::has_unread_appliers) => next.inventories.clone(),
                _ => groups.iter().flat_map(Group::inventories).collect(),
            };
        }
        if depth < self.levels.len() {
            self.levels.truncate(depth);
            sweep.has_news = true;
        }
        if sweep.has_news {
            let (keys, earlier) = (self.extra_keys(gate), std::mem::take(&mut self.extras));
            self.extras = Group::for_keys(keys, earlier, |key| Group::new(key, &self.shared, gate, self.index));
        }
        self.look_at_groups(None, &mut sweep).await;

        if sweep.has_news && !self.is_applier_stale && !self.groups().any(Group::is_stale) {
            let state = self.state();
            self.held = state.holds();
            if self.held && !held && look == Look::Refresh && began.elapsed() > LONGEST_DELAY {
                sweep.updates.push(Update::Gap(GapReason::LateChange));
            }
            sweep.updates.push(Update::State(state));
        }
        sweep.updates
    }

    async fn look_at_source(&mut self, sweep: &mut Sweep<'_>) {
        let updates = match &mut self.source {
            Source::Listed(_) => Vec::new(),
            Source::Applier(applier) => applier.look(sweep.gate, sweep.look, sweep.is_window_open).await,
            Source::Release(release) => release.look(sweep.gate, sweep.look, sweep.is_window_open).await,
        };
        for update in updates {
            self.is_applier_stale = matches!(update, Update::Gap(_));
            match update {
                Update::Gap(_) => sweep.updates.push(update),
                Update::State(state) => {
                    let holds = self.applier.insert(state).holds();
                    self.note_change(holds, sweep);
                }
            }
        }
    }

    /// `depth` is `None` for the extras.
    async fn look_at_groups(&mut self, depth: Option<usize>, sweep: &mut Sweep<'_>) {
        let looks =
            self.groups_at(depth).iter_mut().map(|group| group.look(sweep.gate, sweep.look, sweep.is_window_open));
        for (position, updates) in join_all(looks).await.into_iter().enumerate() {
            for update in updates {
                let group = &mut self.groups_at(depth)[position];
                match group.take(update) {
                    Ok(holds) => self.note_change(holds, sweep),
                    Err(reason) => sweep.updates.push(Update::Gap(reason)),
                }
            }
        }
    }

    /// What holds can wait for the end of the look, but the briefest break must be reported.
    fn note_change(&mut self, holds: bool, sweep: &mut Sweep<'_>) {
        sweep.has_news = true;
        if !holds && std::mem::take(&mut self.held) {
            sweep.updates.push(Update::State(self.state()));
        }
    }

    /// `None` if the source could not be read.
    fn first_inventories(&self) -> Option<Vec<Inventory>> {
        match (&self.source, self.applier.as_ref().map(|applier| applier.why)) {
            (Source::Listed(objects), _) => Some(vec![objects.clone()]),
            (_, Some(why)) if why.is_read_failure() => None,
            // Its inventory is another version's.
            (_, Some(Why::RequireUnmet)) => Some(Vec::new()),
            (Source::Applier(applier), _) => Some(group::inventories(applier).collect()),
            (Source::Release(release), _) => Some(release.objects().into_iter().collect()),
        }
    }

    fn regroup(&mut self, depth: usize, sweep: &mut Sweep<'_>) {
        let mut expansion = Expansion::new(&sweep.gate.gate, sweep.gate.spec.target(self.index));
        let mut keys = Ok(Vec::new());
        for level in &self.levels[..=depth] {
            keys = expansion.level(&level.inventories).map_err(|it| (Why::TooManyMembers, it));
        }
        let (gate, level) = (sweep.gate, &mut self.levels[depth]);
        let size = |key: &GroupKey| GROUP_BYTES + NAME_BYTES * key.selection.names().map_or(0, |names| names.len());
        let charge =
            level.charge.get_or_insert_with(|| self.shared.member_budget.account(&gate.gate.namespace).charge());
        if !charge.try_resize(keys.iter().flatten().map(size).sum()) {
            keys = Err((Why::NoRoom, group::NO_ROOM.into()));
        }
        level.limit = keys.as_ref().err().cloned();
        let new = |key| Group::new(key, &self.shared, gate, self.index);
        level.groups = Group::for_keys(keys.unwrap_or_default(), std::mem::take(&mut level.groups), new);
        sweep.has_news = true;
    }

    fn extra_keys(&self, gate: &GateContext) -> Vec<GroupKey> {
        let members = || self.levels.iter().flat_map(|level| &level.groups);
        let mut keys = match &self.source {
            Source::Release(release) => {
                Expansion::new(&gate.gate, gate.spec.target(self.index)).hooks(&release.hooks())
            }
            Source::Listed(_) | Source::Applier(_) => Vec::new(),
        };
        // Each new owner would cost three lists, so they are not looked for until all are there.
        if self.extras.iter().any(Group::is_of_owned_workloads) || members().all(Group::holds) {
            keys.extend(Expansion::owned(members().flat_map(Group::owners)));
        }
        keys
    }

    fn is_applied(&self) -> bool {
        self.applier.as_ref().is_none_or(TargetState::holds)
    }

    fn groups_at(&mut self, depth: Option<usize>) -> &mut Vec<Group> {
        depth.map_or(&mut self.extras, |depth| &mut self.levels[depth].groups)
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.levels.iter().flat_map(|level| &level.groups).chain(&self.extras)
    }

    fn state(&self) -> TargetState {
        if let Some((why, limit)) = self.levels.iter().find_map(|level| level.limit.as_ref()) {
            return TargetState::new(*why, limit);
        }
        let (mut states, mut is_applied) = (Vec::<GroupState<'_>>::new(), self.is_applied());
        for groups in self.levels.iter().map(|level| &level.groups).chain([&self.extras]) {
            states.extend(groups.iter().map(|group| group.state(is_applied)));
            is_applied &= groups.iter().all(|group| !group.is_of_appliers() || group.holds());
        }
        install::state(self.applier.as_ref(), &states)
    }
}

impl Observer for InstallObserver {
    fn read<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Read, is_window_open))
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        let source = match &mut self.source {
            Source::Listed(_) => Box::pin(std::future::pending()),
            Source::Applier(applier) => applier.changed(),
            Source::Release(release) => Box::pin(release.changed()),
        };
        let groups = self.levels.iter_mut().flat_map(|level| &mut level.groups).chain(&mut self.extras);
        let changes = select_all(groups.map(|group| group.observer.changed()).chain([source]));
        Box::pin(async { drop(changes.await) })
    }

    fn refresh<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.look(gate, Look::Refresh, is_window_open))
    }

    fn free_memory(&mut self) -> Vec<Charge> {
        let mut charges =
            if let Source::Release(release) = &mut self.source { release.free_memory() } else { Vec::new() };
        let mut groups = std::mem::take(&mut self.extras);
        for level in self.levels.drain(..) {
            charges.extend(level.charge);
            groups.extend(level.groups);
        }
        charges.extend(groups.iter_mut().flat_map(|group| group.observer.free_memory()));
        self.held &= charges.is_empty();
        charges
    }

    fn remember(&self, gate: &GateContext, remembered: &mut Remembered) {
        self.groups().for_each(|group| group.observer.remember(gate, remembered));
        // What could turn into a false pass is kept first.
        let rank = |job: &MemberJob| (job.failure.is_none(), job.has_succeeded());
        remembered.member_jobs.sort_by(|a, b| (rank(a), a).cmp(&(rank(b), b)));
        remembered.member_jobs.truncate(limits::MEMBER_JOBS);
    }

    fn versions(&self) -> VersionRange {
        let source = match &self.source {
            Source::Listed(_) => VersionRange::ANY,
            Source::Applier(applier) => applier.versions(),
            Source::Release(release) => release.versions(),
        };
        VersionRange::intersection(self.groups().map(|group| group.observer.versions()).chain([source]))
    }

    fn needs(&self) -> Vec<Need> {
        self.groups().filter(|group| !group.is_of_owned_workloads()).flat_map(Group::needs).collect()
    }
}
