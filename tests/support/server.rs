//! A server for probes to ask, whose answer a test changes as it goes.

use std::{
    fs, io,
    net::SocketAddr,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpSocket,
    task::JoinHandle,
};
use tokio_rustls::TlsAcceptor;

use super::{Run, Value, block_on, json};

#[derive(Clone)]
pub enum Answer {
    /// A status code and a body.
    Http(u16, &'static str),
    /// These bytes, and then the connection closes.
    Raw(String),
    /// The first text, and then the second again and again, with this pause.
    Endless(&'static str, String, Duration),
    Nothing,
    /// That of an admission webhook, with these fields in its response.
    Review(Value),
}

/// It refuses connections until it is given an answer.
pub struct Server {
    pub address: SocketAddr,
    /// Bound and never listening, so that nothing else gets the port.
    _reserved: TcpSocket,
    listener: Option<JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shared {
    answer: Mutex<Answer>,
    tls: Mutex<Option<TlsAcceptor>>,
    heads: Mutex<Vec<String>>,
    connections: AtomicUsize,
    open: AtomicUsize,
}

fn bound(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).and_then(|()| socket.bind(address)).unwrap();
    socket
}

impl Server {
    pub fn on_loopback() -> Self {
        Self::at("127.0.0.1")
    }

    /// `ip` is one of this machine's.
    pub fn at(ip: &str) -> Self {
        // With the option set first, the kernel could hand out a port that another server has.
        let reserved = TcpSocket::new_v4().unwrap();
        reserved.bind(SocketAddr::new(ip.parse().unwrap(), 0)).and_then(|()| reserved.set_reuseport(true)).unwrap();
        let shared = Arc::new(Shared {
            answer: Mutex::new(Answer::Nothing),
            tls: Mutex::default(),
            heads: Mutex::default(),
            connections: 0.into(),
            open: 0.into(),
        });
        Self { address: reserved.local_addr().unwrap(), _reserved: reserved, listener: None, shared }
    }

    pub fn answering(mut self, answer: Answer) -> Self {
        self.answer(answer);
        self
    }

    pub fn answer(&mut self, answer: Answer) {
        *self.shared.answer.lock() = answer;
        let (address, shared) = (self.address, self.shared.clone());
        self.listener.get_or_insert_with(|| {
            block_on(async move {
                let listener = bound(address).listen(1024).unwrap();
                Some(tokio::spawn(async move {
                    while let Ok((client, _)) = listener.accept().await {
                        shared.connections.fetch_add(1, Ordering::SeqCst);
                        tokio::spawn(shared.clone().serve(client));
                    }
                }))
            })
            .unwrap()
        });
    }

    pub fn refuse(&mut self) {
        if let Some(listener) = self.listener.take() {
            listener.abort();
            block_on(listener).unwrap_err();
        }
    }

    /// From now on it speaks TLS. `names` is the certificate's subjectAltName, as openssl writes it.
    pub fn present(&self, authority: &Authority, names: &str) {
        let folder = authority.0.path();
        let script = format!(
            "openssl req -new {NEW_KEY} -keyout server.key -subj /CN=server -out server.csr
             echo 'subjectAltName = {names}' >extensions
             openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -extfile extensions -out server.crt"
        );
        shell(folder, &script);
        let chain = vec![CertificateDer::from_pem_file(folder.join("server.crt")).unwrap()];
        #[allow(deprecated, reason = "ring is the provider that the product has")]
        let config = rustls::ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(chain, PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap());
        *self.shared.tls.lock() = Some(Arc::new(config.unwrap()).into());
    }

    pub fn url(&self, path: &str) -> String {
        format!("http{}://{}{path}", if self.shared.tls.lock().is_some() { "s" } else { "" }, self.address)
    }

    /// The head of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.shared.heads.lock().clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }

    pub fn open_connections(&self) -> usize {
        self.shared.open.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.refuse();
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, client: tokio::net::TcpStream) {
        self.open.fetch_add(1, Ordering::SeqCst);
        let tls = self.tls.lock().clone();
        let _ = match tls {
            Some(tls) => async { self.respond(tls.accept(client).await?).await }.await,
            None => self.respond(client).await,
        };
        self.open.fetch_sub(1, Ordering::SeqCst);
    }

    async fn respond(&self, client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while !head.ends_with("\r\n\r\n") {
            if client.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        client.read_exact(&mut body).await?;
        let answer = self.answer.lock().clone();
        self.heads.lock().push(head);
        let whole = |code: u16, body: &str| {
            let fields =
                format!("Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
            format!("HTTP/1.1 {code} Secret\r\n{fields}\r\n\r\n{body}")
        };
        let bytes = match answer {
            Answer::Http(code, body) => whole(code, body),
            Answer::Raw(bytes) => bytes,
            Answer::Review(mut response) => {
                response["uid"] = serde_json::from_slice::<Value>(&body)?["request"]["uid"].take();
                let review =
                    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
                whole(200, &review.to_string())
            }
            Answer::Nothing => return client.read_to_end(&mut body).await.map(drop),
            Answer::Endless(first, again, pause) => {
                client.write_all(first.as_bytes()).await?;
                loop {
                    client.write_all(again.as_bytes()).await?;
                    tokio::time::sleep(pause).await;
                }
            }
        };
        client.write_all(bytes.as_bytes()).await?;
        client.shutdown().await
    }
}

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A certificate authority.
pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        shell(folder.path(), &format!("openssl req -x509 {NEW_KEY} -keyout ca.key -subj /CN=ca-$$ -out ca.crt"));
        Self(folder)
    }

    pub fn pem(&self) -> String {
        fs::read_to_string(self.0.path().join("ca.crt")).unwrap()
    }

    pub fn base64(&self) -> String {
        base64::Engine::encode(&base64::prelude::BASE64_STANDARD, self.pem())
    }
}

fn shell(folder: &Path, script: &str) {
    Command::new("sh").current_dir(folder).args(["-ec", script]).run().succeeds();
}
