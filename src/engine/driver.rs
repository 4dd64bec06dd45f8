//! Takes one gate as far as it can go.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{
    Engine, Stored, Task, desired,
    inquiry::{self, Inquiry, Searched},
    lookout::{Lookout, Post},
    outbox::Outbox,
    scope::Scope,
    sleep_until,
};
use crate::{
    api::{Gate, Status},
    chain::{self, Action, Attempt, Desired, LinkTracker, Observation, Remembered, Step},
    cluster::evidence::Turn,
};

/// Deadlines are wall-clock times and timers are not, so a long sleep is checked against the clock.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

pub struct Finished {
    pub updates: watch::Receiver<Arc<Gate>>,
    /// The newest resource version that was dealt with.
    pub version: String,
}

/// Returns when only an edit or a retry could change the gate's status, or when `updates` closes.
pub async fn drive(engine: Arc<Engine>, mut updates: watch::Receiver<Arc<Gate>>) -> Finished {
    let gate = updates.borrow_and_update().clone();
    let mut driver = Driver {
        desired: Box::pin(desired::of(&engine, &gate)).await,
        status: gate.status.clone(),
        tracker: LinkTracker::default(),
        step: Step::default(),
        lookout: None,
        search: None,
        late_evidence: None,
        reread: None,
        outbox: Outbox::new(engine.clone(), &gate),
        engine,
        gate,
    };
    driver.run(&mut updates).await;
    Finished { updates, version: driver.outbox.version }
}

struct Driver {
    engine: Arc<Engine>,
    gate: Arc<Gate>,
    desired: Desired,
    /// Runs ahead of what is stored.
    status: Arc<Status>,
    tracker: LinkTracker,
    step: Step,
    lookout: Option<Lookout>,
    search: Option<Task<Searched>>,
    late_evidence: Option<Task<(Attempt, Observation)>>,
    /// The place of a read that follows a lost watch.
    reread: Option<Task<()>>,
    outbox: Outbox,
}

impl Driver {
    async fn run(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) {
        loop {
            if !self.outbox.is_writing() {
                let update = match (self.outbox.found.take(), updates.has_changed()) {
                    (Some(Stored::Gone), _) | (_, Err(_)) => return self.outbox.abandon(&self.gate),
                    (Some(Stored::Outdated(gate)), _) => Some(gate),
                    (_, Ok(changed)) => changed
                        .then(|| updates.borrow_and_update().clone())
                        .inspect(|gate| self.share_echo(gate))
                        .filter(|gate| gate.is_newer_than(&self.outbox.version)),
                };
                if let Some(gate) = update {
                    Box::pin(self.absorb(gate)).await;
                    continue;
                }
            }
            self.engine.output.evaluated();
            self.advance(None);
            let has_more = Box::pin(self.observe()).await;
            self.reread = None;
            if has_more {
                continue;
            }
            if self.outbox.has_stored(&self.status) {
                // Thousands of gates wait at once, so equal copies are not kept.
                self.status = self.outbox.stored.clone();
                if self.lookout.is_none() && self.late_evidence.is_none() {
                    return;
                }
            }
            let observed = self.idle(updates).await;
            if observed.is_some() {
                self.advance(observed);
            }
        }
    }

    fn advance(&mut self, observed: Option<(Attempt, Observation)>) {
        let status = Arc::make_mut(&mut self.status);
        self.step = chain::advance(&self.desired, status, &mut self.tracker, observed, Timestamp::now());
        self.outbox.queue(std::mem::take(&mut self.step.events));
        let post = self.step.attempt.map(Post::Open).or(self.step.stopped.map(Post::Stopped));
        if self.lookout.as_ref().map(|lookout| lookout.post) != post {
            let earlier = self.lookout.take().filter(|lookout| lookout.attempt.run == self.status.run);
            self.search = None;
            if let (Some(post), Some(scope)) = (post, self.scope()) {
                self.lookout = Lookout::new(scope, post, &Remembered::of(&self.status), earlier);
            }
        }
        if self.step.action == Some(Action::Cause) {
            self.begin_search(None);
        }
    }

    fn begin_search(&mut self, turn: Option<Arc<Turn>>) {
        let lookout = self.lookout.as_ref();
        self.search = lookout.map(|lookout| Inquiry::new(lookout, &self.status).begin_search(lookout.attempt, turn));
    }

    fn scope(&self) -> Option<Arc<Scope>> {
        let plan = self.desired.plan.as_ref().ok()?;
        Some(Scope::new(&self.engine, &self.gate, &plan.spec, &self.status.captured))
    }

    /// Does what the chain wants, or else takes in what the watches brought. Says whether there may be more to do
    /// before resting.
    async fn observe(&mut self) -> bool {
        let Some(lookout) = &mut self.lookout else { return false };
        let (attempt, verify_continuity) = (lookout.attempt, self.step.verify_continuity);
        let (outbox, gate, status) = (&mut self.outbox, &self.gate, &self.status);
        let observed = match self.step.action {
            Some(Action::Evidence) => {
                // The capture is newer than whatever a running search has read.
                self.search = None;
                let (waiter, written) = oneshot::channel();
                let capture = Box::pin(Inquiry::new(lookout, status).capture(written));
                let (evidence, rest) = outbox.flush_during(gate, status, capture).await;
                outbox.release_after_write(waiter);
                self.late_evidence =
                    rest.map(|rest| Task::spawn(async move { (attempt, inquiry::rest_of(rest).await) }));
                vec![evidence]
            }
            Some(Action::Read) => outbox.flush_during(gate, status, Box::pin(lookout.read(verify_continuity))).await,
            Some(Action::Cause) | None => {
                let until = instant_of(self.step.wake.unwrap_or(Timestamp::MAX));
                outbox.flush_during(gate, status, lookout.catch_changes(verify_continuity, until)).await
            }
        };
        let remembered =
            Some(lookout.update(Remembered::of(status))).filter(|remembered| *remembered != Remembered::of(status));
        // Changes alone do not count, or a busy set would keep a search's result from being taken.
        let has_more = observed.iter().any(|it| matches!(it, Observation::Read { .. } | Observation::Evidence { .. }));
        for observation in remembered.map(Observation::Remembered).into_iter().chain(observed) {
            self.advance(Some((attempt, observation)));
        }
        has_more || self.step.action == Some(Action::Read)
    }

    /// Waits for anything that could change the status.
    async fn idle(&mut self, updates: &mut watch::Receiver<Arc<Gate>>) -> Option<(Attempt, Observation)> {
        let poll = self.lookout.as_mut().and_then(Lookout::next_poll);
        // A read that the chain wants, as at a deadline, does not queue.
        let rereads =
            poll.is_some_and(|due| due <= Instant::now()) && self.lookout.as_ref().is_some_and(Lookout::has_lost_sight);
        let wake = self.step.wake.map(instant_of).into_iter().chain(poll.filter(|_| !rereads)).min();
        let bell = async {
            match &self.lookout {
                Some(lookout) => lookout.bell.notified().await,
                None => std::future::pending().await,
            }
        };
        let takes_updates = !self.outbox.is_writing();
        if takes_updates && self.outbox.found.is_some() {
            return None;
        }
        tokio::select! {
            biased;
            () = self.outbox.flush(&self.gate, &self.status, false) => {}
            changed = updates.changed(), if takes_updates => {
                if changed.is_ok() {
                    updates.mark_changed();
                }
            }
            searched = Task::finish(&mut self.search) => match searched {
                Searched::Admitted(turn) => self.begin_search(Some(turn)),
                Searched::Ended(attempt, observed) => return Some((attempt, observed)),
            },
            observed = Task::finish(&mut self.late_evidence) => return Some(observed),
            place = self.engine.rereads.enter(), if rereads => self.reread = Some(place),
            () = bell => {}
            () = sleep_until(wake) => {}
        }
        None
    }

    /// The watch of gates brings back each write, and keeps it. Sharing that copy frees the equal ones held here.
    fn share_echo(&mut self, gate: &Arc<Gate>) {
        let is_echo = gate.resource_version == self.outbox.version && gate.generation == self.gate.generation;
        if !is_echo || gate.status != self.outbox.stored {
            return;
        }
        (self.gate, self.outbox.stored) = (gate.clone(), gate.status.clone());
        if let (Some(scope), Some(lookout)) = (self.scope(), &mut self.lookout) {
            lookout.scope = scope;
        }
    }

    /// Takes a newer copy of the gate.
    async fn absorb(&mut self, gate: Arc<Gate>) {
        let is_ours = self.outbox.rebase(&gate);
        let is_edited = gate.generation != self.gate.generation;
        let digest = |desired: &Desired| desired.plan.as_ref().ok().map(|plan| plan.digest.clone());
        let earlier_digest = digest(&self.desired);
        if is_edited {
            self.desired = desired::of(&self.engine, &gate).await;
        }
        self.desired.retry.clone_from(&gate.retry);
        self.gate = gate;
        let keeps_run = digest(&self.desired) == earlier_digest;
        // What was decided but not yet stored stands only if the edit cannot have changed it. A new run keeps it,
        // as history.
        let is_ahead =
            self.outbox.stored != self.status && !chain::differs_only_in_messages(&self.outbox.stored, &self.status);
        let is_undone = !is_ours || (is_edited && keeps_run && is_ahead);
        if is_undone {
            self.status = self.gate.status.clone();
            self.outbox.discard();
        }
        match (self.scope().filter(|_| keeps_run && !is_undone), &mut self.lookout) {
            (Some(scope), Some(lookout)) if scope.reader.principal() == lookout.scope.reader.principal() => {
                lookout.scope = scope;
            }
            _ => (self.lookout, self.search, self.tracker) = (None, None, LinkTracker::default()),
        }
    }
}

fn instant_of(moment: Timestamp) -> Instant {
    let wait = Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + wait.min(LONGEST_SLEEP)
}
