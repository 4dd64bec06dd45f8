//! Kubernetes' own kinds.
//!
//! `KINDS` gives each its rule, from the file for its family. Those in `statusless` are ready once they exist. `edges`
//! has what they lead to, `uptime` how long a young container must run before it counts, and `unprovided` what a member
//! may never get.

mod batch;
mod cluster;
mod edges;
mod pod;
mod populated;
mod statusless;
mod unprovided;
pub mod uptime;
mod workloads;

pub use edges::*;
pub use pod::{is_leaving_pod, post_start_output, to_succeed, waiting_message};
pub use populated::{CaInjector, is_ready_endpoint};
pub use statusless::{STATUSLESS, StatusSchema, has_no_status};
pub use unprovided::ingress_class;
pub use workloads::{old_pods_on_delete, updates_on_delete, wanted_pods, workload_warning};

use super::Kind;
use crate::{
    api,
    readiness::{Finding, Object},
};

pub(super) fn kind(group: &str, kind: &str) -> Option<&'static dyn Kind> {
    let is_own = !group.contains('.') || is_built_in((group, kind)) || has_replica_sets((group, kind));
    // A gate owns nothing either.
    (is_own || group == api::GROUP).then_some(&BuiltIn)
}

pub struct BuiltInRule {
    pub group: &'static str,
    pub kind: &'static str,
    pub judge: fn(Object<'_>) -> Finding,
}

const fn rule(group: &'static str, kind: &'static str, judge: fn(Object<'_>) -> Finding) -> BuiltInRule {
    BuiltInRule { group, kind, judge }
}

pub const KINDS: &[BuiltInRule] = &[
    rule("apps", "Deployment", workloads::deployment),
    rule("apps", "StatefulSet", workloads::stateful_set),
    rule("apps", "DaemonSet", workloads::daemon_set),
    rule("apps", "ReplicaSet", workloads::replica_set),
    rule("", "ReplicationController", workloads::replica_set),
    rule("batch", "Job", batch::job),
    rule("batch", "CronJob", batch::cron_job),
    rule("", "Pod", pod::pod),
    rule("", "Service", cluster::service),
    rule("networking.k8s.io", "Ingress", cluster::address),
    rule("", "PersistentVolumeClaim", cluster::pvc),
    rule("", "PersistentVolume", cluster::volume),
    rule("resource.k8s.io", "ResourceClaim", cluster::resource_claim),
    rule("", "ResourceQuota", cluster::quota),
    rule("", "Node", cluster::node),
    rule("", "Namespace", cluster::namespace),
    rule("apiregistration.k8s.io", "APIService", cluster::api_service),
    rule("apiextensions.k8s.io", "CustomResourceDefinition", cluster::definition),
    rule("autoscaling", "HorizontalPodAutoscaler", cluster::autoscaler),
    rule("policy", "PodDisruptionBudget", cluster::disruption_budget),
    rule("", "Secret", populated::secret),
    rule("", "Endpoints", populated::endpoints),
    rule("discovery.k8s.io", "EndpointSlice", populated::endpoint_slice),
    rule("admissionregistration.k8s.io", "MutatingWebhookConfiguration", populated::webhook_configuration),
    rule("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", populated::webhook_configuration),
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
