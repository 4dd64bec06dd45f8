//! Opens a probe's connection. Every address that the operator dials is checked here, just before it is dialled.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use tokio::{net::TcpStream, task::spawn_blocking, time::timeout};

use super::{NETWORK_TIMEOUT, Probing, Slot, service::ServiceBackends, unread};
use crate::{
    api::Destination,
    cluster::{ApiError, PortForward, Reader},
    evaluate::probe::{Outcome, PodPort, TryStage, permits_pod},
    health::Why,
};

/// Of one name. They share the time of a try.
const MOST_ADDRESSES: usize = 4;

pub struct Dialer {
    pub probing: Arc<Probing>,
    reader: Reader,
    peer: Peer,
}

enum Peer {
    /// With the number of tries so far, since its pods take turns.
    Service(Box<ServiceBackends>, usize),
    Host(String, u16),
}

/// What one try will connect to.
pub enum Endpoint {
    Pod(PodPort),
    Host(String, u16),
}

pub enum ProbeConnection {
    Direct(TcpStream),
    /// The pod may yet refuse it.
    Forwarded(Box<PortForward>),
}

impl Dialer {
    pub fn new(probing: Arc<Probing>, reader: Reader, namespace: &str, destination: Destination) -> Self {
        let peer = match destination {
            Destination::Service { name, port } => {
                Peer::Service(Box::new(ServiceBackends::new(namespace, name, port)), 0)
            }
            Destination::Host { name, port } => Peer::Host(name, port),
        };
        Self { probing, reader, peer }
    }

    /// Makes only requests to the API server, which have their own limits.
    pub async fn endpoint(&mut self) -> Result<Endpoint, Outcome> {
        match &mut self.peer {
            Peer::Host(name, port) => match self.reader.authorize_principal().await {
                Ok(()) => Ok(Endpoint::Host(name.clone(), *port)),
                Err(error) => Err(unread(&self.reader, error).await),
            },
            Peer::Service(service, tries) => {
                let permits = |backend| self.probing.policy().map_or(Ok(()), |_| permits_pod(backend));
                let ready = service.ready(&self.reader).await?;
                let permitted: Vec<_> = ready.iter().filter(|backend| permits(backend).is_ok()).collect();
                if permitted.is_empty() {
                    return Err(refused(ready.iter().find_map(|backend| permits(backend).err())));
                }
                *tries = tries.wrapping_add(1);
                Ok(Endpoint::Pod(permitted[*tries % permitted.len()].clone()))
            }
        }
    }

    /// The caller must bound it.
    pub async fn connect(&mut self, endpoint: &Endpoint, slot: &Slot) -> Result<ProbeConnection, Outcome> {
        match (endpoint, &mut self.peer) {
            (Endpoint::Host(name, port), _) => dial(&self.addresses(name, *port, slot).await?).await,
            (Endpoint::Pod(backend), Peer::Service(service, _))
                if self.probing.policy().is_none() && !self.reader.is_inside_cluster() =>
            {
                match self.reader.port_forward(&service.namespace, &backend.pod, backend.port).await {
                    Ok(forward) => Ok(ProbeConnection::Forwarded(Box::new(forward))),
                    Err(error @ ApiError::Refused { code: 403, .. }) => Err(Outcome::untried(
                        Why::Forbidden,
                        format!("forbidden to port-forward: grant get and create on pods/portforward ({error})"),
                    )),
                    Err(error) if error.is_unavailable() => Err(unread(&self.reader, error.into()).await),
                    Err(error) => {
                        service.forget_pods();
                        Err(Outcome::reached(TryStage::Found, format!("cannot port-forward: {error}")))
                    }
                }
            }
            (Endpoint::Pod(backend), _) => dial(&[SocketAddr::new(backend.address, backend.port)]).await,
        }
    }

    /// The addresses of `name` that may be dialled. There is at least one.
    async fn addresses(&self, name: &str, port: u16, slot: &Slot) -> Result<Vec<SocketAddr>, Outcome> {
        // A lookup cannot be cancelled, so it keeps the slot: a slow DNS server must not use up the threads.
        let (name, slot) = (name.to_owned(), slot.clone());
        let lookup = spawn_blocking(move || ((name, port).to_socket_addrs(), slot).0);
        let found = lookup.await.unwrap_or_else(|error| Err(io::Error::other(error)));
        let unresolved = |error| Outcome::reached(TryStage::Nowhere, format!("its name does not resolve: {error}"));
        let found: Vec<_> = found.map_err(unresolved)?.collect();
        let permits = |it: &SocketAddr| self.probing.policy().map_or(Ok(()), |policy| policy.permits_address(it.ip()));
        let permitted: Vec<_> = found.iter().filter(|it| permits(it).is_ok()).take(MOST_ADDRESSES).copied().collect();
        // A DNS server may give them in another order each time.
        if permitted.is_empty() {
            Err(refused(found.iter().filter_map(|it| permits(it).err()).min()))
        } else {
            Ok(permitted)
        }
    }
}

fn refused(why: Option<String>) -> Outcome {
    Outcome::untried(Why::Forbidden, why.unwrap_or_else(|| "its name has no address".into()))
}

/// In order. If none accepts, the error is that of one that refused, since the others may only have no route.
async fn dial(addresses: &[SocketAddr]) -> Result<ProbeConnection, Outcome> {
    let share = NETWORK_TIMEOUT / u32::try_from(addresses.len()).unwrap_or(1).max(1);
    let mut failure = io::Error::from(io::ErrorKind::TimedOut);
    for address in addresses {
        match timeout(share, TcpStream::connect(address)).await {
            // A port of this machine on which nothing listens can be connected to itself.
            Ok(Ok(stream)) if stream.local_addr().ok() == stream.peer_addr().ok() => {
                failure = io::ErrorKind::ConnectionRefused.into();
            }
            Ok(Ok(stream)) => return Ok(ProbeConnection::Direct(stream)),
            Ok(Err(error)) if failure.kind() != io::ErrorKind::ConnectionRefused => failure = error,
            Ok(Err(_)) | Err(_) => {}
        }
    }
    Err(unconnected(&failure))
}

pub fn unconnected(error: &io::Error) -> Outcome {
    let message = match error.kind() {
        io::ErrorKind::ConnectionRefused => "connection refused".into(),
        io::ErrorKind::TimedOut => format!("no connection within {}s", NETWORK_TIMEOUT.as_secs()),
        _ => format!("cannot connect: {error}"),
    };
    Outcome::reached(TryStage::Found, message)
}
