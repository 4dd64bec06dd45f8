//! Serves a folder, read-only, as a Git remote, a Helm repository and an OCI registry.

use std::{
    env, fs,
    io::{Seek, Write},
    path::Path,
    process::Command,
};

use axum::{Router, body::Bytes};
use http::{HeaderMap, Method, Response, Uri, header};
use tokio::{net::TcpListener, task::JoinHandle};

use super::repository::{GIT, MANIFEST_TYPE, digest};
use crate::support::block_on;

type Reply = Response<axum::body::Body>;

pub struct Server {
    /// Host and port.
    pub address: String,
    task: JoinHandle<()>,
}

impl Server {
    pub fn start(folder: &Path) -> Self {
        let host = env::var("SERVE_ON").unwrap_or_else(|_| "127.0.0.1".to_owned());
        let folder = folder.to_owned();
        let router = Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let answer = move || match uri.path().trim_start_matches('/') {
                path if path.split('/').any(|part| part == "..") => not_found(),
                path if path.starts_with(GIT) => git(&folder, &method, &uri, &headers, &body),
                "v2/" => Reply::default(),
                path => file(&folder, path),
            };
            tokio::task::spawn_blocking(answer).await.unwrap()
        });
        block_on(async {
            let listener = TcpListener::bind((host, 0)).await.unwrap();
            let address = listener.local_addr().unwrap().to_string();
            Self { address, task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn not_found() -> Reply {
    Response::builder().status(404).body("not found".into()).unwrap()
}

fn file(folder: &Path, path: &str) -> Reply {
    let Ok(content) = fs::read(folder.join(path)) else { return not_found() };
    let media_type = if path.contains("/manifests/") { MANIFEST_TYPE } else { "application/octet-stream" };
    let reply = Response::builder().header(header::CONTENT_TYPE, media_type);
    reply.header("Docker-Content-Digest", digest(&content)).body(content.into()).unwrap()
}

/// Flux speaks only Git's smart protocol, which `git http-backend` serves as a CGI program.
fn git(folder: &Path, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Reply {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(body).and_then(|()| input.rewind()).unwrap();
    let mut backend = Command::new("git");
    backend.arg("http-backend").stdin(input).env("GIT_PROJECT_ROOT", folder).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
    ]);
    let output = backend.output().unwrap().stdout;
    let Some(end) = output.windows(4).position(|it| it == b"\r\n\r\n") else { return not_found() };
    let mut reply = Response::builder();
    for (name, value) in str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": ")) {
        reply = if name == "Status" { reply.status(&value[..3]) } else { reply.header(name, value) };
    }
    reply.body(output[end + 4..].to_vec().into()).unwrap()
}
