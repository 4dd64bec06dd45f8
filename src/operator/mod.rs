//! The controller: gates in, status and Events out.

mod controller;
mod events;
mod heap;
mod http;
mod lease;
mod mandate;
mod metrics;
mod writer;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::signal::unix::{SignalKind, signal};

use self::{
    controller::Controller, events::Publisher, http::Vitals, lease::Elector, mandate::Mandate, metrics::Metrics,
    writer::Writer,
};
use crate::{
    cluster::{Api, Cluster, Tenancy, Watches},
    engine::Engine,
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
    let vitals = Arc::new(Vitals::default());

    let identity = lease::identity();
    let mandate = if settings.leader_elect { Mandate::awaited() } else { Mandate::permanent() };
    let mut elector = settings
        .leader_elect
        .then(|| Elector::new(api.clone(), settings.shard.as_deref(), identity.clone(), mandate.clone()));
    let (publisher, outgoing) = Publisher::new(identity);
    let writer = Writer {
        api: api.clone(),
        mandate: mandate.clone(),
        shard: settings.shard.clone(),
        publisher,
        metrics: metrics.clone(),
        lane: writer::lane(),
    };
    settings.tenancy.trusted_namespaces.push(api.default_namespace().to_owned());
    // A connection keeps the buffer of its largest answer, and a watch would keep that of a list for as long as it lasts.
    let for_watches = api.with_own_connections().map_err(|error| start_error(&error))?;
    let cluster = Cluster::new(api.clone(), Watches::new(for_watches, Some(metrics.watches.clone())));
    let engine = Engine::new(cluster, sandbox, settings.tenancy, writer);
    let controller = Controller::new(engine, metrics.clone(), vitals.clone());
    let mut events = tokio::spawn(events::send_all(api.clone(), outgoing));

    tokio::spawn(heap::keep_trim());

    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace = api.default_namespace(), listen = %settings.listen, "starting");
    let election = async {
        match &mut elector {
            Some(elector) => elector.campaign(&vitals).await,
            None => std::future::pending().await,
        }
    };
    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        error = controller.run(&api, settings.shard, &mandate) => Err(error),
        () = election => Err(OperatorError::TaskEnded("leader election")),
        () = http::serve(listener, metrics, vitals.clone()) => Err(OperatorError::TaskEnded("HTTP server")),
        _ = &mut events => return Err(OperatorError::TaskEnded("Event publisher")),
    };
    tracing::info!("stopping");
    mandate.revoke();
    if let Some(elector) = &mut elector {
        elector.vacate().await;
    }
    let _ = tokio::time::timeout(EVENT_DRAIN, events).await;
    result
}
