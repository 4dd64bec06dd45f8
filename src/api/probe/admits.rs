//! An object that the API server must be ready to create.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Mistake, made};
use crate::api::{ObjectRef, rules};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
pub struct Admits(#[schemars(with = "Value")] Map<String, Value>);

impl Admits {
    pub fn api_version(&self) -> &str {
        self.0.get("apiVersion").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.0.get("kind").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata("name").or(self.metadata("generateName")).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata("namespace")
    }

    fn metadata(&self, field: &str) -> Option<&str> {
        self.0.get("metadata")?[field].as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let wrong = ObjectRef::new(self.api_version(), self.kind(), "", self.name()).mistake().map(|(field, _)| field);
        made([
            (wrong == Some("apiVersion"), ("apiVersion", "write the object's apiVersion, such as cert-manager.io/v1")),
            (wrong == Some("kind"), ("kind", "write the object's kind, such as ClusterIssuer")),
            (wrong == Some("name"), ("metadata", "give the object a name, such as metadata: {name: probe}")),
            (
                self.namespace().is_some_and(|name| !rules::is_label(name)),
                ("metadata.namespace", "write a namespace's name, or remove the field"),
            ),
        ])
    }
}
