//! Permissions, and the objects that grant them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::Gate;

const RBAC: &str = "rbac.authorization.k8s.io";

/// The permission to list a resource, or with `pods/log` to read it. A namespace or a name of `None` is all of them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Grant {
    namespace: Option<String>,
    group: String,
    resource: String,
    name: Option<String>,
}

#[derive(Default)]
pub struct Grants(BTreeSet<Grant>);

impl Grant {
    fn covers(&self, other: &Self) -> bool {
        (&self.group, &self.resource) == (&other.group, &other.resource)
            && (self.namespace.is_none() || self.namespace == other.namespace)
            && (self.name.is_none() || self.name == other.name)
    }
}

impl Grants {
    pub fn add(&mut self, namespace: Option<&str>, group: &str, resource: &str, name: Option<&str>) {
        let (namespace, name) = (namespace.map(str::to_owned), name.map(str::to_owned));
        let grant = Grant { namespace, group: group.into(), resource: resource.into(), name };
        if !self.0.iter().any(|other| other.covers(&grant)) {
            self.0.retain(|other| !grant.covers(other));
            self.0.insert(grant);
        }
    }

    /// The ServiceAccount, and a role and a binding for each namespace and for the cluster.
    pub fn objects(&self, gate: &Gate, account: &str) -> Vec<Value> {
        let mut places: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
        for Grant { namespace, group, resource, name } in &self.0 {
            let verb = if resource == "pods/log" { "get" } else { "list" };
            places.entry(namespace).or_default().entry((group, verb, name)).or_default().push(resource);
        }
        let metadata = json!({"name": account, "namespace": gate.namespace});
        let mut objects = vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})];
        let (api_version, name) = (format!("{RBAC}/v1"), format!("installgate:{}:{}", gate.namespace, gate.name));
        for (namespace, rules) in places {
            let rules = rules.into_iter().map(|((group, verb, name), resources)| {
                let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": [verb]});
                if let Some(name) = name {
                    rule["resourceNames"] = json!([name]);
                }
                rule
            });
            let (role, metadata) = match namespace {
                Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
                None => ("ClusterRole", json!({"name": name})),
            };
            objects.push(json!({"apiVersion": api_version, "kind": role, "metadata": metadata, "rules": rules.collect::<Value>()}));
            objects.push(json!({
                "apiVersion": api_version, "kind": format!("{role}Binding"), "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": role, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": gate.namespace}],
            }));
        }
        objects
    }
}
