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
    projects::kubernetes::POD,
};

/// What Kubernetes' own finalizers wait for.
const FINALIZER_HINTS: [(&str, &str); 3] = [
    ("kubernetes.io/pvc-protection", "a pod still uses it"),
    ("kubernetes.io/pv-protection", "a PVC is still bound to it"),
    ("foregroundDeletion", "objects that it owns still exist"),
];

impl Walk<'_> {
    /// Every clean-up takes a while, so a finalizer is no cause at first.
    pub(super) fn deletion(&mut self, object: &Value) -> Option<CandidateCause> {
        let pending = pending_finalizers(object)?;
        let (leaving, staying): (Vec<_>, Vec<_>) = self.blocking_pods(object).into_iter().partition(is_terminating);
        let since = object.time("metadata.deletionTimestamp");
        if let Some(pod) = staying.iter().min_by_key(|pod| pod.text("metadata.name")) {
            return Some(self.patiently(pending.and(&format!("{} has to go first", mention(pod))), since, TO_COME_UP));
        }
        self.first_of(|walk| walk.pods(leaving), |walk| Some(walk.patiently(pending, since, TO_COME_UP)))
    }

    /// The pods that use a PVC, or that a workload deletes before itself.
    fn blocking_pods(&mut self, object: &Value) -> Vec<Value> {
        let has = |finalizer: &str| object.items("metadata.finalizers").iter().any(|it| it == finalizer);
        if has("kubernetes.io/pvc-protection") {
            let subset = Subset::Mounting(object.text("metadata.name").into());
            return self.list(POD, object.text("metadata.namespace"), subset).unwrap_or_default();
        }
        let mut pods = if has("foregroundDeletion") { self.selected_pods(object).unwrap_or_default() } else { vec![] };
        pods.retain(|pod| PodOwner::of(object).owns(pod));
        pods
    }
}

pub(super) fn pending_finalizers(object: &Value) -> Option<CandidateCause> {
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
