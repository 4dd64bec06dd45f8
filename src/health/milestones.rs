//! How far an object has got, for `noProgressFor`.

use std::hash::Hash;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stable_hash;
use crate::readiness::{Fields, generation::is_unreconciled, group_kind};

const READY_COUNTS: [&str; 6] =
    ["readyReplicas", "availableReplicas", "numberReady", "numberAvailable", "readyInstances", "succeeded"];
const UPDATED_COUNTS: [&str; 2] = ["updatedReplicas", "updatedNumberScheduled"];
/// Where workloads and pods name the revision of their template.
const REVISIONS: [&str; 7] = [
    "/status/updateRevision",
    "/status/currentPodHash",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
    "/metadata/labels/pod-template-hash",
    "/metadata/labels/rollouts-pod-template-hash",
    "/metadata/labels/controller-revision-hash",
];

/// An object's share of one measure. A target advances when a measure's total is higher than ever before, so neither
/// flapping nor replacing a pod with an equal one counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Milestone {
    pub measure: u64,
    pub amount: i64,
}

impl Milestone {
    fn new(measure: impl Hash, amount: i64) -> Self {
        Self { measure: stable_hash(measure), amount }
    }
}

/// For an object that should be absent, or may be one too many: its deletion is progress.
pub fn of_leftover() -> Milestone {
    Milestone::new("gone", -1)
}

pub fn of(object: &Value, is_ready: bool) -> Vec<Milestone> {
    // Each revision is measured apart, or the old one's replicas would hide the new one's progress.
    let revision = REVISIONS.iter().find_map(|at| object.pointer(at)?.as_str());
    let count = |field: &str| object["status"].count(field).clamp(0, i32::MAX.into());
    let mut milestones = vec![Milestone::new("exists", 1), Milestone::new("is ready", is_ready.into())];
    milestones.extend(READY_COUNTS.map(|field| Milestone::new(field, count(field))));
    // Until the controller has seen the new spec, these count the previous revision.
    if !is_unreconciled(object) {
        milestones.extend(UPDATED_COUNTS.map(|field| Milestone::new((field, revision), count(field))));
    }
    // In a scale-down, each pod that goes is a step. Each size that is wanted is measured apart.
    if let Some(wanted) = object.number("spec.replicas") {
        let surplus = count("replicas").saturating_sub(wanted).max(0);
        milestones.push(Milestone::new(("surplus", wanted, revision), -surplus));
    }
    if group_kind(object) == ("", "Pod") {
        milestones.extend(pod_stages(object).map(|stage| Milestone::new((stage, revision), 1)));
    }
    milestones.retain(|milestone| milestone.amount != 0);
    milestones
}

/// The stages that a pod has reached, each with the container that it is about.
fn pod_stages(pod: &Value) -> impl Iterator<Item = (&str, &str)> {
    let conditions = pod.items("status.conditions").iter().filter(|condition| condition.text("status") == "True");
    let statuses = pod.items("status.initContainerStatuses").iter().chain(pod.items("status.containerStatuses"));
    let of_containers = statuses.flat_map(|status| {
        let has_run = ["state.running", "state.terminated", "lastState.terminated"].map(|at| status.at(at).is_object());
        let stages =
            [("ran", has_run.contains(&true)), ("started", status.flag("started")), ("ready", status.flag("ready"))];
        stages.into_iter().filter(|(_, is_reached)| *is_reached).map(|(stage, _)| (stage, status.text("name")))
    });
    let stages = conditions.map(|condition| condition.text("type")).filter(|kind| *kind != "DisruptionTarget");
    stages.chain(["created"]).map(|stage| (stage, "")).chain(of_containers)
}
