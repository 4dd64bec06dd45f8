//! Gets a gate's status stored and its Events published, with one write in flight so that later states coalesce.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::{sync::oneshot, time::Instant};

use super::{Engine, Stored, Task, sleep_until};
use crate::{
    api::{EventReason, Gate, GateEvent, Status},
    chain::differs_only_in_messages,
    cluster::{ApiError, Backoff},
};

/// While the engine is reading, a write waits this long, in case it can carry that result too.
const READ_AHEAD: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// What follows a write.
#[derive(Default)]
pub struct Sequel {
    events: Vec<GateEvent>,
    /// Dropped to say that the write is over.
    waiters: Vec<oneshot::Sender<()>>,
}

/// A write that is in flight, or that got no answer and so may or may not have landed.
struct Write {
    status: Arc<Status>,
    sequel: Sequel,
    task: Option<Task<Result<Stored, ApiError>>>,
}

pub struct Outbox {
    engine: Arc<Engine>,
    pub stored: Arc<Status>,
    pub version: String,
    /// What a refused write found in its place.
    pub found: Option<Stored>,
    sequel: Sequel,
    write: Option<Box<Write>>,
    dirty_since: Option<Instant>,
    last_words: Option<Instant>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Outbox {
    pub fn new(engine: Arc<Engine>, gate: &Gate) -> Self {
        Self {
            engine,
            stored: gate.status.clone(),
            version: gate.resource_version.clone(),
            found: None,
            sequel: Sequel::default(),
            write: None,
            dirty_since: None,
            last_words: None,
            retry_at: None,
            backoff: Backoff::default(),
        }
    }

    pub fn queue(&mut self, events: Vec<GateEvent>) {
        for event in events {
            // A cause that was replaced before it was written was never reported.
            self.sequel
                .events
                .pop_if(|last| (last.reason, event.reason) == (EventReason::CauseFound, EventReason::CauseFound));
            self.sequel.events.push(event);
        }
    }

    /// Drops `waiter` once the status that is about to change has been written, or given up.
    pub fn release_after_write(&mut self, waiter: oneshot::Sender<()>) {
        self.sequel.waiters.push(waiter);
    }

    pub fn is_writing(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.task.is_some())
    }

    pub fn has_stored(&self, status: &Arc<Status>) -> bool {
        self.write.is_none() && (Arc::ptr_eq(status, &self.stored) || *status == self.stored)
    }

    /// Moves to a newer copy of the gate, and says whether its status is one that this outbox wrote or knew.
    pub fn rebase(&mut self, gate: &Gate) -> bool {
        let mut is_ours = gate.status == self.stored;
        match self.write.take() {
            Some(write) if write.status == gate.status => {
                is_ours = true;
                self.engine.output.announce(gate, write.sequel.events);
            }
            Some(write) => self.take_back(write.sequel),
            None => {}
        }
        (self.stored, self.retry_at) = (gate.status.clone(), None);
        self.version.clone_from(&gate.resource_version);
        is_ours
    }

    /// Forgets the Events of states that will not be written.
    pub fn discard(&mut self) {
        self.sequel = Sequel::default();
    }

    /// For a gate that was deleted: a failure is still reported, since a rollback is what deletes it.
    pub fn abandon(&mut self, gate: &Gate) {
        if let Some(write) = self.write.take() {
            self.take_back(write.sequel);
        }
        self.sequel.events.retain(|event| event.reason == EventReason::LinkFailed);
        self.engine.output.announce(gate, std::mem::take(&mut self.sequel.events));
        self.discard();
    }

    /// Returns when a write has ended, one way or another. It can be cancelled at any point.
    pub async fn flush(&mut self, gate: &Arc<Gate>, status: &Arc<Status>, reading: bool) {
        if !self.is_writing() {
            sleep_until(self.due(status, reading)).await;
            self.start(gate, status);
        }
        let Some(write) = &mut self.write else { return };
        let result = Task::finish(&mut write.task).await;
        self.conclude(gate, result);
    }

    /// Does `work` without holding up a write that falls due meanwhile.
    pub async fn flush_during<T>(
        &mut self,
        gate: &Arc<Gate>,
        status: &Arc<Status>,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                result = &mut work => return result,
                () = self.flush(gate, status, true) => {}
            }
        }
    }

    fn due(&mut self, status: &Arc<Status>, reading: bool) -> Option<Instant> {
        if self.found.is_some() {
            return None;
        }
        if self.has_stored(status) {
            self.dirty_since = None;
            self.discard();
            return None;
        }
        let dirty_since = *self.dirty_since.get_or_insert_with(Instant::now);
        let mut due = if reading { dirty_since + READ_AHEAD } else { dirty_since };
        if let Some(last) =
            self.last_words.filter(|_| self.write.is_none() && differs_only_in_messages(&self.stored, status))
        {
            // A state that needs writing later gets its own time to read ahead.
            (self.dirty_since, due) = (None, due.max(last + self.engine.output.quiet_period()));
        }
        Some(self.retry_at.map_or(due, |retry_at| retry_at.max(due)))
    }

    fn start(&mut self, gate: &Arc<Gate>, status: &Arc<Status>) {
        // An unanswered write is repeated as it was, so that it is recognised if it did land.
        let write = self.write.get_or_insert_with(|| {
            Box::new(Write { status: status.clone(), sequel: std::mem::take(&mut self.sequel), task: None })
        });
        let (engine, gate, version, status) =
            (self.engine.clone(), gate.clone(), self.version.clone(), write.status.clone());
        write.task = Some(Task::spawn(async move { engine.output.store(&gate, &version, &status).await }));
        self.dirty_since = None;
    }

    fn conclude(&mut self, gate: &Gate, result: Result<Stored, ApiError>) {
        match result {
            Ok(Stored::Yes(version)) => {
                let Some(write) = self.write.take() else { return };
                if differs_only_in_messages(&self.stored, &write.status) {
                    self.last_words = Some(Instant::now());
                }
                (self.stored, self.version, self.retry_at) = (write.status, version, None);
                self.backoff.reset();
                self.engine.output.announce(gate, write.sequel.events);
            }
            Ok(found) => self.found = Some(found),
            Err(error) => {
                tracing::warn!(namespace = gate.namespace, gate = gate.name, %error, "cannot write the status");
                self.retry_at = Some(Instant::now() + self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after()));
                if let Some(write) = self.write.take_if(|_| matches!(error.code(), Some(400 | 413 | 422))) {
                    self.take_back(write.sequel);
                }
            }
        }
    }

    fn take_back(&mut self, mut earlier: Sequel) {
        earlier.events.append(&mut self.sequel.events);
        earlier.waiters.append(&mut self.sequel.waiters);
        self.sequel = earlier;
    }
}
