//! Combines the observers of one link's targets into observations for the chain.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{GateContext, LONGEST_DELAY, Observer, Update, objects::needs_lookahead, room::RoomWait};
use crate::{
    api::{JobOutcome, Target, TargetIndex},
    chain::{Attempt, GapReason, Observation, Remembered},
    concurrency::any_of,
    evaluate::{Decision, Fold, LinkState, MemberGraph, TargetState, VersionRange, link_members},
    health::Why,
};

/// A target that was read this long before the slowest is read again. It may have changed meanwhile, and so may the
/// gate's permission to see it.
const LONGEST_READ_SKEW: Duration = Duration::from_secs(5);
/// The same for a link that is about to pass on a probe, whose tries may well be slow.
const LONGEST_SKEW_BESIDE_PROBE: Duration = Duration::from_secs(1);

/// To report the members costs as much as there are, so it is not done for every change.
const BETWEEN_MEMBER_REPORTS: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The link can still pass.
    Open,
    /// It failed under `Stop`. Only Jobs are followed, so that a retry finds their outcomes up to date.
    Stopped,
}

/// The latest state of each of a link's targets. A search that has queued for a while starts from these.
pub type SharedStates = Arc<Mutex<Vec<TargetState>>>;

struct ObservedTarget {
    index: TargetIndex,
    observer: Box<dyn Observer>,
    /// It has freed its memory, and is not looked at until there is room.
    is_paused: bool,
}

/// Observes one attempt at a link, and looks ahead for the links after it.
pub struct LinkObserver {
    attempt: Attempt,
    mode: Mode,
    current: Vec<ObservedTarget>,
    ahead: Vec<ObservedTarget>,
    states: SharedStates,
    fold: Fold<LinkState>,
    room: RoomWait,
    /// The most objects that have existed and been ready, added up, and when that last went up.
    advance: Option<(usize, Option<Timestamp>)>,
    /// Under a `memberBudget`: when the members were last reported, and whether they have changed since.
    members_reported: Option<(Instant, bool)>,
}

impl LinkObserver {
    /// Takes over the observers of `earlier`, which must be of the same run. `None` if there is nothing to observe.
    pub fn new(
        gate: &GateContext,
        attempt: Attempt,
        mode: Mode,
        earlier: Option<Self>,
        new_observer: impl Fn(TargetIndex) -> Box<dyn Observer>,
    ) -> Option<Self> {
        let mut kept: Vec<_> = earlier.into_iter().flat_map(|it| it.current.into_iter().chain(it.ahead)).collect();
        let mut observe = |index| {
            let kept = kept.extract_if(.., |target| target.index == index).next();
            ObservedTarget {
                index,
                observer: kept.map_or_else(|| new_observer(index), |it| it.observer),
                is_paused: false,
            }
        };
        let first_ahead = attempt.link + usize::from(mode == Mode::Open);
        let targets = |links: std::ops::Range<usize>| links.flat_map(|link| gate.spec.targets_of(link));
        let mut current: Vec<_> = targets(attempt.link..first_ahead).map(&mut observe).collect();
        current.shrink_to_fit();
        let ahead = targets(first_ahead..gate.spec.links.len()).filter(|index| {
            let target = gate.spec.target(*index);
            if mode == Mode::Open { needs_lookahead(target) } else { target.awaits_jobs() }
        });
        let ahead: Vec<_> = ahead.map(observe).collect();
        let states = Arc::new(Mutex::new(vec![TargetState::unread(); current.len()]));
        (!current.is_empty() || !ahead.is_empty()).then_some(Self {
            attempt,
            mode,
            current,
            ahead,
            states,
            fold: Fold::default(),
            room: RoomWait::default(),
            advance: None,
            members_reported: None,
        })
    }

    pub fn attempt(&self) -> Attempt {
        self.attempt
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// When another of the link's objects last appeared or became ready.
    pub fn advanced(&self) -> Option<Timestamp> {
        self.advance?.1
    }

    pub fn states(&self) -> SharedStates {
        self.states.clone()
    }

    /// Reads all the link's targets. The last observation is the read, and the changes that led up to it come before.
    pub async fn read(&mut self, gate: &GateContext, is_window_open: bool, began: Timestamp) -> Vec<Observation> {
        self.resume();
        let reads = self
            .current
            .iter_mut()
            .map(|target| async { (target.observer.read(gate, is_window_open).await, Instant::now()) });
        let reads = join_all(reads).await;
        let is_probe = |target: &ObservedTarget| gate.spec.target(target.index).probe().is_some();
        let ends_ready = |updates: &[Update]| matches!(updates.last(), Some(Update::State(state)) if state.is_ready());
        let would_pass = reads.iter().all(|(updates, _)| ends_ready(updates));
        let is_beside_probe = would_pass && self.current.iter().any(is_probe);
        let longest_skew = if is_beside_probe { LONGEST_SKEW_BESIDE_PROBE } else { LONGEST_READ_SKEW };
        // One object may have broken before another came right. If all are ready again, they were so in between.
        // In a window the watches show that much.
        let versions =
            VersionRange::intersection(self.current.iter().map(|target| target.observer.resource_versions()));
        let is_torn = would_pass && !is_window_open && versions.is_empty();
        let rereads = self.current.iter_mut().zip(reads).map(|(target, (mut updates, ended))| async move {
            if (is_torn || ended.elapsed() > longest_skew) && !is_probe(target) {
                updates.extend(target.observer.read(gate, false).await);
            }
            (updates, ended)
        });
        let mut updates = join_all(rereads).await;
        // A probe goes on trying while its neighbours are read.
        for (target, (updates, _)) in self.current.iter_mut().zip(&mut updates).filter(|(it, _)| is_probe(it)) {
            updates.extend(target.observer.refresh(gate, is_window_open).await);
        }
        let mut observations = self.apply(gate, updates);
        let state = self.link_state(gate);
        observations.pop_if(|last| matches!(last, Observation::Change(last) if last.decides_like(&state)));
        let listings = self.current.iter().flat_map(|target| target.observer.listings(gate)).collect();
        observations.extend(self.report_members(gate));
        observations.push(Observation::Read { began, state, listings });
        observations
    }

    /// Returns when `refresh` has something to do. Cancel-safe.
    pub async fn changed(&mut self) {
        self.pause_if_out_of_room();
        let active = self.current.iter_mut().chain(&mut self.ahead).filter(|target| !target.is_paused);
        let report = self.members_reported.filter(|(_, have_changed)| *have_changed);
        let report = report.map(|(last, _)| sleep_until(last + BETWEEN_MEMBER_REPORTS).boxed());
        let room = self.room.is_started().then(|| self.room.ended().boxed());
        any_of(active.map(|target| target.observer.changed()).chain(room).chain(report)).await;
    }

    /// A link that lacks room keeps none while it waits, or links that each have a part could wait for each other.
    fn pause_if_out_of_room(&mut self) {
        if self.room.is_started() || !self.states.lock().iter().any(|state| state.why == Why::NoRoom) {
            return;
        }
        let free = |target: &mut ObservedTarget| {
            let charges = target.observer.free_memory();
            target.is_paused = !charges.is_empty();
            charges
        };
        self.room.start(self.current.iter_mut().flat_map(free).collect());
    }

    fn resume(&mut self) {
        self.room.stop();
        for (target, state) in self.current.iter_mut().zip(self.states.lock().iter_mut()) {
            state.is_stale |= std::mem::take(&mut target.is_paused);
        }
    }

    /// Takes in what has changed. Looking ahead stops at `until`.
    pub async fn refresh(&mut self, gate: &GateContext, is_window_open: bool, until: Instant) -> Vec<Observation> {
        // A window that opens now is late through no fault of the targets.
        let gap = self.room.has_ended().then_some(Observation::Gap(GapReason::LateChange));
        if gap.is_some() {
            self.resume();
        }
        let refreshes = self.current.iter_mut().map(|it| async {
            let updates = if it.is_paused { Vec::new() } else { it.observer.refresh(gate, is_window_open).await };
            (updates, Instant::now())
        });
        let updates = join_all(refreshes).await;
        join_all(self.ahead.iter_mut().map(|target| target.observer.look_ahead(gate, until))).await;
        let mut observations: Vec<_> = gap.into_iter().chain(self.apply(gate, updates)).collect();
        if let Some((last, have_changed)) = &mut self.members_reported {
            *have_changed |= !observations.is_empty();
            // A target that is stale reports a change once it no longer is.
            *have_changed &= self.states.lock().iter().all(|state| !state.is_stale);
            if *have_changed && last.elapsed() >= BETWEEN_MEMBER_REPORTS {
                observations.extend(self.report_members(gate));
            }
        }
        observations
    }

    /// The objects of all the link's targets, as they were last seen.
    pub fn members(&self, gate: &GateContext) -> MemberGraph {
        let seen = self.current.iter().map(|target| target.observer.members(gate)).collect();
        link_members(&gate.spec.links[self.attempt.link].wait_for, &self.states.lock(), seen)
    }

    pub fn has_dependencies(&self) -> bool {
        self.current.iter().any(|target| target.observer.has_dependencies())
    }

    fn report_members(&mut self, gate: &GateContext) -> Option<Observation> {
        gate.spec.links[self.attempt.link].member_budget.as_ref()?;
        self.members_reported = Some((Instant::now(), false));
        Some(Observation::Members(Arc::new(self.members(gate))))
    }

    /// What the status should keep of all that was seen.
    pub fn remembered(&self, gate: &GateContext) -> Remembered {
        let (mut remembered, links) = (Remembered::of(&gate.status), &gate.spec.links[self.attempt.link..]);
        let is_observed = |job: &JobOutcome| {
            let link = links.iter().find(|link| link.name == job.link);
            link.and_then(|link| link.wait_for.get(usize::from(job.target))).is_some_and(Target::is_named_job)
        };
        remembered.jobs.retain(|job| !is_observed(job));
        for target in self.current.iter().chain(&self.ahead) {
            target.observer.remember(gate, &mut remembered);
        }
        remembered
    }

    /// Takes each target's updates, with the time when it had them ready.
    fn apply(&mut self, gate: &GateContext, updates: Vec<(Vec<Update>, Instant)>) -> Vec<Observation> {
        let (targets, mut states) = (&gate.spec.links[self.attempt.link].wait_for, self.states.lock());
        let is_complete = |states: &[TargetState]| states.iter().all(|state| !state.is_stale);
        let mut is_late = false;
        for (position, (updates, ready_at)) in updates.into_iter().enumerate() {
            for update in updates {
                let was_ready = states[position].is_ready();
                if self.fold.take(&mut states[position], update) {
                    self.fold.report_break(LinkState::of(targets, &states), is_complete(&states));
                }
                // It had to wait for a slow neighbour.
                is_late |= !was_ready && states[position].is_ready() && ready_at.elapsed() > LONGEST_DELAY;
            }
        }
        let whole = (self.fold.has_news() && is_complete(&states)).then(|| LinkState::of(targets, &states));
        if let Some(LinkState { progress, .. }) = &whole {
            let (most, when) = self.advance.get_or_insert((progress.existing + progress.ready, None));
            if progress.existing + progress.ready > *most {
                (*most, *when) = (progress.existing + progress.ready, Some(Timestamp::now()));
            }
        }
        let observations = self.fold.finish(whole, is_late).into_iter().map(|update| match update {
            Update::State(state) => Observation::Change(state),
            Update::Gap(reason) => Observation::Gap(reason),
        });
        observations.collect()
    }

    fn link_state(&self, gate: &GateContext) -> LinkState {
        LinkState::of(&gate.spec.links[self.attempt.link].wait_for, &self.states.lock())
    }
}
