//! `http`: one GET request over a connection of its own. No message quotes the request or the response.

use std::{io::ErrorKind, pin::pin};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header, uri::Authority};
use http_body_util::{BodyExt, Empty};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncReadExt, duplex, join, split},
    time::{Instant, timeout_at},
};

use super::{
    NETWORK_TIMEOUT, Prober, Probing, Slot,
    connect::{Dialer, Endpoint, ProbeConnection, unconnected},
};
use crate::{
    api::{HttpProbe, Trust, limits},
    cluster::{
        USER_AGENT,
        transport::{Io, Proxy, basic, host_of, probe_tls, through_proxy},
        with_causes,
    },
    evaluate::probe::{Outcome, TryStage},
};

/// All that is read from the connection: the head, the body and the framing of its chunks.
const WIRE_BYTES: u64 = 8 * limits::BODY_BYTES as u64;

pub struct HttpProber {
    dialer: Dialer,
    probe: HttpProbe,
    uri: Uri,
    trust: Trust,
    /// The names that the server's certificate may have. The first is sent as SNI.
    names: Vec<String>,
    request: Request<Empty<Bytes>>,
}

impl HttpProber {
    /// `None` if the probe has mistakes.
    pub fn new(dialer: Dialer, probe: &HttpProbe, namespace: &str) -> Option<Self> {
        let (uri, mut headers) = (probe.uri(namespace)?, probe.header_map().ok()?);
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        headers.entry(header::CONNECTION).or_insert(HeaderValue::from_static("close"));
        let host = headers.entry(header::HOST).or_insert(uri.authority()?.as_str().parse().ok()?);
        let host = Authority::try_from(host.as_bytes()).ok().map(|it| it.host().trim_matches(['[', ']']).to_owned());
        let of_service = probe.service.iter().flat_map(|service| {
            [service.clone(), format!("{service}.{namespace}"), format!("{service}.{namespace}.svc.cluster.local")]
        });
        let names = host.into_iter().chain([host_of(&uri).to_owned()]).chain(of_service).collect();
        let mut request = Request::get(uri.path_and_query()?.as_str()).body(Empty::new()).ok()?;
        *request.headers_mut() = headers;
        Some(Self { dialer, probe: probe.clone(), uri, trust: probe.trust()?, names, request })
    }

    async fn ask(&mut self, slot: &Slot) -> Result<Outcome, Outcome> {
        let endpoint = self.dialer.endpoint().await?;
        let (end, request) = (Instant::now() + NETWORK_TIMEOUT, self.request.clone());
        let timed_out = |_| unconnected(&ErrorKind::TimedOut.into());
        if let (Probing::Caller { proxy_for, .. }, Endpoint::Host(..)) = (&*self.dialer.probing, &endpoint)
            && let Some(proxy) = proxy_for(&self.uri).map_err(unsent)?
        {
            let outcome = self.ask_through(&proxy, request, end).await;
            return Ok(outcome.unwrap_or_else(|outcome| outcome).and(&format!("through the proxy {proxy}")));
        }
        match timeout_at(end, self.dialer.connect(&endpoint, slot)).await.map_err(timed_out)?? {
            ProbeConnection::Direct(stream) => self.exchange(Box::new(stream), request, end).await,
            ProbeConnection::Forwarded(forward) => {
                let (near, far) = duplex(limits::BODY_BYTES);
                let mut exchange = pin!(self.exchange(Box::new(near), request, end));
                tokio::select! {
                    biased;
                    relayed = forward.relay(far) => match (relayed, exchange.await) {
                        // What the runtime says explains a connection that closed without a response.
                        (Err(error), Err(_)) => Err(unconnected(&error)),
                        (_, outcome) => outcome,
                    },
                    outcome = &mut exchange => outcome,
                }
            }
        }
    }

    async fn ask_through(
        &self,
        proxy: &Proxy,
        mut request: Request<Empty<Bytes>>,
        end: Instant,
    ) -> Result<Outcome, Outcome> {
        let connected = timeout_at(end, through_proxy(proxy, &self.uri)).await;
        let (io, is_forwarded) = connected.map_err(|_| unconnected(&ErrorKind::TimedOut.into()))?.map_err(unsent)?;
        if is_forwarded {
            *request.uri_mut() = self.uri.clone();
            if let Some((user, password)) = &proxy.login {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, basic(user, password).map_err(unsent)?);
            }
        }
        self.exchange(io, request, end).await
    }

    /// An error means that no response came.
    async fn exchange(
        &self,
        io: Box<dyn Io>,
        request: Request<Empty<Bytes>>,
        end: Instant,
    ) -> Result<Outcome, Outcome> {
        let unanswered = |why: String| Outcome::reached(TryStage::Connected, why);
        let silent = |_| unanswered(format!("no response within {}s", NETWORK_TIMEOUT.as_secs()));
        let io = if self.uri.scheme_str() == Some("https") {
            timeout_at(end, probe_tls::connect(io, &self.trust, &self.names))
                .await
                .map_err(silent)?
                .map_err(unanswered)?
        } else {
            io
        };
        let (input, output) = split(io);
        let mut client = http1::Builder::new();
        let handshake =
            client.max_buf_size(limits::BODY_BYTES).handshake(TokioIo::new(join(input.take(WIRE_BYTES), output)));
        let (mut sender, connection) = handshake.await.map_err(|error| unanswered(explain(&error)))?;
        let mut answer = pin!(async {
            let response = timeout_at(end, sender.send_request(request)).await.map_err(silent)?;
            Ok(judge(&self.probe, response.map_err(|error| unanswered(explain(&error)))?, end).await)
        });
        tokio::select! {
            outcome = &mut answer => outcome,
            // It hands its error to the response or to the body.
            _ = connection => answer.await,
        }
    }
}

impl Prober for HttpProber {
    fn try_once<'a>(&'a mut self, slot: &'a Slot) -> BoxFuture<'a, Outcome> {
        Box::pin(async move { self.ask(slot).await.unwrap_or_else(|outcome| outcome) })
    }
}

fn unsent(why: String) -> Outcome {
    Outcome::reached(TryStage::Nowhere, why)
}

async fn judge(probe: &HttpProbe, response: Response<Incoming>, end: Instant) -> Outcome {
    let status = response.status();
    let seen = format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let seen = seen.trim_end();
    // Only a proxy says this, whatever range was asked for.
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        return Outcome::reached(TryStage::Nowhere, seen);
    }
    if !probe.accepts(status.as_u16()) {
        let redirect = if status.is_redirection() { "; redirects are not followed" } else { "" };
        return Outcome::reached(TryStage::Answered, format!("{seen}, not {}{redirect}", probe.wanted_codes()));
    }
    let Some(wanted) = &probe.body_contains else { return Outcome::reached(TryStage::Succeeded, seen) };
    let missing = match timeout_at(end, find(wanted.as_bytes(), response.into_body())).await {
        Ok(Ok(())) => return Outcome::reached(TryStage::Succeeded, format!("{seen}, with the text of bodyContains")),
        Ok(Err(place)) => format!("is not {place}"),
        Err(_) => format!("did not come within {}s", NETWORK_TIMEOUT.as_secs()),
    };
    Outcome::reached(TryStage::RightStatus, format!("{seen}, but the text of bodyContains {missing}"))
}

/// The error says where it is not.
async fn find(wanted: &[u8], mut body: Incoming) -> Result<(), &'static str> {
    let mut read = Vec::new();
    while read.len() < limits::BODY_BYTES {
        let frame = body.frame().await.ok_or("in the body")?.map_err(|_| "in the body, which broke off")?;
        let searched = read.len().saturating_sub(wanted.len());
        read.extend(frame.data_ref().into_iter().flatten().take(limits::BODY_BYTES - read.len()));
        if memchr::memmem::find(&read[searched..], wanted).is_some() {
            return Ok(());
        }
    }
    Err("in the first 64 KiB of the body")
}

fn explain(error: &hyper::Error) -> String {
    if error.is_parse() {
        "the response is not HTTP/1, or its head is too large: check the port and the scheme".into()
    } else if error.is_incomplete_message() || error.is_canceled() {
        "the connection closed without a response".into()
    } else {
        format!("no response: {}", with_causes(error))
    }
}
