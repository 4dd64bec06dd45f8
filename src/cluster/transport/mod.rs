//! The HTTP stack: proxies, TLS, credentials and retries, as kubectl has them.
//!
//! A request enters at `Session::send`, which waits for a turn in `in_flight` and asks `retry` about a failure. The
//! `Transport` here adds the `credentials`, which an `exec` plugin may provide, and sends it over a pooled connection
//! from the `connector`. `config` describes the server and the user, and `tls` and `probe_tls` verify certificates.
//!
//! kube's own stack runs a credential plugin several times and without a time limit, never renews a client
//! certificate or a refused token, and takes no TLS configuration from outside.

mod config;
mod connector;
mod credentials;
mod exec;
mod in_flight;
mod p521;
pub mod probe_tls;
mod retry;
mod session;
mod tls;

use std::sync::Arc;

use bytes::Bytes;
pub use config::{Authorization, ClientConfig, Impersonation, Pem, Proxy, User, host_of, port_of};
pub use connector::{Io, through_proxy};
pub use credentials::{Authenticator, basic};
pub use exec::ExecPlugin;
use http::{Request, Response, StatusCode, Uri, header, request::Parts};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
pub(super) use session::{Answer, Session, TimeLimits};
use tower::{BoxError, ServiceBuilder, service_fn, util::BoxCloneSyncService};

use self::{
    connector::{Connector, ServerConnection, forwarding_proxy},
    credentials::Credentials,
};
use super::{ApiError, error::with_causes};

/// A connection keeps the buffer of its largest answer. This also bounds an answer's head, with its warnings.
const BUFFER_BYTES: usize = 64 * 1024;

/// Keeps connections open, and uses them again.
type ConnectionPool = Client<BoxCloneSyncService<Uri, TokioIo<ServerConnection>, String>, Full<Bytes>>;

/// A client with connections of its own.
fn client(config: &Arc<ClientConfig>, authenticator: &Arc<Authenticator>) -> Result<kube::Client, ApiError> {
    let mut layers = kube::Config::new(config.server.clone());
    if let Some(Impersonation { user, uid, groups, extra }) = config.impersonation.clone() {
        layers.auth_info.impersonate = Some(user);
        layers.auth_info.impersonate_uid = uid;
        layers.auth_info.impersonate_groups = Some(groups);
        layers.auth_info.impersonate_user_extra = Some(extra);
    }
    if let Authorization::Provider(provider) = &config.user.authorization {
        // kube's OIDC client takes the process's provider. This fails only if there is one already.
        let _ = tls::provider().install_default();
        layers.auth_info.auth_provider = Some(provider.clone());
    }
    let unusable = |error: kube::Error| ApiError::Credentials(with_causes(&error));
    let transport =
        Arc::new(Transport { config: config.clone(), authenticator: authenticator.clone(), pool: Mutex::default() });
    let service = ServiceBuilder::new()
        .layer(layers.base_uri_layer())
        .option_layer(layers.auth_layer().map_err(unusable)?)
        .layer(layers.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(service_fn(move |request| transport.clone().send(request)));
    Ok(kube::Client::new(service, &config.namespace))
}

struct Transport {
    config: Arc<ClientConfig>,
    authenticator: Arc<Authenticator>,
    /// With the TLS configuration that its connections were made with.
    pool: Mutex<Option<(Option<Arc<rustls::ClientConfig>>, ConnectionPool)>>,
}

impl Transport {
    /// After a 401, sends the request once more if there are new credentials. The server did not act on the first.
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Incoming>, ApiError> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let credentials = self.authenticator.credentials(None).await?;
        let response = self.send_with(&credentials, head.clone(), body.clone()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let renewed = self.authenticator.credentials(Some(&credentials)).await?;
        if renewed.authorization == credentials.authorization && is_same(renewed.tls.as_ref(), credentials.tls.as_ref())
        {
            return Ok(response);
        }
        self.send_with(&renewed, head, body).await
    }

    async fn send_with(
        &self,
        credentials: &Credentials,
        mut head: Parts,
        body: Bytes,
    ) -> Result<Response<Incoming>, ApiError> {
        if let Some(authorization) = &credentials.authorization {
            head.headers.insert(header::AUTHORIZATION, authorization.clone());
        }
        if let Some((user, password)) = forwarding_proxy(&self.config).and_then(|proxy| proxy.login.as_ref()) {
            head.headers.insert(header::PROXY_AUTHORIZATION, basic(user, password).map_err(ApiError::Credentials)?);
        }
        let sent = self.pool(credentials).request(Request::from_parts(head, Full::new(body))).await;
        // The outermost error says only "client error (Connect)".
        sent.map_err(|error| ApiError::Unreachable(with_causes(std::error::Error::source(&error).unwrap_or(&error))))
    }

    /// A connection keeps the client certificate that it was opened with, so a new one needs a new pool.
    fn pool(&self, credentials: &Credentials) -> ConnectionPool {
        let mut slot = self.pool.lock();
        slot.take_if(|(tls, _)| !is_same(tls.as_ref(), credentials.tls.as_ref()));
        let (_, pool) = slot.get_or_insert_with(|| {
            let connector = Connector { config: self.config.clone(), tls: credentials.tls.clone() };
            let connect = BoxCloneSyncService::new(service_fn(move |_: Uri| connector.clone().connect()));
            (
                credentials.tls.clone(),
                Client::builder(TokioExecutor::new())
                    .pool_timer(TokioTimer::new())
                    .http1_max_buf_size(BUFFER_BYTES)
                    .build(connect),
            )
        });
        pool.clone()
    }
}

fn is_same(one: Option<&Arc<rustls::ClientConfig>>, other: Option<&Arc<rustls::ClientConfig>>) -> bool {
    one.map(Arc::as_ptr) == other.map(Arc::as_ptr)
}
