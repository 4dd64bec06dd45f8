//! Takes the names of a Helm release's objects from its record. The record holds values and Secrets, so nothing else
//! is kept, and no error quotes it.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::manifest::{Manifest, UnnamedObject};
use crate::api::{ObjectRef, limits};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UNPACKED_AT_ONCE: u64 = 1024 * 1024;
/// The hooks that an install, an upgrade or a rollback waits for.
const DEPLOYING_EVENTS: [&str; 3] = ["-install", "-upgrade", "-rollback"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReleaseContents {
    pub objects: Vec<ObjectRef>,
    /// The objects that cannot be looked up.
    pub unnamed: Vec<UnnamedObject>,
    pub hooks: Vec<ObjectRef>,
    pub unnamed_hooks: Vec<UnnamedObject>,
    pub is_rollback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum RecordError {
    #[error("its record is corrupt")]
    Corrupt,
    #[error("its record unpacks to more than 32 MiB, which is the limit")]
    TooLarge,
    #[error("its record has more than 10,000 objects")]
    TooManyObjects,
    #[error("its record takes too much time or memory to read")]
    TooCostly,
}

#[derive(Deserialize)]
struct StoredRelease<'a> {
    /// Required, so that JSON of another shape is not taken for a release with no objects.
    #[serde(rename = "version")]
    _revision: i64,
    #[serde(borrow)]
    manifest: Option<&'a RawValue>,
    hooks: Option<Vec<StoredHook>>,
    info: Option<StoredInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredHook {
    manifest: String,
    events: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredInfo {
    description: String,
}

/// `data` is the Secret's `data.release` as the API server sends it. `step` is called between bounded pieces of work.
pub fn unpack(data: &str, step: &dyn Fn()) -> Result<ReleaseContents, RecordError> {
    let packed = BASE64_STANDARD.decode(data).and_then(|of_helm| BASE64_STANDARD.decode(of_helm));
    let packed = packed.map_err(|_| RecordError::Corrupt)?;
    let json = if packed.starts_with(&GZIP_MAGIC) { gunzip(&packed, step)? } else { packed };
    let release: StoredRelease<'_> = serde_json::from_slice(&json).map_err(|_| RecordError::Corrupt)?;
    let is_rollback = release.info.is_some_and(|info| info.description.starts_with("Rollback to "));
    let (mut members, mut hooks) = (Manifest::default(), Manifest::default());

    let manifest = release.manifest.map_or("\"\"", RawValue::get);
    let escaped = manifest.strip_prefix('"').and_then(|it| it.strip_suffix('"')).ok_or(RecordError::Corrupt)?;
    for piece in split_at_separators(escaped) {
        step();
        let document: String = serde_json::from_str(&format!("\"{piece}\"")).map_err(|_| RecordError::Corrupt)?;
        members.add_document(&document, step)?;
    }
    let is_deploying = |event: &String| DEPLOYING_EVENTS.iter().any(|end| event.ends_with(end));
    for hook in release.hooks.iter().flatten().filter(|hook| hook.events.iter().flatten().any(is_deploying)) {
        step();
        // Hooks only lead to a cause.
        let _ = hooks.add_document(&hook.manifest, step);
    }
    let Manifest { objects, unnamed } = members;
    Ok(ReleaseContents { objects, unnamed, hooks: hooks.objects, unnamed_hooks: hooks.unnamed, is_rollback })
}

fn gunzip(packed: &[u8], step: &dyn Fn()) -> Result<Vec<u8>, RecordError> {
    // All the room at once, since to grow would take twice as much.
    let (mut unpacked, mut decoder) = (Vec::with_capacity(limits::RELEASE_BYTES + 1), GzDecoder::new(packed));
    while unpacked.len() <= limits::RELEASE_BYTES {
        step();
        let room = UNPACKED_AT_ONCE.min((limits::RELEASE_BYTES + 1 - unpacked.len()) as u64);
        if decoder.by_ref().take(room).read_to_end(&mut unpacked).map_err(|_| RecordError::Corrupt)? == 0 {
            return Ok(unpacked);
        }
    }
    Err(RecordError::TooLarge)
}

/// Splits a YAML stream that is still escaped as a JSON string, so that it need not be copied whole.
fn split_at_separators(escaped: &str) -> impl Iterator<Item = &str> {
    let is_line_break = |at: usize| escaped[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0;
    let ends = escaped.match_indices(r"\n---").map(|(at, _)| at).filter(move |at| is_line_break(*at));
    ends.chain([escaped.len()]).scan(0, |start, end| {
        let piece = &escaped[std::mem::replace(start, end)..end];
        Some(piece.strip_prefix(r"\n").unwrap_or(piece).strip_prefix("---").unwrap_or(piece))
    })
}
