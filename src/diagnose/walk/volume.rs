//! Volumes that keep a pod from starting.

use serde_json::Value;

use super::{
    TO_BE_APPLIED, TO_BE_RECONCILED, TO_COME_UP, Walk, created,
    deletion::pending_finalizers,
    object::{condition_is, is_terminating},
};
use crate::{
    api::CauseReason,
    diagnose::{
        Lead,
        candidate::{CandidateCause, because, deepest},
    },
    graph::Edge,
    health::Fields,
    projects::kubernetes::{STORAGE_CLASS, data_source, has_consumer, storage_class_of},
};

const MOST_PVCS: usize = 8;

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
            |walk| deepest([walk.inputs(pod, inputs), walk.pvcs(pod)].into_iter().flatten()),
            |walk| walk.mount_failure(pod),
        )
    }

    pub(super) fn pvcs(&mut self, pod: &Value) -> Option<CandidateCause> {
        let names = pod.items("spec.volumes").iter().filter_map(|volume| {
            let ephemeral =
                || volume.get("ephemeral").map(|_| format!("{}-{}", pod.text("metadata.name"), volume.text("name")));
            volume.at("persistentVolumeClaim.claimName").as_str().map(str::to_owned).or_else(ephemeral)
        });
        deepest(names.take(MOST_PVCS).filter_map(|name| {
            let of_pod = |detail: &str| {
                CandidateCause::new(CauseReason::VolumeNotReady, pod, format!("PersistentVolumeClaim {name} {detail}"))
                    .blaming(pod.text("metadata.namespace"), "PersistentVolumeClaim", &name)
            };
            match self.get(("v1", "PersistentVolumeClaim"), pod.text("metadata.namespace"), &name).ok()? {
                Some(pvc) => {
                    self.pvc_fault(&pvc, false).map(|it| CandidateCause { grade: it.grade, ..of_pod(&it.detail) })
                }
                None => Some(self.patiently(of_pod("does not exist"), created(pod), TO_BE_APPLIED)),
            }
        }))
    }

    pub(super) fn pvc_fault(&mut self, pvc: &Value, is_target: bool) -> Option<CandidateCause> {
        let fault = |detail: String| CandidateCause::new(CauseReason::VolumeNotReady, pvc, detail);
        let unbound = |why: &str| fault(because("is not bound", why));
        if is_terminating(pvc) {
            return Some(fault(because("is being deleted", &pending_finalizers(pvc)?.detail)));
        }
        let volume = pvc.text("spec.volumeName");
        match pvc.text("status.phase") {
            "Bound" => return None,
            "Lost" => return Some(fault(format!("has lost its volume {volume}"))),
            _ => {}
        }
        let class_name = storage_class_of(pvc);
        let (why, patience) = match self.get(STORAGE_CLASS, "", class_name) {
            _ if !volume.is_empty() => {
                let refusal = self.events(pvc).into_iter().find(|event| event.severity == "Warning");
                let words = refusal.map(|event| event.message).unwrap_or_default();
                (because(format!("it waits for PersistentVolume {volume}"), &words), TO_BE_RECONCILED)
            }
            _ if class_name.is_empty() => ("it has no StorageClass, and no volume matches it".into(), TO_BE_APPLIED),
            Ok(None) => (format!("StorageClass {class_name} does not exist"), TO_BE_APPLIED),
            Ok(Some(class)) if class["volumeBindingMode"] == "WaitForFirstConsumer" && !has_consumer(pvc) => {
                if class["provisioner"] != "kubernetes.io/no-provisioner" && !is_target {
                    return None;
                }
                let why = format!("StorageClass {class_name} binds it only when a pod that uses it is scheduled");
                (why, TO_BE_RECONCILED)
            }
            class => {
                self.leads.push(Lead::of(pvc));
                // The provisioner says only that the source is not ready.
                let source = self.edges(pvc, data_source(pvc).as_slice());
                let failure = self.events(pvc).into_iter().find(|event| event.severity == "Warning");
                match (source.filter(|it| it.is_cause() || (it.reason().is_some() && failure.is_some())), failure) {
                    (Some(source), _) => return Some(unbound(&format!("{}: {}", source.object, source.detail))),
                    (None, Some(failure)) => return Some(unbound(&failure.message)),
                    (None, None) => {}
                }
                let provisioner =
                    class.ok().flatten().map(|class| format!("it waits for provisioner {}", class.text("provisioner")));
                (provisioner.unwrap_or_default(), TO_COME_UP)
            }
        };
        // A PVC that waited for its first consumer is timed from the link's start, not from its creation.
        let was_delayed = has_consumer(pvc);
        Some(self.patiently(unbound(&why), created(pvc).max(was_delayed.then_some(self.link.started)), patience))
    }

    fn mount_failure(&mut self, pod: &Value) -> Option<CandidateCause> {
        // The kubelet makes a pod's sandbox only once its volumes are mounted.
        if condition_is(pod, "PodReadyToStartContainers", "True") || pod.text("spec.nodeName").is_empty() {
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
