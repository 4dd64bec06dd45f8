//! A gate as the engine needs it, decoded so that no stored gate can fail a list.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};

use super::{Problem, RETRY_ANNOTATION, Spec, Status, decode_spec, limits};

/// Labels and annotations by which Helm and Flux mark what they applied.
const OWNER_MARKS: [&str; 3] = ["meta.helm.sh/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/"];

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// The value of the retry annotation.
    pub retry: Option<String>,
    /// The labels and annotations that name the Helm release or Flux object that applied the gate.
    pub owner_marks: Vec<(String, String)>,
    pub spec: Result<Arc<Spec>, Problem>,
    /// A status that does not decode counts as none, which starts a new run and so cannot pass falsely.
    pub status: Arc<Status>,
}

#[derive(Deserialize)]
struct StoredGate {
    metadata: GateMetadata,
    // Kept as text, since even a `Value` refuses deep nesting.
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct GateMetadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl<'de> Deserialize<'de> for Gate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredGate { metadata, spec, status } = StoredGate::deserialize(deserializer)?;
        let GateMetadata { namespace, name, uid, resource_version, generation, labels, annotations } = metadata;
        let mut annotations = annotations.unwrap_or_default();
        let retry =
            annotations.remove(RETRY_ANNOTATION).map(|value| crate::text::truncate(value, limits::CAPTURE_BYTES));
        let marks = labels.into_iter().flatten().chain(annotations);
        let owner_marks = marks.filter(|(key, _)| OWNER_MARKS.iter().any(|mark| key.starts_with(mark))).collect();
        let spec = serde_json::from_str::<Value>(spec.as_deref().map_or("{}", RawValue::get))
            .map_err(|error| Problem { path: "spec".into(), message: error.to_string() })
            .and_then(decode_spec);
        let status = status.and_then(|status| serde_json::from_str::<Status>(status.get()).ok());
        // Decoding leaves spare room in lists and strings, and a clone has none.
        let status = Arc::new(status.clone().unwrap_or_default());
        let spec = spec.map(|spec| Arc::new(compact(spec)));
        Ok(Self { namespace, name, uid, resource_version, generation, retry, owner_marks, spec, status })
    }
}

/// Decoding leaves room for four elements in every list, and thousands of specs are held at once.
fn compact(mut spec: Spec) -> Spec {
    spec.links.shrink_to_fit();
    spec.links.iter_mut().for_each(|link| link.wait_for.shrink_to_fit());
    spec
}

impl Gate {
    /// Whether this copy is later than `version` of the same gate. Versions that are not numbers only differ.
    pub fn is_newer_than(&self, version: &str) -> bool {
        match (self.resource_version.parse::<u64>(), version.parse::<u64>()) {
            (Ok(own), Ok(other)) => own > other,
            _ => self.resource_version != version,
        }
    }

    /// Whether the retry annotation has a value that no status write has acted on.
    pub fn has_pending_retry(&self) -> bool {
        self.retry.is_some() && self.retry != self.status.last_handled_retry
    }
}
