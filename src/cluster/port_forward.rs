//! A connection to a pod's port through the API server.
//!
//! The protocol reports a refused connection and never an accepted one, and kube's `Portforwarder` hides the WebSocket
//! through which that can still be told.

use std::{io, time::Duration};

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::timeout,
};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};

use super::{Api, ApiError, collection, query::escape_segment};

/// The first byte of a message.
const DATA_CHANNEL: u8 = 0;
const ERROR_CHANNEL: u8 = 1;
/// The wait between the two pings of `confirm`. If a proxy answers pings itself, a refusal must come within this time.
const TIME_TO_REFUSE: Duration = Duration::from_millis(250);

/// Its errors are those of the container runtime, or of the way to it.
pub struct PortForward {
    socket: WebSocketStream<TokioIo<Upgraded>>,
    /// Each channel begins with the port's number.
    has_begun: [bool; 2],
}

enum Received {
    Data(Bytes),
    Pong,
    End,
}

impl PortForward {
    pub(super) async fn open(api: &Api, namespace: &str, pod: &str, port: u16) -> Result<Self, ApiError> {
        let request = collection::<Pod>(Some(&escape_segment(namespace))).portforward(&escape_segment(pod), &[port]);
        let request = request.map_err(|error| ApiError::Malformed(error.to_string()))?;
        Ok(Self { socket: api.client().connect(request).await?.into_stream(), has_begun: [false; 2] })
    }

    /// Succeeds if the pod has accepted the connection. It sends the pod nothing.
    ///
    /// The runtime takes messages in order, and takes data, even none, only once it has connected or given up. So it
    /// answers a ping that follows empty data no sooner than that. Its error can come just after that answer, and a
    /// later ping shows that none is on its way.
    pub async fn confirm(mut self) -> io::Result<()> {
        // If a send fails, the reason is still there to be read.
        let _ = self.socket.send(Message::binary(vec![DATA_CHANNEL])).await;
        let _ = self.socket.send(Message::Ping(Bytes::new())).await;
        if matches!(self.receive().await?, Received::Pong) {
            if let Ok(received) = timeout(TIME_TO_REFUSE, self.receive()).await {
                return received.map(drop);
            }
            let _ = self.socket.send(Message::Ping(Bytes::new())).await;
            self.receive().await?;
        }
        Ok(())
    }

    /// Carries bytes between the pod and `local` until either ends.
    pub async fn relay(mut self, mut local: DuplexStream) -> io::Result<()> {
        let mut buffer = vec![0; 8192];
        loop {
            tokio::select! {
                received = self.receive() => match received? {
                    Received::Data(data) => local.write_all(&data).await?,
                    Received::Pong => {}
                    Received::End => return Ok(()),
                },
                length = local.read(&mut buffer) => match length? {
                    0 => return Ok(()),
                    // If this fails, the reason is still there to be read.
                    length => drop(self.socket.send(Message::binary([&[DATA_CHANNEL], &buffer[..length]].concat())).await),
                },
            }
        }
    }

    /// Cancel-safe.
    async fn receive(&mut self) -> io::Result<Received> {
        loop {
            let broken = |why: &str| io::Error::other(format!("the port-forward broke off: {why}"));
            match self.socket.next().await.ok_or_else(|| broken("it closed"))?.map_err(|it| broken(&it.to_string()))? {
                Message::Binary(message) if let Some(&channel @ (DATA_CHANNEL | ERROR_CHANNEL)) = message.first() => {
                    match (std::mem::replace(&mut self.has_begun[usize::from(channel)], true), channel) {
                        (false, _) => {}
                        (true, DATA_CHANNEL) => return Ok(Received::Data(message.slice(1..))),
                        (true, _) => return Err(runtime_error(&String::from_utf8_lossy(&message[1..]))),
                    }
                }
                Message::Pong(_) => return Ok(Received::Pong),
                Message::Close(_) if self.has_begun == [true; 2] => return Ok(Received::End),
                _ => {}
            }
        }
    }
}

fn runtime_error(text: &str) -> io::Error {
    let is_refusal = text.to_ascii_lowercase().contains("connection refused");
    if is_refusal { io::ErrorKind::ConnectionRefused.into() } else { io::Error::other(text) }
}
