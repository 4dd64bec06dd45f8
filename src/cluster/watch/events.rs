//! One watch request, decoded a line at a time.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, timeout_at};

use crate::cluster::{Api, ApiError, Query, object::PartialObject, transport::Answer};

/// How long after a watch should have ended its connection is taken for dead.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum WatchEventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct WatchLine<'a> {
    #[serde(rename = "type")]
    kind: WatchEventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

pub struct WatchEvent<'a> {
    pub kind: WatchEventType,
    pub name: String,
    pub version: u64,
    pub object: &'a RawValue,
}

/// A watch that the server has accepted.
pub struct OpenWatch {
    /// Of the attempt that it accepted.
    pub sent_at: Instant,
    body: Body,
    /// What is left of the last chunk.
    unread: Bytes,
    dead_at: Instant,
}

impl OpenWatch {
    /// For a watch that the server ends after `lasting`.
    pub fn new(answer: Answer, lasting: Duration) -> Self {
        let (body, dead_at) = (answer.response.into_body(), Instant::now() + lasting + SILENCE);
        Self { sent_at: answer.began, body, unread: Bytes::new(), dead_at }
    }

    /// The next event's JSON, or `None` once the watch has ended.
    pub async fn next_line(&mut self) -> Result<Option<Vec<u8>>, ApiError> {
        let mut line = Vec::new();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                line.extend_from_slice(&self.unread.split_to(end + 1));
                return Ok(Some(line));
            }
            line.extend_from_slice(&std::mem::take(&mut self.unread));
            match timeout_at(self.dead_at, self.body.frame()).await {
                Ok(Some(frame)) => self.unread = frame?.into_data().unwrap_or_default(),
                Ok(None) => return Ok(Some(line).filter(|line| !line.is_empty())),
                Err(_) => return Err(ApiError::TimedOut(self.sent_at.elapsed())),
            }
        }
    }
}

/// Asks for every event after `version`, until the server ends the watch after `lasting`.
pub async fn open(api: &Api, query: &Query, version: u64, lasting: Duration) -> Result<OpenWatch, ApiError> {
    let (version, seconds) = (version.to_string(), lasting.as_secs().to_string());
    let parameters = [
        ("watch", "true"),
        ("allowWatchBookmarks", "true"),
        ("resourceVersion", &version),
        ("timeoutSeconds", &seconds),
    ];
    Ok(OpenWatch::new(api.stream(query.request(&parameters)?).await?, lasting))
}

/// Hands over each event until the watch ends.
pub async fn follow(
    mut watch: OpenWatch,
    mut deliver: impl FnMut(&WatchEvent) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    while let Some(line) = watch.next_line().await? {
        deliver(&decode(&line)?)?;
    }
    Ok(())
}

pub fn decode(line: &[u8]) -> Result<WatchEvent<'_>, ApiError> {
    let WatchLine { kind, object } = serde_json::from_slice(line)?;
    if kind == WatchEventType::Error {
        let status: Value = serde_json::from_str(object.get())?;
        let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
        let message = crate::text::line(status["message"].as_str().unwrap_or_default(), 256);
        return Err(ApiError::Refused { code, message, retry_after: None });
    }
    let metadata = serde_json::from_str::<PartialObject>(object.get())?.metadata;
    let version = metadata
        .resource_version
        .parse()
        .map_err(|_| ApiError::Malformed("a resourceVersion is not a number".into()))?;
    Ok(WatchEvent { kind, name: metadata.name, version, object })
}
