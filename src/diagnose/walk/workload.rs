//! From a workload to its own, current pods.

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Unreadable, Walk,
    object::{condition, suspended},
};
use crate::{
    api::{CauseReason, Selector},
    diagnose::{
        Subset,
        candidate::{CandidateCause, because, deepest},
        query::mark,
    },
    health::{Fields, Verdict, is_unreconciled},
};

/// A Job's earlier failures are history once another attempt has run this long.
const JOB_RECOVERY: SignedDuration = SignedDuration::from_secs(60);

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
        self.first_of(
            |walk| match walk.owned(deployment, "apps/v1", "ReplicaSet") {
                // The latest revision comes first. The others' pods are on their way out.
                Ok(sets) => walk.follow(sets.first()?),
                Err(Unreadable::Forbidden) => walk.pods_past_replica_set(deployment),
                Err(Unreadable::Unknown) => None,
            },
            |_| {
                let no_set = condition(deployment, "Progressing").filter(|it| it.reason() == "ReplicaSetCreateError");
                let failure = condition(deployment, "ReplicaFailure").filter(|it| it.is("True")).or(no_set)?;
                Some(refused(deployment, failure.json.text("message")))
            },
        )
    }

    /// A ReplicaSet, StatefulSet, DaemonSet or Job.
    pub(super) fn pod_controller(&mut self, owner: &Value) -> Option<CandidateCause> {
        if is_unreconciled(owner) {
            return None;
        }
        let mut pods = self.owned(owner, "v1", "Pod").unwrap_or_default();
        if !self.counts_failed_pods(owner, &pods) {
            pods.retain(|pod| pod.text("status.phase") != "Failed");
        }
        let of_pods = self.pods(pods);
        deepest(of_pods.into_iter().chain(self.refusal(owner)))
    }

    /// The oldest of equally stuck pods is named, so that the same one is each time.
    pub(super) fn pods(&mut self, mut pods: Vec<Value>) -> Option<CandidateCause> {
        pods.sort_by_cached_key(|pod| (pod.time("metadata.creationTimestamp"), pod.text("metadata.name").to_owned()));
        deepest(pods.iter().filter_map(|pod| self.follow(pod)))
    }

    fn owned(&mut self, owner: &Value, api_version: &str, kind: &str) -> Result<Vec<Value>, Unreadable> {
        let subset =
            Subset::Labelled(selector(owner).ok_or(Unreadable::Unknown)?, Some(owner.text("metadata.uid").into()));
        self.list(api_version, kind, owner.text("metadata.namespace"), subset)
    }

    /// For a gate that may see pods but not ReplicaSets. The Deployment names its current one in a condition.
    fn pods_past_replica_set(&mut self, deployment: &Value) -> Option<CandidateCause> {
        let current = condition(deployment, "Progressing")?.json.text("message").split('"').nth(1)?;
        let hash = current.strip_prefix(deployment.text("metadata.name"))?.strip_prefix('-')?;
        let subset = Subset::Labelled(selector(deployment)?, None);
        let mut pods = self.list("v1", "Pod", deployment.text("metadata.namespace"), subset).ok()?;
        pods.retain(|pod| mark(pod, "pod-template-hash") == Some(hash) && pod.text("status.phase") != "Failed");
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
            "ReplicaSet" => {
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

fn selector(owner: &Value) -> Option<Selector> {
    Selector::deserialize(owner.at("spec.selector")).ok().filter(|selector| selector.mistake().is_none())
}
