//! Volumes that keep a pod from starting.

use serde_json::Value;

use super::{
    TO_BE_APPLIED, TO_BE_RECONCILED, TO_COME_UP, Walk, created,
    deletion::held_by_finalizers,
    object::{condition, is_terminating},
};
use crate::{
    api::CauseReason,
    diagnose::{
        Lead,
        candidate::{CandidateCause, because, deepest},
    },
    graph::Edge,
    health::Fields,
    projects::kubernetes::has_consumer,
};

const MOST_CLAIMS: usize = 8;

impl Walk<'_> {
    pub(super) fn volumes(&mut self, pod: &Value) -> Option<CandidateCause> {
        // Kubernetes adds this one to every pod, and fills it itself.
        let own =
            pod.items("spec.volumes").iter().filter(|volume| !volume.text("name").starts_with("kube-api-access-"));
        let sources = own.flat_map(|volume| [volume].into_iter().chain(volume.items("projected.sources")));
        let inputs = sources.filter_map(|it| {
            Edge::input(pod, "Secret", &it["secret"]).or_else(|| Edge::input(pod, "ConfigMap", &it["configMap"]))
        });
        self.first_of(
            |walk| deepest([walk.inputs(pod, inputs), walk.claims(pod)].into_iter().flatten()),
            |walk| walk.mount_failure(pod),
        )
    }

    pub(super) fn claims(&mut self, pod: &Value) -> Option<CandidateCause> {
        let names = pod.items("spec.volumes").iter().filter_map(|volume| {
            let ephemeral =
                || volume.get("ephemeral").map(|_| format!("{}-{}", pod.text("metadata.name"), volume.text("name")));
            volume.at("persistentVolumeClaim.claimName").as_str().map(str::to_owned).or_else(ephemeral)
        });
        deepest(names.take(MOST_CLAIMS).filter_map(|name| {
            let fault = match self.get("v1", "PersistentVolumeClaim", pod.text("metadata.namespace"), &name).ok()? {
                Some(claim) => self.claim_fault(&claim, false)?,
                None => self.patiently(
                    CandidateCause::new(CauseReason::VolumeNotReady, pod, "does not exist"),
                    created(pod),
                    TO_BE_APPLIED,
                ),
            };
            let detail = format!("PersistentVolumeClaim {name} {}", fault.detail);
            Some(CandidateCause { grade: fault.grade, ..CandidateCause::new(CauseReason::VolumeNotReady, pod, detail) })
        }))
    }

    pub(super) fn claim_fault(&mut self, claim: &Value, is_target: bool) -> Option<CandidateCause> {
        let fault = |detail: String| CandidateCause::new(CauseReason::VolumeNotReady, claim, detail);
        let unbound = |why: &str| fault(because("is not bound", why));
        if is_terminating(claim) {
            return Some(fault(because("is being deleted", &held_by_finalizers(claim)?.detail)));
        }
        let volume = claim.text("spec.volumeName");
        match claim.text("status.phase") {
            "Bound" => return None,
            "Lost" => return Some(fault(format!("has lost its volume {volume}"))),
            _ => {}
        }
        let class_name = claim.text("spec.storageClassName");
        let (why, patience) = match self.get("storage.k8s.io/v1", "StorageClass", "", class_name) {
            _ if !volume.is_empty() => (format!("it waits for PersistentVolume {volume}"), TO_BE_RECONCILED),
            _ if class_name.is_empty() => ("it has no StorageClass, and no volume matches it".into(), TO_BE_APPLIED),
            Ok(None) => (format!("StorageClass {class_name} does not exist"), TO_BE_APPLIED),
            Ok(Some(class)) if awaits_a_pod(claim, &class) => {
                if class["provisioner"] != "kubernetes.io/no-provisioner" && !is_target {
                    return None;
                }
                (
                    format!("StorageClass {class_name} binds it only when a pod that uses it is scheduled"),
                    TO_BE_RECONCILED,
                )
            }
            class => {
                self.leads.push(Lead::of(claim));
                if let Some(failure) = self.events(claim).iter().find(|event| event.severity == "Warning") {
                    return Some(unbound(&failure.message));
                }
                let provisioner =
                    class.ok().flatten().map(|class| format!("it waits for provisioner {}", class.text("provisioner")));
                (provisioner.unwrap_or_default(), TO_COME_UP)
            }
        };
        // One that waited for its first consumer has been with its provisioner only since then.
        let was_delayed = has_consumer(claim);
        Some(self.patiently(unbound(&why), created(claim).max(was_delayed.then_some(self.link.started)), patience))
    }

    fn mount_failure(&mut self, pod: &Value) -> Option<CandidateCause> {
        // The kubelet makes a pod's sandbox only once its volumes are mounted.
        let is_mounted = condition(pod, "PodReadyToStartContainers").is_some_and(|it| it.is("True"));
        if is_mounted || pod.text("spec.nodeName").is_empty() {
            return None;
        }
        let events = self.events(pod);
        let failures = events
            .iter()
            .filter(|event| ["FailedMount", "FailedAttachVolume", "FailedMapVolume"].contains(&event.reason.as_str()));
        // Secrets and ConfigMaps were looked at directly, so a complaint about one is out of date.
        let settled =
            [": secret \"", ": configmap \"", "references non-existent", "failed to sync", "Unable to attach or mount"];
        let message =
            failures.map(|event| &event.message).filter(|it| !settled.iter().any(|sign| it.contains(sign))).min()?;
        Some(CandidateCause::new(CauseReason::VolumeNotReady, pod, message))
    }
}

fn awaits_a_pod(claim: &Value, class: &Value) -> bool {
    class["volumeBindingMode"] == "WaitForFirstConsumer" && !has_consumer(claim)
}
