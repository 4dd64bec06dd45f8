//! The Lease and the HTTP endpoints have a thread of their own, so that no amount of work on gates delays them.

use std::{io, net::TcpListener, sync::Arc, thread};

use tokio::sync::oneshot;

use super::{
    OperatorError,
    http::{self, HealthChecks},
    leadership::Leadership,
    lease::Elector,
    metrics::Metrics,
};
use crate::cluster::Api;

pub struct LeaseThreadSettings {
    pub api: Api,
    /// `None` without leader election.
    pub identity: Option<String>,
    pub shard: Option<String>,
    pub leadership: Leadership,
    pub listener: TcpListener,
    pub metrics: Arc<Metrics>,
    pub health: Arc<HealthChecks>,
}

pub struct LeaseThread {
    /// Dropped to stop it.
    stop: oneshot::Sender<()>,
    ended: oneshot::Receiver<OperatorError>,
}

impl LeaseThread {
    pub fn spawn(settings: LeaseThreadSettings) -> io::Result<Self> {
        let ((stop, stopped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        thread::Builder::new().name("lease".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let result = runtime.map_err(OperatorError::start).and_then(|runtime| {
                let result = runtime.block_on(run(settings, stopped));
                runtime.shutdown_background();
                result
            });
            if let Err(error) = result {
                let _ = end.send(error);
            }
        })?;
        Ok(Self { stop, ended })
    }

    /// Returns if the thread ends by itself. Cancel-safe.
    pub async fn failed(&mut self) -> OperatorError {
        (&mut self.ended).await.unwrap_or(OperatorError::TaskEnded("thread of the Lease"))
    }

    /// Frees the Lease.
    pub async fn stop(self) {
        drop(self.stop);
        if !self.ended.is_terminated() {
            let _ = self.ended.await;
        }
    }
}

async fn run(settings: LeaseThreadSettings, stopped: oneshot::Receiver<()>) -> Result<(), OperatorError> {
    let LeaseThreadSettings { api, identity, shard, leadership, listener, metrics, health } = settings;
    // Connections are driven by the runtime that made them. And a renewal must not queue behind other requests.
    let api = api.with_own_connections().map_err(OperatorError::start)?;
    listener.set_nonblocking(true).map_err(OperatorError::start)?;
    let listener = tokio::net::TcpListener::from_std(listener).map_err(OperatorError::start)?;
    let mut elector = identity.map(|identity| Elector::new(api, shard.as_deref(), identity, leadership.clone()));
    let election = async {
        match &mut elector {
            Some(elector) => elector.campaign(&health).await,
            None => std::future::pending().await,
        }
    };
    let result = tokio::select! {
        _ = stopped => Ok(()),
        () = election => Err(OperatorError::TaskEnded("leader election")),
        () = http::serve(listener, metrics, health.clone()) => Err(OperatorError::TaskEnded("HTTP server")),
    };
    leadership.revoke();
    if let Some(elector) = &mut elector {
        elector.vacate().await;
    }
    result
}
