//! Writes gates' status.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use kube::api::{ListParams, Patch, PatchParams};
use serde::Deserialize;
use serde_json::json;

use super::{events::EventRecorder, leadership::Leadership, metrics::Metrics};
use crate::{
    api::{Gate, GateEvent, Status},
    cluster::{Api, ApiError, PartialObject, gate_collection, metadata_only},
    concurrency::FairSemaphore,
    engine::{Output, WriteResult},
};

const QUIET_PERIOD: Duration = Duration::from_secs(10);

/// Each uses a connection.
pub const WRITES_IN_FLIGHT: usize = 16;
/// So that a namespace whose writes hang, as behind a webhook, blocks no other.
pub const WRITES_PER_TENANT: usize = 8;

pub struct ClusterOutput {
    pub api: Api,
    pub leadership: Leadership,
    pub shard: Option<String>,
    pub recorder: EventRecorder,
    pub metrics: Arc<Metrics>,
    pub writes: FairSemaphore,
    /// Writes that are still queued are then dropped.
    pub is_stopped: AtomicBool,
}

impl ClusterOutput {
    async fn write(&self, gate: &Gate, version: &str, status: &Status) -> Result<WriteResult, ApiError> {
        // The resource version makes the server refuse a status that was worked out from another state of the gate.
        let patch: Patch<()> = Patch::Json(serde_json::from_value(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]))?);
        let gates = gate_collection(Some(&gate.namespace));
        let request = gates.patch_subresource("status", &gate.name, &PatchParams::default(), &patch);
        self.leadership.until(true).await;
        // A write that queued, was throttled or was frozen is not sent once another process may lead.
        match self.api.sending_before(self.leadership.end()).call::<PartialObject>(request.map(metadata_only)).await {
            Ok(written) => Ok(WriteResult::Written(written.metadata.resource_version)),
            Err(error @ ApiError::Refused { code: 404 | 409, .. }) => match self.current(gate).await? {
                // The refusal had another reason, so trying again at once would get it again.
                Some(found) if found.resource_version == version => Err(error),
                Some(found) => Ok(WriteResult::Conflict(Arc::new(found))),
                None => Ok(WriteResult::Gone),
            },
            Err(error) => Err(error),
        }
    }

    /// Asks the server, since the watch of gates may be lagging or dead.
    async fn current(&self, gate: &Gate) -> Result<Option<Gate>, ApiError> {
        #[derive(Deserialize)]
        struct GateList {
            items: Vec<Gate>,
        }
        let parameters = ListParams { label_selector: self.shard.clone(), ..ListParams::default() };
        let parameters = parameters.fields(&format!("metadata.name={}", gate.name)).limit(2);
        let list: GateList = self.api.call(gate_collection(Some(&gate.namespace)).list(&parameters)).await?;
        Ok(list.items.into_iter().find(|found| found.uid == gate.uid))
    }
}

impl Output for ClusterOutput {
    fn write_status<'a>(
        &'a self,
        gate: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<WriteResult, ApiError>> {
        async move {
            let _permit = self.writes.acquire(&gate.namespace).await;
            if self.is_stopped.load(Ordering::Relaxed) {
                return Ok(WriteResult::Gone);
            }
            let stored = Box::pin(self.write(gate, version, status)).await;
            self.metrics.count_write(&stored);
            stored
        }
        .boxed()
    }

    fn publish(&self, gate: &Gate, events: Vec<GateEvent>) {
        if !self.leadership.is_valid() {
            return;
        }
        for event in events {
            if let Some(link_end) = &event.link_end {
                self.metrics.count_link_end(link_end);
            }
            tracing::info!(namespace = gate.namespace, gate = gate.name, reason = %event.reason, note = ?event.note);
            self.recorder.publish(gate, event);
        }
    }

    fn quiet_period(&self) -> Duration {
        QUIET_PERIOD
    }

    fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    fn evaluated(&self) {
        self.metrics.reconciles.inc();
    }
}
