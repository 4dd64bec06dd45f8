//! The controller: gates in, status and Events out.

mod controller;
mod events;
mod heap;
mod http;
mod leadership;
mod lease;
mod metrics;
mod output;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::signal::unix::{SignalKind, signal};

use self::{
    controller::Controller, events::EventRecorder, http::HealthChecks, leadership::Leadership, lease::Elector,
    metrics::Metrics, output::ClusterOutput,
};
use crate::{
    cluster::{Api, Cluster, Tenancy, Watches},
    engine::Engine,
    observe::Observers,
    sandbox::Sandbox,
};

/// How long Events that are queued at shutdown may still take.
const EVENT_DRAIN: Duration = Duration::from_secs(1);

pub struct Settings {
    pub listen: SocketAddr,
    pub leader_elect: bool,
    /// The label selector of this shard's gates.
    pub shard: Option<String>,
    pub tenancy: Tenancy,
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

/// Runs until SIGTERM or SIGINT, or until a core task ends.
pub async fn run(api: Api, sandbox: Sandbox, mut settings: Settings) -> Result<(), OperatorError> {
    let start_error = |error: &dyn std::error::Error| OperatorError::Start(error.to_string());
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| start_error(&error))?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(|error| start_error(&error))?;
    let listener = tokio::net::TcpListener::bind(settings.listen)
        .await
        .map_err(|error| OperatorError::Listen(settings.listen, error))?;
    let metrics = Arc::new(Metrics::new(&api).map_err(|error| start_error(&error))?);
    let health = Arc::new(HealthChecks::default());

    let identity = lease::identity();
    let leadership = if settings.leader_elect { Leadership::awaited() } else { Leadership::permanent() };
    let mut elector = settings
        .leader_elect
        .then(|| Elector::new(api.clone(), settings.shard.as_deref(), identity.clone(), leadership.clone()));
    let (recorder, outgoing) = EventRecorder::new(identity);
    let output = ClusterOutput {
        api: api.clone(),
        leadership: leadership.clone(),
        shard: settings.shard.clone(),
        recorder,
        metrics: metrics.clone(),
        writes: tokio::sync::Semaphore::new(output::WRITES_IN_FLIGHT),
    };
    settings.tenancy.trusted_namespaces.push(api.default_namespace().to_owned());
    // A connection keeps the buffer of its largest answer, and a watch would keep that of a list for as long as it lasts.
    let for_watches = api.with_own_connections().map_err(|error| start_error(&error))?;
    let cluster = Cluster::new(api.clone(), Watches::new(for_watches, Some(metrics.watches.clone())));
    let engine = Engine::new(Observers::new(cluster, settings.tenancy, sandbox), output);
    let controller = Controller::new(engine, metrics.clone(), health.clone());
    let mut events = tokio::spawn(events::send_all(api.clone(), outgoing));

    tokio::spawn(heap::trim_regularly());

    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace = api.default_namespace(), listen = %settings.listen, "starting");
    let election = async {
        match &mut elector {
            Some(elector) => elector.campaign(&health).await,
            None => std::future::pending().await,
        }
    };
    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        error = controller.run(&api, settings.shard, &leadership) => Err(error),
        () = election => Err(OperatorError::TaskEnded("leader election")),
        () = http::serve(listener, metrics, health.clone()) => Err(OperatorError::TaskEnded("HTTP server")),
        _ = &mut events => return Err(OperatorError::TaskEnded("Event publisher")),
    };
    tracing::info!("stopping");
    leadership.revoke();
    if let Some(elector) = &mut elector {
        elector.vacate().await;
    }
    let _ = tokio::time::timeout(EVENT_DRAIN, events).await;
    result
}
