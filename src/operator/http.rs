//! Serves /metrics, /healthz and /readyz.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpListener;

use super::metrics::Metrics;

/// Longer than any wait of a core task, whatever the API server does.
const STALLED_AFTER: Duration = Duration::from_mins(1);

const ACCEPT_RETRY: Duration = Duration::from_secs(1);

/// When a core task last went round its loop.
#[derive(Default)]
pub struct Heartbeat(Mutex<Option<Instant>>);

impl Heartbeat {
    pub fn beat(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    fn has_stalled(&self, now: Instant) -> bool {
        self.0.lock().is_some_and(|last| now.saturating_duration_since(last) > STALLED_AFTER)
    }
}

/// A core task that ends takes the process with it, so only stalls are looked for here.
#[derive(Default)]
pub struct HealthChecks {
    pub controller: Heartbeat,
    pub election: Heartbeat,
    synced: AtomicBool,
}

impl HealthChecks {
    pub fn set_synced(&self, synced: bool) {
        self.synced.store(synced, Ordering::Relaxed);
    }

    fn health(&self, now: Instant) -> (StatusCode, &'static str) {
        match (self.controller.has_stalled(now), self.election.has_stalled(now)) {
            (true, _) => (StatusCode::SERVICE_UNAVAILABLE, "the controller has stalled\n"),
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "leader election has stalled\n"),
            _ => (StatusCode::OK, "ok\n"),
        }
    }

    fn readiness(&self) -> (StatusCode, &'static str) {
        if self.synced.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the gates are not in sync\n")
        }
    }
}

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, health: Arc<HealthChecks>) {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // It may be out of file descriptors for a while.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let (metrics, health) = (metrics.clone(), health.clone());
        let service = service_fn(move |request| std::future::ready(answer(&request, &metrics, &health)));
        // With a timer, hyper closes a connection that sends no request for 30 s.
        tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

fn answer(
    request: &Request<Incoming>,
    metrics: &Metrics,
    health: &HealthChecks,
) -> http::Result<Response<Full<Bytes>>> {
    let text = |(code, text): (StatusCode, &'static str)| (code, "text/plain; charset=utf-8", Full::from(text));
    let (code, content_type, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => text((StatusCode::METHOD_NOT_ALLOWED, "")),
        "/healthz" => text(health.health(Instant::now())),
        "/readyz" => text(health.readiness()),
        "/metrics" => (StatusCode::OK, prometheus::TEXT_FORMAT, metrics.render().into()),
        _ => text((StatusCode::NOT_FOUND, "")),
    };
    Response::builder().status(code).header(header::CONTENT_TYPE, content_type).body(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_stops_beating_fails_the_health_check() {
        let health = HealthChecks::default();
        health.election.beat();
        assert_eq!(health.health(Instant::now()).0, StatusCode::OK);
        assert_eq!(
            health.health(Instant::now() + STALLED_AFTER * 2),
            (StatusCode::SERVICE_UNAVAILABLE, "leader election has stalled\n")
        );
        health.controller.beat();
        assert_eq!(health.health(Instant::now() + STALLED_AFTER * 2).1, "the controller has stalled\n");
    }
}
