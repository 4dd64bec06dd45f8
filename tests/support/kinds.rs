//! Custom kinds that have no schema and no controller, so that a test writes their status itself.

use serde_json::{Value, json};

use super::{Cluster, Object, items, text, wait_until};

/// The `apiVersion` of `Widget`, the kind that [`super::Namespace::widget`] makes.
pub const WIDGET_API: &str = "example.com/v1";

pub struct Kind {
    group: String,
    name: String,
    plural: String,
    versions: Vec<String>,
    scope: &'static str,
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        let (group, version) = api_version.split_once('/').expect("a custom kind needs a group");
        let singular = name.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if singular.ends_with('s') => format!("{singular}es"),
            _ => format!("{singular}s"),
        };
        Self { group: group.into(), name: name.into(), plural, versions: vec![version.into()], scope: "Namespaced" }
    }

    pub fn cluster_scoped(self) -> Self {
        Self { scope: "Cluster", ..self }
    }

    pub fn also_serving(mut self, version: &str) -> Self {
        self.versions.push(version.into());
        self
    }

    /// Returns the CRD, once it is served. Tests may share a kind if they define it alike.
    pub fn install(&self, cluster: &Cluster) -> Object {
        let version = |(position, name): (usize, &String)| {
            json!({
                "name": name, "served": true, "storage": position == 0, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            })
        };
        cluster.install_crd(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{}.{}", self.plural, self.group),
                // Without this, groups under k8s.io are refused.
                "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
            },
            "spec": {
                "group": self.group,
                "scope": self.scope,
                "names": {"kind": self.name, "plural": self.plural},
                "versions": self.versions.iter().enumerate().map(version).collect::<Value>(),
            },
        }))
    }
}

impl Cluster {
    /// Applies a CRD, and returns it once it is served.
    pub fn install_crd(&self, crd: &Value) -> Object {
        let object = Object::apply(self.api(), None, crd).unwrap();
        let spec = &crd["spec"];
        for version in items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            let path = self.api().collection(&api_version, text(&spec["names"]["kind"]), None) + "?limit=1";
            wait_until(&format!("{path} to be served"), || self.api().get(&path).is_ok());
        }
        object
    }
}
