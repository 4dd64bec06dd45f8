//! What a gate may come to list, beyond what its verdicts need today.

use crate::{
    api::{State, Target, is_applier},
    health,
    observe::{Need, Purpose},
};

type Kinds = &'static [(&'static str, &'static str)];

/// What a pod can be stuck on. A missing Secret is told from the pod's own status.
const OF_PODS: Kinds = &[("v1", "ConfigMap"), ("v1", "PersistentVolumeClaim"), ("v1", "Service"), ("batch/v1", "Job")];
const OF_DEPLOYMENTS: Kinds = &[("apps/v1", "ReplicaSet")];
const WORKLOADS: Kinds =
    &[("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "Job")];
/// What may be about to produce a Secret, and what those rest on.
const OF_SECRETS: Kinds = &[
    ("cert-manager.io/v1", "Certificate"),
    ("cert-manager.io/v1", "Issuer"),
    ("external-secrets.io/v1", "ExternalSecret"),
    ("external-secrets.io/v1", "SecretStore"),
];
const FLUX: &str = "source.toolkit.fluxcd.io/v1";
const SOURCES: Kinds = &[(FLUX, "Bucket"), (FLUX, "GitRepository"), (FLUX, "OCIRepository")];
const CHART_SOURCES: Kinds = &[(FLUX, "HelmChart"), (FLUX, "HelmRepository")];

fn needs(kinds: &[Kinds], namespace: Option<&str>, purpose: Purpose) -> Vec<Need> {
    kinds.concat().into_iter().map(|(api_version, kind)| Need::new(api_version, kind, namespace, purpose)).collect()
}

/// What the search for a cause lists on its way down from the objects of `need`. It leaves out what is cluster-scoped,
/// such as a pod's node, which would take a ClusterRole.
pub fn of_causes(need: &Need, target: &Target, is_namespaced: bool, applies_to: Option<&str>) -> Vec<Need> {
    let (group, kind, here) = (need.group(), need.kind.as_str(), need.namespace.as_deref());
    let at = |kinds: &[Kinds], namespace| needs(kinds, namespace, Purpose::OptionalRelation);
    if (group, kind, need.purpose) == ("", "Secret", Purpose::Target) && target.state() != State::Absent {
        return at(&[OF_SECRETS], here);
    }
    if !is_namespaced || matches!(target.state(), State::Absent | State::Exists) {
        return Vec::new();
    }
    match (group, kind) {
        ("apps", "Deployment") | ("argoproj.io", "Rollout") => at(&[OF_DEPLOYMENTS, OF_PODS], here),
        ("apps", "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") | ("", "Pod") => at(&[OF_PODS], here),
        ("", "Service") if target.state() == State::Serving || target.is_plain_service() => at(&[OF_PODS], here),
        _ if health::is_built_in((group, kind)) || group == crate::api::GROUP => Vec::new(),
        ("source.toolkit.fluxcd.io", "HelmChart") => at(&[SOURCES, CHART_SOURCES], here),
        ("source.toolkit.fluxcd.io", _) => Vec::new(),
        _ => {
            let sources: &[Kinds] = match group {
                "helm.toolkit.fluxcd.io" => &[SOURCES, CHART_SOURCES],
                "kustomize.toolkit.fluxcd.io" => &[SOURCES],
                _ => &[],
            };
            let there = applies_to.filter(|_| is_applier(group, kind)).or(here);
            [at(sources, here), at(&[WORKLOADS, OF_DEPLOYMENTS, OF_PODS], there)].concat()
        }
    }
}

/// What the cluster could not show in `found`, and a warning if that is a guess.
pub fn guessed(
    target: &Target,
    found: &[Need],
    gate_namespace: &str,
    applies_to: Option<&str>,
) -> (Vec<Need>, Option<String>) {
    let here = target.namespace_or(gate_namespace);
    let has = |purpose| found.iter().any(|need| need.purpose == purpose);
    let mut guessed = Vec::new();
    let warning = match &target.objects {
        Some(objects) if !has(Purpose::Member) => {
            let listed = objects.iter().map(|it| Need {
                name: Some(it.name.clone()),
                ..Need::new(&it.api_version, &it.kind, it.namespace.as_deref().or(here), Purpose::Member)
            });
            guessed.extend(listed);
            None
        }
        None if target.is_install() && !has(Purpose::Member) => {
            guessed = needs(&[WORKLOADS, OF_PODS], applies_to.or(here), Purpose::Member);
            Some(format!(
                "guessed that {target} has only workloads, Services and claims: run this again once it is installed"
            ))
        }
        _ if target.state() == State::Serving && !has(Purpose::Relation) => {
            guessed = Need::of_backend(here).into();
            Some(format!("guessed that the Service behind {target} is in namespace {}", here.unwrap_or(gate_namespace)))
        }
        _ => None,
    };
    // A claim that is bound today may be waiting for a consumer at the next install.
    if found.iter().chain(&guessed).any(|need| need.purpose == Purpose::Member && need.kind == "PersistentVolumeClaim")
    {
        guessed.push(Need::new("storage.k8s.io/v1", "StorageClass", None, Purpose::Relation));
    }
    (guessed, warning)
}
