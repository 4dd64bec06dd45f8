//! The connection to the API server. Every call goes through a `Session`, which bounds, counts and retries it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use jiff::SignedDuration;
use kube::{Client, api::PostParams, client::Body};
use prometheus::{IntCounterVec, Opts};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::Instant};

use super::{
    ApiError,
    cache::{SingleFlightCache, ago},
    transport::{Answer, Authenticator, ClientConfig, Session, TimeLimits},
};

pub const USER_AGENT: &str = concat!("installgate/", env!("CARGO_PKG_VERSION"));
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// For the start of a port forward.
const KUBE_CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Api {
    /// `None` while the first attempt to connect is under way.
    session: watch::Sender<Option<Result<Arc<Session>, ApiError>>>,
    namespace: Arc<str>,
    requests: IntCounterVec,
    send_before: Option<Instant>,
    reachable: Arc<SingleFlightCache<(), bool>>,
    started: Arc<SingleFlightCache<(), ()>>,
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
        Ok(Self { session, namespace, requests, send_before: None, reachable: Arc::default(), started: Arc::default() })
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

    /// The same server and identity, over connections of its own. Its requests do not queue behind those of `self`.
    pub fn with_own_connections(&self) -> Result<Self, ApiError> {
        let Session { config, authenticator, .. } = &*self.current_session()?;
        let session = Session::new(config.clone(), authenticator.clone())?;
        Ok(Self { session: watch::Sender::new(Some(Ok(session))), ..self.clone() })
    }

    /// The same connection, for calls that must not be sent, or sent again, after `deadline`.
    pub fn sending_before(&self, deadline: Option<Instant>) -> Self {
        Self { send_before: deadline, ..self.clone() }
    }

    /// How far this machine's clock is known to be ahead of the API server's.
    pub fn clock_lead(&self) -> SignedDuration {
        self.current_session().map(|session| *session.clock_lead.lock()).unwrap_or_default()
    }

    pub fn default_namespace(&self) -> &str {
        &self.namespace
    }

    /// Whether this process runs in a pod of the cluster, and so can reach other pods.
    pub fn is_inside_cluster(&self) -> bool {
        self.current_session().is_ok_and(|session| session.config.is_own_cluster)
    }

    /// kube's client over this connection. The caller must bound the time that a body takes.
    pub(super) fn client(&self) -> Client {
        let api = self.clone();
        let send = move |request: Request<Body>| {
            let api = api.clone();
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, body.collect_bytes().await?.to_vec());
                Ok::<_, ApiError>(api.open(KUBE_CLIENT_TIMEOUT, request).await?.response)
            }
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
        Ok(self.open(CALL_TIMEOUT, request).await?.read(is_allowed).await?.into_body())
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.get(path).await?)?)
    }

    /// Sends a request that `kube::core::Request` built, and decodes the answer.
    pub async fn call<T: DeserializeOwned>(
        &self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(self.send(request?).await?.body())?)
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
        self.open(limit, request).await?.read(|_| true).await
    }

    /// Succeeds if the API server answers and accepts the credentials.
    pub async fn ping(&self) -> Result<(), ApiError> {
        // Apart from the timeout, so that a plugin that hangs is not taken for a server that does.
        self.session().await?.authenticator.credentials(None).await?;
        let api = self.sending_before(Some(Instant::now() + PING_TIMEOUT));
        match api.send_within(PING_TIMEOUT, get_request("/version")?).await {
            // The server throttles a request only after it has authenticated it.
            Ok(_) | Err(ApiError::Refused { code: 429, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Tells an outage of the API server from one call that failed. A gateway's error is no answer from the server.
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

    /// Opens a watch, whose body the caller must bound.
    pub(super) async fn stream(&self, request: Request<Vec<u8>>) -> Result<Answer, ApiError> {
        self.open(CALL_TIMEOUT, request).await
    }

    pub(super) async fn open(&self, timeout: Duration, mut request: Request<Vec<u8>>) -> Result<Answer, ApiError> {
        // The server takes the field manager's name from the agent.
        let agent = HeaderValue::from_static(USER_AGENT);
        request.headers_mut().insert(header::USER_AGENT, agent);
        let limits = TimeLimits { timeout, send_before: self.send_before };
        let session = within(timeout, self.session()).await?;
        Box::pin(session.send(request.map(Bytes::from), limits, &self.requests)).await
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

pub(super) fn get_request(path: &str) -> Result<Request<Vec<u8>>, ApiError> {
    Request::get(path).body(Vec::new()).map_err(|error| ApiError::Malformed(error.to_string()))
}

pub(super) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(limit, call).await.unwrap_or(Err(ApiError::TimedOut(limit)))
}
