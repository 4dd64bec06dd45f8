//! A pod that may wait for something which comes only once that pod is ready. Its spec or its release shows the circle,
//! and only its program knows whether it is in it, so these are added to what was found and are never causes alone.

use serde_json::Value;

use super::{Container, Walk, quote::mentions};
use crate::{
    api::{CauseReason, ObjectRef},
    diagnose::{
        UnmetTarget,
        candidate::{CandidateCause, mention},
    },
    health::Fields,
    projects::kubernetes::SERVICE,
};

/// Words of the scheduler and of the volume controllers, and what they say that another pod has.
const TAKEN: [(&str, &str); 4] = [
    ("Multi-Attach", "the volume"),
    ("ReadWriteOncePod", "the volume"),
    ("free ports", "the host port"),
    ("anti-affinity", "its place"),
];

impl Walk<'_> {
    /// Under `--wait`, Helm runs the hooks that follow an apply only once the members are ready.
    pub(super) fn with_held_back_hook(&mut self, found: CandidateCause, target: &UnmetTarget) -> CandidateCause {
        let Some(hooks) = target.hooks.as_ref().filter(|_| !target.is_hook()) else { return found };
        let words = |hook: &ObjectRef| {
            format!(
                "under --wait, Helm runs the {} hook {} {} only once this is ready",
                hooks.event, hook.kind, hook.name
            )
        };
        if let Some(hook) = hooks.held_back.iter().find(|hook| mentions(&found.detail, &hook.kind, &hook.name)) {
            return found.and(&format!("{}, so the two wait for each other", words(hook)));
        }
        // A hook that runs is likelier to be needed than its ServiceAccount.
        let hook = hooks.held_back.iter().min_by_key(|hook| !["Job", "Pod"].contains(&hook.kind.as_str()));
        let lacks_input = matches!(found.reason(), Some(CauseReason::MissingSecret | CauseReason::MissingConfigMap));
        match hook.filter(|_| self.may_be_waiting(&found) || lacks_input) {
            Some(hook) => found.and(&format!("{}: if it needs that hook, the two wait for each other", words(hook))),
            None => found,
        }
    }

    /// A rolling update keeps the old pod until the new one is ready.
    pub(super) fn with_old_pod(&mut self, found: CandidateCause, deployment: &Value) -> CandidateCause {
        let keeps_old_pods = deployment.text("spec.strategy.type") != "Recreate"
            && deployment.count("status.replicas") > deployment.count("status.updatedReplicas")
            && deployment.count("status.readyReplicas") > 0;
        // A new node would make room for both.
        if !keeps_old_pods || found.is_scaling_up || !is_of_own_pod(&found) {
            return found;
        }
        if let Some((_, taken)) = TAKEN.iter().find(|(sign, _)| found.detail.contains(sign)) {
            return found.and(&format!(
                "the old pod keeps {taken} until this one is ready: set strategy Recreate, or maxUnavailable"
            ));
        }
        let is_running = found.log.as_ref().is_some_and(|log| log.due().is_some());
        match shared_with_old_pod(deployment.at("spec.template"), is_running).filter(|_| self.may_be_waiting(&found)) {
            Some(shared) => found.and(&format!(
                "the old pod keeps {shared} until this one is ready: if they cannot share it, set strategy Recreate"
            )),
            None => found,
        }
    }

    /// The members of a StatefulSet may each be ready only once they have found the others.
    pub(super) fn with_peers(&mut self, found: CandidateCause, set: &Value) -> CandidateCause {
        let wanted = set.number("spec.replicas").unwrap_or(1);
        if wanted < 2 || !self.may_be_waiting(&found) || !is_of_own_pod(&found) {
            return found;
        }
        if set.text("spec.podManagementPolicy") != "Parallel" && set.count("status.replicas") < wanted {
            return found.and(&format!(
                "{} creates the rest of its {wanted} pods only once this one is ready: if it waits for its peers, set \
                 podManagementPolicy: Parallel",
                mention(set)
            ));
        }
        if set.count("status.readyReplicas") > 0 {
            return found;
        }
        match self.get(SERVICE, set.text("metadata.namespace"), set.text("spec.serviceName")) {
            Ok(Some(service)) if !service.flag("spec.publishNotReadyAddresses") => found.and(&format!(
                "{} gives DNS names only to ready pods: if it waits for its peers, set publishNotReadyAddresses",
                mention(&service)
            )),
            _ => found,
        }
    }

    /// Its program has given up, or has run for longer than most take to start.
    fn may_be_waiting(&mut self, found: &CandidateCause) -> bool {
        let is_programs_doing = found.is_of_pod() && found.reason() != Some(&CauseReason::OutOfMemory);
        let Some(log) = found.log.as_ref().filter(|_| is_programs_doing) else { return false };
        let due = log.due().filter(|due| *due > self.now && !self.has_failed);
        due.inspect(|due| self.recheck_at(*due)).is_none()
    }
}

/// What two pods of one template may not be able to use at once. No program exits for want of a lease.
fn shared_with_old_pod(template: &Value, is_running: bool) -> Option<String> {
    let containers = || Container::all(template).map(|container| container.spec);
    let is_written = |volume: &&Value| {
        let mut mounts = containers().flat_map(|container| container.items("volumeMounts"));
        mounts.any(|mount| mount["name"] == volume["name"] && !mount.flag("readOnly"))
    };
    let volume = template.items("spec.volumes").iter().filter(is_written).find_map(|volume| {
        let claim = volume["persistentVolumeClaim"]["claimName"].as_str().map(|it| format!("PVC {it}"));
        claim.or_else(|| Some(format!("host path {}", volume["hostPath"]["path"].as_str()?)))
    });
    let settings = containers().flat_map(|container| {
        let arguments = container.items("command").iter().chain(container.items("args")).filter_map(Value::as_str);
        let variables = container.items("env").iter().map(|it| format!("{}={}", it.text("name"), it.text("value")));
        arguments.map(str::to_owned).chain(variables)
    });
    let is_on = |setting: &str| !setting.contains('=') || setting.ends_with("=true");
    let elects = is_running && settings.map(|it| it.to_lowercase()).any(|it| it.contains("leader") && is_on(&it));
    let lease = elects.then(|| "the leader's lease".to_owned());
    volume.or(lease).or(template.flag("spec.hostNetwork").then(|| "its ports on the host".to_owned()))
}

/// It is not of another pod, which one of the workload's needs.
fn is_of_own_pod(found: &CandidateCause) -> bool {
    found.is_of_pod() && found.path.iter().filter(|step| step.starts_with("Pod/")).count() == 1
}
