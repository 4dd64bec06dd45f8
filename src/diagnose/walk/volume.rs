//! Volumes that keep a pod from starting.

use serde_json::Value;

use super::{
    Walk,
    inputs::Input,
    object::{condition, held_by_finalizers, is_terminating},
};
use crate::{
    api::CauseReason,
    diagnose::{
        candidate::{CandidateCause, because, deepest},
        query::mark,
    },
    health::Fields,
};

const MOST_CLAIMS: usize = 8;

impl Walk<'_> {
    pub(super) fn volumes(&mut self, pod: &Value) -> Option<CandidateCause> {
        // Kubernetes adds this one to every pod, and fills it itself.
        let own =
            pod.items("spec.volumes").iter().filter(|volume| !volume.text("name").starts_with("kube-api-access-"));
        let sources = own.flat_map(|volume| [volume].into_iter().chain(volume.items("projected.sources")));
        let inputs = sources
            .filter_map(|it| Input::new("Secret", &it["secret"]).or_else(|| Input::new("ConfigMap", &it["configMap"])));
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
                None => "does not exist".to_owned(),
            };
            Some(CandidateCause::new(CauseReason::VolumeNotReady, pod, format!("PersistentVolumeClaim {name} {fault}")))
        }))
    }

    pub(super) fn claim_target(&mut self, claim: &Value) -> Option<CandidateCause> {
        Some(CandidateCause::new(CauseReason::VolumeNotReady, claim, self.claim_fault(claim, true)?))
    }

    fn claim_fault(&mut self, claim: &Value, is_target: bool) -> Option<String> {
        if is_terminating(claim) {
            return Some(because("is being deleted", &held_by_finalizers(claim)?.detail));
        }
        let volume = claim.text("spec.volumeName");
        match claim.text("status.phase") {
            "Bound" => return None,
            "Lost" => return Some(format!("has lost its volume {volume}")),
            _ => {}
        }
        let class_name = claim.text("spec.storageClassName");
        let why = match self.get("storage.k8s.io/v1", "StorageClass", "", class_name) {
            _ if !volume.is_empty() => format!("it waits for PersistentVolume {volume}"),
            _ if class_name.is_empty() => "it has no StorageClass, and no volume matches it".to_owned(),
            Ok(None) => format!("StorageClass {class_name} does not exist"),
            Ok(Some(class))
                if awaits_a_pod(claim, &class)
                    && class["provisioner"] != "kubernetes.io/no-provisioner"
                    && !is_target =>
            {
                return None;
            }
            Ok(Some(class)) if awaits_a_pod(claim, &class) => {
                format!("StorageClass {class_name} binds it only when a pod that uses it is scheduled")
            }
            class => {
                let events = self.events(claim);
                let failure =
                    events.iter().find(|event| event.severity == "Warning").map(|event| event.message.clone());
                let provisioner =
                    class.ok().flatten().map(|class| format!("it waits for provisioner {}", class.text("provisioner")));
                failure.or(provisioner).unwrap_or_default()
            }
        };
        Some(because("is not bound", &why))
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
    class["volumeBindingMode"] == "WaitForFirstConsumer" && mark(claim, "volume.kubernetes.io/selected-node").is_none()
}
