//! Follows gates themselves.

use std::time::Duration;

use futures::{Stream, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};

use super::{Api, ApiError, query::field_term};
use crate::{
    api::{Gate, InstallGate},
    concurrency::Backoff,
};

/// Short, because a connection that has silently died is noticed only when the watch should have ended.
const WATCH_SECONDS: u32 = 20;
const PAGE_SIZE: u32 = 100;
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

pub enum GateFilter {
    All,
    Name(String),
    /// A label selector, as kubectl takes it.
    Labels(String),
}

/// A list and then every change, for ever. An error is reported, and the next poll retries after a growing wait.
pub fn watch_gates(
    api: &Api,
    namespace: Option<&str>,
    filter: GateFilter,
) -> impl Stream<Item = Result<Event<Gate>, ApiError>> + Send + use<> {
    let gates: kube::Api<WatchedGate> = match namespace {
        Some(namespace) => kube::Api::namespaced(api.client(), &super::query::escape_segment(namespace)),
        None => kube::Api::all(api.client()),
    };
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(PAGE_SIZE);
    match filter {
        GateFilter::All => {}
        GateFilter::Name(name) => config.field_selector = Some(field_term("metadata.name", "=", &name)),
        GateFilter::Labels(selector) => config.label_selector = Some(selector),
    }
    let open = move || watcher::watcher(gates.clone(), config.clone()).boxed();
    let state = GateWatcher { events: open(), open, backoff: Backoff::default(), wait: Duration::ZERO, listing: true };
    futures::stream::unfold(state, |mut state| async { Some((state.next().await, state)) })
}

struct GateWatcher<F> {
    open: F,
    events: futures::stream::BoxStream<'static, watcher::Result<Event<WatchedGate>>>,
    backoff: Backoff,
    wait: Duration,
    listing: bool,
}

impl<F: Fn() -> futures::stream::BoxStream<'static, watcher::Result<Event<WatchedGate>>>> GateWatcher<F> {
    async fn next(&mut self) -> Result<Event<Gate>, ApiError> {
        if !self.wait.is_zero() {
            tokio::time::sleep(std::mem::take(&mut self.wait)).await;
        }
        // The watcher bounds its watches, but not its lists.
        let next = if self.listing {
            tokio::time::timeout(LIST_TIMEOUT, self.events.next()).await.ok().flatten()
        } else {
            self.events.next().await
        };
        let was_away = matches!(next, Some(Err(watcher::Error::WatchStartFailed(_))));
        let error = match next {
            Some(Ok(event)) => return Ok(self.accept(event)),
            Some(Err(error)) => translate(error),
            None => ApiError::TimedOut(LIST_TIMEOUT),
        };
        // The watcher would go on from its old version, which means nothing to a CRD that was re-created, or to a
        // server that has come back on an etcd backup.
        if matches!(error, ApiError::TimedOut(_) | ApiError::Malformed(_) | ApiError::Refused { code: 404 | 410, .. })
            || (was_away && error.is_unavailable())
        {
            self.events = (self.open)();
        }
        self.wait = self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after());
        Err(error)
    }

    fn accept(&mut self, event: Event<WatchedGate>) -> Event<Gate> {
        self.listing = matches!(event, Event::Init | Event::InitApply(_));
        // `Init` comes before any request is made, so it shows nothing about the server.
        if matches!(event, Event::Apply(_) | Event::Delete(_)) {
            self.backoff.reset();
        }
        match event {
            Event::Init => Event::Init,
            Event::InitApply(watched) => Event::InitApply(watched.gate),
            Event::InitDone => Event::InitDone,
            Event::Apply(watched) => Event::Apply(watched.gate),
            Event::Delete(watched) => Event::Delete(watched.gate),
        }
    }
}

fn translate(error: watcher::Error) -> ApiError {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status) => kube::Error::Api(status).into(),
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        error @ watcher::Error::NoResourceVersion => ApiError::Malformed(error.to_string()),
    }
}

/// A gate in the shape that kube-runtime's watcher wants.
#[derive(Clone, Debug, kube::Resource)]
#[resource(inherit = InstallGate)]
struct WatchedGate {
    metadata: Box<ObjectMeta>,
    gate: Gate,
}

impl<'de> Deserialize<'de> for WatchedGate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let gate = Gate::deserialize(deserializer)?;
        let metadata = ObjectMeta { resource_version: Some(gate.resource_version.clone()), ..ObjectMeta::default() };
        Ok(Self { metadata: Box::new(metadata), gate })
    }
}
