//! Shares a few workers among all gates.

use std::{borrow::Cow, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Mutex as AsyncMutex,
    time::{Instant, sleep},
};

use super::{
    Owner,
    protocol::{ItemResult, Operation, Tier, WorkerRequest},
    worker::{Worker, WorkerFailure},
};
use crate::concurrency::{FairSemaphore, KeyedSemaphore};

/// With the tiers' limits, all workers together add at most 160 MiB to what they use when idle.
const WORKERS_PER_TIER: usize = 2;
const IDLE: Duration = Duration::from_secs(4);
const REQUEST_ITEMS: usize = 128;
const REQUEST_BYTES: usize = 256 * 1024;

type Idle = Mutex<Vec<(Worker, Instant)>>;

pub struct WorkerPool {
    /// Only trial workers are used again: a fresh process is what gives each full run the same memory.
    idle: Arc<Idle>,
    /// Held while the task that ends idle workers lives.
    reaping: Arc<AsyncMutex<()>>,
    gates: KeyedSemaphore<String, 1>,
    /// A tenant has one worker of a tier at a time, so another tenant waits for one turn at most.
    workers: FairSemaphore<Tier>,
}

/// The answers for the first items, and why the next has none, if not all have.
pub type ItemResults = (Vec<ItemResult>, Option<WorkerFailure>);

impl Default for WorkerPool {
    fn default() -> Self {
        Self {
            idle: Arc::default(),
            reaping: Arc::default(),
            gates: KeyedSemaphore::default(),
            workers: FairSemaphore::new(1, WORKERS_PER_TIER),
        }
    }
}

impl WorkerPool {
    /// Answers `items`, each a line of JSON, in order, up to the first that fails in the full tier.
    pub async fn run(
        &self,
        owner: Owner<'_>,
        operation: &Operation<'_>,
        items: &[&str],
        mut tier: Tier,
    ) -> ItemResults {
        let mut answers = Vec::with_capacity(items.len());
        while answers.len() < items.len() {
            // Every queue is first come, first served.
            let _of_gate = self.gates.acquire(owner.gate.to_owned()).await;
            let _worker = self.workers.acquire_in(tier, owner.tenant).await;
            match (self.take_turn(operation, &items[answers.len()..], tier, &mut answers).await, tier) {
                (Ok(()), _) => {}
                (Err(_), Tier::Trial) => tier = Tier::Full,
                (Err(failure), Tier::Full) => return (answers, Some(failure)),
            }
        }
        (answers, None)
    }

    /// Starts a worker that will soon be needed. If that fails, it is tried again then.
    pub fn start_ahead(&self, tier: Tier) {
        if let Ok(worker) = Worker::start(tier) {
            self.rest(worker);
        }
    }

    async fn take_turn(
        &self,
        operation: &Operation<'_>,
        items: &[&str],
        tier: Tier,
        answers: &mut Vec<ItemResult>,
    ) -> Result<(), WorkerFailure> {
        let request = encode(operation, items, tier).map_err(|error| WorkerFailure::Unavailable(error.to_string()))?;
        let rested = self.idle.lock().extract_if(.., |(worker, _)| worker.tier() == tier).next();
        // If this future is dropped, so is the worker, which kills it.
        let mut worker = rested.map_or_else(|| Worker::start(tier), |(worker, _)| Ok(worker))?;
        worker.ask(&request, answers).await?;
        if tier == Tier::Trial {
            self.rest(worker);
        }
        Ok(())
    }

    fn rest(&self, worker: Worker) {
        // The newest is used first, so that the others can end.
        self.idle.lock().insert(0, (worker, Instant::now()));
        let Ok(reaping) = Arc::clone(&self.reaping).try_lock_owned() else { return };
        let idle = Arc::downgrade(&self.idle);
        tokio::spawn(async move {
            loop {
                sleep(IDLE).await;
                let Some(idle) = idle.upgrade() else { return };
                let mut workers = idle.lock();
                workers.retain(|(_, since)| since.elapsed() < IDLE);
                if workers.is_empty() {
                    // Under the lock, so that a worker that comes to rest later finds no reaper and starts one.
                    return drop(reaping);
                }
            }
        });
    }
}

/// A request for as many of the first items as make a modest one, and at least one.
fn encode(operation: &Operation<'_>, items: &[&str], tier: Tier) -> serde_json::Result<Vec<u8>> {
    let (mut lines, mut count) = (Vec::new(), 0);
    while count < items.len().min(REQUEST_ITEMS) && lines.len() < REQUEST_BYTES {
        lines.extend_from_slice(items[count].as_bytes());
        lines.push(b'\n');
        count += 1;
    }
    let mut request = serde_json::to_vec(&WorkerRequest { operation: Cow::Borrowed(operation), tier, items: count })?;
    request.push(b'\n');
    request.append(&mut lines);
    Ok(request)
}
