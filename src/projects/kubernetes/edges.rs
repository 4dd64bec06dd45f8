//! What Kubernetes' own kinds lead to.

use serde::Deserialize;
use serde_json::{Value, json};

use super::unprovided;
use crate::{
    api::Selector,
    graph::{Edge, Lack, PodOwner, Relation, ServicePort, Subset},
    projects::{Kind, SECRET_PRODUCERS, Search, Step, Unprovided, cert_manager, conventions, to_kinds},
    readiness::{Fields, group_kind, label_or_annotation},
};

pub const POD: (&str, &str) = ("v1", "Pod");
pub const SERVICE: (&str, &str) = ("v1", "Service");
pub const JOB: (&str, &str) = ("batch/v1", "Job");
pub const STORAGE_CLASS: (&str, &str) = ("storage.k8s.io/v1", "StorageClass");
pub const INGRESS_CLASS: (&str, &str) = ("networking.k8s.io/v1", "IngressClass");
const PVC: (&str, &str) = ("v1", "PersistentVolumeClaim");
const ENDPOINT_SLICE: (&str, &str) = ("discovery.k8s.io/v1", "EndpointSlice");
pub const REPLICA_SET: (&str, &str) = ("apps/v1", "ReplicaSet");
/// The workloads that keep their pods running.
pub const LASTING_WORKLOADS: [(&str, &str); 3] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet")];
pub const WORKLOADS: [(&str, &str); 4] = [LASTING_WORKLOADS[0], LASTING_WORKLOADS[1], LASTING_WORKLOADS[2], JOB];
/// The other built-in kinds that an install waits for.
pub const OTHER_AWAITED_KINDS: [(&str, &str); 3] = [POD, PVC, SERVICE];

pub struct BuiltIn;

impl Kind for BuiltIn {
    /// Which pods, PVCs and Services these lead to is worked out as they are judged or searched. A pod's node is left
    /// out, since the search can do without it.
    fn edges(&self, object: &Value) -> Vec<Edge> {
        let namespace = object.text("metadata.namespace");
        let here = |relation, kinds: &[_]| to_kinds(&relation, kinds, namespace, &Subset::Unknown);
        let pods = here(Relation::Runs { owner: PodOwner::default(), are_held: false, at_least: 0 }, &[POD]);
        match group_kind(object) {
            kind if has_replica_sets(kind) => [here(Relation::Owns, &[REPLICA_SET]), pods].concat(),
            ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") | ("", "ReplicationController") => {
                pods.into_iter().chain(admission(object)).collect()
            }
            ("", "Pod") => {
                let relation = Relation::ControlledBy { revision: String::new() };
                let controllers = here(relation, &[&LASTING_WORKLOADS[..], &[REPLICA_SET]].concat());
                [controllers, here(Relation::RefersTo, &[("v1", "ConfigMap"), PVC, SERVICE, JOB])].concat()
            }
            ("", "Service") => {
                let slices = here(Relation::ServedBy { service: String::new(), port: None }, &[ENDPOINT_SLICE]);
                [slices, here(Relation::RefersTo, &[POD])].concat()
            }
            ("policy", "PodDisruptionBudget") => here(Relation::RefersTo, &[POD]),
            ("", "Endpoints") | ("discovery.k8s.io", "EndpointSlice") => here(Relation::RefersTo, &[SERVICE]),
            ("", "Secret") => here(Relation::RefersTo, &SECRET_PRODUCERS.map(|(kind, _)| kind)),
            ("", "PersistentVolumeClaim") => [Relation::BindsBy { claim: String::new() }, Relation::DependsOn]
                .map(|relation| Edge::new(relation, STORAGE_CLASS, "", Subset::Unknown))
                .into_iter()
                .chain(data_source(object))
                .collect(),
            ("networking.k8s.io", "Ingress") => [Relation::ProvidedBy(Box::default()), Relation::DependsOn]
                .map(|relation| Edge::named(relation, INGRESS_CLASS, "", object.text("spec.ingressClassName")))
                .into(),
            ("apiregistration.k8s.io", "APIService") => {
                backends(object).into_iter().map(|edge| Edge { relation: Relation::RefersTo, ..edge }).collect()
            }
            _ if let Some(certificate) = ca_certificate(object) => vec![certificate],
            _ => conventions::references(object),
        }
    }

    fn steps(&self, object: &Value, _: &Search<'_>) -> Vec<Step> {
        vec![Step::follow(conventions::references(object))]
    }

    fn unprovided(&self, member: &Value) -> Option<Unprovided> {
        unprovided::unprovided(member)
    }

    fn could_provide(&self, lack: &Lack, provider: &Value) -> bool {
        unprovided::could_provide(lack, provider)
    }
}

/// An Argo Rollout is a Deployment in all that leads to its pods.
pub fn has_replica_sets(group_kind: (&str, &str)) -> bool {
    matches!(group_kind, ("apps", "Deployment") | ("argoproj.io", "Rollout"))
}

pub fn is_workload_kind(kind: &str) -> bool {
    WORKLOADS.iter().any(|(_, workload)| *workload == kind)
}

/// To a Service's EndpointSlices.
pub fn endpoints(service: &Value, port: Option<ServicePort>) -> Edge {
    let name = service.text("metadata.name");
    let labels = [("kubernetes.io/service-name".to_owned(), name.to_owned())].into();
    let subset = Subset::Labelled(Selector { match_labels: Some(labels), match_expressions: None }, None);
    Edge::new(
        Relation::ServedBy { service: name.into(), port },
        ENDPOINT_SLICE,
        service.text("metadata.namespace"),
        subset,
    )
}

/// To the Certificate whose CA cert-manager should give a webhook.
pub fn ca_certificate(object: &Value) -> Option<Edge> {
    let (namespace, name) = label_or_annotation(object, "cert-manager.io/inject-ca-from")?.split_once('/')?;
    Some(Edge::named(Relation::DependsOn, cert_manager::PRODUCER.0, namespace, name))
}

/// To the snapshot or the PVC that a PVC is filled from.
pub fn data_source(pvc: &Value) -> Option<Edge> {
    let source = pvc["spec"].get("dataSource")?;
    let api_version = source["apiGroup"].as_str().map_or("v1".into(), |group| format!("{group}/v1"));
    let kind = (api_version.trim_start_matches('/'), source.text("kind"));
    Some(Edge::named(Relation::DependsOn, kind, pvc.text("metadata.namespace"), source.text("name")))
}

/// To the Workload by which Kueue admits a Job, if it is in a queue.
pub fn admission(job: &Value) -> Option<Edge> {
    label_or_annotation(job, "kueue.x-k8s.io/queue-name")?;
    let owned = Subset::owned_by(job.text("metadata.uid"));
    Some(Edge::new(Relation::Owns, ("kueue.x-k8s.io/v1beta1", "Workload"), job.text("metadata.namespace"), owned))
}

/// The scheduler annotates a PVC once a pod needs it.
pub fn has_consumer(pvc: &Value) -> bool {
    pvc.at("metadata.annotations")["volume.kubernetes.io/selected-node"].is_string()
}

/// Kubernetes still prefers the annotation that came before the field.
pub fn storage_class_of(pvc: &Value) -> &str {
    let annotated = pvc.at("metadata.annotations")["volume.beta.kubernetes.io/storage-class"].as_str();
    annotated.unwrap_or(pvc.text("spec.storageClassName"))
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
pub fn has_pod_template(object: &Value) -> bool {
    !object.items("spec.template.spec.containers").is_empty() || object.at("spec.workloadRef").is_object()
}

/// The Services that an object routes to, each once.
pub fn backends(object: &Value) -> Vec<Edge> {
    let backend = |reference: &Value, port: Option<String>| {
        let namespace = reference["namespace"].as_str().unwrap_or(object.text("metadata.namespace"));
        let name = reference["name"].as_str().filter(|name| !name.is_empty())?;
        Some(Edge::named(Relation::RoutesTo { port }, SERVICE, namespace, name))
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
    found.into_iter().flatten().filter(|edge| seen.insert(edge.clone())).collect()
}
