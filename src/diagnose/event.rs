//! The part of a core Event that is evidence. Any field may be missing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::handler::HandlerFailure;
use crate::{api, text};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Event {
    pub(super) metadata: EventMetadata,
    pub(super) involved_object: InvolvedObject,
    #[serde(rename = "type")]
    pub(super) severity: String,
    pub(super) reason: String,
    pub(super) message: String,
    /// Set by `as_evidence` for a probe or a lifecycle hook.
    pub(super) handler: Option<HandlerFailure>,
    count: Option<i64>,
    series: Option<Series>,
    last_timestamp: Option<Timestamp>,
    #[serde(rename = "eventTime")]
    first_observed: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct EventMetadata {
    pub name: String,
    pub namespace: String,
    creation_timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct InvolvedObject {
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// `spec.containers{web}` for an event about one container.
    field_path: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Series {
    count: Option<i64>,
    last_observed_time: Option<Timestamp>,
}

impl Event {
    /// A copy whose message is bounded, and contains nothing that a container wrote.
    pub(super) fn as_evidence(&self) -> Self {
        let message = text::truncate(self.message.clone(), api::limits::NOTE_BYTES);
        let parsed = (self.involved_object.kind == "Pod").then(|| HandlerFailure::parse(&self.reason, &message));
        let (handler, public) = parsed.flatten().unzip();
        Self { handler, message: public.unwrap_or(message), ..self.clone() }
    }

    pub(super) fn last_seen(&self) -> Option<Timestamp> {
        let in_series = self.series.as_ref().and_then(|series| series.last_observed_time);
        in_series.or(self.last_timestamp).or(self.first_observed).or(self.metadata.creation_timestamp)
    }

    pub(super) fn times_seen(&self) -> i64 {
        self.series.as_ref().and_then(|series| series.count).or(self.count).unwrap_or(1).max(1)
    }

    pub(super) fn is_about_a_gate(&self) -> bool {
        self.involved_object.kind == api::KIND
    }

    /// An event that names no container may be about any.
    pub(super) fn concerns_container(&self, name: &str) -> bool {
        let path = &self.involved_object.field_path;
        path.is_empty() || path.ends_with(&format!("{{{name}}}"))
    }
}
