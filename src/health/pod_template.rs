//! Whether a pod was made from the template that its workload has now.
//!
//! A pod leads to its controller, and a ReplicaSet on to its Deployment or Rollout. Each edge carries the revision
//! that the pod has, and the workload at the end compares that with its own.

use serde_json::Value;

use super::{Details, Judgement, stable_hash};
use crate::{
    api::group_of,
    graph::{Edge, Relation},
    projects::kubernetes,
    readiness::{Fields, Finding, generation, group_kind},
};

const DEPLOYMENT_LABEL: &str = "pod-template-hash";
const ROLLOUT_LABEL: &str = "rollouts-pod-template-hash";
const DAEMON_SET_ANNOTATION: &str = "deprecated.daemonset.template.generation";

/// For a pod or a ReplicaSet. `None` if its controller is not one that rolls out new templates.
pub fn controller(object: &Value) -> Option<Edge> {
    let owner = object.items("metadata.ownerReferences").iter().find(|owner| owner.flag("controller"))?;
    let label = |name: &str| object.at("metadata.labels")[name].as_str().map(str::to_owned);
    let revision = match (group_of(owner.text("apiVersion")), owner.text("kind")) {
        ("apps", "ReplicaSet") => label(DEPLOYMENT_LABEL).or_else(|| label(ROLLOUT_LABEL))?,
        ("apps", "Deployment") if object.text("kind") == "ReplicaSet" => template_hash(object),
        ("apps", "StatefulSet") => label("controller-revision-hash")?,
        ("apps", "DaemonSet") => label("pod-template-generation")?,
        ("argoproj.io", "Rollout") => label(ROLLOUT_LABEL)?,
        _ => return None,
    };
    let (kind, namespace) = ((owner.text("apiVersion"), owner.text("kind")), object.text("metadata.namespace"));
    Some(Edge::named(Relation::ControlledBy { revision }, kind, namespace, owner.text("name")))
}

/// Ready if the controller still wants pods of `revision`.
pub fn judge(workload: &Value, revision: &str) -> Judgement {
    let current = |details| Judgement::from(Finding::ready("has the same pod template")).with_details(details);
    let moved_on = || Judgement::from(Finding::progressing("has moved on to a newer pod template"));
    let kind = group_kind(workload).1;
    match kind {
        "ReplicaSet" => return current(Details::with_edges(controller(workload))),
        "Deployment" if template_hash(workload) == revision => return current(Details::default()),
        "Deployment" => return moved_on(),
        _ => {}
    }
    // The others name their revision in the status.
    let (seen, latest) = (workload.count("status.observedGeneration"), workload.count("metadata.generation"));
    if let Some(behind) = generation::behind("status", seen, latest) {
        return behind.into();
    }
    let updated = |field: &str| workload["status"].count(field);
    let is_wanted = match kind {
        // Pods below the partition are meant to keep their revision.
        "StatefulSet" => {
            let partition = workload.count("spec.updateStrategy.rollingUpdate.partition");
            workload.text("status.updateRevision") == revision
                || (partition > 0 && updated("updatedReplicas") >= workload.count("spec.replicas") - partition)
        }
        // A template that is set back gets a new generation, and keeps its pods.
        "DaemonSet" => {
            workload.at("metadata.annotations")[DAEMON_SET_ANNOTATION] == revision
                || updated("updatedNumberScheduled") >= updated("desiredNumberScheduled")
        }
        _ => workload.text("status.currentPodHash") == revision,
    };
    match kubernetes::old_pods_on_delete(workload) {
        _ if is_wanted => current(Details::default()),
        Some(warning) => current(Details::with_warning(warning)),
        None => moved_on(),
    }
}

/// Equal for a Deployment and its current ReplicaSet, whose template is a copy with one more label.
fn template_hash(workload: &Value) -> String {
    let mut template = workload.at("spec.template").clone();
    if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.remove(DEPLOYMENT_LABEL);
    }
    stable_hash(template).to_string()
}
