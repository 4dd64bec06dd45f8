//! The loop of a probe's tries, which has a task of its own so that no try waits for the driver or blocks it.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{NETWORK_TIMEOUT, Prober, Probing, Slot};
use crate::{
    api::TargetIndex,
    chain::GapReason,
    concurrency::{StallDetector, sleep_until, task},
    evaluate::{
        TargetState,
        probe::{Schedule, TryStage},
    },
    health::Why,
    observe::{GateContext, Observer, Update},
};

/// A try that ended this recently still shows how things are.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long a link's first read waits for a try, so that a slow one does not delay the status.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// A probe that was not tried for this long may have failed unseen.
const LONGEST_LAPSE: Duration = Duration::from_secs(6);

pub struct ProbeObserver {
    index: TargetIndex,
    /// Until the first read.
    unstarted: Option<Box<Tries>>,
    task: Option<AbortOnDropHandle<()>>,
    shared: Arc<Shared>,
}

/// What the task and the observer share.
#[derive(Default)]
struct Shared {
    log: Mutex<TryLog>,
    /// A try has ended.
    ended: Notify,
    /// Cuts a pause short.
    hurry: Notify,
}

#[derive(Default)]
struct TryLog {
    schedule: Schedule,
    latest: Option<Try>,
    /// Those that the driver has yet to take. A try that shows nothing new adds none.
    updates: Vec<Update>,
}

struct Try {
    began: Instant,
    began_at: Timestamp,
    ended: Instant,
    /// When the link started, which tells a try of this attempt from one before a retry.
    link_started: Timestamp,
    state: TargetState,
}

struct Tries {
    prober: Box<dyn Prober>,
    probing: Arc<Probing>,
    stalls: Arc<StallDetector>,
}

impl ProbeObserver {
    pub fn new(prober: Box<dyn Prober>, probing: Arc<Probing>, stalls: Arc<StallDetector>, index: TargetIndex) -> Self {
        Self { index, unstarted: Some(Box::new(Tries { prober, probing, stalls })), task: None, shared: Arc::default() }
    }

    /// A retry or an edit moves the link's times.
    fn take_schedule(&self, gate: &GateContext) -> Schedule {
        let schedule = Schedule::of(&gate.spec.links[self.index.link], gate.status.links.get(self.index.link));
        let mut log = self.shared.log.lock();
        let earlier = std::mem::replace(&mut log.schedule, schedule);
        if earlier.started != schedule.started {
            (log.latest, log.updates) = (None, Vec::new());
        }
        if earlier != schedule {
            self.shared.hurry.notify_waiters();
        }
        schedule
    }

    async fn read_now(&mut self, gate: &GateContext, is_window_open: bool) -> Vec<Update> {
        let (schedule, asked) = (self.take_schedule(gate), Instant::now());
        if let Some(tries) = self.unstarted.take() {
            let (namespace, uid) = (gate.gate.namespace.clone(), gate.gate.uid.clone());
            self.task = Some(task::spawn(tries.run(self.shared.clone(), namespace, uid)));
        }
        let answers = |it: &Try| match (it.state.is_ready(), is_window_open) {
            (true, false) => it.ended + FRESH_FOR >= asked,
            // The link may fail on it, so it must not be about how things were a while ago.
            (false, false) => it.ended >= asked && it.began + FRESH_FOR >= asked,
            // It must show that the probe still succeeded at the end of the window.
            (true, true) => it.began >= asked,
            (false, true) => it.ended >= asked,
        };
        let is_first_look = self.shared.log.lock().latest.is_none() && Timestamp::now() < schedule.deadline;
        let limit = if is_first_look { FIRST_LOOK } else { Duration::MAX };
        let _ = timeout(
            limit,
            self.shared.until(|log| {
                let is_answered = log.latest.as_ref().is_some_and(answers);
                if !is_answered {
                    self.shared.hurry.notify_waiters();
                }
                is_answered
            }),
        )
        .await;
        let mut log = self.shared.log.lock();
        let state = log.latest.as_ref().map(|it| it.state.clone());
        let mut updates = std::mem::take(&mut log.updates);
        updates.push(Update::State(state.unwrap_or_else(|| TargetState::new(Why::Unreadable, "no answer yet"))));
        updates
    }
}

impl Shared {
    /// Cancel-safe.
    async fn until(&self, is_done: impl Fn(&TryLog) -> bool) {
        loop {
            let ended = self.ended.notified();
            if is_done(&self.log.lock()) {
                return;
            }
            ended.await;
        }
    }
}

impl Observer for ProbeObserver {
    fn read<'a>(&'a mut self, gate: &'a GateContext, is_window_open: bool) -> BoxFuture<'a, Vec<Update>> {
        Box::pin(self.read_now(gate, is_window_open))
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(self.shared.until(|log| !log.updates.is_empty()))
    }

    fn refresh<'a>(&'a mut self, gate: &'a GateContext, _: bool) -> BoxFuture<'a, Vec<Update>> {
        self.take_schedule(gate);
        Box::pin(std::future::ready(std::mem::take(&mut self.shared.log.lock().updates)))
    }
}

impl Tries {
    async fn run(mut self: Box<Self>, shared: Arc<Shared>, namespace: String, gate_uid: String) {
        let mut furthest = TryStage::default();
        loop {
            let slot = match &*self.probing {
                Probing::Operator { limiter, .. } => limiter.acquire(&namespace, &gate_uid).await,
                Probing::Caller { .. } => Slot::default(),
            };
            let (schedule, began, began_at) = (shared.log.lock().schedule, Instant::now(), Timestamp::now());
            let mut state = self.prober.try_once(&slot).await.into_state(&mut furthest);
            // The time ran out while this process stood still, which says nothing about the server.
            if !state.is_ready() && began.elapsed() >= NETWORK_TIMEOUT && self.stalls.is_catching_up() {
                state.why = Why::Unreadable;
            }
            let next = schedule.pause(began_at, state.why).map(|pause| began + pause.unsigned_abs());
            let (hurried, behind_own_gate) = (shared.hurry.notified(), slot.behind_own_gate);
            drop(slot);
            let new = Try { began, began_at, ended: Instant::now(), link_started: schedule.started, state };
            shared.log.lock().add(new, behind_own_gate);
            shared.ended.notify_waiters();
            tokio::select! {
                () = sleep_until(next) => {}
                () = hurried => {}
            }
        }
    }
}

impl TryLog {
    /// The time that a try waited behind those of its own gate is no lapse, or a gate of many could never be stable.
    fn add(&mut self, new: Try, behind_own_gate: Duration) {
        if new.link_started != self.schedule.started {
            return;
        }
        let gap = self.latest.as_ref().filter(|_| new.state.is_ready()).and_then(|last| {
            if last.state.is_ready() {
                (new.began > last.ended + behind_own_gate + LONGEST_LAPSE).then_some(GapReason::PollsLapsed)
            } else {
                // It may have been ready from just after the last try began.
                self.schedule.has_time_for_window(last.began_at).then_some(GapReason::LateChange)
            }
        });
        self.updates.extend(gap.map(Update::Gap));
        if gap.is_some() || self.latest.as_ref().is_none_or(|last| last.state != new.state) {
            self.updates.push(Update::State(new.state.clone()));
        }
        self.latest = Some(new);
    }
}
