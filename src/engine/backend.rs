//! All that the driver asks of the world. Its tests put a script in place of the cluster.

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::watch;

use super::{argo_cd, preflight};
use crate::{
    api::{Gate, Problem, Spec, TargetIndex},
    chain::{Attempt, Preflight, Priority},
    cluster::ApiError,
    evidence::{Collector, Diagnosis, EvidenceRequest, SearchResult},
    observe::{Follower, GateContext, KustomizationObserver, Observer, Observers},
    sandbox::Owner,
};

pub trait Backend: Send + Sync {
    fn now(&self) -> Timestamp;

    /// The expressions and scripts that do not parse.
    fn expression_problems<'a>(&'a self, gate: &'a Gate, spec: &'a Spec) -> BoxFuture<'a, Vec<Problem>>;

    fn observer(&self, gate: &GateContext, index: TargetIndex) -> Box<dyn Observer>;

    fn follower(&self, gate: &GateContext, result: Attempt) -> Follower;
    /// What keeps Argo CD from reading the gate's status, if anything is known to.
    fn argo_cd_problem(&self, gate: &Gate, is_first_run: bool) -> BoxFuture<'static, Option<String>>;
    /// What will keep the links from `first` on from becoming ready.
    fn preflight(&self, gate: GateContext, first: usize) -> BoxFuture<'static, Result<Preflight, ApiError>>;

    /// See `Collector::search`.
    fn search(&self, request: EvidenceRequest, priority: Priority) -> BoxFuture<'static, Box<SearchResult>>;

    /// See `Collector::capture`.
    fn capture(&self, request: EvidenceRequest) -> watch::Receiver<Diagnosis>;
}

pub struct ClusterBackend {
    observers: Arc<Observers>,
    collector: Arc<Collector>,
}

impl ClusterBackend {
    pub fn new(observers: Arc<Observers>) -> Self {
        Self { collector: Collector::new(observers.clone()), observers }
    }
}

impl Backend for ClusterBackend {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn expression_problems<'a>(&'a self, gate: &'a Gate, spec: &'a Spec) -> BoxFuture<'a, Vec<Problem>> {
        Box::pin(self.observers.sandbox.problems(Owner { tenant: &gate.namespace, gate: &gate.uid }, spec))
    }

    fn observer(&self, gate: &GateContext, index: TargetIndex) -> Box<dyn Observer> {
        self.observers.observer(gate, index)
    }

    fn follower(&self, gate: &GateContext, result: Attempt) -> Follower {
        let kustomization = KustomizationObserver::new(self.observers.own_reader(&gate.gate.namespace), &gate.gate);
        self.observers.follower(gate, result, kustomization)
    }

    fn argo_cd_problem(&self, gate: &Gate, is_first_run: bool) -> BoxFuture<'static, Option<String>> {
        let reader = self.observers.own_reader(&gate.namespace);
        Box::pin(async move { argo_cd::warning(&reader, is_first_run).await })
    }

    fn preflight(&self, gate: GateContext, first: usize) -> BoxFuture<'static, Result<Preflight, ApiError>> {
        Box::pin(preflight::check(self.observers.clone(), gate, first))
    }

    fn search(&self, request: EvidenceRequest, priority: Priority) -> BoxFuture<'static, Box<SearchResult>> {
        Box::pin(self.collector.clone().search(Box::new(request), priority))
    }

    fn capture(&self, request: EvidenceRequest) -> watch::Receiver<Diagnosis> {
        self.collector.clone().capture(request)
    }
}
