//! Where the walk begins, and what can be wrong with an object of any kind.

use serde_json::Value;

use super::{TO_BE_APPLIED, Walk, edges::in_circle, inputs::Producer, key, pod::still_running, quote::mentions};
use crate::{
    api::{self, CauseReason},
    diagnose::{
        ObjectQuery, Subset, UnmetTarget,
        candidate::{CandidateCause, Grade, Stage, because},
    },
    health::{Condition, Conditions, Fields, Pause, Verdict, Why, group_kind},
    projects::{self, kubernetes, order::Order, rules},
};

impl Walk<'_> {
    pub(super) fn target(&mut self, target: &UnmetTarget) -> Option<CandidateCause> {
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let candidate = |reason, detail: &str| target.candidate(Grade::Fault(reason), detail);
        if let Some(others) = &target.circle {
            let through = others.iter().map(|label| label.replacen('/', " ", 1)).collect::<Vec<_>>().join(", ");
            return Some(candidate(CauseReason::DependencyNotReady, &in_circle(&through)));
        }
        let since = Some(self.link.started).max(self.link.advanced);
        // Until it is a cause, the link's own message says as much.
        let absent = |walk: &mut Self, reason: CauseReason, detail: &str| {
            Some(walk.patiently(candidate(reason, detail), since, TO_BE_APPLIED)).filter(CandidateCause::is_cause)
        };
        let found = match (target.why, target.name.as_deref()) {
            (Why::Forbidden, _) => Some(candidate(CauseReason::Forbidden, &target.message)),
            (Why::Unserved, _) => {
                self.definition_of(target).or_else(|| absent(self, CauseReason::KindNotServed, &target.message))
            }
            (Why::Unreadable | Why::Unreachable, _) => self.api_service_of(target),
            // A cause that was found while the Job had pods says more.
            (Why::JobDeleted, _) if self.link.known_causes.first().is_some_and(|it| it.0 != CauseReason::NotFound) => {
                None
            }
            (Why::JobDeleted | Why::AllFinished, _) => absent(self, CauseReason::NotFound, &target.message),
            (Why::NoEndpoint, Some(name)) => {
                let service = self.get(kubernetes::SERVICE, namespace, name).ok()??;
                self.without_endpoint(&service, &target.message)
            }
            (Why::Missing, None) if target.kind.is_empty() => absent(self, CauseReason::NotFound, &target.message),
            (Why::Missing, None) => absent(self, CauseReason::NotFound, "nothing matches"),
            // It may only be outside the set.
            (Why::Missing, Some(name)) if target.is_dependency => {
                match self.get((&target.api_version, &target.kind), namespace, name).ok()? {
                    Some(dependency) => self.follow(&dependency),
                    None => absent(self, CauseReason::DependencyNotReady, &target.message)
                        .map(|missing| CandidateCause { is_missing_release: true, ..missing }),
                }
            }
            (Why::Missing, Some(name)) => {
                let is_secret = (target.api_version.as_str(), target.kind.as_str()) == ("v1", "Secret");
                match is_secret.then(|| self.producer(namespace, name)).flatten() {
                    Some(Producer { words, culprit, patience }) => {
                        let missing = candidate(CauseReason::MissingSecret, "does not exist").and(&words);
                        Some(self.patiently(CandidateCause { culprit, ..missing }, since, patience))
                    }
                    None => absent(self, CauseReason::NotFound, "does not exist"),
                }
            }
            (
                Why::Unhealthy
                | Why::Blocked
                | Why::NoRule
                | Why::StaleGeneration
                | Why::RequireUnmet
                | Why::StillPresent,
                Some(name),
            ) => self.present(target, namespace, name),
            (Why::Ready | Why::WrongCount | Why::TooManyMembers | Why::NoRoom, _) | (_, None) => None,
        };
        // The link's own message says that already.
        let found = found.filter(|it| !(it.grade == Grade::Slow(Stage::Unknown) && it.object == target.label))?;
        Some(self.with_held_back_hook(found, target))
    }

    fn present(&mut self, target: &UnmetTarget, namespace: &str, name: &str) -> Option<CandidateCause> {
        let sample =
            self.sample(&ObjectQuery::new(&target.api_version, &target.kind, namespace, Subset::Named(name.into())));
        let sample = sample.ok()?;
        let mut object: Value = sample.decode().pop()?;
        if target.ignores_generation {
            object["metadata"].as_object_mut()?.remove("generation");
            self.judgements.remove(&key(&object));
        }
        self.judgements.extend(target.own_judgement.clone().map(|judgement| (key(&object), judgement)));
        // Its TTL deletes a Job in the foreground, which is not why it failed.
        if target.kind == "Job" && target.why == Why::Unhealthy && condition_is(&object, "Failed", "True") {
            object["metadata"].as_object_mut()?.remove("deletionTimestamp");
        }
        match target.why {
            Why::StillPresent if !is_terminating(&object) => None,
            Why::RequireUnmet if !is_terminating(&object) => self.first_of(
                |walk| walk.version_blocker(&object, sample.kind_has_status),
                |walk| {
                    Some(walk.patiently(version_not_arrived(target, &object), Some(walk.link.started), TO_BE_APPLIED))
                },
            ),
            _ => {
                let beneath =
                    self.follow(&object).filter(|it| it.grade != Grade::Slow(Stage::Unknown) || !it.is_about(&object));
                self.first_of(|_| beneath, |walk| walk.unreconciled(&object, sample.kind_has_status))
                    .or_else(|| self.slow_operator(&object))
                    // Helm waits for a hook's pod to end.
                    .or_else(|| target.is_hook().then(|| still_running(&object)).flatten())
            }
        }
    }

    /// What keeps an object from taking up a new version. Never its pods, which are the old version's.
    fn version_blocker(&mut self, object: &Value, kind_has_status: bool) -> Option<CandidateCause> {
        if let Some(steps) = self.ask(object, |kind, search| kind.steps_to_next_version(object, search)) {
            return suspended(object).or_else(|| self.steps(object, &steps));
        }
        is_blank(object).then(|| self.unreconciled(object, kind_has_status)).flatten()
    }

    pub(super) fn object(&mut self, object: &Value) -> Option<CandidateCause> {
        match group_kind(object) {
            ("", "Pod") => return self.pod(object),
            (api::GROUP, api::KIND) if !is_terminating(object) => return self.gate(object),
            _ if is_terminating(object) => return self.deletion(object),
            _ if self.is_ready(object) => return self.edges(object, rules::stand_in(object).as_slice()),
            // Its own status says only that it waits.
            _ if Order::of(object).is_blocked => return self.beneath(object),
            _ => {}
        }
        let mut deeper = None;
        let beneath = |walk: &mut Self| {
            deeper = walk.beneath(object);
            deeper.clone()
        };
        let found = self.first_of(beneath, |walk| walk.quote(object))?;
        Some(match deeper.filter(|deeper| !deeper.is_about(object) && found.is_about(object)) {
            Some(deeper) => with_deeper(found, deeper),
            None => found,
        })
    }

    /// What blocks an unready object, by what its kind is known to wait for.
    fn beneath(&mut self, object: &Value) -> Option<CandidateCause> {
        match group_kind(object) {
            kind if kubernetes::has_replica_sets(kind) => self.deployment(object),
            ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("", "ReplicationController") => {
                self.pod_controller(object)
            }
            ("", "Service") | ("networking.k8s.io", "Ingress") => self.without_address(object),
            ("", "Endpoints") | ("discovery.k8s.io", "EndpointSlice") => self.endpoints(object),
            ("policy", "PodDisruptionBudget") => self.disruption_budget(object),
            ("", "PersistentVolumeClaim") => self.pvc_fault(object, !self.is_doubtful),
            ("", "Node") => {
                node_fault(object).map(|fault| CandidateCause::new(CauseReason::NodeNotReady, object, fault))
            }
            ("apiregistration.k8s.io", "APIService") => self.api_service(object),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                self.definition(object).or_else(|| self.without_ca(object))
            }
            ("admissionregistration.k8s.io", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                self.without_ca(object)
            }
            ("batch", "Job")
                if object.flag("spec.suspend")
                    && let Some(admission) = kubernetes::admission(object) =>
            {
                Some(self.queued(object, &admission))
            }
            _ if let Some(suspended) = suspended(object) => Some(suspended),
            ("batch", "Job") => self.first_of(|walk| walk.pod_controller(object), |walk| walk.deleted_pod(object)),
            _ => {
                let steps = self.ask(object, |kind, search| kind.steps(object, search));
                self.steps(object, &steps)
            }
        }
    }

    /// What the object's status says of why it is not ready.
    pub(super) fn own_explanation(&self, object: &Value) -> String {
        let current = Conditions::of(object.at("status"), object.number("metadata.generation"));
        let detailed = projects::kind(group_kind(object)).detailed_condition().and_then(|it| current.with(it, "False"));
        let unready = detailed.or(current.get("Ready").filter(|ready| !ready.is("True")));
        match unready.filter(|_| group_kind(object) != (api::GROUP, api::KIND)) {
            Some(condition) => condition.to_string(),
            None if is_blank(object) && self.verdict(object) < Verdict::Degraded => "it has no status yet".to_owned(),
            None => self.judgement(object).message,
        }
    }
}

/// An object's own error has won over a `deeper` fault that might still pass. A finalizer is told all the same, and is
/// the cause if the error names what has it.
fn with_deeper(own: CandidateCause, deeper: CandidateCause) -> CandidateCause {
    if deeper.grade != Grade::Suspect(CauseReason::FinalizerPending) {
        return own;
    }
    let is_named = |label: &String| label.split_once('/').is_some_and(|(kind, name)| mentions(&own.detail, kind, name));
    if is_named(&deeper.object) || deeper.path.iter().any(is_named) {
        return CandidateCause { grade: Grade::Lasting(CauseReason::FinalizerPending), ..deeper };
    }
    own.and(&format!("{}: {}", deeper.object, deeper.detail))
}

/// The condition of this type, even if it describes an earlier generation.
pub(super) fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    Conditions::of(object.at("status"), None).get(kind)
}

pub(super) fn condition_is(object: &Value, kind: &str, status: &str) -> bool {
    condition(object, kind).is_some_and(|it| it.is(status))
}

pub(super) fn is_terminating(object: &Value) -> bool {
    !object.at("metadata.deletionTimestamp").is_null()
}

pub(super) fn node_fault(node: &Value) -> Option<String> {
    let unready = condition(node, "Ready").filter(|ready| !ready.is("True"));
    unready.or(condition(node, "NetworkUnavailable").filter(|it| it.is("True"))).map(|fault| fault.to_string())
}

pub(super) fn suspended(object: &Value) -> Option<CandidateCause> {
    let Pause { field, word } = Pause::of(object)?;
    let detail = format!("is {word} ({field} is true), and stays as it is until resumed");
    Some(CandidateCause::new(CauseReason::Suspended, object, detail))
}

fn version_not_arrived(target: &UnmetTarget, object: &Value) -> CandidateCause {
    let mut detail = because("the version has not arrived", &target.message);
    // An applier says here how its attempt at the new version is going.
    let is_applier = projects::applier(group_kind(object)).is_some();
    if let Some(unready) = condition(object, "Ready").filter(|ready| is_applier && !ready.is("True")) {
        detail = format!("{detail}; {unready}");
    }
    CandidateCause::new(CauseReason::VersionNotArrived, object, detail)
}

/// The API server fills in zero counts where no controller has written.
pub(super) fn is_blank(object: &Value) -> bool {
    let status = object.at("status");
    status.is_null() || status.as_object().is_some_and(|fields| fields.values().all(|value| value == 0))
}
