//! The connection to the API server. Every call is bounded and counted, and none is retried here.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use prometheus::{IntCounterVec, Opts};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ApiError,
    cache::{SingleFlightCache, ago},
    transport::{self, Authenticator, ClientConfig},
};
use crate::text;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
const REFUSAL_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Api {
    client: Client,
    config: Arc<ClientConfig>,
    authenticator: Arc<Authenticator>,
    requests: IntCounterVec,
    answers: Arc<SingleFlightCache<(), bool>>,
}

impl Api {
    /// Obtains the first credentials, and makes no request.
    pub async fn connect(config: ClientConfig) -> Result<Self, ApiError> {
        let config = Arc::new(config);
        let authenticator = Arc::new(Authenticator::new(config.clone()));
        authenticator.credentials(None).await?;
        let client = transport::client(&config, &authenticator)?;
        let help = "Requests to the API server, by verb and HTTP status (none if it did not answer).";
        let requests = IntCounterVec::new(Opts::new("installgate_api_requests_total", help), &["verb", "code"])
            .map_err(|error| ApiError::Malformed(error.to_string()))?;
        Ok(Self { client, config, authenticator, requests, answers: Arc::default() })
    }

    /// The same server and identity, over connections of its own.
    pub fn with_own_connections(&self) -> Result<Self, ApiError> {
        Ok(Self { client: transport::client(&self.config, &self.authenticator)?, ..self.clone() })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn request_counter(&self) -> IntCounterVec {
        self.requests.clone()
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        self.send(request(Method::GET, path, Vec::new())?).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.get(path).await?)?)
    }

    /// POST or PUT.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value, ApiError> {
        let answer = self.send(request(method, path, serde_json::to_vec(body)?)?).await?;
        Ok(serde_json::from_slice(&answer)?)
    }

    /// Applies a JSON patch, and gives the resource version that it made.
    pub async fn patch(&self, path: &str, operations: Vec<u8>) -> Result<String, ApiError> {
        let mut request = request(Method::PATCH, path, operations)?;
        let metadata_only = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        let headers = request.headers_mut();
        headers.insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json-patch+json"));
        headers.insert(header::ACCEPT, header::HeaderValue::from_static(metadata_only));
        let head: super::object::PartialObject = serde_json::from_slice(&self.send(request).await?)?;
        Ok(head.metadata.resource_version)
    }

    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Bytes, ApiError> {
        within(CALL_TIMEOUT, async { collect(self.open(request).await?).await }).await
    }

    /// Whether the API server answers at all.
    pub async fn probe(&self) -> Result<(), ApiError> {
        // Apart from the timeout, so that a plugin that hangs is not taken for a server that does.
        self.authenticator.credentials(None).await?;
        within(PROBE_TIMEOUT, self.get("/version")).await.map(drop)
    }

    /// Tells an API server that is away from one call that fails. A gateway's error is no answer from the server.
    pub async fn answers(&self) -> bool {
        let probe = || async { Ok(self.probe().await.err().is_none_or(|error| !error.is_unavailable())) };
        self.answers.get((), ago(Duration::from_secs(1)), probe).await == Ok(true)
    }

    /// The body of a watch, which the caller must bound.
    pub(super) async fn stream(&self, path: &str) -> Result<Body, ApiError> {
        within(CALL_TIMEOUT, self.open(request(Method::GET, path, Vec::new())?)).await
    }

    async fn open(&self, request: Request<Vec<u8>>) -> Result<Body, ApiError> {
        let mut count = CountOnDrop { counter: &self.requests, verb: verb_of(&request), code: None };
        let response = Box::pin(self.client.send(request.map(Body::from))).await?;
        count.code = Some(response.status());
        if response.status().is_success() { Ok(response.into_body()) } else { Err(refusal(response).await) }
    }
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

fn request(method: Method, path: &str, body: Vec<u8>) -> Result<Request<Vec<u8>>, ApiError> {
    let mut builder = Request::builder().uri(path);
    // The server takes the field manager's name from the agent.
    builder = builder.header(header::USER_AGENT, concat!("installgate/", env!("CARGO_PKG_VERSION")));
    if method != Method::GET {
        builder = builder.header(header::CONTENT_TYPE, "application/json");
    }
    builder.method(method).body(body).map_err(|error| ApiError::Malformed(error.to_string()))
}

fn verb_of(request: &Request<Vec<u8>>) -> &'static str {
    let query = request.uri().query().unwrap_or_default();
    match *request.method() {
        Method::POST => "create",
        Method::PUT => "update",
        Method::PATCH => "patch",
        _ if query.starts_with("watch=") => "watch",
        _ if query.starts_with("limit=") => "list",
        _ => "get",
    }
}

pub(super) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(limit, call).await.unwrap_or(Err(ApiError::TimedOut(limit)))
}

async fn collect(body: Body) -> Result<Bytes, ApiError> {
    Ok(body.collect().await?.to_bytes())
}

async fn refusal(response: Response<Body>) -> ApiError {
    let (head, body) = response.into_parts();
    let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let body = collect(body).await.unwrap_or_default();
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
