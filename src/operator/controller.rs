//! Follows the gates, and keeps a task running for each one that has work left.
//!
//! kube-runtime's `Controller` runs one reconcile at a time for a gate. A task can read a link while a write is in
//! flight, and keeps its watches and windows from one change to the next.

use std::{
    collections::HashMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use tokio::{sync::watch, task::JoinSet};

use super::{
    OperatorError,
    http::HealthChecks,
    leadership::Leadership,
    metrics::{CountedGate, Metrics},
};
use crate::{
    api::Gate,
    cluster::{Api, ApiError, GateChange, GateFilter, watch_gates},
    engine::{Engine, Finished, drive},
};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A watch that has reconnected may have nothing to say, so it counts as healthy after this long without an error.
const HEALTHY_AFTER: Duration = Duration::from_secs(12);

/// Gates are known by UID, so that nothing of a deleted gate can reach one that takes its name.
struct TrackedGate {
    /// The newest resource version that was dealt with or passed on.
    version: String,
    counted: Option<CountedGate>,
    /// Open while the gate's task runs. To drop it ends the task.
    updates: Option<watch::Sender<Arc<Gate>>>,
    /// Seen in the list that is being read.
    listed: bool,
}

pub struct Controller {
    engine: Arc<Engine>,
    metrics: Arc<Metrics>,
    health: Arc<HealthChecks>,
    gates: HashMap<String, TrackedGate>,
    tasks: JoinSet<Finished>,
}

impl Controller {
    pub fn new(engine: Arc<Engine>, metrics: Arc<Metrics>, health: Arc<HealthChecks>) -> Self {
        Self { engine, metrics, health, gates: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Leads whenever it may. Each term starts from a new list, and remembers nothing of the last.
    pub async fn run(&mut self, api: &Api, shard: Option<String>, leadership: &Leadership) -> OperatorError {
        loop {
            let leads = leadership.is_valid();
            self.metrics.leader.set(leads.into());
            let filter = shard.clone().map_or(GateFilter::All, GateFilter::Labels);
            tokio::select! {
                biased;
                () = leadership.until(!leads) => {}
                error = self.follow(api, filter, leads) => return error,
            }
            self.tasks.shutdown().await;
            self.gates.clear();
        }
    }

    /// Lets every gate finish the write that it has begun, so that its Events follow it.
    pub async fn stop(mut self) {
        self.engine.stop();
        self.gates.clear();
        while self.tasks.join_next().await.is_some() {}
    }

    /// A standby follows the gates too, without acting, so that being ready means that it could.
    async fn follow(&mut self, api: &Api, filter: GateFilter, leads: bool) -> OperatorError {
        let mut events = pin!(watch_gates(api, None, filter));
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut is_listed, mut failed_at) = (false, None::<Instant>);
        loop {
            let event = tokio::select! {
                _ = heartbeat.tick() => {
                    self.health.controller.beat();
                    if failed_at.take_if(|time| time.elapsed() > HEALTHY_AFTER).is_some() {
                        self.health.set_synced(is_listed);
                    }
                    continue;
                }
                Some(ended) = self.tasks.join_next() => {
                    let Ok(finished) = ended else { return OperatorError::TaskEnded("task of a gate") };
                    self.retire(finished);
                    continue;
                }
                event = events.next() => event,
            };
            match event {
                None => return OperatorError::TaskEnded("watch of gates"),
                Some(Err(ApiError::Refused { code: 400, message, .. })) => return OperatorError::Selector(message),
                Some(Err(error)) => {
                    log(&error);
                    // One error is a reconnection; two in a row are an outage.
                    if failed_at.replace(Instant::now()).is_some() {
                        self.health.set_synced(false);
                    }
                }
                Some(Ok(event)) => {
                    is_listed = !matches!(event, GateChange::ListStarted | GateChange::Listed(_));
                    if is_listed {
                        failed_at = None;
                        self.health.set_synced(true);
                    }
                    if leads {
                        self.handle(event);
                    }
                }
            }
        }
    }

    fn handle(&mut self, event: GateChange) {
        match event {
            GateChange::ListStarted => self.gates.values_mut().for_each(|entry| entry.listed = false),
            GateChange::Listed(gate) => {
                // A list is never behind what was seen before it, unless etcd was restored from a backup.
                if self.gates.get(&gate.uid).is_some_and(|entry| gate.compare_version(&entry.version).is_lt()) {
                    self.gates.remove(&gate.uid);
                }
                self.apply(gate);
            }
            GateChange::Changed(gate) => self.apply(gate),
            GateChange::ListEnded => self.gates.retain(|_, entry| entry.listed),
            GateChange::Deleted(gate) => drop(self.gates.remove(&gate.uid)),
        }
    }

    fn apply(&mut self, mut gate: Gate) {
        let entry = self.gates.entry(gate.uid.clone()).or_insert(TrackedGate {
            version: String::new(),
            counted: None,
            updates: None,
            listed: true,
        });
        entry.listed = true;
        entry.counted = Some(self.metrics.count_gate(&gate));
        if gate.compare_version(&entry.version).is_le() {
            return;
        }
        entry.version.clone_from(&gate.resource_version);
        if let Some(updates) = &entry.updates {
            // Most updates are of the status alone, and the task has the spec already.
            if gate.spec == updates.borrow().spec {
                gate.spec.clone_from(&updates.borrow().spec);
            }
            updates.send_replace(Arc::new(gate));
        } else {
            let (sender, updates) = watch::channel(Arc::new(gate));
            entry.updates = Some(sender);
            self.tasks.spawn(drive(self.engine.clone(), updates));
        }
    }

    fn retire(&mut self, Finished { updates, version }: Finished) {
        let latest = updates.borrow().clone();
        // The sender is another task's if the gate left this shard and came back.
        let is_own = |entry: &&mut TrackedGate| {
            entry.updates.as_ref().is_some_and(|sender| sender.subscribe().same_channel(&updates))
        };
        let Some(entry) = self.gates.get_mut(&latest.uid).filter(is_own) else { return };
        if updates.has_changed().unwrap_or(false) && latest.compare_version(&version).is_gt() {
            self.tasks.spawn(drive(self.engine.clone(), updates));
        } else {
            (entry.updates, entry.version) = (None, version);
        }
    }
}

fn log(error: &ApiError) {
    match error.code() {
        Some(404) => tracing::warn!("the InstallGate CRD is not installed: apply the output of `installgate crd`"),
        Some(410) => tracing::debug!("listing the gates again"),
        _ => tracing::warn!(%error, "cannot watch the gates"),
    }
}
