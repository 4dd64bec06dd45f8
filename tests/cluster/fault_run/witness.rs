//! Keeps each status that the API server stores, so that a wrong one is caught even if it is overwritten.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::task::AbortHandle;

use crate::support::{Cluster, Value, block_on};

/// By the gate's UID, oldest first.
pub type Statuses = HashMap<String, Vec<Value>>;

pub struct Witness {
    statuses: Arc<Mutex<Statuses>>,
    task: AbortHandle,
}

impl Witness {
    pub fn start(cluster: &Cluster) -> Self {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("installgate.io", "v1alpha1", "InstallGate"));
        let gates = kube::Api::<DynamicObject>::all_with(cluster.api().client(), &kind);
        let statuses = Arc::<Mutex<Statuses>>::default();
        let kept = statuses.clone();
        let follow = async move {
            let mut gates = watcher(gates, watcher::Config::default()).touched_objects().boxed();
            while let Some(event) = gates.next().await {
                match event {
                    Ok(mut gate) => {
                        kept.lock().entry(gate.metadata.uid.unwrap()).or_default().push(gate.data["status"].take());
                    }
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        };
        Self { statuses, task: block_on(async { tokio::spawn(follow).abort_handle() }) }
    }

    pub fn statuses(&self) -> MutexGuard<'_, Statuses> {
        self.statuses.lock()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.task.abort();
    }
}
