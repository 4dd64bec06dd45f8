//! Opens a connection to the API server, directly or through a proxy.

use std::{
    future::ready,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_util::{
    client::legacy::connect::{
        Connected, Connection, HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower::{ServiceExt, service_fn};

use super::{ClientConfig, Proxy, credentials::basic, host_of, port_of, probe_tls, tls::explain_handshake};
use crate::{api::Trust, cluster::error::with_causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

type Handshake = BoxFuture<'static, Result<Box<dyn Io>, String>>;

#[derive(Clone)]
pub struct Connector {
    pub config: Arc<ClientConfig>,
    pub tls: Option<Arc<rustls::ClientConfig>>,
}

impl Connector {
    pub async fn connect(self) -> Result<TokioIo<ServerConnection>, String> {
        let ClientConfig { server, proxy, tls_server_name, .. } = &*self.config;
        let connect = async {
            let io = match proxy {
                Some(proxy) => self.through(proxy).await?,
                None => dial(server).await?,
            };
            self.secure(io, server, tls_server_name.as_deref()).await
        };
        let timed_out = |_| Err(format!("no connection within {}s", CONNECT_TIMEOUT.as_secs()));
        match (tokio::time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(timed_out), proxy) {
            (Ok(io), _) => {
                Ok(TokioIo::new(ServerConnection { io, is_forwarded: forwarding_proxy(&self.config).is_some() }))
            }
            (Err(why), Some(proxy)) => Err(format!("through the proxy {proxy}: {why}")),
            (Err(why), None) => Err(why),
        }
    }

    async fn through(&self, proxy: &Proxy) -> Result<Box<dyn Io>, String> {
        let to_proxy = self.secure(dial(&proxy.address).await?, &proxy.address, None).await?;
        if forwarding_proxy(&self.config).is_some() {
            return Ok(to_proxy);
        }
        tunnel(to_proxy, proxy, self.config.server.clone())?.await
    }

    /// Starts TLS if `address` is HTTPS.
    async fn secure(&self, io: Box<dyn Io>, address: &Uri, name: Option<&str>) -> Result<Box<dyn Io>, String> {
        let Some(tls) = self.tls.clone().filter(|_| address.scheme_str() == Some("https")) else { return Ok(io) };
        let name = name.unwrap_or(host_of(address));
        let name = ServerName::try_from(name.to_owned()).map_err(|_| format!("{name:?} is not a name for TLS"))?;
        match tokio_rustls::TlsConnector::from(tls).connect(name, io).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => {
                Err(error.get_ref().and_then(|inner| inner.downcast_ref()).map_or(error.to_string(), explain_handshake))
            }
        }
    }
}

/// A connection to another server than the API server, without TLS. It says whether the proxy forwards its requests.
pub async fn through_proxy(proxy: &Proxy, server: &Uri) -> Result<(Box<dyn Io>, bool), String> {
    let config =
        Arc::new(ClientConfig { server: server.clone(), proxy: Some(proxy.clone()), ..ClientConfig::default() });
    let is_secure = proxy.address.scheme_str() == Some("https");
    let tls = is_secure.then(|| probe_tls::client_config(&Trust::System, Vec::new())).transpose()?;
    let io = Connector { config: config.clone(), tls }.through(proxy).await?;
    Ok((io, forwarding_proxy(&config).is_some()))
}

/// Asks a proxy, by CONNECT or SOCKS, to lead a connection on to `server`.
fn tunnel(io: Box<dyn Io>, proxy: &Proxy, server: Uri) -> Result<Handshake, String> {
    // The handshakes take a connector, and call it once.
    let mut io = Some(TokioIo::new(io));
    let connected = service_fn(move |_: Uri| ready(io.take().ok_or(io::Error::from(io::ErrorKind::NotConnected))));
    if proxy.address.scheme_str() == Some("socks5") {
        let mut socks = SocksV5::new(proxy.address.clone(), connected);
        if let Some((user, password)) = proxy.login.clone() {
            socks = socks.with_auth(user, password);
        }
        return Ok(socks
            .oneshot(server)
            .map_ok_or_else(|error| Err(with_causes(&error)), |io| Ok(io.into_inner()))
            .boxed());
    }
    let mut connect = Tunnel::new(proxy.address.clone(), connected);
    if let Some((user, password)) = &proxy.login {
        connect = connect.with_auth(basic(user, password)?);
    }
    Ok(connect.oneshot(server).map_ok_or_else(|error| Err(with_causes(&error)), |io| Ok(io.into_inner())).boxed())
}

/// An HTTP proxy is sent plain HTTP requests whole, and is asked for no tunnel.
pub fn forwarding_proxy(config: &ClientConfig) -> Option<&Proxy> {
    let is_plain = config.server.scheme_str() == Some("http");
    config.proxy.as_ref().filter(|proxy| is_plain && proxy.address.scheme_str() != Some("socks5"))
}

async fn dial(address: &Uri) -> Result<Box<dyn Io>, String> {
    let authority = format!("{}:{}", address.host().unwrap_or_default(), port_of(address));
    let address =
        format!("http://{authority}").parse().map_err(|error| with_causes(&error as &http::uri::InvalidUri))?;
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    // Shared between the host's addresses, so that a dead one does not use it all.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let stream = tcp.oneshot(address).await.map_err(|error| format!("{authority}: {}", with_causes(&error)))?;
    Ok(Box::new(stream.into_inner()))
}

/// A connection that tells hyper whether a proxy forwards its requests.
pub struct ServerConnection {
    io: Box<dyn Io>,
    is_forwarded: bool,
}

impl Connection for ServerConnection {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
    }
}

impl AsyncRead for ServerConnection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, into)
    }
}

impl AsyncWrite for ServerConnection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
