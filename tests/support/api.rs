//! Calls to the API server from inside the test, which cost far less than a kubectl process.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use http::{Method, header::CONTENT_TYPE};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{PATIENCE, items, text, wait_for};

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs asynchronous code, such as a watch on [`Api::client`].
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

#[derive(Debug)]
pub struct ApiError {
    /// The HTTP status, or 0 if the server did not answer.
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

/// One identity's connection to a cluster.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    resources: Arc<Mutex<HashMap<(String, String), Resource>>>,
}

impl Api {
    pub(super) fn new(mut config: kube::Config) -> Self {
        let _runtime = RUNTIME.enter();
        config.default_retry = false;
        config.read_timeout = None;
        Self { client: config.try_into().unwrap(), resources: Arc::default() }
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.call(&Method::GET, path, "application/json", None)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.call(&Method::POST, path, "application/json", Some(body))
    }

    pub fn merge_patch(&self, path: &str, changes: &Value) -> Result<Value, ApiError> {
        self.call(&Method::PATCH, path, "application/merge-patch+json", Some(changes))
    }

    /// Server-side apply, refusing unknown fields as kubectl does.
    pub fn apply(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        let path = format!("{path}?fieldManager=test&force=true&fieldValidation=Strict");
        self.call(&Method::PATCH, &path, "application/apply-patch+yaml", Some(object))
    }

    pub fn delete(&self, path: &str) -> Result<Value, ApiError> {
        self.call(&Method::DELETE, path, "application/json", None)
    }

    /// The path of a kind's objects, once the kind is served. Cluster-scoped kinds ignore the namespace.
    #[track_caller]
    pub fn collection(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> String {
        let base =
            if api_version.contains('/') { format!("/apis/{api_version}") } else { format!("/api/{api_version}") };
        let key = (api_version.to_owned(), kind.to_owned());
        let known = self.resources.lock().get(&key).cloned();
        let resource = match known {
            Some(resource) => resource,
            None => wait_for(&format!("{api_version} to serve {kind}"), || self.discover(&base, kind)),
        };
        self.resources.lock().insert(key, resource.clone());
        match namespace.filter(|_| resource.namespaced) {
            Some(namespace) => format!("{base}/namespaces/{namespace}/{}", resource.plural),
            None => format!("{base}/{}", resource.plural),
        }
    }

    fn discover(&self, base: &str, kind: &str) -> Option<Resource> {
        let list = self.get(base).ok()?;
        let found =
            items(&list["resources"]).iter().find(|it| it["kind"] == kind && !text(&it["name"]).contains('/'))?;
        Some(Resource { plural: text(&found["name"]).to_owned(), namespaced: found["namespaced"] == true })
    }

    /// Waits out 429, which the server answers while it warms the cache of a new kind.
    fn call(&self, method: &Method, path: &str, media_type: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        wait_for(&format!("the server to accept {method} {path}"), || {
            let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type);
            let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
            let sent = self.send(request.body(body.into()).unwrap());
            let outcome = block_on(async { tokio::time::timeout(PATIENCE, sent).await });
            let outcome = outcome.unwrap_or_else(|_| Err(ApiError { code: 0, message: "timed out".to_owned() }));
            Some(outcome).filter(|outcome| !matches!(outcome, Err(ApiError { code: 429, .. })))
        })
    }

    async fn send(&self, request: http::Request<kube::client::Body>) -> Result<Value, ApiError> {
        let unanswered = |error: kube::Error| ApiError { code: 0, message: error.to_string() };
        let response = self.client.send(request).await.map_err(unanswered)?;
        let status = response.status();
        let bytes = response.into_body().collect_bytes().await.map_err(unanswered)?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
        if status.is_success() {
            return Ok(body);
        }
        Err(ApiError { code: status.as_u16(), message: text(body.get("message").unwrap_or(&body)).to_owned() })
    }
}
