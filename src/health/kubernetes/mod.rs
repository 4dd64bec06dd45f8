//! The rules for Kubernetes' own kinds.

mod batch;
mod cluster;
mod pod;
mod populated;
mod statusless;
mod workloads;

pub use pod::{is_leaving_pod, to_succeed};
pub use statusless::{STATUSLESS, StatusSchema, has_no_status};
pub use workloads::{old_pods_on_delete, wanted_pods, workload_warning};

use super::{finding::Finding, object::Object};

pub struct BuiltInRule {
    pub group: &'static str,
    pub kind: &'static str,
    pub judge: fn(Object<'_>) -> Finding,
}

const fn kind(group: &'static str, kind: &'static str, judge: fn(Object<'_>) -> Finding) -> BuiltInRule {
    BuiltInRule { group, kind, judge }
}

pub const KINDS: &[BuiltInRule] = &[
    kind("apps", "Deployment", workloads::deployment),
    kind("apps", "StatefulSet", workloads::stateful_set),
    kind("apps", "DaemonSet", workloads::daemon_set),
    kind("apps", "ReplicaSet", workloads::replica_set),
    kind("", "ReplicationController", workloads::replica_set),
    kind("batch", "Job", batch::job),
    kind("batch", "CronJob", batch::cron_job),
    kind("", "Pod", pod::pod),
    kind("", "Service", cluster::service),
    kind("networking.k8s.io", "Ingress", cluster::address),
    kind("", "PersistentVolumeClaim", cluster::claim),
    kind("", "PersistentVolume", cluster::volume),
    kind("", "ResourceQuota", cluster::quota),
    kind("", "Node", cluster::node),
    kind("", "Namespace", cluster::namespace),
    kind("apiregistration.k8s.io", "APIService", cluster::api_service),
    kind("apiextensions.k8s.io", "CustomResourceDefinition", cluster::definition),
    kind("autoscaling", "HorizontalPodAutoscaler", cluster::autoscaler),
    kind("policy", "PodDisruptionBudget", cluster::disruption_budget),
    kind("", "Secret", populated::secret),
    kind("", "Endpoints", populated::endpoints),
    kind("discovery.k8s.io", "EndpointSlice", populated::endpoint_slice),
    kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration", populated::webhook_configuration),
    kind("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", populated::webhook_configuration),
];

/// The kind that was meant, if `kind` differs from one of these only in letter case.
pub fn misspelt_kind(group: &str, kind: &str) -> Option<&'static str> {
    let meant = KINDS.iter().find(|known| known.group == group && known.kind.eq_ignore_ascii_case(kind));
    meant.map(|known| known.kind).filter(|meant| *meant != kind)
}

/// Whether it is one of Kubernetes' own kinds that this module judges.
pub fn is_built_in(group_kind: (&str, &str)) -> bool {
    find(group_kind).is_some() || has_no_status(group_kind)
}

/// The `apiVersion` and kind that were meant, if this is one of Kubernetes' own kinds in the wrong one of its groups,
/// or in the wrong letter case.
pub fn built_in_kind(group: &str, kind: &str) -> Option<(String, &'static str)> {
    let statusless = STATUSLESS.iter().flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)));
    let mut known = KINDS.iter().map(|known| (known.group, known.kind)).chain(statusless);
    let is_own_group = group == "extensions" || known.clone().any(|(known, _)| known.eq_ignore_ascii_case(group));
    let is_wrong = is_own_group && !is_built_in((group, kind));
    let (group, kind) = known.find(|(_, known)| is_wrong && known.eq_ignore_ascii_case(kind))?;
    let version = if group == "autoscaling" { "v2" } else { "v1" };
    Some((format!("{group}/{version}").trim_start_matches('/').to_owned(), kind))
}

pub fn find(group_kind: (&str, &str)) -> Option<&'static BuiltInRule> {
    KINDS.iter().find(|known| (known.group, known.kind) == group_kind)
}
