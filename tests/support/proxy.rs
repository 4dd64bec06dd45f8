//! A proxy between a client and the API server that records requests and injects faults.
//!
//! It speaks plain HTTP on loopback and passes the client's token on, so the client keeps its own rights.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::{Router, body::Body, extract::State, response::Response};
use bytes::Bytes;
use futures::{StreamExt, future::pending, stream};
use http::{StatusCode, header, request::Parts};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, task::JoinHandle, time::sleep};

use super::{Cluster, Request, api::RUNTIME, block_on};

/// What happens to a new request.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Answered with this status and "injected by the test". 429 and 503 carry `Retry-After: 1`.
    Refuse(u16),
    /// Answered with this status and these seconds in `Retry-After`, or without that header.
    RefuseWith(u16, Option<u64>),
    /// Held until the rule is lifted, and then forwarded.
    Hang,
    /// Forwarded after a while.
    Delay(Duration),
    /// Never answered, even after the rule is lifted.
    BlackHole,
    /// The connection breaks, and the server never sees the request.
    Drop,
    /// The server acts on the request, and then the connection breaks.
    LoseReply,
}

/// What happens to a watch that is open.
#[derive(Clone, Copy, Debug)]
pub enum WatchFault {
    /// It ends cleanly.
    Close,
    /// Its connection breaks.
    Drop,
    /// It stays open and delivers nothing more.
    BlackHole,
    /// It ends with 410, as when its resource version is too old.
    Expire,
}

type Chooser = Mutex<Box<dyn FnMut(&Request) -> Option<Fault> + Send>>;

/// In force until it is dropped.
#[must_use]
pub struct Rule(Arc<Chooser>);

struct Shared {
    upstream: kube::Client,
    rules: Mutex<Vec<Weak<Chooser>>>,
    requests: Mutex<Vec<Request>>,
    watches: Mutex<Vec<(Request, mpsc::UnboundedSender<WatchFault>)>>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    server: JoinHandle<io::Result<()>>,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let upstream = cluster.api_with_token(None).client();
        let shared = Arc::new(Shared {
            upstream,
            rules: Mutex::default(),
            requests: Mutex::default(),
            watches: Mutex::default(),
        });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        let router = Router::new().fallback(handle).with_state(shared.clone());
        Self { shared, address, server: RUNTIME.spawn(axum::serve(listener, router).into_future()) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Applies a fault to each new request that matches. The oldest rule that matches wins.
    pub fn inject(&self, fault: Fault, mut matches: impl FnMut(&Request) -> bool + Send + 'static) -> Rule {
        self.inject_with(move |request| matches(request).then_some(fault))
    }

    pub fn inject_with(&self, choose: impl FnMut(&Request) -> Option<Fault> + Send + 'static) -> Rule {
        let rule: Arc<Chooser> = Arc::new(Mutex::new(Box::new(choose)));
        self.shared.rules.lock().push(Arc::downgrade(&rule));
        Rule(rule)
    }

    /// Applies a fault to the open watches that match, and counts them.
    pub fn break_watches(&self, fault: WatchFault, mut matches: impl FnMut(&Request) -> bool) -> usize {
        let watches = self.shared.watches.lock();
        watches.iter().filter(|(request, control)| matches(request) && control.send(fault).is_ok()).count()
    }

    /// Every request so far, faulted or not.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// The requests before the latest write of a status.
    pub fn requests_before_last_write(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.truncate(requests.iter().rposition(Request::is_status_write).unwrap());
        requests
    }

    pub fn count(&self, mut matches: impl FnMut(&Request) -> bool) -> usize {
        self.shared.requests.lock().iter().filter(|request| matches(request)).count()
    }

    /// The watches that the client still holds.
    pub fn open_watches(&self) -> Vec<Request> {
        let mut watches = self.shared.watches.lock();
        watches.retain(|(_, control)| !control.is_closed());
        watches.iter().map(|(request, _)| request.clone()).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(State(shared): State<Arc<Shared>>, incoming: axum::extract::Request) -> Response {
    let (parts, body) = incoming.into_parts();
    let Ok(body) = body.collect().await else { return broken() };
    let request = Request::parse(&parts, body.to_bytes());
    shared.requests.lock().push(request.clone());
    let chosen = shared.rules.lock().iter().find_map(|rule| Some((rule.upgrade()?.lock()(&request)?, rule.clone())));
    match chosen {
        None => {}
        Some((Fault::Refuse(code), _)) => return refusal(code, matches!(code, 429 | 503).then_some(1)),
        Some((Fault::RefuseWith(code, retry_after), _)) => return refusal(code, retry_after),
        Some((Fault::Hang, rule)) => {
            while rule.strong_count() > 0 {
                sleep(Duration::from_millis(20)).await;
            }
        }
        Some((Fault::Delay(delay), _)) => sleep(delay).await,
        Some((Fault::BlackHole, _)) => pending().await,
        Some((Fault::Drop, _)) => return broken(),
        Some((Fault::LoseReply, _)) => {
            forward(&shared, parts, request).await;
            return broken();
        }
    }
    forward(&shared, parts, request).await
}

async fn forward(shared: &Shared, mut parts: Parts, request: Request) -> Response {
    parts.headers.remove(header::HOST);
    parts.headers.remove(header::ACCEPT_ENCODING);
    let outgoing = http::Request::from_parts(parts, request.body.to_vec().into());
    let Ok(response) = shared.upstream.send(outgoing).await else { return broken() };
    if request.verb != "watch" || !response.status().is_success() {
        return response.map(Body::new);
    }
    let (control, faults) = mpsc::unbounded_channel();
    shared.watches.lock().push((request, control));
    response.map(|body| relay_watch(body, faults))
}

/// Relays whole lines, so that a fault never lands in the middle of an event.
fn relay_watch(upstream: kube::client::Body, faults: mpsc::UnboundedReceiver<WatchFault>) -> Body {
    let start = Some((upstream.into_data_stream(), faults, Vec::new()));
    Body::from_stream(stream::unfold(start, |state| async {
        let (mut upstream, mut faults, mut unsent) = state?;
        loop {
            tokio::select! {
                biased;
                fault = faults.recv() => match fault? {
                    WatchFault::Close => return None,
                    WatchFault::Drop => return Some((Err(io::Error::other("dropped")), None)),
                    WatchFault::BlackHole => pending().await,
                    WatchFault::Expire => {
                        let event = json!({"type": "ERROR", "object": failure(410)});
                        return Some((Ok(format!("{event}\n").into_bytes()), None));
                    }
                },
                chunk = upstream.next() => match chunk? {
                    Ok(chunk) => unsent.extend(chunk),
                    Err(error) => return Some((Err(io::Error::other(error)), None)),
                },
            }
            if let Some(last) = unsent.iter().rposition(|byte| *byte == b'\n') {
                let rest = unsent.split_off(last + 1);
                return Some((Ok(unsent), Some((upstream, faults, rest))));
            }
        }
    }))
}

/// A body that fails at once makes the HTTP server close the connection.
fn broken() -> Response {
    Response::new(Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("dropped"))])))
}

fn refusal(code: u16, retry_after: Option<u64>) -> Response {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if let Some(seconds) = retry_after {
        response = response.header(header::RETRY_AFTER, seconds);
    }
    response.body(failure(code).to_string().into()).unwrap()
}

fn failure(code: u16) -> Value {
    let reason = match code {
        410 => "Expired".to_owned(),
        _ => StatusCode::from_u16(code).unwrap().canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": "injected by the test",
    })
}
