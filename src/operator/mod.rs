//! The controller: gates in, status and Events out.
//!
//! `controller` watches the gates and starts an engine task for each. Those write through `output`, which queues Events
//! in `events` and counts in `metrics`. `lease_thread` runs the election in `lease` and the endpoints in `http`, and
//! the election tells `controller` and `output` through `leadership` whether this process may act.

mod controller;
mod events;
mod heap;
mod http;
mod leadership;
mod lease;
mod lease_thread;
mod listener;
mod metrics;
mod output;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use self::{
    controller::Controller,
    events::EventRecorder,
    http::HealthChecks,
    leadership::Leadership,
    lease_thread::{LeaseThread, LeaseThreadSettings},
    metrics::Metrics,
    output::ClusterOutput,
};
use crate::{
    cluster::{Api, Cluster, Tenancy, Watches},
    concurrency::FairSemaphore,
    engine::Engine,
    evaluate::probe::ProbePolicy,
    observe::{Observers, Probing},
    sandbox::Sandbox,
};

/// At shutdown, how long the writes in flight may take, and then the Events that are queued.
const WRITE_DRAIN: Duration = Duration::from_secs(3);
const EVENT_DRAIN: Duration = Duration::from_secs(10);

pub struct Settings {
    pub listen: SocketAddr,
    pub leader_elect: bool,
    pub per_gate_metrics: bool,
    /// The label selector of this shard's gates.
    pub shard: Option<String>,
    pub tenancy: Tenancy,
    pub probes: ProbePolicy,
}

#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot start: {0}")]
    Start(String),
    #[error("the API server refuses --watch-label-selector: {0}")]
    Selector(String),
    #[error("the {0} ended unexpectedly")]
    TaskEnded(&'static str),
}

impl OperatorError {
    fn start(error: impl std::error::Error) -> Self {
        Self::Start(error.to_string())
    }
}

/// Runs until SIGTERM or SIGINT, or until a core task ends.
pub async fn run(api: Api, sandbox: Sandbox, mut settings: Settings) -> Result<(), OperatorError> {
    let mut terminate = signal(SignalKind::terminate()).map_err(OperatorError::start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(OperatorError::start)?;
    let listener = listener::bind(settings.listen).map_err(|error| OperatorError::Listen(settings.listen, error))?;
    let metrics = Arc::new(Metrics::new(&api, settings.per_gate_metrics).map_err(OperatorError::start)?);
    let health = Arc::new(HealthChecks::default());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace = api.default_namespace(), listen = %settings.listen, "starting");

    let identity = lease::identity();
    let leadership = if settings.leader_elect { Leadership::awaited() } else { Leadership::permanent() };
    let (recorder, sending) = EventRecorder::new(api.clone(), identity.clone());
    let mut events = tokio::spawn(sending);
    let output = ClusterOutput {
        api: api.clone(),
        leadership: leadership.clone(),
        shard: settings.shard.clone(),
        recorder,
        metrics: metrics.clone(),
        writes: FairSemaphore::new(output::WRITES_PER_TENANT, output::WRITES_IN_FLIGHT),
        is_stopped: false.into(),
    };
    settings.tenancy.trusted_namespaces.push(api.default_namespace().to_owned());
    // A connection keeps the buffer of its largest answer, and a watch would keep that of a list for as long as it
    // lasts.
    let for_watches = api.with_own_connections().map_err(OperatorError::start)?;
    let cluster = Cluster::new(api.clone(), Watches::new(for_watches, Some(metrics.watches.clone())));
    let observers = Observers::new(cluster, settings.tenancy, sandbox, Probing::operator(settings.probes));
    let engine = Engine::new(observers, output);
    let mut controller = Controller::new(engine, metrics.clone(), health.clone());
    let lease_thread = LeaseThread::spawn(LeaseThreadSettings {
        api: api.clone(),
        identity: settings.leader_elect.then_some(identity),
        shard: settings.shard.clone(),
        leadership: leadership.clone(),
        listener,
        metrics,
        health,
    });
    let mut lease_thread = lease_thread.map_err(OperatorError::start)?;
    tokio::spawn(heap::trim_regularly());

    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        error = controller.run(&api, settings.shard, &leadership) => Err(error),
        error = lease_thread.failed() => Err(error),
        _ = &mut events => return Err(OperatorError::TaskEnded("Event publisher")),
    };
    tracing::info!("stopping");
    // The Lease is held meanwhile. The next leader will not publish the Events of a status that it finds written.
    let _ = timeout(WRITE_DRAIN, controller.stop()).await;
    if timeout(EVENT_DRAIN, &mut events).await.is_err() {
        events.abort();
        tracing::warn!("stopping with Events unsent");
    }
    lease_thread.stop().await;
    result
}
