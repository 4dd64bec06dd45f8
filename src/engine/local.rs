//! Runs a gate with the caller's own permissions, writing nothing to the cluster.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use jiff::{SignedDuration, Timestamp};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, timeout_at},
};

use super::{Engine, Output, WriteResult, drive};
use crate::{
    api::{Gate, GateEvent, Phase, Spec, Status},
    chain::Attempt,
    cluster::{Api, ApiError, Cluster, Tenancy, Watches},
    evaluate::TargetState,
    evidence::{Collector, EvidenceRequest},
    health::Why,
    observe::{FixedState, GateContext, LinkObserver, Mode, Observer, Observers, Probing},
    sandbox::Sandbox,
};

/// The operator would wait for the API server for ever, but a command must end.
const OUTAGE_PAST_DEADLINE: SignedDuration = SignedDuration::from_secs(30);
const REACH_CHECK: Duration = Duration::from_secs(2);

pub enum RunUpdate {
    Status(Arc<Status>),
    /// A deadline has passed and the API server does not answer, so there is no verdict.
    Unreachable(String),
}

/// Observers that let a gate in `namespace` see all that the caller may, unless it names a ServiceAccount.
pub fn local_observers(api: &Api, sandbox: Sandbox, namespace: &str, probing: Probing) -> Arc<Observers> {
    let tenancy = Tenancy { trusted_namespaces: vec![namespace.into()], require_service_account: false };
    Observers::new(Cluster::new(api.clone(), Watches::new(api.clone(), None)), tenancy, sandbox, probing)
}

/// The gate with the evidence for its current link, as far as that can be gathered within `limit`.
pub async fn evidence_now(observers: Arc<Observers>, gate: &Gate, limit: Duration) -> Option<Gate> {
    let (context, link, end) = (GateContext::of(gate)?, gate.status.current_index()?, Instant::now() + limit);
    let attempt = Attempt { run: gate.status.run, link, started: Timestamp::now() };
    let new_observer = |index| -> Box<dyn Observer> {
        match context.spec.target(index).command {
            Some(_) => Box::new(FixedState(TargetState::new(Why::Unhealthy, "not run again after the signal"))),
            None => observers.observer(&context, index),
        }
    };
    let mut observer = LinkObserver::new(&context, attempt, Mode::Open, None, new_observer)?;
    timeout_at(end, observer.read(&context, false, attempt.started)).await.ok()?;
    let request = EvidenceRequest::new(context, &observer);
    let mut capture = Collector::new(observers).capture(request);
    let _ = timeout_at(end, async { while capture.changed().await.is_ok() {} }).await;
    // Its explanation is that of a link that has failed, which would blame what is only slow.
    let diagnostics = Some(Box::new(capture.borrow().diagnostics.clone()));
    Some(Gate { status: Arc::new(Status { diagnostics, ..Status::clone(&gate.status) }), ..gate.clone() })
}

/// Every status as it changes, until the gate passes, is invalid or first fails. Dropping the receiver stops it.
pub fn run_locally(api: Api, observers: Arc<Observers>, gate: Gate) -> mpsc::UnboundedReceiver<RunUpdate> {
    let (progress, receiver) = mpsc::unbounded_channel();
    let (statuses, stored) = mpsc::unbounded_channel();
    let engine = Engine::new(observers, ChannelOutput(statuses));
    tokio::spawn(async move {
        let spec = gate.spec.clone().unwrap_or_default();
        let (_keeps_it_open, updates) = watch::channel(Arc::new(gate));
        let driving = drive(engine, updates).then(|_| std::future::pending::<()>());
        tokio::select! {
            () = driving => {}
            () = relay(&api, &spec, stored, &progress) => {}
            () = progress.closed() => {}
        }
    });
    receiver
}

async fn relay(
    api: &Api,
    spec: &Spec,
    mut stored: mpsc::UnboundedReceiver<Arc<Status>>,
    progress: &mpsc::UnboundedSender<RunUpdate>,
) {
    let mut deadline = None;
    loop {
        match tokio::time::timeout(REACH_CHECK, stored.recv()).await {
            Ok(Some(status)) => {
                let in_cluster = status.current_index().filter(|index| spec.links[*index].needs_cluster());
                let comparing_since = status.recheck.as_ref().filter(|_| status.has_result()).map(|_| Timestamp::now());
                let members = status.members.iter().flat_map(|members| &members.active);
                let deadlines =
                    in_cluster.map(|index| members.map(|it| &it.deadline).chain([&status.links[index].deadline]));
                deadline = comparing_since.or(deadlines.into_iter().flatten().flatten().map(|time| time.0).min());
                let is_waiting = status.phase == Some(Phase::Waiting);
                if progress.send(RunUpdate::Status(status)).is_err() || !is_waiting {
                    return;
                }
            }
            Ok(None) => return,
            Err(_)
                if deadline
                    .as_ref()
                    .is_some_and(|deadline| Timestamp::now().duration_since(*deadline) > OUTAGE_PAST_DEADLINE) =>
            {
                if let Some(error) = api.ping().await.err().filter(ApiError::is_unavailable) {
                    let _ = progress.send(RunUpdate::Unreachable(error.to_string()));
                    return;
                }
            }
            Err(_) => {}
        }
    }
}

struct ChannelOutput(mpsc::UnboundedSender<Arc<Status>>);

impl Output for ChannelOutput {
    fn write_status<'a>(
        &'a self,
        _: &'a Gate,
        version: &'a str,
        status: &'a Arc<Status>,
    ) -> BoxFuture<'a, Result<WriteResult, ApiError>> {
        let stored =
            self.0.send(status.clone()).map_or(WriteResult::Gone, |()| WriteResult::Written(version.to_owned()));
        std::future::ready(Ok(stored)).boxed()
    }

    fn publish(&self, _: &Gate, _: Vec<GateEvent>) {}

    fn quiet_period(&self) -> Duration {
        Duration::from_secs(1)
    }
}
