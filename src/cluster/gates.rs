//! Follows gates themselves: a list, and then a watch from where the list ended.

use std::{collections::VecDeque, time::Duration};

use futures::Stream;
use kube::{
    api::{ListParams, WatchParams},
    core::{ListMeta, Request},
};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{
    Api, ApiError,
    query::{escape_segment, field_term},
    watch::events::{self, OpenWatch, WatchEventType},
};
use crate::{
    api::{API_VERSION, Gate, PLURAL},
    concurrency::Backoff,
};

/// Short, because a connection that has silently died is noticed only when the watch should have ended.
const WATCH_SECONDS: u32 = 20;
const PAGE_SIZE: u32 = 100;
/// For a page, and for the start of a watch.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not opened again at once.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

pub enum GateFilter {
    All,
    Name(String),
    /// A label selector, as kubectl takes it.
    Labels(String),
}

pub enum GateChange {
    /// A list begins. It comes before any request is made, so it shows nothing about the server.
    ListStarted,
    Listed(Gate),
    /// A gate that has not been listed since `ListStarted` is gone.
    ListEnded,
    Changed(Gate),
    Deleted(Gate),
}

/// Builds the requests for gates.
pub fn gate_collection(namespace: Option<&str>) -> Request {
    let place = namespace.map(|name| format!("/namespaces/{}", escape_segment(name)));
    Request::new(format!("/apis/{API_VERSION}{}/{PLURAL}", place.unwrap_or_default()))
}

/// A list and then every change, for ever. An error is reported, and the next poll retries after a growing wait.
pub fn watch_gates(
    api: &Api,
    namespace: Option<&str>,
    filter: GateFilter,
) -> impl Stream<Item = Result<GateChange, ApiError>> + Send + use<> {
    let (field_selector, label_selector) = match filter {
        GateFilter::All => (None, None),
        GateFilter::Name(name) => (Some(field_term("metadata.name", "=", &name)), None),
        GateFilter::Labels(selector) => (None, Some(selector)),
    };
    let watcher = GateWatcher {
        api: api.clone(),
        gates: gate_collection(namespace),
        field_selector,
        label_selector,
        state: State::Unlisted,
        version: String::new(),
        backoff: Backoff::default(),
        wait: Duration::ZERO,
    };
    futures::stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await, watcher)) })
}

enum State {
    Unlisted,
    /// What is left of a page, and the token of the next. An empty token asks for the first.
    Listing(VecDeque<Gate>, Option<String>),
    /// All is known up to the watcher's `version`.
    Unwatched,
    Watching(OpenWatch),
}

#[derive(Deserialize)]
struct GatePage {
    metadata: ListMeta,
    items: VecDeque<Gate>,
}

struct GateWatcher {
    api: Api,
    gates: Request,
    field_selector: Option<String>,
    label_selector: Option<String>,
    state: State,
    version: String,
    backoff: Backoff,
    /// Before the next step.
    wait: Duration,
}

impl GateWatcher {
    async fn next(&mut self) -> Result<GateChange, ApiError> {
        loop {
            if !self.wait.is_zero() {
                sleep(std::mem::take(&mut self.wait)).await;
            }
            match self.step().await {
                Ok(None) => {}
                Ok(Some(change)) => return Ok(change),
                Err(error) => {
                    // The version means nothing to a CRD that was re-created, or to a server that has come back on an
                    // etcd backup.
                    let is_version_lost = error.is_unavailable()
                        || matches!(error, ApiError::Malformed(_) | ApiError::Refused { code: 404 | 410, .. });
                    let must_list = is_version_lost || matches!(self.state, State::Listing(..));
                    self.state = if must_list { State::Unlisted } else { State::Unwatched };
                    self.wait = self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after());
                    return Err(error);
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<GateChange>, ApiError> {
        match &mut self.state {
            State::Unlisted => {
                self.state = State::Listing(VecDeque::new(), Some(String::new()));
                return Ok(Some(GateChange::ListStarted));
            }
            State::Listing(gates, _) if !gates.is_empty() => return Ok(gates.pop_front().map(GateChange::Listed)),
            State::Listing(_, Some(token)) => {
                let token = std::mem::take(token);
                let GatePage { metadata, items } = self.page(token).await?;
                self.version = metadata.resource_version.unwrap_or_default();
                self.state = State::Listing(items, metadata.continue_.filter(|token| !token.is_empty()));
            }
            // A watch from no version would not show what was deleted since the list.
            State::Listing(_, None) if self.version.is_empty() => {
                return Err(ApiError::Malformed("a list has no resourceVersion".into()));
            }
            State::Listing(_, None) => {
                self.state = State::Unwatched;
                return Ok(Some(GateChange::ListEnded));
            }
            State::Unwatched => self.state = State::Watching(self.open().await?),
            State::Watching(watch) => {
                if let Ok(Some(line)) = watch.next_line().await {
                    return self.take(&line);
                }
                // However it ended, nothing is lost if the next goes on from the same version.
                if Instant::now() < watch.sent_at + SHORTEST_WATCH {
                    self.wait = self.backoff.next_wait(LONGEST_BACKOFF, None);
                }
                self.state = State::Unwatched;
            }
        }
        Ok(None)
    }

    async fn page(&mut self, token: String) -> Result<GatePage, ApiError> {
        let parameters = ListParams {
            field_selector: self.field_selector.clone(),
            label_selector: self.label_selector.clone(),
            limit: Some(PAGE_SIZE),
            continue_token: Some(token).filter(|token| !token.is_empty()),
            ..ListParams::default()
        };
        let page = self.api.send_within(REQUEST_TIMEOUT, self.gates.list(&parameters)?).await?;
        Ok(serde_json::from_slice(page.body())?)
    }

    async fn open(&mut self) -> Result<OpenWatch, ApiError> {
        let parameters = WatchParams {
            field_selector: self.field_selector.clone(),
            label_selector: self.label_selector.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let answer = self.api.open(REQUEST_TIMEOUT, self.gates.watch(&parameters, &self.version)?).await?;
        Ok(OpenWatch::new(answer, Duration::from_secs(WATCH_SECONDS.into())))
    }

    fn take(&mut self, line: &[u8]) -> Result<Option<GateChange>, ApiError> {
        let event = events::decode(line)?;
        self.version = event.version.to_string();
        if event.kind == WatchEventType::Bookmark {
            return Ok(None);
        }
        self.backoff.reset();
        let gate = serde_json::from_str(event.object.get())?;
        Ok(Some(if event.kind == WatchEventType::Deleted {
            GateChange::Deleted(gate)
        } else {
            GateChange::Changed(gate)
        }))
    }
}
