//! One watch request, decoded a line at a time.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::Instant;

use crate::cluster::{Api, ApiError, Query, api::within, object::PartialObject};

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
    lasting: Duration,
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
    let answer = api.stream(query.request(&parameters)?).await?;
    Ok(OpenWatch { sent_at: answer.began, body: answer.response.into_body(), lasting })
}

/// Hands over each event until the watch ends.
pub async fn follow(
    OpenWatch { mut body, lasting, .. }: OpenWatch,
    mut deliver: impl FnMut(&WatchEvent) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    within(lasting + SILENCE, async {
        let mut partial = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame?;
            for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
                partial.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    deliver(&decode(&std::mem::take(&mut partial))?)?;
                }
            }
        }
        if partial.is_empty() { Ok(()) } else { deliver(&decode(&partial)?) }
    })
    .await
}

fn decode(line: &[u8]) -> Result<WatchEvent<'_>, ApiError> {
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
