//! The parts of a target that is a whole install.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MemberJob, limits, rules};

/// A release of Helm 3 or 4.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelmRelease {
    /// The release's name, as `helm list` shows it.
    #[schemars(length(max = limits::RELEASE_NAME_CHARS), extend("pattern" = rules::SUBDOMAIN_PATTERN))]
    pub name: String,
    /// The revision that must be deployed. Default: the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i32::MAX))]
    pub revision: Option<i32>,
    /// Where Helm keeps its records, as HELM_DRIVER says: secret (the default) or configmap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<HelmDriver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HelmDriver {
    Secret,
    ConfigMap,
}

/// One object, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ObjectRef {
    /// The kind's group and version, such as apps/v1.
    #[schemars(length(max = limits::NAME_CHARS), extend("pattern" = rules::API_VERSION_PATTERN))]
    pub api_version: String,
    /// Its kind, such as Deployment.
    #[schemars(length(max = limits::LABEL_CHARS), extend("pattern" = rules::KIND_PATTERN))]
    pub kind: String,
    /// Its name.
    #[schemars(length(max = limits::NAME_CHARS), extend("pattern" = rules::NAME_PATTERN))]
    pub name: String,
    /// Default: the target's namespace. Ignored for cluster-scoped kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = limits::LABEL_CHARS), extend("pattern" = rules::LABEL_PATTERN))]
    pub namespace: Option<String>,
    /// Only `run --manifests` sets it, and it is never stored.
    #[serde(skip)]
    pub pin: Option<Box<Pin>>,
}

/// The object as the API server returned it when it was applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pin {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// The fields that a later version is compared by, as JSON.
    pub desired_state: Box<str>,
    /// How far a Job had got.
    pub job: Option<MemberJob>,
}

impl HelmRelease {
    /// The latest revision, kept in Secrets.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), revision: None, driver: None }
    }

    pub fn record_kind(&self) -> &'static str {
        if self.driver == Some(HelmDriver::ConfigMap) { "ConfigMap" } else { "Secret" }
    }
}

impl ObjectRef {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let namespace = Some(namespace).filter(|namespace| !namespace.is_empty()).map(str::to_owned);
        Self { api_version: api_version.into(), kind: kind.into(), name: name.into(), namespace, pin: None }
    }

    /// From an inventory, which gives the group and the version apart.
    pub fn in_group((group, version): (&str, &str), kind: &str, namespace: &str, name: &str) -> Self {
        let version = if version.is_empty() { "v1" } else { version };
        Self::new(format!("{group}/{version}").trim_start_matches('/'), kind, namespace, name)
    }

    /// The field that the schema refuses, and what to write.
    pub fn mistake(&self) -> Option<(&'static str, &'static str)> {
        rules::object_mistake(self)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.kind, self.name)
    }
}
