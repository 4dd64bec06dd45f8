//! `tcp`: a connection that is accepted. Nothing is sent over it.

use std::io::ErrorKind;

use futures::future::BoxFuture;
use tokio::time::timeout;

use super::{
    NETWORK_TIMEOUT, Prober, Slot,
    connect::{Connection, Connector, unconnected},
};
use crate::evaluate::probe::{Outcome, Stage};

pub struct TcpProber(pub Connector);

impl TcpProber {
    async fn connect(&mut self, slot: &Slot) -> Result<(), Outcome> {
        let endpoint = self.0.endpoint().await?;
        let accepted = async {
            match self.0.connect(&endpoint, slot).await? {
                Connection::Direct(_) => Ok(()),
                Connection::Forwarded(forward) => forward.confirm().await.map_err(|error| unconnected(&error)),
            }
        };
        timeout(NETWORK_TIMEOUT, accepted).await.unwrap_or_else(|_| Err(unconnected(&ErrorKind::TimedOut.into())))
    }
}

impl Prober for TcpProber {
    fn try_once<'a>(&'a mut self, slot: &'a Slot) -> BoxFuture<'a, Outcome> {
        let holds = || Outcome::reached(Stage::Holds, "accepts connections");
        Box::pin(async move { self.connect(slot).await.err().unwrap_or_else(holds) })
    }
}
