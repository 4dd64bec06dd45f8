//! Takes the names of a Helm release's objects from its record. The record contains values and Secrets, so nothing else
//! is kept, and no error quotes it.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::manifest::{Manifest, UnnamedObject};
use crate::api::{ObjectRef, limits};

const UNPACKED_AT_ONCE: u64 = 1024 * 1024;
/// The hooks that an install, an upgrade or a rollback waits for.
const DEPLOYING_EVENTS: [&str; 3] = ["-install", "-upgrade", "-rollback"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReleaseContents {
    /// The namespace of the objects that name none. Flux keeps the record elsewhere.
    pub namespace: Option<String>,
    pub objects: Vec<ObjectRef>,
    /// The objects that cannot be looked up, among them the hook Jobs that this revision has run.
    pub unnamed: Vec<UnnamedObject>,
    /// The hooks that this revision has started, and the others, which it may yet start.
    pub started_hooks: Vec<ObjectRef>,
    pub other_hooks: Vec<ObjectRef>,
    /// Those of both that Helm runs before it applies this revision, and not after.
    pub pre_hooks: Vec<ObjectRef>,
    /// Those that it runs after, and not before.
    pub post_hooks: Vec<ObjectRef>,
    /// Such as `post-install`.
    pub post_event: String,
    /// The hooks that `helm uninstall` runs.
    pub delete_hooks: Vec<ObjectRef>,
    /// When Helm began this revision, by its own clock.
    pub began: Option<Timestamp>,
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
    revision: i64,
    namespace: Option<String>,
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
    last_run: StoredRun,
}

impl StoredHook {
    fn runs_on(&self, event: &str) -> bool {
        self.events.iter().flatten().any(|it| it == event)
    }
}

/// Helm 3 writes a time that is not set as empty text.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredRun {
    started_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredInfo {
    description: String,
    last_deployed: Option<String>,
    /// Written by every Helm whose rollbacks take a description of their own.
    rollback_revision: i64,
}

/// `data` is the Secret's `data.release` as the API server sends it. `step` is called between bounded pieces of work.
pub fn unpack(data: &str, step: &dyn Fn()) -> Result<ReleaseContents, RecordError> {
    let packed = BASE64_STANDARD.decode(data).and_then(|of_helm| BASE64_STANDARD.decode(of_helm));
    let packed = packed.map_err(|_| RecordError::Corrupt)?;
    let json = gunzip(&packed, step)?;
    let release: StoredRelease<'_> = serde_json::from_slice(&json).map_err(|_| RecordError::Corrupt)?;
    let info = release.info.unwrap_or_default();
    let is_rollback = info.rollback_revision > 0 || info.description.starts_with("Rollback to ");
    let time = |written: &Option<String>| written.as_ref()?.parse::<Timestamp>().ok();
    let began = time(&info.last_deployed);
    let (mut members, mut started, mut others) = (Manifest::default(), Manifest::default(), Manifest::default());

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
        // A rollback copies its hooks from an earlier revision, with the times of their runs.
        let has_started = time(&hook.last_run.started_at).is_some_and(|start| Some(start) >= began);
        // Helm has not created a hook that cannot be read.
        let _ = if has_started { &mut started } else { &mut others }.add_document(&hook.manifest, step);
    }
    let hooks_where = |is_wanted: &dyn Fn(&StoredHook) -> bool| {
        let mut found = Manifest::default();
        for hook in release.hooks.iter().flatten() {
            if is_wanted(hook) {
                let _ = found.add_document(&hook.manifest, step);
            }
        }
        found.objects
    };
    let action = if is_rollback {
        "rollback"
    } else if release.revision == 1 {
        "install"
    } else {
        "upgrade"
    };
    let (before, after) = (format!("pre-{action}"), format!("post-{action}"));
    let pre_hooks = hooks_where(&|hook| hook.runs_on(&before) && !hook.runs_on(&after));
    let post_hooks = hooks_where(&|hook| hook.runs_on(&after) && !hook.runs_on(&before));
    let delete_hooks = hooks_where(&|hook| hook.runs_on("pre-delete") || hook.runs_on("post-delete"));
    let Manifest { objects, mut unnamed } = members;
    unnamed.extend(started.unnamed.into_iter().filter(|hook| hook.kind == "Job"));
    Ok(ReleaseContents {
        namespace: release.namespace.filter(|namespace| !namespace.is_empty()),
        objects,
        unnamed,
        started_hooks: started.objects,
        other_hooks: others.objects,
        pre_hooks,
        post_hooks,
        post_event: after,
        delete_hooks,
        began,
        is_rollback,
    })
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
