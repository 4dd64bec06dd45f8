//! Bounds the operator's tries that are in flight.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::concurrency::{KeyedSemaphore, Permit};

/// Each takes a socket, and a container may have only 1,024 open files.
const IN_ALL: usize = 256;
const FOR_NAMESPACE: usize = IN_ALL / 2;
const FOR_GATE: usize = 4;

#[derive(Default)]
pub struct ProbeLimiter {
    gates: KeyedSemaphore<String, FOR_GATE>,
    namespaces: KeyedSemaphore<String, FOR_NAMESPACE>,
    /// A namespace has one place in the queue for `all`, so namespaces take turns.
    turns: KeyedSemaphore<String, 1>,
    all: KeyedSemaphore<(), IN_ALL>,
}

/// A permit to have one try in flight, until its last clone is dropped.
#[derive(Clone, Default)]
pub struct Slot {
    _permits: Option<Arc<[Permit; 3]>>,
    /// How long it waited for other tries of the same gate.
    pub behind_own_gate: Duration,
}

impl ProbeLimiter {
    pub async fn acquire(&self, namespace: &str, gate_uid: &str) -> Slot {
        let asked = Instant::now();
        let (of_gate, behind_own_gate) = (self.gates.acquire(gate_uid.to_owned()).await, asked.elapsed());
        let of_namespace = self.namespaces.acquire(namespace.to_owned()).await;
        let _turn = self.turns.acquire(namespace.to_owned()).await;
        Slot { _permits: Some(Arc::new([of_gate, of_namespace, self.all.acquire(()).await])), behind_own_gate }
    }
}
