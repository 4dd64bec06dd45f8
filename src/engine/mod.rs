//! The one loop that reads, judges and advances a gate. The operator and `run` differ only in their `Output`.

mod ahead;
mod case;
mod describe;
mod desired;
mod driver;
mod inquiry;
mod job;
mod local;
mod lookout;
mod members;
mod outbox;
mod polling;
mod probe;
mod scope;

use std::{sync::Arc, time::Duration};

pub use driver::{Finished, drive};
use futures::future::BoxFuture;
pub use local::{RunUpdate, run_locally};

use crate::{
    api::{Gate, GateEvent, Status},
    cluster::{ApiError, Cluster, Tenancy, evidence::Collector},
    sandbox::Sandbox,
};

/// What all gates share.
pub struct Engine {
    cluster: Arc<Cluster>,
    sandbox: Sandbox,
    tenancy: Tenancy,
    collector: Collector,
    polls: polling::Turns,
    rereads: polling::Rereads,
    output: Box<dyn Output>,
}

impl Engine {
    pub fn new(cluster: Arc<Cluster>, sandbox: Sandbox, tenancy: Tenancy, output: impl Output + 'static) -> Arc<Self> {
        let (collector, polls) = (Collector::default(), polling::Turns::default());
        Arc::new(Self {
            cluster,
            sandbox,
            tenancy,
            collector,
            polls,
            rereads: polling::Rereads::default(),
            output: Box::new(output),
        })
    }
}

/// Where a gate's status and Events go.
pub trait Output: Send + Sync {
    /// Stores `status` if the gate is still at `version`.
    fn store<'a>(
        &'a self,
        gate: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<Stored, ApiError>>;

    /// Must not wait: Events never hold up status.
    fn announce(&self, gate: &Gate, events: Vec<GateEvent>);

    /// The least time between two writes that change only messages or the cause.
    fn quiet_period(&self) -> Duration;

    /// Called each time that a gate is evaluated.
    fn evaluated(&self) {}
}

pub enum Stored {
    /// With the gate's new resource version.
    Yes(String),
    /// The gate had changed, and is now this.
    Outdated(Arc<Gate>),
    Gone,
}

/// A spawned task that ends with its owner.
struct Task<T>(tokio::task::JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }

    /// Takes the result out of `slot` when there is one, and never returns from an empty slot. It can be cancelled.
    async fn finish(slot: &mut Option<Self>) -> T {
        let Some(task) = slot else { return std::future::pending().await };
        let result = (&mut task.0).await;
        *slot = None;
        match result {
            Ok(value) => value,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => std::future::pending().await,
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Never returns for `None`.
async fn sleep_until(moment: Option<tokio::time::Instant>) {
    match moment {
        // The timer rounds up to its next millisecond, even for a moment that has passed.
        Some(moment) if moment <= tokio::time::Instant::now() => {}
        // Boxed, so that a waiting gate holds no room for the timers that it has not set.
        Some(moment) => Box::pin(tokio::time::sleep_until(moment)).await,
        None => std::future::pending().await,
    }
}
