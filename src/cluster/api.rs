//! The connection to the API server. Every call is bounded and counted, and none is retried here.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use http_body_util::BodyExt;
use kube::{Client, api::PostParams, client::Body};
use prometheus::{IntCounterVec, Opts};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::watch;

use super::{
    ApiError,
    cache::{SingleFlightCache, ago},
    error::with_causes,
    transport::{self, Authenticator, ClientConfig},
};
use crate::text;

pub const USER_AGENT: &str = concat!("installgate/", env!("CARGO_PKG_VERSION"));
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
const REFUSAL_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Api {
    /// `None` while the first attempt to connect is under way.
    session: watch::Sender<Option<Result<Arc<Session>, ApiError>>>,
    namespace: Arc<str>,
    requests: IntCounterVec,
    reachable: Arc<SingleFlightCache<(), bool>>,
    started: Arc<SingleFlightCache<(), ()>>,
}

/// One identity at one server.
struct Session {
    client: Client,
    config: Arc<ClientConfig>,
    authenticator: Arc<Authenticator>,
}

impl Session {
    fn new(config: Arc<ClientConfig>, authenticator: Arc<Authenticator>) -> Result<Arc<Self>, ApiError> {
        Ok(Arc::new(Self { client: transport::client(&config, &authenticator)?, config, authenticator }))
    }
}

impl Api {
    /// Obtains the first credentials, and makes no request.
    pub async fn connect(config: ClientConfig) -> Result<Self, ApiError> {
        let config = Arc::new(config);
        let authenticator = Arc::new(Authenticator::new(config.clone()));
        authenticator.credentials(None).await?;
        let api = Self::unconnected(&config.namespace)?;
        api.session.send_replace(Some(Ok(Session::new(config, authenticator)?)));
        Ok(api)
    }

    /// For a cluster that may not exist yet. Its calls wait for the first `set_connection`.
    pub fn unconnected(namespace: &str) -> Result<Self, ApiError> {
        let help = "Requests to the API server, by verb and HTTP status (none if it did not answer).";
        let requests = IntCounterVec::new(Opts::new("installgate_api_requests_total", help), &["verb", "code"])
            .map_err(|error| ApiError::Malformed(error.to_string()))?;
        let (session, namespace) = (watch::Sender::new(None), namespace.into());
        Ok(Self { session, namespace, requests, reachable: Arc::default(), started: Arc::default() })
    }

    /// From now on this and its clones call the server of `other`, or else fail for the reason given.
    pub fn set_connection(&self, other: Result<&Self, &str>) {
        self.session.send_replace(match other {
            Ok(other) => other.session.borrow().clone(),
            Err(why) => Some(Err(ApiError::Unconnected(why.into()))),
        });
    }

    async fn session(&self) -> Result<Arc<Session>, ApiError> {
        let _ = self.session.subscribe().wait_for(Option::is_some).await;
        self.current_session()
    }

    fn current_session(&self) -> Result<Arc<Session>, ApiError> {
        self.session.borrow().clone().unwrap_or_else(|| Err(ApiError::Unconnected("there is no connection yet".into())))
    }

    /// The same server and identity, over connections of its own.
    pub fn with_own_connections(&self) -> Result<Self, ApiError> {
        let Session { config, authenticator, .. } = &*self.current_session()?;
        let session = Session::new(config.clone(), authenticator.clone())?;
        Ok(Self { session: watch::Sender::new(Some(Ok(session))), ..self.clone() })
    }

    pub fn default_namespace(&self) -> &str {
        &self.namespace
    }

    /// Whether this process runs in a pod of the cluster, and so can reach other pods.
    pub fn is_inside_cluster(&self) -> bool {
        self.current_session().is_ok_and(|session| session.config.is_own_cluster)
    }

    /// kube's client over this connection, with none of the limits or counts of the other methods.
    pub(super) fn client(&self) -> Client {
        let api = self.clone();
        let send = move |request| {
            let api = api.clone();
            async move { Ok::<_, ApiError>(api.session().await?.client.send(request).await?) }
        };
        Client::new(tower::service_fn(send), &*self.namespace)
    }

    pub fn request_counter(&self) -> IntCounterVec {
        self.requests.clone()
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.get_while(get_request(path)?, |_| true).await
    }

    /// Asks `is_allowed` about the length of the answer as it grows, and stops with `TooLarge` at the first no.
    pub(super) async fn get_while(
        &self,
        request: Request<Vec<u8>>,
        is_allowed: impl FnMut(usize) -> bool,
    ) -> Result<Bytes, ApiError> {
        within(CALL_TIMEOUT, async { collect(self.open(request).await?.into_body(), is_allowed).await }).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.get(path).await?)?)
    }

    /// Sends a request that `kube::core::Request` built, and decodes the answer.
    pub async fn call<T: DeserializeOwned>(
        &self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, ApiError> {
        let request = request.map_err(|error| ApiError::Malformed(error.to_string()))?;
        Ok(serde_json::from_slice(self.send(request).await?.body())?)
    }

    /// Creates an object in its own namespace, and gives it as it was stored.
    pub async fn create<K>(&self, object: &K) -> Result<K, ApiError>
    where
        K: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        let collection = collection::<K>(object.meta().namespace.as_deref());
        self.call(collection.create(&PostParams::default(), serde_json::to_vec(object)?)).await
    }

    pub(super) async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, ApiError> {
        self.send_within(CALL_TIMEOUT, request).await
    }

    pub(super) async fn send_within(
        &self,
        limit: Duration,
        request: Request<Vec<u8>>,
    ) -> Result<Response<Bytes>, ApiError> {
        let call = async {
            let (head, body) = self.open(request).await?.into_parts();
            Ok(Response::from_parts(head, collect(body, |_| true).await?))
        };
        within(limit, call).await
    }

    /// Succeeds if the API server answers and accepts the credentials.
    pub async fn ping(&self) -> Result<(), ApiError> {
        // Apart from the timeout, so that a plugin that hangs is not taken for a server that does.
        self.session().await?.authenticator.credentials(None).await?;
        within(PING_TIMEOUT, self.get("/version")).await.map(drop)
    }

    /// Tells an API server that is away from one call that fails. A gateway's error is no answer from the server.
    pub async fn is_reachable(&self) -> bool {
        let ping = || async { Ok(self.ping().await.err().is_none_or(|error| !error.is_unavailable())) };
        self.reachable.get((), ago(Duration::from_secs(1)), ping).await == Ok(true)
    }

    /// Fails while the API server is starting, when it refuses what it will allow and hides kinds that it will serve.
    pub(super) async fn ensure_started(&self) -> Result<(), ApiError> {
        let fetch = || async {
            let starting = ["[-]poststarthook", "[-]informer-sync", "[-]autoregister"];
            let mut answer = self.get("/readyz").await;
            // Until it has read its roles it refuses everything, while a locked-down server still allows discovery.
            if matches!(answer, Err(ApiError::Refused { code: 403, .. })) {
                self.get("/api")
                    .await
                    .map_err(|error| if error.code() == Some(403) { ApiError::Starting } else { error })?;
                answer = self.get("/readyz").await;
            }
            match answer {
                Err(ApiError::Refused { message, .. }) if starting.iter().any(|check| message.contains(check)) => {
                    Err(ApiError::Starting)
                }
                Ok(_) | Err(ApiError::Refused { code: 403 | 404 | 500, .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.started.get((), ago(Duration::from_secs(1)), fetch).await
    }

    /// The body of a watch, which the caller must bound.
    pub(super) async fn stream(&self, request: Request<Vec<u8>>) -> Result<Body, ApiError> {
        within(CALL_TIMEOUT, self.open(request)).await.map(Response::into_body)
    }

    async fn open(&self, mut request: Request<Vec<u8>>) -> Result<Response<Body>, ApiError> {
        // The server takes the field manager's name from the agent.
        let agent = HeaderValue::from_static(USER_AGENT);
        request.headers_mut().insert(header::USER_AGENT, agent);
        let mut count = CountOnDrop { counter: &self.requests, verb: verb_of(&request), code: None };
        let response = Box::pin(self.session().await?.client.send(request.map(Body::from))).await?;
        count.code = Some(response.status());
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }
}

/// Builds the requests for a kind that is known at compile time.
pub fn collection<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>) -> kube::core::Request {
    kube::core::Request::new(K::url_path(&(), namespace))
}

/// Asks for an answer that is only the object's metadata.
pub fn metadata_only(request: Request<Vec<u8>>) -> Request<Vec<u8>> {
    accepting("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json", request)
}

pub(super) fn metadata_list_only(request: Request<Vec<u8>>) -> Request<Vec<u8>> {
    accepting("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", request)
}

pub(super) fn accepting(accept: &'static str, mut request: Request<Vec<u8>>) -> Request<Vec<u8>> {
    request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(accept));
    request
}

/// Counts on drop, so that a request that is timed out is counted too.
struct CountOnDrop<'a> {
    counter: &'a IntCounterVec,
    verb: &'static str,
    code: Option<http::StatusCode>,
}

impl Drop for CountOnDrop<'_> {
    fn drop(&mut self) {
        self.counter.with_label_values(&[self.verb, self.code.as_ref().map_or("none", |code| code.as_str())]).inc();
    }
}

pub(super) fn get_request(path: &str) -> Result<Request<Vec<u8>>, ApiError> {
    Request::get(path).body(Vec::new()).map_err(|error| ApiError::Malformed(error.to_string()))
}

fn verb_of(request: &Request<Vec<u8>>) -> &'static str {
    let has = |parameter| request.uri().query().unwrap_or_default().split('&').any(|pair| pair.starts_with(parameter));
    match *request.method() {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        _ if has("watch=") => "watch",
        _ if has("limit=") => "list",
        _ => "get",
    }
}

pub(super) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(limit, call).await.unwrap_or(Err(ApiError::TimedOut(limit)))
}

async fn collect(mut body: Body, mut is_allowed: impl FnMut(usize) -> bool) -> Result<Bytes, ApiError> {
    let (mut chunks, mut length) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let chunk = frame.map_err(|error| ApiError::Unreachable(with_causes(&error)))?.into_data().unwrap_or_default();
        length += chunk.len();
        if !is_allowed(length) {
            return Err(ApiError::TooLarge);
        }
        chunks.push(chunk);
    }
    Ok(chunks.concat().into())
}

async fn refusal(response: Response<Body>) -> ApiError {
    let (head, body) = response.into_parts();
    let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let body = collect(body, |_| true).await.unwrap_or_default();
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    let mut message = text::line(status["message"].as_str().unwrap_or(&String::from_utf8_lossy(&body)), REFUSAL_BYTES);
    if message.is_empty() {
        message.push_str(head.status.canonical_reason().unwrap_or("refused"));
    }
    if message.starts_with("Client sent an HTTP request to an HTTPS server") {
        message.push_str(" Begin the kubeconfig's server with https://");
    }
    let retry_after = seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
    ApiError::Refused { code: head.status.as_u16(), message, retry_after }
}
