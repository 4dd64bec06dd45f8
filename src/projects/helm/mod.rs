//! Helm's records of a release, which are Secrets.
//!
//! Their labels give a `ReleaseRecord` for each revision. `release` unpacks the one that is wanted, and `manifest`
//! takes the names of its objects from the YAML in it.

pub mod manifest;
pub mod release;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::Selector,
    graph::{Edge, Relation, Subset},
    readiness::Fields,
};

/// The labels of one of Helm's Secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub secret: String,
    pub uid: String,
    pub revision: i64,
    pub created_at: Option<Timestamp>,
    /// Such as `deployed` or `pending-upgrade`.
    pub status: String,
}

impl ReleaseRecord {
    pub fn of(secret: &Value) -> Option<Self> {
        Some(Self {
            secret: secret.text("metadata.name").into(),
            uid: secret.text("metadata.uid").into(),
            revision: secret.number("metadata.labels.version")?,
            created_at: secret.time("metadata.creationTimestamp"),
            status: secret.text("metadata.labels.status").into(),
        })
    }
}

/// Selects the records of every release.
pub fn all_records() -> Selector {
    Selector { match_labels: Some([("owner".into(), "helm".into())].into()), match_expressions: None }
}

/// To the records of a release.
pub fn records(namespace: &str, release: &str) -> Edge {
    let mut selector = all_records();
    selector.match_labels.get_or_insert_default().insert("name".into(), release.into());
    Edge::new(Relation::RecordedIn, ("v1", "Secret"), namespace, Subset::Labelled(selector, None))
}
