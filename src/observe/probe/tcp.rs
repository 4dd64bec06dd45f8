//! `tcp`: a connection that is accepted. Nothing is sent over it.

use std::io::ErrorKind;

use futures::future::BoxFuture;
use tokio::time::timeout;

use super::{
    NETWORK_TIMEOUT, Prober, Slot,
    connect::{Dialer, ProbeConnection, unconnected},
};
use crate::evaluate::probe::{Outcome, TryStage};

pub struct TcpProber(pub Dialer);

impl TcpProber {
    async fn connect(&mut self, slot: &Slot) -> Result<(), Outcome> {
        let endpoint = self.0.endpoint().await?;
        let accepted = async {
            match self.0.connect(&endpoint, slot).await? {
                ProbeConnection::Direct(_) => Ok(()),
                ProbeConnection::Forwarded(forward) => forward.confirm().await.map_err(|error| unconnected(&error)),
            }
        };
        timeout(NETWORK_TIMEOUT, accepted).await.unwrap_or_else(|_| Err(unconnected(&ErrorKind::TimedOut.into())))
    }
}

impl Prober for TcpProber {
    fn try_once<'a>(&'a mut self, slot: &'a Slot) -> BoxFuture<'a, Outcome> {
        let accepted = || Outcome::reached(TryStage::Succeeded, "accepts connections");
        Box::pin(async move { self.connect(slot).await.err().unwrap_or_else(accepted) })
    }
}
