//! The edges of a kind that no project here describes, by the conventions that most APIs follow.
//!
//! No API lists what an object owns. So the kinds that are likely are listed, and pods that are in trouble are followed
//! up through their owners, whatever their kinds.

use serde_json::Value;

use super::{
    Kind, Search, Step,
    kubernetes::{OTHER_AWAITED_KINDS, POD, WORKLOADS},
    to_kinds,
};
use crate::{
    graph::{Edge, Relation, Subset},
    readiness::{Fields, group_kind},
};

const MOST_DEPTH: usize = 5;
const MOST_REFERENCES: usize = 8;
/// Of the owner's own project.
const MOST_KINDS: usize = 12;
/// Starts of fields that name what the object makes, or what uses it.
const NOT_INPUTS: [&str; 5] = ["write", "publish", "output", "privateKey", "claim"];
const CORE_KINDS: [&str; 5] = ["Secret", "ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim"];

/// It may own workloads and other objects of its project, and refer to anything.
pub struct CustomResource;

/// It owns nothing.
pub struct Configuration;

impl Kind for CustomResource {
    fn edges(&self, object: &Value) -> Vec<Edge> {
        [owned_built_ins(object), owned_in_depth(object), references(object)].concat()
    }

    fn steps(&self, object: &Value, _: &Search<'_>) -> Vec<Step> {
        [owned_built_ins(object), owned_in_depth(object), references(object)].map(Step::follow).into()
    }
}

impl Kind for Configuration {
    fn edges(&self, object: &Value) -> Vec<Edge> {
        references(object)
    }
}

fn owned_built_ins(owner: &Value) -> Vec<Edge> {
    let namespace = owner.text("metadata.namespace");
    // A cluster-scoped owner takes lists of every namespace, which are too long for pods.
    let kinds = if namespace.is_empty() { WORKLOADS.to_vec() } else { [&WORKLOADS[..], &OTHER_AWAITED_KINDS].concat() };
    to_kinds(&Relation::Owns, &kinds, namespace, &Subset::owned_by(owner.text("metadata.uid")))
}

/// To its pods at any depth, and to the kinds of its domain, from which `owned_siblings` chooses.
fn owned_in_depth(owner: &Value) -> Vec<Edge> {
    let (group, namespace) = (group_kind(owner).0, owner.text("metadata.namespace"));
    let labels = if group.ends_with("k8s.io") { 3 } else { 2 };
    let domain = group.rmatch_indices('.').nth(labels - 1).map_or(group, |(dot, _)| &group[dot + 1..]);
    let pods = (!namespace.is_empty()).then(|| Edge::new(Relation::Owns, POD, namespace, Subset::Troubled));
    pods.into_iter().chain([Edge::new(Relation::Owns, ("", ""), "", Subset::KindsIn(domain.into()))]).collect()
}

/// `kinds` have the `apiVersion` and `kind` of all that is served in the owner's domain. Those that share most of its
/// name come first, and then those of its group.
pub fn owned_siblings(owner: &Value, mut kinds: Vec<Value>) -> Vec<Edge> {
    let (group, own_kind) = group_kind(owner);
    kinds.retain(|it| group_kind(it) != (group, own_kind));
    kinds.sort_by_key(|it| {
        let shared = it.text("kind").bytes().zip(own_kind.bytes()).take_while(|(one, other)| one == other).count();
        (shared < 4, group_kind(it).0 != group)
    });
    let kinds: Vec<_> = kinds.iter().take(MOST_KINDS).map(|it| (it.text("apiVersion"), it.text("kind"))).collect();
    to_kinds(&Relation::Owns, &kinds, owner.text("metadata.namespace"), &Subset::owned_by(owner.text("metadata.uid")))
}

/// To an object of the `usual` kind in the user's namespace, or of its twin whose name begins with `Cluster`.
pub fn provider(user: &Value, reference: &Value, (api_version, usual): (&str, &str)) -> Edge {
    let kind = reference["kind"].as_str().unwrap_or(usual);
    let namespace = if kind.starts_with("Cluster") { "" } else { user.text("metadata.namespace") };
    Edge::named(Relation::DependsOn, (api_version, kind), namespace, reference.text("name"))
}

/// To the objects that its spec names.
pub fn references(object: &Value) -> Vec<Edge> {
    let mut found = Vec::new();
    collect(object.at("spec"), MOST_DEPTH, &mut found);
    let edges = found.into_iter().take(MOST_REFERENCES).filter_map(|(field, reference)| {
        let lower = field.to_lowercase();
        let kind = match reference["kind"].as_str() {
            Some(kind) => kind,
            None if lower.contains("secret") && !lower.contains("store") => "Secret",
            None if lower.contains("configmap") => "ConfigMap",
            None if field == "parentRefs" => "Gateway",
            None if field == "backendRefs" => "Service",
            None => return None,
        };
        let own_namespace = object.text("metadata.namespace");
        let namespace = reference["namespace"].as_str().unwrap_or(own_namespace);
        match Edge::input(object, kind, reference) {
            Some(input) if namespace == own_namespace && !namespace.is_empty() => Some(input),
            _ if reference.flag("optional") || (namespace.is_empty() && CORE_KINDS.contains(&kind)) => None,
            _ => {
                let api_version = api_version(object, reference, kind);
                Some(Edge::named(Relation::RefersTo, (&api_version, kind), namespace, reference.text("name")))
            }
        }
    });
    edges.collect()
}

/// Each object under a field that ends in `Ref` or `Refs` and has a name, with that field.
fn collect<'a>(value: &'a Value, depth: usize, found: &mut Vec<(&'a str, &'a Value)>) {
    // A template's references are those of what is made from it.
    let fields = value.as_object().into_iter().flatten().filter(|(field, _)| depth > 0 && *field != "template");
    for (field, value) in fields {
        let is_reference = field.trim_end_matches('s').ends_with("Ref");
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            if !is_reference {
                collect(item, depth - 1, found);
            } else if item["name"].is_string() && !NOT_INPUTS.iter().any(|start| field.starts_with(start)) {
                found.push((field, item));
            }
        }
    }
}

/// Any version will do, since evidence is read at whichever is served.
fn api_version(holder: &Value, reference: &Value, kind: &str) -> String {
    let group = reference["group"].as_str().or(reference["apiGroup"].as_str());
    match (reference["apiVersion"].as_str(), group) {
        (Some(api_version), _) => api_version.into(),
        (None, Some("" | "core")) => "v1".into(),
        (None, None) if CORE_KINDS.contains(&kind) => "v1".into(),
        (None, Some(group)) if group != group_kind(holder).0 => format!("{group}/v1"),
        (None, _) => holder.text("apiVersion").into(),
    }
}

/// Whether a composite resource, or a claim, lists the child as Crossplane does.
pub fn is_composed_of(parent: &Value, child: &Value) -> bool {
    let lists = ["spec.resourceRefs", "spec.crossplane.resourceRefs"].map(|field| parent.items(field));
    let mut references = lists.into_iter().flatten().chain([parent.at("spec.resourceRef")]);
    references.any(|it| it["kind"] == child["kind"] && it["name"] == child["metadata"]["name"])
}

/// Some operators set no owner, and only label and name their pods after the resource.
pub fn is_labelled_for(pod: &Value, owner: &Value) -> bool {
    let (name, (group, kind)) = (owner.text("metadata.name"), group_kind(owner));
    let mut labels = pod.at("metadata.labels").as_object().into_iter().flatten();
    let is_of_operator =
        |key: &str| key.contains(group) || key.contains(&kind.to_lowercase()) || key.contains("cluster");
    pod.text("metadata.name").starts_with(name) && labels.any(|(key, value)| value == name && is_of_operator(key))
}
