//! Gets a gate's status written, and its Events published after it.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Output, WriteResult};
use crate::{
    api::{EventReason, Gate, GateEvent, Phase, Status},
    chain::differs_only_in_messages,
    cluster::ApiError,
    concurrency::{Backoff, sleep_until, task},
};

/// While the driver is reading, a write waits this long, in case it can carry that result too.
const READ_AHEAD: Duration = Duration::from_millis(250);
/// Between two writes for members' clocks. One that is not yet written would start again after a restart.
const BETWEEN_CLOCKS: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// What may happen only once a status has been written.
#[derive(Default)]
struct PendingEvents {
    events: Vec<GateEvent>,
    /// Dropped to say that the write is over.
    waiters: Vec<oneshot::Sender<()>>,
}

/// A write that is in flight, or that got no answer and so may or may not have landed.
struct Write {
    status: Arc<Status>,
    pending: PendingEvents,
    task: Option<AbortOnDropHandle<Result<WriteResult, ApiError>>>,
}

/// Writes one gate's status, one write at a time, so that the states in between are skipped.
///
/// It makes progress only inside `flush` and `flush_during`. After a write is refused it stops until the driver has
/// called `take_refusal`, and then `rebase` or `abandon`.
pub struct StatusWriter {
    output: Arc<dyn Output>,
    stored: Arc<Status>,
    /// The resource version at which the gate has `stored`.
    version: String,
    refusal: Option<WriteResult>,
    pending: PendingEvents,
    write: Option<Box<Write>>,
    dirty_since: Option<Instant>,
    /// When the last write that changed only messages ended.
    last_message_write: Option<Instant>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl StatusWriter {
    pub fn new(output: Arc<dyn Output>, gate: &Gate) -> Self {
        Self {
            output,
            stored: gate.status.clone(),
            version: gate.resource_version.clone(),
            refusal: None,
            pending: PendingEvents::default(),
            write: None,
            dirty_since: None,
            last_message_write: None,
            retry_at: None,
            backoff: Backoff::default(),
        }
    }

    pub fn stored(&self) -> &Arc<Status> {
        &self.stored
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn is_writing(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.task.is_some())
    }

    pub fn has_stored(&self, status: &Arc<Status>) -> bool {
        self.write.is_none() && (Arc::ptr_eq(status, &self.stored) || *status == self.stored)
    }

    pub fn has_refusal(&self) -> bool {
        self.refusal.is_some()
    }

    /// What a refused write found: a conflict, or that the gate is gone.
    pub fn take_refusal(&mut self) -> Option<WriteResult> {
        self.refusal.take()
    }

    /// Publishes `events` after the next write.
    pub fn queue(&mut self, events: Vec<GateEvent>) {
        for event in events {
            // A cause that was replaced before it was written was never reported.
            let is_cause = |event: &GateEvent| event.reason == EventReason::CauseFound;
            self.pending.events.pop_if(|last| is_cause(last) && is_cause(&event));
            self.pending.events.push(event);
        }
    }

    /// Drops `waiter` once the status that is about to change has been written, or given up.
    pub fn release_after_write(&mut self, waiter: oneshot::Sender<()>) {
        self.pending.waiters.push(waiter);
    }

    /// Moves to another copy of the gate, and says whether its status is one that this writer wrote or knew.
    pub fn rebase(&mut self, gate: &Gate) -> bool {
        let mut is_ours = gate.status == self.stored;
        if gate.resource_version == self.version {
            // The watch has brought back the last write. It differs only if the CRD has pruned a field.
            if is_ours {
                self.stored = gate.status.clone();
            }
            return true;
        }
        match self.write.take() {
            Some(write) if write.status == gate.status => {
                is_ours = true;
                self.output.publish(gate, write.pending.events);
            }
            Some(write) => self.take_back(write.pending),
            None => {}
        }
        self.stored = gate.status.clone();
        self.version.clone_from(&gate.resource_version);
        self.retry_at = None;
        is_ours
    }

    /// Forgets the Events of states that will not be written.
    pub fn discard(&mut self) {
        self.pending = PendingEvents::default();
    }

    /// For a gate that was deleted: a failure is still reported, since a rollback is what deletes it.
    pub fn abandon(&mut self, gate: &Gate) {
        if let Some(write) = self.write.take() {
            self.take_back(write.pending);
        }
        self.pending.events.retain(|event| event.reason == EventReason::LinkFailed);
        self.output.publish(gate, std::mem::take(&mut self.pending.events));
        self.discard();
    }

    /// Returns when a write has ended, one way or another. Cancel-safe.
    pub async fn flush(&mut self, gate: &Arc<Gate>, status: &Arc<Status>) {
        self.flush_after(Duration::ZERO, gate, status).await;
    }

    /// Does `work` without delaying a write that falls due meanwhile.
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
                () = self.flush_after(READ_AHEAD, gate, status) => {}
            }
        }
    }

    async fn flush_after(&mut self, delay: Duration, gate: &Arc<Gate>, status: &Arc<Status>) {
        if !self.is_writing() {
            let Some(due) = self.due(gate, status, delay) else { return std::future::pending().await };
            // Boxed, since a gate that sleeps seldom has anything to write.
            Box::pin(sleep_until(Some(due))).await;
            self.start(gate, status);
        }
        let Some(write) = &mut self.write else { return };
        let result = task::join(&mut write.task).await;
        self.conclude(gate, result);
    }

    /// Lets the next change of messages be written without the quiet period.
    pub fn hurry(&mut self) {
        self.last_message_write = None;
    }

    /// When to write `status`, if at all.
    fn due(&mut self, gate: &Gate, status: &Arc<Status>, delay: Duration) -> Option<Instant> {
        if self.refusal.is_some() {
            return None;
        }
        if self.has_stored(status) {
            self.dirty_since = None;
            // What the check at the start of a run finds in the current link changes no status.
            let mut events = std::mem::take(&mut self.pending).events;
            events.retain(|event| matches!(event.reason, EventReason::AccessMissing | EventReason::SpecMistake));
            if !events.is_empty() {
                self.output.publish(gate, events);
            }
            return None;
        }
        // A result that is no longer true is taken back at once.
        let is_outdated =
            self.stored.phase != Some(Phase::Waiting) && status.trigger.is_some() && status.run != self.stored.run;
        let mut due =
            *self.dirty_since.get_or_insert_with(Instant::now) + if is_outdated { Duration::ZERO } else { delay };
        if let Some(last) = self.last_message_write
            && self.write.is_none()
            && differs_only_in_messages(&self.stored, status)
            && !gains_log(&self.stored, status)
        {
            let quiet_period = self.output.quiet_period();
            due = due.max(last + if clocks(&self.stored) == clocks(status) { quiet_period } else { BETWEEN_CLOCKS });
            // A state that needs writing sooner gets its own delay.
            self.dirty_since = None;
        }
        Some(self.retry_at.map_or(due, |retry_at| retry_at.max(due)))
    }

    fn start(&mut self, gate: &Arc<Gate>, status: &Arc<Status>) {
        // An unanswered write is repeated as it was, so that it is recognised if it did land.
        let write = self.write.get_or_insert_with(|| {
            Box::new(Write { status: status.clone(), pending: std::mem::take(&mut self.pending), task: None })
        });
        let (output, gate, version, status) =
            (self.output.clone(), gate.clone(), self.version.clone(), write.status.clone());
        write.task = Some(task::spawn(async move { output.write_status(&gate, &version, &status).await }));
        self.dirty_since = None;
    }

    fn conclude(&mut self, gate: &Gate, result: Result<WriteResult, ApiError>) {
        match result {
            Ok(WriteResult::Written(version)) => {
                let Some(write) = self.write.take() else { return };
                tracing::debug!(version, "wrote the status");
                if differs_only_in_messages(&self.stored, &write.status) {
                    self.last_message_write = Some(Instant::now());
                }
                self.stored = write.status;
                self.version = version;
                self.retry_at = None;
                self.backoff.reset();
                self.output.publish(gate, write.pending.events);
            }
            Ok(refusal) => self.refusal = Some(refusal),
            Err(error) => {
                tracing::warn!(namespace = gate.namespace, gate = gate.name, %error, "cannot write the status");
                self.retry_at = Some(Instant::now() + self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after()));
                // These answers show that it did not land, so the next write may be of a newer status.
                if let Some(write) = self.write.take_if(|_| matches!(error.code(), Some(400 | 413 | 422))) {
                    self.take_back(write.pending);
                }
            }
        }
    }

    fn take_back(&mut self, mut earlier: PendingEvents) {
        earlier.events.append(&mut self.pending.events);
        earlier.waiters.append(&mut self.pending.waiters);
        self.pending = earlier;
    }
}

fn clocks(status: &Status) -> Option<&str> {
    status.members.as_ref().map(|members| members.clocks.as_str())
}

/// The first log skips the quiet period. It cannot do so again until a write without one has waited its turn.
fn gains_log(old: &Status, new: &Status) -> bool {
    let has_log = |status: &Status| status.explanation().is_some_and(|(_, log)| log.is_some());
    !has_log(old) && has_log(new)
}
