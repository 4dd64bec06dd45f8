//! The other objects that an object's verdict rests on. Diagnosis follows the same relations.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::object::{Fields, group_kind};
use crate::api::{Selector, State, Target};

/// Gives an EndpointSlice's Service.
const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relation {
    pub namespace: String,
    pub to: Relative,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relative {
    /// A workload's pods. `are_held` if their containers must prove that they stay up. With fewer than
    /// `at_least`, one has just gone and the workload's status does not show that yet.
    Pods { selector: Selector, owner: PodOwner, are_held: bool, at_least: i32 },
    /// The controller of a pod or a ReplicaSet, which must still want pods of this revision.
    Controller { api_version: String, kind: String, name: String, revision: String },
    /// What the object stands for, which must be ready too.
    StandIn { api_version: String, kind: String, name: String },
    /// The StorageClass of a claim that is not bound, which is as it should be if the class waits for a consumer.
    DelayingClass { class: String, claim: String },
    /// A Service that the object routes to, with the number or the name of a port.
    Backend { name: String, port: Option<String> },
    /// The EndpointSlices of a Service, with the name of one of its ports. An only port may have an empty name.
    Endpoints { service: String, port: Option<ServicePort> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PodOwner {
    uid: String,
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServicePort {
    pub name: String,
    pub number: i64,
}

impl Relation {
    /// The related objects, as a target of their own. Except for a stand-in, the relation itself judges them.
    pub fn target(&self) -> Target {
        let of = |api_version: &str, kind: &str| Target {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: Some(self.namespace.clone()),
            state: Some(State::Exists),
            ..Target::default()
        };
        match &self.to {
            Relative::Pods { selector, at_least, .. } => {
                Target { selector: Some(Box::new(selector.clone())), min_count: Some(*at_least), ..of("v1", "Pod") }
            }
            Relative::Controller { api_version, kind, name, .. } => {
                Target { name: Some(name.clone()), ..of(api_version, kind) }
            }
            Relative::StandIn { api_version, kind, name } => {
                Target { name: Some(name.clone()), state: None, ..of(api_version, kind) }
            }
            Relative::DelayingClass { class, .. } => {
                Target { name: Some(class.clone()), ..of("storage.k8s.io/v1", "StorageClass") }
            }
            Relative::Backend { name, .. } => Target { name: Some(name.clone()), ..of("v1", "Service") },
            Relative::Endpoints { service, .. } => {
                let labels = [(SERVICE_NAME_LABEL.to_owned(), service.clone())].into();
                let selector = Selector { match_labels: Some(labels), match_expressions: None };
                Target { selector: Some(Box::new(selector)), ..of("discovery.k8s.io/v1", "EndpointSlice") }
            }
        }
    }

    /// Whether a gate that may not list them passes with a warning. Without any other relation the object waits.
    pub fn is_optional(&self) -> bool {
        matches!(self.to, Relative::Pods { .. } | Relative::Controller { .. })
    }
}

impl PodOwner {
    pub fn of(workload: &Value) -> Self {
        Self { uid: workload.text("metadata.uid").into(), name: workload.text("metadata.name").into() }
    }

    /// A ReplicaSet in between is known by its name, so that no right to list ReplicaSets is needed.
    pub fn owns(&self, pod: &Value) -> bool {
        pod.items("metadata.ownerReferences").iter().any(|owner| {
            let named_after = owner.text("name").rsplit_once('-').map(|(name, _hash)| name);
            owner.text("uid") == self.uid
                || (["ReplicaSet", "ReplicationController"].contains(&owner.text("kind"))
                    && named_after == Some(&self.name))
        })
    }
}

pub fn is_of_replica_set(pod: &Value) -> bool {
    pod.items("metadata.ownerReferences").iter().any(|owner| owner.text("kind") == "ReplicaSet")
}

/// The pods that `spec.selector` picks, whether it is a label selector or a plain map of labels.
pub fn pod_selector(object: &Value) -> Option<Selector> {
    let written = object.at("spec.selector");
    let selector = Selector::deserialize(written).or_else(|_| Selector::deserialize(json!({"matchLabels": written})));
    selector.ok().filter(|selector| !selector.is_empty() && selector.mistake().is_none())
}

/// Whether objects of any kind keep pods running from a template, as a Deployment does.
pub fn is_workload(object: &Value) -> bool {
    !object.items("spec.template.spec.containers").is_empty() || object.at("spec.workloadRef").is_object()
}

/// The Services that an object routes to, each once.
pub fn backends(object: &Value) -> Vec<Relation> {
    let backend = |reference: &Value, port: Option<String>| {
        let namespace = reference["namespace"].as_str().unwrap_or(object.text("metadata.namespace")).to_owned();
        let name = reference["name"].as_str().filter(|name| !name.is_empty())?.to_owned();
        Some(Relation { namespace, to: Relative::Backend { name, port } })
    };
    let called_by_api_server =
        |service: &Value| backend(service, Some(service.number("port").unwrap_or(443).to_string()));
    let rules = object.items("spec.rules").iter();
    let found: Vec<_> = match group_kind(object) {
        ("networking.k8s.io", "Ingress") => {
            let paths = rules.flat_map(|rule| rule.items("http.paths")).map(|path| path.at("backend.service"));
            let services = paths.chain([object.at("spec.defaultBackend.service")]);
            // The AWS load balancer controller takes this port to mean an action, and no Service.
            let services = services.filter(|service| service.text("port.name") != "use-annotation");
            let port = |service: &Value| {
                let number = service.number("port.number").map(|number| number.to_string());
                number.or(service.at("port.name").as_str().map(str::to_owned))
            };
            services.map(|service| backend(service, port(service))).collect()
        }
        ("gateway.networking.k8s.io", _) => rules
            .flat_map(|rule| rule.items("backendRefs"))
            .filter(|it| it.text("group").is_empty() && ["", "Service"].contains(&it.text("kind")))
            .filter(|it| it.number("weight") != Some(0))
            .map(|it| backend(it, it.number("port").map(|number| number.to_string())))
            .collect(),
        ("admissionregistration.k8s.io", _) => {
            object.items("webhooks").iter().map(|hook| called_by_api_server(hook.at("clientConfig.service"))).collect()
        }
        ("apiregistration.k8s.io", "APIService") => vec![called_by_api_server(object.at("spec.service"))],
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            vec![called_by_api_server(object.at("spec.conversion.webhook.clientConfig.service"))]
        }
        _ => Vec::new(),
    };
    let mut seen = std::collections::HashSet::new();
    found.into_iter().flatten().filter(|relation| seen.insert(relation.clone())).collect()
}
