//! The one loop that observes and advances a gate. The operator and `run` differ only in their `Output`.
//!
//! `driver` is one gate's task. It gets a valid plan from `desired`, facts from the `backend`, and decisions from
//! `chain`. `preflight` and `failure` run the permission check and the gathering of evidence beside it, and
//! `status_writer` sends the result to the `Output`. `local` sets all this up for `run`, and `look` takes a single look for `why`. `argo_cd` checks
//! that Argo CD has the health script.

pub mod argo_cd;
mod backend;
mod desired;
mod driver;
mod failure;
mod local;
mod log;
mod look;
mod preflight;
mod status_writer;
#[cfg(test)]
mod tests;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backend::{Backend, ClusterBackend};
pub use driver::{Finished, drive};
use futures::future::BoxFuture;
pub use local::{RunUpdate, evidence_now, local_observers, run_locally};
pub use look::{Findings, look_at_gate, look_at_namespace};

use crate::{
    api::{Gate, GateEvent, Status},
    cluster::ApiError,
    observe::Observers,
};

/// What all gates share: where facts come from, and where results go.
pub struct Engine {
    backend: Box<dyn Backend>,
    output: Arc<dyn Output>,
    is_stopping: AtomicBool,
}

impl Engine {
    pub fn new(observers: Arc<Observers>, output: impl Output + 'static) -> Arc<Self> {
        Arc::new(Self {
            backend: Box::new(ClusterBackend::new(observers)),
            output: Arc::new(output),
            is_stopping: false.into(),
        })
    }

    /// From now on, a gate whose updates close has not been deleted: the process is ending.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        self.output.stop();
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }
}

/// Where a gate's status and Events go.
pub trait Output: Send + Sync {
    /// Writes `status` if the gate is still at `version`.
    fn write_status<'a>(
        &'a self,
        gate: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<WriteResult, ApiError>>;

    /// Must not wait: Events never delay status.
    fn publish(&self, gate: &Gate, events: Vec<GateEvent>);

    /// The least time between two writes that change only messages or the cause.
    fn quiet_period(&self) -> Duration;

    /// Called each time that a gate is evaluated.
    fn evaluated(&self) {}

    /// The process is ending, so writes that have not been sent yet need not be.
    fn stop(&self) {}
}

pub enum WriteResult {
    /// With the gate's new resource version.
    Written(String),
    /// The gate had changed, and is now this.
    Conflict(Arc<Gate>),
    Gone,
}
