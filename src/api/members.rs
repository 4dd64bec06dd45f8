//! What status says of the members of a link that has a `memberBudget`.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::status::is_default;

/// Where the members of the current link stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MembersStatus {
    /// The first members that are stuck or on their clocks, the most urgent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<MemberStatus>,
    /// How many more there are of those.
    #[serde(skip_serializing_if = "is_default")]
    pub more_active: u32,
    /// How many members only wait for others.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: u32,
    /// When each member's clock started and stopped, by a hash of its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub clocks: String,
}

/// One member.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberStatus {
    /// The member, as Kind/name.
    pub object: String,
    /// Its namespace, if that is not the gate's.
    pub namespace: Option<String>,
    /// When its clock started.
    #[schemars(with = "Option<Timestamp>")]
    pub started_at: Option<MicroTime>,
    /// Its start plus its budget.
    #[schemars(with = "Option<Timestamp>")]
    pub deadline: Option<MicroTime>,
    /// When it became ready, or the link failed.
    #[schemars(with = "Option<Timestamp>")]
    pub finished_at: Option<MicroTime>,
    /// What was seen of it, while it is not ready.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// How many other members wait for it.
    #[serde(skip_serializing_if = "is_default")]
    pub blocks: u32,
}

impl MemberStatus {
    /// `HelmRelease/web in shop`.
    pub fn label(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{} in {namespace}", self.object),
            None => self.object.clone(),
        }
    }

    /// The time that it took, or has taken so far.
    pub fn spent(&self, now: Timestamp) -> Option<SignedDuration> {
        let end = self.finished_at.as_ref().map_or(now, |time| time.0);
        self.started_at.as_ref().map(|start| end.duration_since(start.0).max(SignedDuration::ZERO))
    }

    pub fn budget(&self) -> Option<SignedDuration> {
        Some(self.deadline.as_ref()?.0.duration_since(self.started_at.as_ref()?.0))
    }
}
