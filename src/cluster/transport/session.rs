//! Sends every request to the API server: in its turn, within its time limit, and again if it was throttled.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use prometheus::IntCounterVec;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Authenticator, ClientConfig,
    in_flight::InFlightLimit,
    retry::{FailingPaths, Retries},
};
use crate::{
    cluster::{ApiError, with_causes},
    text,
};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
const REFUSAL_BYTES: usize = 4096;

/// One identity at one server, with its own connections and its own limit on requests in flight.
pub struct Session {
    client: Client,
    in_flight: InFlightLimit,
    /// How far this machine's clock is at least ahead of the server's, by the last answer.
    pub clock_lead: Mutex<SignedDuration>,
    failing: Mutex<FailingPaths>,
    pub config: Arc<ClientConfig>,
    pub authenticator: Arc<Authenticator>,
}

#[derive(Clone, Copy)]
pub struct TimeLimits {
    /// For each attempt, from when it begins to queue.
    pub timeout: Duration,
    /// No attempt is sent after this.
    pub send_before: Option<Instant>,
}

/// A successful response whose body is still to be read.
pub struct Answer {
    pub response: Response<Body>,
    /// When the attempt that got it began.
    pub began: Instant,
    timeout: Duration,
}

impl Session {
    pub fn new(config: Arc<ClientConfig>, authenticator: Arc<Authenticator>) -> Result<Arc<Self>, ApiError> {
        let client = super::client(&config, &authenticator)?;
        Ok(Arc::new(Self {
            client,
            in_flight: InFlightLimit::default(),
            clock_lead: Mutex::default(),
            failing: Mutex::default(),
            config,
            authenticator,
        }))
    }

    /// The error is that of the last attempt. Each attempt is counted in `counter`.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        limits: TimeLimits,
        counter: &IntCounterVec,
    ) -> Result<Answer, ApiError> {
        let (verb, first_began) = (verb_of(&request), Instant::now());
        let (path, is_read) = (request.uri().path(), matches!(verb, "get" | "list"));
        let mut retries = Retries::new(is_read && !self.failing.lock().contains(path));
        let is_in_time = |moment| limits.send_before.is_none_or(|end| moment < end);
        let result = loop {
            let attempt = async {
                if !is_in_time(Instant::now()) {
                    return Err(ApiError::TimedOut(first_began.elapsed()));
                }
                self.send_once(request.clone(), CountOnDrop { counter, verb, code: None }).await
            };
            // A watch is mostly idle, and must not wait to replace one that has ended.
            let queued =
                async { if verb == "watch" { attempt.await } else { self.in_flight.run(path, attempt).await } };
            let (began, timeout) = (Instant::now(), limits.timeout);
            let error = match timeout_at(began + timeout, queued).await.unwrap_or(Err(ApiError::TimedOut(timeout))) {
                Ok(response) => break Ok(Answer { response, began, timeout }),
                Err(error) => error,
            };
            match retries.next_wait(&error, first_began.elapsed()).filter(|wait| is_in_time(Instant::now() + *wait)) {
                Some(wait) => sleep(wait).await,
                None => break Err(error),
            }
        };
        if is_read {
            self.failing.lock().record(path, result.as_ref().err());
        }
        result
    }

    async fn send_once(&self, request: Request<Bytes>, mut count: CountOnDrop<'_>) -> Result<Response<Body>, ApiError> {
        let sent = Timestamp::now();
        let response = Box::pin(self.client.send(request.map(Body::from))).await?;
        let date =
            response.headers().get(header::DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        if let Some(date) = date {
            // The date is rounded down to a second.
            *self.clock_lead.lock() =
                (sent.duration_since(date) - SignedDuration::from_secs(1)).max(SignedDuration::ZERO);
        }
        let status = *count.code.insert(response.status());
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            Ok(response)
        } else {
            Err(refusal(response).await)
        }
    }
}

impl Answer {
    /// Reads the body in the time that is left. Asks `is_allowed` about its length as it grows, and stops with
    /// `TooLarge` at the first no.
    pub async fn read(self, is_allowed: impl FnMut(usize) -> bool) -> Result<Response<Bytes>, ApiError> {
        let (head, body) = self.response.into_parts();
        let body = timeout_at(self.began + self.timeout, collect(body, is_allowed)).await;
        Ok(Response::from_parts(head, body.unwrap_or(Err(ApiError::TimedOut(self.timeout)))?))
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

fn verb_of(request: &Request<Bytes>) -> &'static str {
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
