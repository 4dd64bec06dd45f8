//! Takes the names of a Helm release's objects from its record. The record holds values and Secrets, so nothing else
//! is kept, and no error quotes it.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::Fields;
use crate::api::{ObjectRef, limits};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const UNPACKED_AT_ONCE: u64 = 1024 * 1024;
/// The fields that say which object a document is.
const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:", "items:"];
/// The hooks that an install, an upgrade or a rollback waits for.
const DEPLOYING_EVENTS: [&str; 3] = ["-install", "-upgrade", "-rollback"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReleaseContents {
    pub objects: Vec<ObjectRef>,
    pub hooks: Vec<ObjectRef>,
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
    let mut contents = ReleaseContents { is_rollback, ..ReleaseContents::default() };

    let manifest = release.manifest.map_or("\"\"", RawValue::get);
    let escaped = manifest.strip_prefix('"').and_then(|it| it.strip_suffix('"')).ok_or(RecordError::Corrupt)?;
    for piece in split_at_separators(escaped) {
        step();
        let document: String = serde_json::from_str(&format!("\"{piece}\"")).map_err(|_| RecordError::Corrupt)?;
        add_objects(&document, &mut contents.objects)?;
    }
    let is_deploying = |event: &String| DEPLOYING_EVENTS.iter().any(|end| event.ends_with(end));
    for hook in release.hooks.iter().flatten().filter(|hook| hook.events.iter().flatten().any(is_deploying)) {
        step();
        // Hooks only lead to a cause.
        let _ = add_objects(&hook.manifest, &mut contents.hooks);
    }
    Ok(contents)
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

fn add_objects(document: &str, objects: &mut Vec<ObjectRef>) -> Result<(), RecordError> {
    let parsed = identity_of(document).and_then(|head| parse(&head)).filter(|head| head["kind"].is_string());
    let parsed = parsed.or_else(|| parse(document)).ok_or(RecordError::Corrupt)?;
    let is_list = parsed.text("kind").ends_with("List") && parsed.get("items").is_some();
    for object in if is_list { parsed.items("items") } else { std::slice::from_ref(&parsed) } {
        let [api_version, kind, namespace, name] =
            ["apiVersion", "kind", "metadata.namespace", "metadata.name"].map(|field| object.text(field));
        let is_identity = |text: &&str| (1..=limits::NAME_CHARS).contains(&text.len());
        if [api_version, kind, name].iter().all(is_identity) && namespace.len() <= limits::LABEL_CHARS {
            objects.push(ObjectRef::new(api_version, kind, namespace, name));
        } else if !object.is_null() {
            return Err(RecordError::Corrupt);
        }
    }
    // More than may be members, as `except` has yet to leave some out.
    if objects.len() > 2 * limits::INSTALL_MEMBERS { Err(RecordError::TooManyObjects) } else { Ok(()) }
}

/// The document without its other top-level fields, which in a CRD run to megabytes. `None` if that is in doubt.
fn identity_of(document: &str) -> Option<String> {
    let (mut head, mut seen, mut is_kept) = (String::new(), Vec::new(), false);
    for line in document.split_inclusive('\n') {
        if !line.starts_with([' ', '\t', '\r', '\n', '#', '-']) {
            let field = IDENTITY.iter().find(|field| line.starts_with(**field));
            if !line.starts_with(|first: char| first.is_ascii_alphabetic())
                || (field.is_some() && seen.contains(&field))
            {
                return None;
            }
            is_kept = field.is_some();
            seen.extend(field.map(Some));
        }
        head.push_str(if is_kept { line } else { "" });
    }
    Some(head)
}

/// Helm lets a key be written twice, and charts do that with labels.
fn parse(yaml: &str) -> Option<Value> {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        budget: None,
    };
    serde_saphyr::from_str_with_options(yaml, options).ok()
}
