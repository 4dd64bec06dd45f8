//! Writes gates' status.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{events::EventRecorder, leadership::Leadership, metrics::Metrics};
use crate::{
    api::{API_VERSION, Gate, GateEvent, PLURAL, Status},
    cluster::{Api, ApiError},
    engine::{Output, Stored},
};

const QUIET_PERIOD: Duration = Duration::from_secs(10);

/// Bounds the writes in flight, each of which holds a connection.
pub fn lane() -> Semaphore {
    Semaphore::new(16)
}

pub struct ClusterOutput {
    pub api: Api,
    pub leadership: Leadership,
    pub shard: Option<String>,
    pub recorder: EventRecorder,
    pub metrics: Arc<Metrics>,
    pub lane: Semaphore,
}

impl ClusterOutput {
    async fn write(&self, gate: &Gate, version: &str, status: &Status) -> Result<Stored, ApiError> {
        let path = format!("/apis/{API_VERSION}/namespaces/{}/{PLURAL}", gate.namespace);
        // Checked last, so that a process that was frozen while it queued does not write as it thaws.
        self.leadership.until(true).await;
        match self.api.patch(&format!("{path}/{}/status", gate.name), patch(version, status)?).await {
            Ok(version) => Ok(Stored::Yes(version)),
            Err(error @ ApiError::Refused { code: 404 | 409, .. }) => match self.current(&path, gate).await? {
                // The refusal had another reason, so trying again at once would get it again.
                Stored::Outdated(found) if found.resource_version == version => Err(error),
                found => Ok(found),
            },
            Err(error) => Err(error),
        }
    }

    /// Asks the server, since the watch of gates may be lagging or dead.
    async fn current(&self, path: &str, gate: &Gate) -> Result<Stored, ApiError> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Gate>,
        }
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("limit", "2")
            .append_pair("fieldSelector", &format!("metadata.name={}", gate.name))
            .extend_pairs(self.shard.iter().map(|selector| ("labelSelector", selector)))
            .finish();
        let List { items } = self.api.get_json(&format!("{path}?{query}")).await?;
        Ok(items
            .into_iter()
            .find(|found| found.uid == gate.uid)
            .map_or(Stored::Gone, |found| Stored::Outdated(Arc::new(found))))
    }
}

/// The resource version makes the server refuse a status that was worked out from another state of the gate.
fn patch(version: &str, status: &Status) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
        {"op": "add", "path": "/status", "value": status},
    ]))
}

impl Output for ClusterOutput {
    fn store<'a>(
        &'a self,
        gate: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<Stored, ApiError>> {
        async move {
            let _place = self.lane.acquire().await;
            let stored = Box::pin(self.write(gate, version, status)).await;
            self.metrics.count_write(&stored);
            stored
        }
        .boxed()
    }

    fn announce(&self, gate: &Gate, events: Vec<GateEvent>) {
        if !self.leadership.is_valid() {
            return;
        }
        for event in events {
            if let Some(link_end) = &event.link_end {
                self.metrics.count_link_end(link_end);
            }
            tracing::info!(namespace = gate.namespace, gate = gate.name, reason = ?event.reason, note = ?event.note);
            self.recorder.publish(gate, event);
        }
    }

    fn quiet_period(&self) -> Duration {
        QUIET_PERIOD
    }

    fn evaluated(&self) {
        self.metrics.reconciles.inc();
    }
}
