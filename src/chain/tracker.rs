//! What only the running process knows about the current link, and when it must next look.

use jiff::{SignedDuration, Timestamp};

use super::{
    Action, Attempt, Chain, after,
    clocks::Clocks,
    explanation::CauseTimers,
    hold::HoldTimer,
    kept::{KeptEvidence, pod_name},
    progress::IdleTimer,
    rerun::FailedComparisons,
    search::SearchSchedule,
};
use crate::{
    api::{FailureReason, LinkPhase, Target},
    evaluate::LinkState,
    health::{Verdict, Why},
    projects,
};

/// How long a read that fails at the deadline is retried, once the API server answers.
pub(super) const DEADLINE_RETRIES: SignedDuration = SignedDuration::from_secs(60);
/// How long a precondition waits for a complete read.
const PRECONDITION_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
/// The caller retries failed reads sooner than this; it is here so that no link is left without a wake-up.
const OUTAGE_RECHECK: SignedDuration = SignedDuration::from_secs(30);
const FAILED_RECHECK: SignedDuration = SignedDuration::from_mins(30);

/// The windows and timers of the current link. It is kept in memory only: after a restart the windows start again.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct LinkTracker {
    attempt: Option<Attempt>,
    /// When the last read began, and the reason that it gave. `None` if a read is needed now.
    pub(super) last_read: Option<(Timestamp, Why)>,
    /// The targets could not be watched until now, as after a restart or an outage.
    interrupted: bool,
    pub(super) stable: Option<Window>,
    pub(super) failing: Option<Window>,
    /// What last closed the stability window, or started it again.
    pub(super) last_break: Option<Box<str>>,
    pub(super) hold: HoldTimer,
    pub(super) idle: IdleTimer,
    /// From the first time that the members are seen, under a `memberBudget`.
    pub(super) clocks: Option<Box<Clocks>>,
    pub(super) causes: CauseTimers,
    /// Once a cause has been about a pod, or a target has failed.
    pub(super) kept: Option<Box<KeptEvidence>>,
    /// The last verdict on targets that could be read.
    pub(super) verdict: Option<Verdict>,
    pub(super) outage: Option<Outage>,
    /// When a stability window was first allowed past the deadline.
    pub(super) first_extended: Option<Timestamp>,
    /// A failure that is decided and waits for its evidence.
    pub(super) failure: Option<FailureReason>,
    /// The versions that it was decided on.
    pub(super) failed_versions: Option<Box<str>>,
    /// That failure comes from `noProgressFor`.
    pub(super) has_stalled: bool,
    /// Or from `failOnCause`.
    pub(super) has_cause_stood: bool,
    /// The target that the link's message begins with.
    pub(super) subject: Option<Box<str>>,
    /// `waitingOn` names a container that has yet to show that it stays up, and does not come from a search.
    pub(super) shows_hold: bool,
    pub(super) search: SearchSchedule,
    pub(super) failed_comparisons: Option<FailedComparisons>,
}

/// A stretch of watched time in which the targets stayed ready, or stayed failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Window {
    since: Timestamp,
    /// The `identity` of the link's state. A change starts a new window.
    identity: u64,
    breaking_restarts: u64,
    pub follows_interruption: bool,
    pub extended: bool,
}

/// A window that can still decide the link, with its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenWindow {
    StableFor(Timestamp),
    FailAfter(Timestamp),
}

impl Window {
    fn end(&self, length: SignedDuration) -> Timestamp {
        after(self.since, length)
    }

    /// Whether a read that began at `began` and agrees with the window completes it.
    pub fn is_complete(&self, length: SignedDuration, began: Timestamp) -> bool {
        length.is_zero() || began >= self.end(length)
    }
}

/// Reads have failed since the deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Outage {
    pub answering_since: Option<Timestamp>,
}

impl LinkTracker {
    /// The wait for the first read counts as an interruption, so it does not use up a stability window's time.
    pub(super) fn starting(attempt: Attempt) -> Self {
        Self { attempt: Some(attempt), interrupted: true, ..Self::default() }
    }

    /// Takes up a link that another process started.
    pub(super) fn resume(&mut self, attempt: Attempt, now: Timestamp) {
        if self.attempt != Some(attempt) {
            *self = Self::starting(attempt);
            self.search = SearchSchedule::resumed(attempt.started, now);
        }
    }

    pub(super) fn interrupt(&mut self) {
        if self.stable.is_some() {
            self.last_break = Some("the targets could not be watched".into());
        }
        (self.stable, self.failing, self.interrupted) = (None, None, true);
        (self.hold, self.idle) = Default::default();
    }

    /// Opens, keeps or closes the windows.
    pub(super) fn track(&mut self, state: &LinkState, now: Timestamp) {
        if state.why.is_read_failure() {
            return self.interrupt();
        }
        self.idle.track(state, now);
        if state.is_ready() {
            self.hold.track(state);
        }
        if let Some(window) = self.stable.filter(|window| !state.is_ready() || window.identity != state.identity) {
            let restart = state.last_restart.as_deref().filter(|_| window.breaking_restarts != state.breaking_restarts);
            let otherwise = if state.is_ready() { "an object was added or replaced" } else { &state.message };
            self.last_break = Some(restart.unwrap_or(otherwise).into());
        }
        let follows_interruption = std::mem::take(&mut self.interrupted);
        let keep = |window: Option<Window>| {
            let new = Window {
                since: now,
                identity: state.identity,
                breaking_restarts: state.breaking_restarts,
                follows_interruption,
                extended: false,
            };
            Some(window.filter(|window| window.identity == state.identity).unwrap_or(new))
        };
        (self.stable, self.failing) = match state.verdict {
            Verdict::Ready => (keep(self.stable), None),
            Verdict::Failed => (None, keep(self.failing)),
            Verdict::Progressing | Verdict::Degraded => (None, None),
        };
        self.search.track(state.verdict);
        self.verdict = Some(state.verdict);
        if let Some(kept) = self.kept.as_mut().filter(|_| state.verdict < Verdict::Degraded) {
            kept.drop_capture();
        }
    }
}

impl Chain<'_> {
    /// The moment from which a read fails the link if its targets are not ready.
    pub(super) fn last_chance(&self, index: usize) -> Timestamp {
        let deadline = self.status.links[index].deadline.as_ref().map_or(self.now, |deadline| deadline.0);
        if self.spec.is_precondition(&self.spec.links[index]) {
            after(deadline, PRECONDITION_TIMEOUT)
        } else {
            self.member_deadline().map_or(deadline, |of_member| of_member.min(deadline))
        }
    }

    /// Says whether a target has failed while its link goes on, or an applier may be about to roll a failing pod back.
    pub(super) fn begin_early_capture(&mut self, index: usize) -> bool {
        let is_applier =
            |target: &Target| target.is_install() || projects::applier((target.group(), &target.kind)).is_some();
        let is_due = match self.tracker.verdict {
            Some(Verdict::Degraded) => {
                self.status.cause.as_ref().and_then(pod_name).is_some()
                    && self.status.links[index].phase == LinkPhase::Waiting
                    && self.spec.links[index].wait_for.iter().any(is_applier)
            }
            _ => matches!(self.open_window(index), Some(OpenWindow::FailAfter(_))),
        };
        let verdict = self.tracker.verdict.filter(|_| is_due && self.tracker.failure.is_none());
        verdict.is_some_and(|verdict| self.tracker.kept.get_or_insert_default().begin_capture(verdict, self.now))
    }

    pub(super) fn open_window(&self, index: usize) -> Option<OpenWindow> {
        let (link, may_fail) = (&self.spec.links[index], self.status.links[index].phase == LinkPhase::Waiting);
        let stable = self.tracker.stable.filter(|_| !link.stable_for().is_zero());
        let failing = self.tracker.failing.filter(|_| !link.fail_after().is_zero() && may_fail);
        stable.map(|it| OpenWindow::StableFor(it.since)).or(failing.map(|it| OpenWindow::FailAfter(it.since)))
    }

    pub(super) fn schedule(&mut self, index: usize) -> (Option<Action>, Option<Timestamp>) {
        if self.tracker.failure.is_some() {
            return (Some(Action::Evidence), Some(self.now));
        }
        let read = self.next_read(index);
        if read <= self.now {
            return (Some(Action::Read), Some(self.now));
        }
        match self.next_search(index) {
            Some((search, priority)) if search <= self.now => {
                self.tracker.search.begin(priority);
                (Some(Action::Search(priority)), Some(read))
            }
            search => (None, Some(search.map_or(read, |(search, _)| search.min(read)))),
        }
    }

    fn next_read(&self, index: usize) -> Timestamp {
        let (link, tracker) = (&self.spec.links[index], &*self.tracker);
        let Some((last_read, _)) = tracker.last_read else { return self.now };
        let earliest_pass = tracker.hold.end().max(self.end_of_old_statuses(index));
        let stable = tracker.stable.map(|window| window.end(link.stable_for()).max(earliest_pass));
        if self.status.links[index].phase == LinkPhase::Failed {
            return stable.unwrap_or(after(last_read, FAILED_RECHECK));
        }
        let last_chance = self.last_chance(index);
        let decisive = match (tracker.stable, tracker.outage) {
            (Some(window), _) if window.extended => Timestamp::MAX,
            _ if let Some(grace) = tracker.hold.grace().filter(|grace| last_read < *grace) => grace.max(last_chance),
            (_, Some(Outage { answering_since })) if last_read >= last_chance => {
                let give_up = answering_since.map_or(Timestamp::MAX, |since| after(since, DEADLINE_RETRIES));
                give_up.min(after(last_read, OUTAGE_RECHECK))
            }
            _ => last_chance,
        };
        let failing = tracker.failing.map(|window| window.end(link.fail_after()));
        let stalled = link.no_progress_for().and_then(|limit| tracker.idle.end(limit));
        let next_turn = tracker.clocks.as_ref().and_then(|clocks| clocks.last_out()).filter(|end| last_read < *end);
        let cause_stood = tracker.causes.has_stood.then_some(self.now);
        [stable, failing, stalled, next_turn, cause_stood].into_iter().flatten().fold(decisive, Timestamp::min)
    }
}
