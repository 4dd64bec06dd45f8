//! Helm's records of a release, which are Secrets or ConfigMaps.
//!
//! Their labels give a `ReleaseRecord` for each revision. `release` unpacks the one that is wanted, and `manifest`
//! takes the names of its objects from the YAML in it.

pub mod manifest;
pub mod release;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::{HelmRelease, Selector},
    graph::{Edge, Relation, Subset},
    readiness::Fields,
};

/// The labels of one of Helm's records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub name: String,
    pub uid: String,
    pub resource_version: i64,
    pub revision: i64,
    pub created_at: Option<Timestamp>,
    /// Such as `deployed` or `pending-upgrade`.
    pub status: String,
}

impl ReleaseRecord {
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending-")
    }

    pub fn of(record: &Value) -> Option<Self> {
        Some(Self {
            name: record.text("metadata.name").into(),
            uid: record.text("metadata.uid").into(),
            resource_version: record.count("metadata.resourceVersion"),
            revision: record.number("metadata.labels.version")?,
            created_at: record.time("metadata.creationTimestamp"),
            status: record.text("metadata.labels.status").into(),
        })
    }
}

/// Selects the records of every release.
pub fn all_records() -> Selector {
    Selector { match_labels: Some([("owner".into(), "helm".into())].into()), match_expressions: None }
}

pub fn records_of(release: &str) -> Selector {
    let mut selector = all_records();
    selector.match_labels.get_or_insert_default().insert("name".into(), release.into());
    selector
}

/// To the records of a release.
pub fn records(namespace: &str, release: &HelmRelease) -> Edge {
    Edge::new(
        Relation::RecordedIn,
        ("v1", release.record_kind()),
        namespace,
        Subset::Labelled(records_of(&release.name), None),
    )
}
