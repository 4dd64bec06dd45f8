//! From a workload to its own, current pods.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Unreadable, Walk,
    object::{condition, is_terminating, suspended},
    pod::still_running,
    quote::unready_since,
};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, Grade, Stage, because, deepest, mention},
    },
    graph::PodOwner,
    health::{Fields, Verdict},
    projects::kubernetes::{POD, pod_selector},
    readiness::{generation::is_unreconciled, label_or_annotation},
};

/// A Job's earlier failures are history once another attempt has run this long.
const JOB_RECOVERY: SignedDuration = SignedDuration::from_secs(60);
const EVICTION_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

impl Walk<'_> {
    pub(super) fn deployment(&mut self, deployment: &Value) -> Option<CandidateCause> {
        let wanted = deployment.number("spec.replicas").unwrap_or(1);
        if (is_unreconciled(deployment) || deployment.count("status.updatedReplicas") < wanted)
            && let Some(paused) = suspended(deployment)
        {
            return Some(paused);
        }
        if is_unreconciled(deployment) {
            return None;
        }
        let found = self.first_of(
            |walk| match walk.owned(deployment, ("apps/v1", "ReplicaSet")) {
                // The latest revision comes first. The others' pods are on their way out.
                Ok(sets) => walk.first_of(
                    |walk| walk.follow(sets.first()?).filter(|it| it.grade != Grade::Slow(Stage::Unknown)),
                    |walk| walk.old_pods(deployment),
                ),
                Err(Unreadable::Forbidden) => walk.pods_past_replica_set(deployment),
                Err(Unreadable::Unknown) => None,
            },
            |_| {
                let no_set = condition(deployment, "Progressing").filter(|it| it.reason() == "ReplicaSetCreateError");
                let failure = condition(deployment, "ReplicaFailure").filter(|it| it.is("True")).or(no_set)?;
                Some(refused(deployment, failure.json.text("message")))
            },
        )?;
        Some(self.with_old_pod(found, deployment))
    }

    /// A ReplicaSet, StatefulSet, DaemonSet or Job.
    pub(super) fn pod_controller(&mut self, owner: &Value) -> Option<CandidateCause> {
        if is_unreconciled(owner) {
            return None;
        }
        let mut pods = self.owned(owner, POD).unwrap_or_default();
        if !self.counts_failed_pods(owner, &pods) {
            // A recently evicted pod is kept, since its replacement may be evicted for the same reason.
            let is_recent = |pod: &Value| {
                unready_since(pod).is_some_and(|since| self.now.duration_since(since) < EVICTION_LIFETIME)
            };
            // A StatefulSet cannot replace a pod until its name is free.
            let blocks_name = |pod: &Value| owner.text("kind") == "StatefulSet" && is_terminating(pod);
            pods.retain(|pod| {
                pod.text("status.phase") != "Failed"
                    || blocks_name(pod)
                    || (!pod.text("status.reason").is_empty() && is_recent(pod))
            });
        }
        let outdated = pods.iter().filter(|pod| is_kept_though_outdated(owner, pod)).find_map(|pod| {
            let fault = self.follow(pod).filter(|it| it.is_cause() && it.is_about(pod))?;
            let detail = format!("is of an old revision, and {} does not replace it: delete the pod", mention(owner));
            let detail = format!("{detail}; its own trouble: {}", fault.detail);
            Some(CandidateCause::new(CauseReason::OutdatedPod, pod, detail))
        });
        let running = pods.iter().filter(|_| owner.text("kind") == "Job").find_map(still_running);
        let of_pods = self.pods(pods.clone()).map(|found| match owner.text("kind") {
            "StatefulSet" => self.with_peers(found, owner),
            "Job" => self.unless_retried(found, owner, &pods),
            _ => found,
        });
        deepest([outdated, of_pods, running, self.refusal(owner)].into_iter().flatten())
    }

    /// A rollout is not over, and under `Recreate` does not begin, until the old pods have gone.
    fn old_pods(&mut self, deployment: &Value) -> Option<CandidateCause> {
        let is_waiting = deployment.text("spec.strategy.type") == "Recreate"
            || deployment.count("status.replicas") > deployment.count("status.updatedReplicas");
        let mut pods = is_waiting.then(|| self.selected_pods(deployment))?.ok()?;
        pods.retain(|pod| is_terminating(pod) && PodOwner::of(deployment).owns(pod));
        self.pods(pods)
    }

    /// The oldest of equally stuck pods is named, so that the same one is each time.
    pub(super) fn pods(&mut self, mut pods: Vec<Value>) -> Option<CandidateCause> {
        pods.sort_by_cached_key(|pod| (pod.time("metadata.creationTimestamp"), pod.text("metadata.name").to_owned()));
        deepest(pods.iter().filter_map(|pod| self.follow(pod)))
    }

    fn owned(&mut self, owner: &Value, kind: (&str, &str)) -> Result<Vec<Value>, Unreadable> {
        let subset =
            Subset::Labelled(pod_selector(owner).ok_or(Unreadable::Unknown)?, Some(owner.text("metadata.uid").into()));
        self.list(kind, owner.text("metadata.namespace"), subset)
    }

    /// For a gate that may see pods but not ReplicaSets. The Deployment names its current one in a condition.
    fn pods_past_replica_set(&mut self, deployment: &Value) -> Option<CandidateCause> {
        let current = condition(deployment, "Progressing")?.json.text("message").split('"').nth(1)?;
        let hash = current.strip_prefix(deployment.text("metadata.name"))?.strip_prefix('-')?;
        let mut pods = self.selected_pods(deployment).ok()?;
        pods.retain(|pod| {
            label_or_annotation(pod, "pod-template-hash") == Some(hash) && pod.text("status.phase") != "Failed"
        });
        self.pods(pods)
    }

    /// Other controllers replace a failed pod, which then explains nothing.
    fn counts_failed_pods(&self, owner: &Value, pods: &[Value]) -> bool {
        let is_recovering = |pod: &Value| {
            pod.text("status.phase") == "Running"
                && pod.time("status.startTime").is_some_and(|start| self.now.duration_since(start) > JOB_RECOVERY)
        };
        owner.text("kind") == "Job" && (self.verdict(owner) == Verdict::Failed || !pods.iter().any(is_recovering))
    }

    fn refusal(&mut self, owner: &Value) -> Option<CandidateCause> {
        let lacks_pods = match owner.text("kind") {
            "ReplicaSet" | "ReplicationController" => {
                let failure = condition(owner, "ReplicaFailure")?;
                let is_refused = failure.is("True") && failure.reason() != "FailedDelete";
                return is_refused.then(|| refused(owner, failure.json.text("message")));
            }
            "DaemonSet" => owner.count("status.currentNumberScheduled") < owner.count("status.desiredNumberScheduled"),
            "Job" => owner.count("status.active") < owner.number("spec.parallelism").unwrap_or(1),
            _ => owner.count("status.replicas") < owner.number("spec.replicas").unwrap_or(1),
        };
        let events = if lacks_pods { self.events(owner) } else { Vec::new() };
        let latest = |reason| events.iter().find(|event| event.reason == reason);
        let failure = latest("FailedCreate")?;
        let has_cleared = latest("SuccessfulCreate").is_some_and(|created| created.last_seen() > failure.last_seen());
        (!has_cleared).then(|| refused(owner, &failure.message))
    }
}

/// Without the name of the pod that was refused, which is new at each attempt.
fn refused(owner: &Value, message: &str) -> CandidateCause {
    let why = ["is forbidden: ", "is invalid: ", "Error creating: ", "failed error: "]
        .iter()
        .find_map(|lead_in| message.split_once(lead_in))
        .map_or(message, |(_, why)| why);
    CandidateCause::new(CauseReason::PodsRefused, owner, because("its pods are refused", why))
}

/// A StatefulSet that starts its pods in order waits for a broken one to be ready before it updates any, even that one.
fn is_kept_though_outdated(owner: &Value, pod: &Value) -> bool {
    let is_on_delete = owner.text("spec.updateStrategy.type") == "OnDelete";
    let (wanted, own) = match owner.text("kind") {
        "StatefulSet" => {
            (owner["status"]["updateRevision"].as_str(), label_or_annotation(pod, "controller-revision-hash"))
        }
        "DaemonSet" if is_on_delete => (
            label_or_annotation(owner, "deprecated.daemonset.template.generation"),
            label_or_annotation(pod, "pod-template-generation"),
        ),
        _ => return false,
    };
    let ordinal = pod.text("metadata.name").rsplit('-').next().and_then(|ordinal| ordinal.parse::<i64>().ok());
    let is_due = is_on_delete
        || (owner.text("spec.podManagementPolicy") != "Parallel"
            && ordinal >= Some(owner.count("spec.updateStrategy.rollingUpdate.partition")));
    is_due && !is_terminating(pod) && wanted.zip(own).is_some_and(|(wanted, own)| wanted != own)
}
