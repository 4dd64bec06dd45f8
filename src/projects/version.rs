//! An object's version: what a deploy changes, and scaling or a controller's report does not.

use sha2::{Digest, Sha256};

use super::rules;
use crate::{
    api::{self, group_of},
    object::{RawObject, fields_of},
};

/// The length of a hash. Stored gates have such hashes, so neither it nor their input may ever change.
pub const HASH_BYTES: usize = 6;

/// The parts of a version, in the order in which a change is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionPart {
    Uid,
    PodTemplate,
    /// The rest of its desired state.
    Spec,
    /// What an applier is deploying, or a gate's run.
    Revision,
    /// What else changes with an applier's deploy. It may be missing for a while, which is no change.
    Values,
}

/// A hash for each part, which is 0 if the object has no such part. No two objects share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectVersion([u64; 5]);

impl ObjectVersion {
    /// It hashes the text that the API server sent, so a large object is never decoded.
    pub fn of(object: &RawObject) -> Self {
        let mut fields = fields_of(object.json());
        let mut take = |name: &str| fields.remove(name).unwrap_or_default();
        let [api_version, kind] = ["apiVersion", "kind"].map(|name| take(name).trim_matches('"'));
        let (metadata, status, mut spec) = (take("metadata"), take("status"), fields_of(take("spec")));
        let identity = [kind, object.key.namespace().unwrap_or_default(), object.key.name(), &object.uid];
        let part = |name: &str, texts: Vec<&str>| {
            if texts.is_empty() { 0 } else { hash(identity.into_iter().chain([name]).chain(texts)) }
        };
        let uid = hash(identity);
        let group_kind = (group_of(api_version), kind);
        // Controllers edit the spec of what they delete.
        if is_rewritten(group_kind) || fields_of(metadata).contains_key("deletionTimestamp") {
            return Self([uid, 0, 0, 0, 0]);
        }
        if group_kind == (api::GROUP, api::KIND) {
            return Self([uid, 0, 0, part("run", Vec::from_iter(run_of_gate(status).as_deref())), 0]);
        }

        spec.remove("replicas");
        if group_kind == ("argoproj.io", "Application") {
            // A request to sync, which Argo CD removes again.
            fields.remove("operation");
        }
        let has_pods = spec.get("template").is_some_and(|template| template.contains("\"containers\""));
        let template = if has_pods { spec.remove("template") } else { None };
        let rest = spec.iter().chain(&fields).flat_map(|(name, json)| [name.as_str(), json]);
        // Only a new hash shows a change, so an object that is emptied, or loses its template, must get one.
        let rest = hash(identity.into_iter().chain([if has_pods { "spec" } else { "contents" }]).chain(rest));
        let paths = rules::revision_fields(group_kind).map(|it| [&it.deploying[..], &it.values]).unwrap_or_default();
        let [revision, values] = paths.map(|paths| paths.iter().flat_map(|it| it.raw_values(object.json())).collect());
        let template = part("template", Vec::from_iter(template));
        Self([uid, template, rest, part("revision", revision), part("values", values)])
    }

    pub fn parts(self) -> impl Iterator<Item = (VersionPart, u64)> {
        use VersionPart::{PodTemplate, Revision, Spec, Uid, Values};
        [Uid, PodTemplate, Spec, Revision, Values].into_iter().zip(self.0).filter(|(_, hash)| *hash != 0)
    }

    pub fn part(self, part: VersionPart) -> u64 {
        self.0[part as usize]
    }

    /// All its parts in one hash, which can be combined with those of other objects in the same way.
    pub fn combined(self) -> u64 {
        self.0.into_iter().fold(0, |all, hash| all ^ hash)
    }
}

/// A run that is only waiting for its turn, or for a valid spec, counts as begun.
fn run_of_gate(status: &str) -> Option<String> {
    let status = fields_of(status);
    let is_next_due = status.get("recheck").is_some_and(|recheck| fields_of(recheck).contains_key("trigger"))
        || status.get("phase") == Some(&"\"Invalid\"");
    Some((status.get("run")?.parse::<i64>().ok()? + i64::from(is_next_due)).to_string())
}

/// Controllers keep rewriting these outside their status.
fn is_rewritten(group_kind: (&str, &str)) -> bool {
    matches!(
        group_kind,
        ("", "Pod" | "Node" | "Endpoints") | ("coordination.k8s.io", "Lease") | ("discovery.k8s.io", "EndpointSlice")
    )
}

/// Never 0.
pub fn hash<'a>(texts: impl IntoIterator<Item = &'a str>) -> u64 {
    let digest = texts.into_iter().fold(Sha256::new(), |digest, text| digest.chain_update(text).chain_update([0]));
    from_bytes(&digest.finalize()[..HASH_BYTES]).max(1)
}

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}
