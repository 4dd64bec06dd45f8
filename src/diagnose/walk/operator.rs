//! An object that no controller has acted on, and the operator that probably should have.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Container, TO_BE_RECONCILED, Walk, created,
    object::{is_blank, is_terminating},
};
use crate::{
    api::{CauseReason, ObjectRef},
    diagnose::{
        ContainerLog, Subset,
        candidate::{CandidateCause, Grade, Stage, deepest, mention},
        query::is_named_like_operator,
    },
    graph::PodOwner,
    health::{Fields, group_kind, is_built_in},
    projects::rules::has_rule,
    readiness::{generation::is_unreconciled, label_or_annotation},
};

/// Labels of API groups that say nothing of whose they are.
const COMMON_LABELS: [&str; 6] = ["k8s", "x-k8s", "apps", "core", "toolkit", "operator"];

impl Walk<'_> {
    pub(super) fn unreconciled(&mut self, object: &Value, kind_has_status: bool) -> Option<CandidateCause> {
        let (what, since) = match object.number("metadata.generation") {
            _ if self.is_ready(object) => return None,
            // When a later generation was made is not recorded.
            Some(generation) if is_unreconciled(object) => {
                (format!("generation {generation}"), created(object).max((generation > 1).then_some(self.link.started)))
            }
            _ if kind_has_status && is_blank(object) => ("it".to_owned(), created(object)),
            _ => return None,
        };
        self.untouched(object, &what, since)
    }

    /// No controller has acted on `what`, which is the object or one of its generations.
    pub(super) fn untouched(&mut self, object: &Value, what: &str, since: Option<Timestamp>) -> Option<CandidateCause> {
        let before = self.unanswered;
        let words = operator_words(object);
        let is_its_own = |it: &Value| is_named_like_operator(it.text("metadata.name"), &words);
        let operators = match self.named_operator(object).filter(is_its_own) {
            Some(named) if is_running(&named) => vec![named],
            _ => self.operators(object, words),
        };
        let broken = self.broken_operator(object, &operators, since);
        if self.unanswered > before {
            return broken;
        }
        self.first_of(
            |_| broken,
            |walk| {
                let detail = format!("no controller has acted on {what} yet");
                let found = CandidateCause::new(CauseReason::NotReconciled, object, detail);
                let is_overdue = since.is_none_or(|since| walk.now.duration_since(since) >= TO_BE_RECONCILED);
                let found = match walk.with_running_operator(&found, object, operators) {
                    Some(found) => found,
                    None if is_overdue => found.and("check that its controller is running"),
                    None => found,
                };
                Some(walk.patiently(found, since, TO_BE_RECONCILED))
            },
        )
    }

    /// For a custom resource with nothing stuck beneath it, whose operator the gate names.
    pub(super) fn slow_operator(&mut self, object: &Value) -> Option<CandidateCause> {
        if self.is_ready(object) || operator_words(object).is_empty() {
            return None;
        }
        let slow = CandidateCause::slow(Stage::Running, object, self.own_explanation(object));
        self.with_running_operator(&slow, object, Vec::new())
    }

    /// Adds the log of its likely operator: a workload that the gate names, or else one of `guesses`.
    fn with_running_operator(
        &mut self,
        found: &CandidateCause,
        object: &Value,
        guesses: Vec<Value>,
    ) -> Option<CandidateCause> {
        let named = self.named_operator(object).filter(is_running);
        let is_named = named.is_some();
        let operator = named.into_iter().chain(guesses).find(is_running)?;
        let is_of_release = self.link.unmet.iter().any(|it| it.is_of_release && found.object == it.label);
        let is_member = is_of_release && helm_release(object).is_some_and(|it| Some(it) == helm_release(&operator));

        let pods = self.selected_pods(&operator).unwrap_or_default();
        let pod = pods.iter().find(|pod| PodOwner::of(&operator).owns(pod) && !is_terminating(pod));
        let log = pod.and_then(main_container).map(|it| ContainerLog::of_operator(it, !is_named && !is_member));
        Some(CandidateCause {
            log,
            ..found.clone().and(&format!("{} runs, and may be its controller", mention(&operator)))
        })
    }

    /// One that is named after the kind is preferred. For a kind that is not well known, the last operator will do.
    fn named_operator(&mut self, object: &Value) -> Option<Value> {
        let (workloads, words) = (&self.link.workloads, operator_words(object));
        let related = workloads.iter().find(|it| is_named_like_operator(&it.name, &words));
        let is_operator = |name: &str| name.contains("operator") || name.ends_with("controller-manager");
        let is_unknown = !words.is_empty() && !has_rule(group_kind(object));
        let ObjectRef { api_version, kind, namespace, name, .. } =
            related.or_else(|| workloads.iter().rfind(|it| is_unknown && is_operator(&it.name)))?;
        self.get((api_version, kind), namespace.as_deref()?, name).ok()?
    }

    /// Nothing ties an operator to its kinds, so it is known by the `words` in its name.
    pub(super) fn operators(&mut self, object: &Value, words: Vec<String>) -> Vec<Value> {
        if words.is_empty() {
            return Vec::new();
        }
        let (subset, mut workloads) = (Subset::Operators(words), Vec::new());
        for kind in ["Deployment", "StatefulSet"] {
            let everywhere = self.list(("apps/v1", kind), "", subset.clone());
            let near = object["metadata"]["namespace"].as_str().unwrap_or(&self.link.gate_namespace).to_owned();
            workloads.extend(
                everywhere.or_else(|_| self.list(("apps/v1", kind), &near, subset.clone())).unwrap_or_default(),
            );
        }
        workloads
    }

    /// It is only a likely cause.
    pub(super) fn broken_operator(
        &mut self,
        object: &Value,
        workloads: &[Value],
        since: Option<Timestamp>,
    ) -> Option<CandidateCause> {
        let fault = deepest(workloads.iter().filter_map(|workload| {
            if workload.number("spec.replicas") == Some(0) {
                return Some(CandidateCause::new(CauseReason::ControllerDown, workload, "is scaled to zero"));
            }
            // One replica is enough to do the work.
            (!is_running(workload)).then(|| self.follow_guess(workload)).flatten()
        }))?;
        let fault = fault
            .and(&format!("this is likely, but not proven, to be why no controller has acted on {}", mention(object)));
        let down =
            fault.is_cause().then_some(CandidateCause { grade: Grade::Fault(CauseReason::ControllerDown), ..fault })?;
        // If another match is running, that may be the operator, and the broken one a dashboard or an old copy.
        let has_running = workloads.iter().any(is_running);
        Some(if has_running { self.patiently(down, since, TO_BE_RECONCILED) } else { down })
    }
}

/// What the name of an object's operator may have in it. Empty for Kubernetes' own kinds.
fn operator_words(object: &Value) -> Vec<String> {
    let (group, kind) = group_kind(object);
    let Some((owner, _top_level)) = group.rsplit_once('.').filter(|_| !is_built_in((group, kind))) else {
        return Vec::new();
    };
    let labels = owner.split('.').filter(|label| label.len() > 2 && !COMMON_LABELS.contains(label));
    labels.map(str::to_owned).chain([kind.to_lowercase()]).collect()
}

fn is_running(workload: &Value) -> bool {
    workload.count("status.readyReplicas") > 0
}

fn helm_release(member: &Value) -> Option<(&str, &str)> {
    let mark = |key| label_or_annotation(member, key);
    mark("meta.helm.sh/release-namespace").zip(mark("meta.helm.sh/release-name"))
}

/// The one whose log kubectl shows, unless that is a proxy in front of the program.
fn main_container(pod: &Value) -> Option<Container<'_>> {
    let default = label_or_annotation(pod, "kubectl.kubernetes.io/default-container");
    let running = Container::all(pod).filter(|it| !it.is_init && it.is_running());
    running.min_by_key(|it| (Some(it.name()) != default, it.name().ends_with("proxy")))
}
