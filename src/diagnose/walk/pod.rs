//! From a pod to its node, its volumes or its containers, whichever holds it up now.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Container, Unreadable, Walk,
    object::{condition, held_by_finalizers, is_terminating, node_fault},
};
use crate::{
    api::CauseReason,
    diagnose::{
        Event,
        candidate::{CandidateCause, because, deepest},
    },
    health::Fields,
};

/// The node controller marks a pod and reports it within this time.
const MARKING: SignedDuration = SignedDuration::from_secs(5);

impl Walk<'_> {
    pub(super) fn pod(&mut self, pod: &Value) -> Option<CandidateCause> {
        let is_ready = self.is_ready(pod);
        let candidate = if is_terminating(pod) {
            // The timestamp is the end of its grace period.
            let is_overdue = pod.time("metadata.deletionTimestamp").is_some_and(|end| end <= self.now);
            is_overdue.then(|| self.node(pod).or_else(|| held_by_finalizers(pod))).flatten()
        } else if pod.text("status.reason") == "Evicted" {
            // Its containers' exit codes are the eviction's doing.
            let is_for_memory = pod.text("status.message").contains("low on resource: memory");
            is_for_memory.then(|| {
                CandidateCause::new(CauseReason::OutOfMemory, pod, "was evicted because its node ran low on memory")
            })
        } else if is_ready || pod.text("status.phase") == "Failed" {
            self.containers(pod)
        } else if pod.text("spec.nodeName").is_empty()
            && condition(pod, "PodScheduled").is_some_and(|it| it.is("False"))
        {
            self.unscheduled(pod)
        } else {
            let has_begun = Container::all(pod).any(Container::has_begun);
            let mounts = if has_begun { None } else { self.volumes(pod) };
            deepest([self.node(pod), mounts, self.containers(pod)].into_iter().flatten())
        };
        if !is_ready || candidate.is_some() {
            self.pods.push(pod.clone());
        }
        candidate
    }

    fn containers(&mut self, pod: &Value) -> Option<CandidateCause> {
        let mut candidates = Vec::new();
        for container in Container::all(pod) {
            candidates.extend(self.container(container));
            if container.blocks_the_next() {
                break;
            }
        }
        deepest(candidates)
    }

    fn unscheduled(&mut self, pod: &Value) -> Option<CandidateCause> {
        let verdict = condition(pod, "PodScheduled")?;
        if verdict.reason() == "SchedulingGated" {
            let gates: Vec<_> = pod.items("spec.schedulingGates").iter().map(|gate| gate.text("name")).collect();
            let detail = because("is held back by scheduling gates", &gates.join(", "));
            return Some(CandidateCause::new(CauseReason::Unschedulable, pod, detail));
        }
        // What follows is about preemption, and repeats the first part.
        let message = verdict.json.text("message");
        let words = [" preemption: ", " no new claims to deallocate"]
            .iter()
            .fold(message, |words, tail| words.split(tail).next().unwrap_or(words));
        let lower = words.to_lowercase();
        // A claim that waits for its first consumer is unbound because the pod has no node, not the reverse.
        if ["persistentvolumeclaim", "volumebinding", "persistent volumes"].iter().any(|word| lower.contains(word)) {
            let of_scheduler =
                CandidateCause::new(CauseReason::VolumeNotReady, pod, because("waits for a volume", words));
            return self.claims(pod).or(Some(of_scheduler));
        }
        Some(CandidateCause::new(CauseReason::Unschedulable, pod, because("fits no node", words)))
    }

    fn node(&mut self, pod: &Value) -> Option<CandidateCause> {
        let name = pod.text("spec.nodeName");
        let fault = match self.get("v1", "Node", "", name) {
            Ok(node) => node_fault(&node?)?,
            Err(Unreadable::Forbidden) if self.is_marked_by_node_controller(pod) => String::new(),
            Err(_) => return None,
        };
        Some(CandidateCause::new(
            CauseReason::NodeNotReady,
            pod,
            because(format!("its node {name} is not ready"), &fault),
        ))
    }

    /// When a kubelet falls silent its pods are marked unready, while their containers still read as ready.
    fn is_marked_by_node_controller(&mut self, pod: &Value) -> bool {
        let since =
            condition(pod, "Ready").filter(|it| it.is("False")).and_then(|it| it.json.time("lastTransitionTime"));
        let Some(since) = since.filter(|_| condition(pod, "ContainersReady").is_some_and(|it| it.is("True"))) else {
            return false;
        };
        let events = self.events(pod);
        let marked = events.iter().find(|event| event.reason == "NodeNotReady").and_then(Event::last_seen);
        marked.is_some_and(|marked| since.duration_since(marked) <= MARKING)
    }
}
