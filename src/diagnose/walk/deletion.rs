//! An object that is being deleted, and what its finalizers wait for.

use serde_json::Value;

use super::{
    TO_COME_UP, Walk,
    object::{condition, is_terminating},
};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, because, mention},
    },
    graph::PodOwner,
    health::{Fields, group_kind},
    projects::kubernetes::pod_selector,
};

/// What Kubernetes' own finalizers wait for.
const FINALIZER_HINTS: [(&str, &str); 3] = [
    ("kubernetes.io/pvc-protection", "a pod still uses it"),
    ("kubernetes.io/pv-protection", "a claim is still bound to it"),
    ("foregroundDeletion", "objects that it owns still exist"),
];

impl Walk<'_> {
    /// Every clean-up takes a while, so a finalizer is no cause at first.
    pub(super) fn deletion(&mut self, object: &Value) -> Option<CandidateCause> {
        let held = held_by_finalizers(object)?;
        let (leaving, staying): (Vec<_>, Vec<_>) = self.pods_that_hold(object).into_iter().partition(is_terminating);
        let since = object.time("metadata.deletionTimestamp");
        if let Some(pod) = staying.iter().min_by_key(|pod| pod.text("metadata.name")) {
            return Some(self.patiently(held.and(&format!("{} has to go first", mention(pod))), since, TO_COME_UP));
        }
        self.first_of(|walk| walk.pods(leaving), |walk| Some(walk.patiently(held, since, TO_COME_UP)))
    }

    /// Those that use a claim, or that a workload deletes before itself.
    fn pods_that_hold(&mut self, object: &Value) -> Vec<Value> {
        let has = |finalizer: &str| object.items("metadata.finalizers").iter().any(|it| it == finalizer);
        let namespace = object.text("metadata.namespace");
        if has("kubernetes.io/pvc-protection") {
            let subset = Subset::Mounting(object.text("metadata.name").into());
            return self.list("v1", "Pod", namespace, subset).unwrap_or_default();
        }
        let Some(selector) = pod_selector(object).filter(|_| has("foregroundDeletion")) else { return Vec::new() };
        let mut pods = self.list("v1", "Pod", namespace, Subset::Labelled(selector, None)).unwrap_or_default();
        pods.retain(|pod| PodOwner::of(object).owns(pod));
        pods
    }
}

pub(super) fn held_by_finalizers(object: &Value) -> Option<CandidateCause> {
    let is_namespace = group_kind(object) == ("", "Namespace");
    let of_namespace = if is_namespace { object.items("spec.finalizers") } else { &[] };
    let names: Vec<_> =
        object.items("metadata.finalizers").iter().chain(of_namespace).filter_map(Value::as_str).collect();
    let noun = match names.len() {
        0 => return None,
        1 => "finalizer",
        _ => "finalizers",
    };
    let blockers = ["NamespaceDeletionDiscoveryFailure", "NamespaceFinalizersRemaining", "NamespaceContentRemaining"];
    let blocker = blockers.iter().find_map(|kind| condition(object, kind).filter(|it| it.is("True")));
    let hint = FINALIZER_HINTS.iter().find(|(name, _)| names.contains(name)).map(|(_, hint)| *hint);
    let why = blocker.map(|it| it.json.text("message")).or(hint).unwrap_or_default();
    let detail = because(format!("its deletion waits for {noun} {}", names.join(", ")), why);
    Some(CandidateCause::new(CauseReason::FinalizerPending, object, detail))
}
