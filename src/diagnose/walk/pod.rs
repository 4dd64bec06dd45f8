//! From a pod to its node, its volumes or its containers, whichever blocks it now.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Container, TO_BE_APPLIED, TO_BE_PROVIDED, TO_BE_RECONCILED, TO_COME_UP, Unreadable, Walk, created,
    object::{condition, condition_is, is_terminating, node_fault},
    quote::unready_since,
};
use crate::{
    api::CauseReason,
    diagnose::{
        Event,
        candidate::{CandidateCause, Stage, because, deepest},
    },
    health::Fields,
};

/// The node controller marks a pod and reports it within this time.
const MARKING: SignedDuration = SignedDuration::from_secs(5);
const MOST_CLAIMS: usize = 8;

impl Walk<'_> {
    pub(super) fn pod(&mut self, pod: &Value) -> Option<CandidateCause> {
        let is_ready = self.is_ready(pod);
        let candidate = if is_terminating(pod) {
            self.terminating(pod)
        } else if pod.text("status.phase") == "Failed" && !pod.text("status.reason").is_empty() {
            Some(ended_by_node(pod))
        } else if is_ready || pod.text("status.phase") == "Failed" {
            self.containers(pod)
        } else if pod.text("spec.nodeName").is_empty() && condition_is(pod, "PodScheduled", "False") {
            self.first_of(|walk| walk.device_claims(pod), |walk| walk.unscheduled(pod))
        } else {
            let has_begun = Container::all(pod).any(Container::has_begun);
            let mounts = if has_begun { None } else { self.volumes(pod) };
            self.first_of(
                |walk| deepest([walk.node(pod), mounts, walk.containers(pod)].into_iter().flatten()),
                |walk| walk.blocked_as_a_whole(pod),
            )
        };
        if !is_ready || candidate.is_some() {
            self.pods.push(pod.clone());
        }
        candidate
    }

    fn terminating(&mut self, pod: &Value) -> Option<CandidateCause> {
        // The timestamp is the end of its grace period.
        let end = pod.time("metadata.deletionTimestamp")?;
        let stopping = CandidateCause::slow(Stage::Terminating, pod, "is still shutting down");
        if end > self.now {
            self.recheck_at(end);
            return Some(stopping);
        }
        self.node(pod).or_else(|| self.deletion(pod)).or_else(|| self.warning(pod)).or(Some(stopping))
    }

    /// What blocks a pod when none of its containers does.
    fn blocked_as_a_whole(&mut self, pod: &Value) -> Option<CandidateCause> {
        if pod.text("spec.nodeName").is_empty() {
            return self.device_claims(pod).or_else(|| Some(self.unseen_by_scheduler(pod)));
        }
        // A kubelet reports on a pod as soon as it takes it up.
        if Container::all(pod).all(|container| container.status.is_null()) {
            let detail = format!("the kubelet of its node {} has not taken it up", pod.text("spec.nodeName"));
            let unseen = CandidateCause::new(CauseReason::NodeNotReady, pod, detail);
            return Some(self.patiently(unseen, unready_since(pod), TO_BE_RECONCILED));
        }
        if let Some(next) = Container::all(pod).find(|it| !it.has_begun()) {
            let is_pulling = self.events(pod).first().is_some_and(|event| event.reason == "Pulling");
            let step = if is_pulling {
                format!("is pulling image {}", next.spec.text("image"))
            } else {
                "has yet to start".into()
            };
            return self.warning(pod).or(Some(next.slow(Stage::Creating, &step)));
        }
        let gates = pod.items("spec.readinessGates").iter().map(|gate| gate.text("conditionType"));
        let mut unmet = gates.filter(|gate| !condition_is(pod, gate, "True"));
        let gate = unmet.next().filter(|_| Container::all(pod).all(|it| it.is_ready() || it.is_done()))?;
        let seen = condition(pod, gate).map_or("nothing has set that condition".to_owned(), |it| it.to_string());
        let detail = format!("waits for its readiness gate {gate}: {seen}");
        let waiting = CandidateCause::new(CauseReason::ConditionFailing, pod, detail);
        Some(self.patiently(waiting, unready_since(pod), TO_COME_UP))
    }

    fn unseen_by_scheduler(&mut self, pod: &Value) -> CandidateCause {
        if let Some(warning) = self.warning(pod) {
            return self.patiently(warning, created(pod), TO_BE_APPLIED);
        }
        match pod.text("spec.schedulerName") {
            "" | "default-scheduler" => CandidateCause::slow(Stage::Unscheduled, pod, "waits to be scheduled"),
            name => {
                let detail = format!("its scheduler {name} has not acted on it");
                let unseen = CandidateCause::new(CauseReason::Unschedulable, pod, detail);
                self.patiently(unseen, created(pod), TO_BE_RECONCILED)
            }
        }
    }

    /// The scheduler passes over a pod until its ResourceClaims exist.
    fn device_claims(&mut self, pod: &Value) -> Option<CandidateCause> {
        let namespace = pod.text("metadata.namespace");
        let (kind, name) = pod.items("spec.resourceClaims").iter().take(MOST_CLAIMS).find_map(|claim| {
            let (kind, name) = match claim["resourceClaimName"].as_str() {
                Some(name) => ("ResourceClaim", name),
                None => ("ResourceClaimTemplate", claim.text("resourceClaimTemplateName")),
            };
            self.get(("resource.k8s.io/v1", kind), namespace, name).ok()?.is_none().then_some((kind, name))
        })?;
        let missing = CandidateCause::new(CauseReason::Unschedulable, pod, format!("{kind} {name} does not exist"));
        Some(self.patiently(missing.blaming(namespace, kind, name), created(pod), TO_BE_APPLIED))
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
            // A job queue gates every pod until there is capacity, so a gate is no fault at first.
            let waiting = CandidateCause::new(CauseReason::Unschedulable, pod, detail);
            return Some(self.patiently(waiting, created(pod), TO_COME_UP));
        }
        // What follows is about preemption, and repeats the first part.
        let message = verdict.json.text("message");
        let words = [" preemption: ", " no new claims to deallocate"]
            .iter()
            .fold(message, |words, tail| words.split(tail).next().unwrap_or(words));
        let lower = words.to_lowercase();
        // A PVC that waits for its first consumer is unbound because the pod has no node, not the reverse.
        if ["persistentvolumeclaim", "volumebinding", "persistent volumes"].iter().any(|word| lower.contains(word)) {
            let of_scheduler =
                CandidateCause::new(CauseReason::VolumeNotReady, pod, because("waits for a volume", words));
            // The scheduler's message stays for a while after the PVC is bound.
            let may_be_stale = lower.contains("persistentvolumeclaim");
            let of_scheduler =
                if may_be_stale { self.patiently(of_scheduler, created(pod), TO_COME_UP) } else { of_scheduler };
            return self.first_of(|walk| walk.pvcs(pod), |_| Some(of_scheduler));
        }
        let unschedulable = CandidateCause::new(CauseReason::Unschedulable, pod, because("fits no node", words));
        // As the cluster autoscaler and Karpenter say it.
        let scale_up =
            self.events(pod).into_iter().find(|it| ["TriggeredScaleUp", "Nominated"].contains(&it.reason.as_str()));
        Some(match scale_up {
            Some(_) => {
                let pending = CandidateCause { is_scaling_up: true, ..unschedulable.and("a node is being added") };
                self.within(pending, created(pod), TO_BE_PROVIDED)
            }
            // An autoscaler looks for such pods about this often.
            None => self.patiently(unschedulable, created(pod), TO_BE_APPLIED),
        })
    }

    fn node(&mut self, pod: &Value) -> Option<CandidateCause> {
        let name = pod.text("spec.nodeName");
        let fault = match self.get(("v1", "Node"), "", name) {
            Ok(node) => node_fault(&node?)?,
            Err(Unreadable::Forbidden) if self.is_marked_by_node_controller(pod) => String::new(),
            Err(_) => return None,
        };
        let detail = because(format!("its node {name} is not ready"), &fault);
        Some(CandidateCause::new(CauseReason::NodeNotReady, pod, detail).blaming("", "Node", name))
    }

    /// When a kubelet falls silent its pods are marked unready, while their containers still read as ready.
    fn is_marked_by_node_controller(&mut self, pod: &Value) -> bool {
        let since =
            condition(pod, "Ready").filter(|it| it.is("False")).and_then(|it| it.json.time("lastTransitionTime"));
        let Some(since) = since.filter(|_| condition_is(pod, "ContainersReady", "True")) else {
            return false;
        };
        let events = self.events(pod);
        let marked = events.iter().find(|event| event.reason == "NodeNotReady").and_then(Event::last_seen);
        marked.is_some_and(|marked| since.duration_since(marked) <= MARKING)
    }
}

/// It was evicted, or its node refused it. Its containers' exit codes are the node's doing.
fn ended_by_node(pod: &Value) -> CandidateCause {
    let (reason, message) = (pod.text("status.reason"), pod.text("status.message"));
    if reason == "Evicted" && message.contains("low on resource: memory") {
        return CandidateCause::new(CauseReason::OutOfMemory, pod, "was evicted because its node ran low on memory");
    }
    CandidateCause::new(CauseReason::ConditionFailing, pod, because(format!("has failed ({reason})"), message))
}

/// Where a pod that runs to an end stands. A sidecar that never ends shows as one container that has finished and one that has not.
pub(super) fn still_running(pod: &Value) -> Option<CandidateCause> {
    let main = || Container::all(pod).filter(|container| !container.is_init);
    let after = main().find(|it| it.is_done()).map(|done| format!(", though container {} has finished", done.name()));
    let running = main().find(|it| it.is_running())?;
    Some(running.slow(Stage::Running, &format!("is still running{}", after.unwrap_or_default())))
}
