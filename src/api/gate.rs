//! A gate as the engine needs it, decoded so that no stored gate can fail a list.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json, value::RawValue};

use super::{Problem, RETRY_ANNOTATION, Spec, Status, decode_spec, limits};

/// Labels and annotations by which Helm, Flux and Argo CD mark what they applied.
const OWNER_MARKS: [&str; 4] =
    ["meta.helm.sh/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/", ARGO_CD_MARK];
const ARGO_CD_MARK: &str = "argocd.argoproj.io/";

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// The value of the retry annotation.
    pub retry: Option<String>,
    /// The labels and annotations that name what applied the gate.
    pub owner_marks: Vec<(String, String)>,
    pub spec: Result<Arc<Spec>, Problem>,
    /// A status that does not decode, or is another gate's, counts as none,
    /// which starts a new run and so cannot pass falsely.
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
        let is_own = |status: &Status| status.gate_uid.as_ref().is_none_or(|owner| *owner == uid);
        let status = status.and_then(|status| decode_status(status.get())).filter(is_own);
        // Decoding leaves spare capacity in lists and strings, and a clone has none.
        let status = Arc::new(status.clone().unwrap_or_default());
        let spec = spec.map(|spec| Arc::new(compact(spec)));
        Ok(Self { namespace, name, uid, resource_version, generation, retry, owner_marks, spec, status })
    }
}

/// Drops a damaged cause, evidence, history or Job outcome, so that the rest of the status still resumes the run.
fn decode_status(json: &str) -> Option<Status> {
    serde_json::from_str(json).ok().or_else(|| {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(json).ok()?;
        fields.retain(|name, value| {
            !["cause", "otherCauses", "waitingOn", "members", "diagnostics", "history", "jobs"].contains(&name.as_str())
                || Status::deserialize(json!({name: value})).is_ok()
        });
        Status::deserialize(Value::Object(fields)).ok()
    })
}

/// Decoding leaves room for four elements in every list, and thousands of specs are in memory at once.
fn compact(mut spec: Spec) -> Spec {
    spec.links.shrink_to_fit();
    spec.links.iter_mut().for_each(|link| link.wait_for.shrink_to_fit());
    spec
}

impl Gate {
    /// How this copy compares with `version` of the same gate. Of versions that are not numbers, any other is newer.
    pub fn compare_version(&self, version: &str) -> Ordering {
        match (self.resource_version.parse::<u64>(), version.parse::<u64>()) {
            (Ok(own), Ok(other)) => own.cmp(&other),
            _ if self.resource_version == version => Ordering::Equal,
            _ => Ordering::Greater,
        }
    }

    /// A gate as the API server would first store it, but with no UID.
    pub fn unstored(namespace: String, name: String, spec: Spec) -> Self {
        Self {
            namespace,
            name,
            uid: String::new(),
            resource_version: String::new(),
            generation: 1,
            retry: None,
            owner_marks: Vec::new(),
            spec: Ok(Arc::new(spec)),
            status: Arc::default(),
        }
    }

    /// False under `run`.
    pub fn is_stored(&self) -> bool {
        !self.uid.is_empty()
    }

    /// The namespace and name of the Helm release that applied it.
    pub fn helm_release(&self) -> Option<(&str, &str)> {
        self.mark("meta.helm.sh/release-namespace").zip(self.mark("meta.helm.sh/release-name"))
    }

    /// The namespace and name of the Flux Kustomization that its labels say applied it.
    pub fn kustomization(&self) -> Option<(&str, &str)> {
        self.mark("kustomize.toolkit.fluxcd.io/namespace").zip(self.mark("kustomize.toolkit.fluxcd.io/name"))
    }

    /// The Application that its annotation says applied it: `NAME`, or `NAMESPACE_NAME` outside Argo CD's namespace.
    pub fn argo_cd_application(&self) -> Option<&str> {
        self.mark("argocd.argoproj.io/tracking-id")?.split(':').next()
    }

    pub fn is_applied_by_argo_cd(&self) -> bool {
        self.owner_marks.iter().any(|(key, _)| key.starts_with(ARGO_CD_MARK))
    }

    fn mark(&self, wanted: &str) -> Option<&str> {
        self.owner_marks.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }

    /// Whether the retry annotation has a value that no status write has acted on.
    pub fn has_pending_retry(&self) -> bool {
        self.retry.is_some() && self.retry != self.status.last_handled_retry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(status: &Value) -> Value {
        let gate: Gate = serde_json::from_str(&json!({"metadata": {}, "status": status}).to_string()).unwrap();
        json!(gate.status)
    }

    #[test]
    fn words_from_a_later_release_are_kept() {
        let status = json!({
            "observedGeneration": 1, "phase": "New",
            "links": [{"name": "a", "phase": "New", "reason": "New"}],
            "cause": {"reason": "New", "object": "", "message": ""},
            "diagnostics": {"link": "a", "reads": [{"name": "pods", "outcome": "New"}]},
            "history": [{"run": 1, "outcome": "New", "links": [{"name": "a", "phase": "New", "duration": "1s"}]}],
            "jobs": [{"link": "a", "target": 0, "uid": "1", "expiresAt": "2030-01-01T00:00:00.000000Z", "verdict": "New"}],
        });
        assert_eq!(decoded(&status), status);
    }

    #[test]
    fn a_damaged_part_costs_the_run_only_if_its_progress_rests_on_that_part() {
        let kept = json!({"observedGeneration": 1, "run": 2, "history": [{"run": 1, "outcome": "Passed"}]});
        let with = |field: &str| {
            let mut status = kept.clone();
            status[field] = 7.into();
            decoded(&status)
        };
        assert_eq!(with("cause"), kept);
        assert_eq!(with("links"), json!({"observedGeneration": 0}));
    }
}
