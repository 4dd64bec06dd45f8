//! A forward proxy and a TLS terminator, on loopback. Each passes bytes to one address only.

use std::{io, net::SocketAddr, path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

/// Serves until the tests end.
fn serve<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(handle(client));
            }
        });
        address
    })
}

fn address_of(url: &str) -> SocketAddr {
    url.rsplit('/').next().unwrap().parse().unwrap()
}

/// The URL of a server that speaks TLS in front of `upstream`.
pub fn tls_front(certificate: &Path, key: &Path, upstream: &str) -> String {
    let chain = CertificateDer::pem_file_iter(certificate).unwrap().map(Result::unwrap).collect();
    #[allow(deprecated, reason = "ring is the provider that the product has")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap()).unwrap();
    let (acceptor, upstream) = (tokio_rustls::TlsAcceptor::from(Arc::new(config)), address_of(upstream));
    let address = serve(move |client| {
        let handshake = acceptor.accept(client);
        async move { copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(upstream).await?).await.map(drop) }
    });
    format!("https://{address}")
}

/// Speaks HTTP and SOCKS5, and notes what each connection asked for.
pub struct ForwardProxy {
    pub address: SocketAddr,
    asked: Arc<Mutex<Vec<String>>>,
}

impl ForwardProxy {
    pub fn to(upstream: &str) -> Self {
        let (asked, upstream) = (Arc::<Mutex<Vec<String>>>::default(), address_of(upstream));
        let notes = asked.clone();
        let address = serve(move |client| {
            let (mut client, notes) = (BufReader::new(client), notes.clone());
            async move {
                let mut server = TcpStream::connect(upstream).await?;
                let is_socks = client.fill_buf().await?.first() == Some(&5);
                let note = if is_socks { socks(&mut client).await? } else { http(&mut client, &mut server).await? };
                notes.lock().push(note);
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        });
        Self { address, asked }
    }

    /// The different things asked for since the last call, each as `METHOD LOGIN`.
    pub fn take_requests(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut *self.asked.lock());
        asked.dedup();
        asked
    }
}

async fn http(client: &mut BufReader<TcpStream>, server: &mut TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let is_login = |line: &&str| line.to_lowercase().starts_with("proxy-authorization: basic ");
    let login = head.lines().find(is_login).and_then(|line| BASE64_STANDARD.decode(line.rsplit(' ').next()?).ok());
    let method = if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        "CONNECT"
    } else {
        server.write_all(head.as_bytes()).await?;
        if head.starts_with("GET http://") { "FORWARD" } else { "MALFORMED" }
    };
    Ok(format!("{method} {}", String::from_utf8_lossy(&login.unwrap_or_default())))
}

async fn socks(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    const WITH_LOGIN: u8 = 2;
    client.read_u8().await?;
    let mut login = String::new();
    if counted(client).await?.contains(&WITH_LOGIN) {
        client.write_all(&[5, WITH_LOGIN]).await?;
        client.read_u8().await?;
        let (user, password) = (counted(client).await?, counted(client).await?);
        login = format!("{}:{}", String::from_utf8_lossy(&user), String::from_utf8_lossy(&password));
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    // The request, for an IPv4 address.
    client.read_exact(&mut [0; 10]).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("SOCKS {login}"))
}

/// A length, and that many bytes.
async fn counted(client: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
