//! Bounds the operator's tries that are in flight.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::concurrency::{FairPermit, FairSemaphore, KeyedSemaphore, Permit};

/// Each takes a socket, and a container may have only 1,024 open files.
const IN_ALL: usize = 256;
const FOR_NAMESPACE: usize = IN_ALL / 2;
const FOR_GATE: usize = 4;

pub struct ProbeLimiter {
    gates: KeyedSemaphore<String, FOR_GATE>,
    namespaces: FairSemaphore,
}

impl Default for ProbeLimiter {
    fn default() -> Self {
        Self { gates: KeyedSemaphore::default(), namespaces: FairSemaphore::new(FOR_NAMESPACE, IN_ALL) }
    }
}

/// A permit to have one try in flight, until its last clone is dropped.
#[derive(Clone, Default)]
pub struct Slot {
    _permits: Option<Arc<(Permit, FairPermit)>>,
    /// How long it waited for other tries of the same gate.
    pub behind_own_gate: Duration,
}

impl ProbeLimiter {
    pub async fn acquire(&self, namespace: &str, gate_uid: &str) -> Slot {
        let asked = Instant::now();
        let (of_gate, behind_own_gate) = (self.gates.acquire(gate_uid.to_owned()).await, asked.elapsed());
        Slot { _permits: Some(Arc::new((of_gate, self.namespaces.acquire(namespace).await))), behind_own_gate }
    }
}
