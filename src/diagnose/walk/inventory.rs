//! What a HelmRelease or Kustomization applied and now waits for, which may be this very gate.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Walk;
use crate::{
    api::{self, CauseReason, Selector},
    diagnose::{
        EvidenceQuery, Sample, Subset,
        candidate::{CandidateCause, deepest},
        query::Release,
    },
    health::{Fields, Verdict},
};

const WORKLOADS: [(&str, &str); 4] =
    [("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "Job")];
/// Beside workloads, the kinds of an inventory that the walk can say something about.
const FOLLOWED: [&str; 7] =
    ["HelmRelease", "Kustomization", "Rollout", "Pod", "PersistentVolumeClaim", "Certificate", "ExternalSecret"];
const KUSTOMIZE_MARKS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name"];
const MOST_LISTS: usize = 12;
const MOST_FOLLOWED: usize = 6;
/// Helm's limit, past which Flux shortens a release's name.
const RELEASE_NAME_CHARS: usize = 53;

/// An object by name.
struct InventoryEntry<'a> {
    api_version: String,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl Walk<'_> {
    pub(super) fn applied(&mut self, release: &Value) -> Option<CandidateCause> {
        // What it applies to another cluster is not here, whatever has the same name.
        if release.at("spec.kubeConfig").is_object() {
            return None;
        }
        if self.waits_for_this_gate(release) {
            let detail = format!(
                "waits for InstallGate {}, which waits for it; take the gate out of it, or wait for its workloads instead",
                self.link.gate_name
            );
            return Some(CandidateCause::new(CauseReason::WaitsOnItself, release, detail));
        }
        let queries =
            if release.text("kind") == "HelmRelease" { of_helm_release(release) } else { of_kustomization(release) };
        let samples: Vec<_> = queries.iter().take(MOST_LISTS).filter_map(|query| self.sample(query).ok()).collect();
        let mut members: Vec<Value> = samples.into_iter().flat_map(Sample::decode).collect();
        members.retain(|member| !self.is_ready(member));
        deepest(members.iter().take(MOST_FOLLOWED).filter_map(|member| {
            // One that is merely on its way is no cause.
            let is_stuck = matches!(self.verdict(member), Verdict::Degraded | Verdict::Failed);
            if is_stuck { self.needed(release, member) } else { self.follow(member) }
        }))
    }

    fn waits_for_this_gate(&self, release: &Value) -> bool {
        let link = self.link;
        let mark = |key: &str| link.owner_marks.iter().find(|(it, _)| it == key).map(|(_, value)| value.as_str());
        if release.text("kind") == "HelmRelease" {
            let reads_any_kind = release.text("spec.waitStrategy.name") != "legacy";
            return helm_waits(release) && reads_any_kind && helm_release(release).holds(mark);
        }
        let is_gate = |entry: &InventoryEntry<'_>| {
            (entry.kind, entry.namespace, entry.name) == (api::KIND, &link.gate_namespace, &link.gate_name)
        };
        let has_applied_it =
            KUSTOMIZE_MARKS.map(mark) == identity(release).map(Some) || inventory(release).iter().any(is_gate);
        if release.flag("spec.wait") { has_applied_it } else { health_checks(release).iter().any(is_gate) }
    }
}

fn identity(release: &Value) -> [&str; 2] {
    [release.text("metadata.namespace"), release.text("metadata.name")]
}

fn target_namespace(release: &Value) -> &str {
    release["spec"]["targetNamespace"].as_str().unwrap_or(release.text("metadata.namespace"))
}

fn helm_waits(release: &Value) -> bool {
    let action = release["status"]["lastAttemptedReleaseAction"].as_str().unwrap_or("install");
    !release["spec"][action].flag("disableWait")
}

fn helm_release(release: &Value) -> Release {
    let [namespace, name] = identity(release);
    let mut helm_name = match (release.text("spec.releaseName"), release.text("spec.targetNamespace")) {
        ("", "") => name.to_owned(),
        ("", target) => format!("{target}-{name}"),
        (given, _) => given.to_owned(),
    };
    if helm_name.len() > RELEASE_NAME_CHARS {
        let hash = Sha256::digest(&helm_name).iter().take(6).fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        helm_name = format!("{helm_name:.40}-{hash:012x}");
    }
    Release { flux: (namespace.into(), name.into()), helm: (target_namespace(release).into(), helm_name) }
}

fn of_helm_release(release: &Value) -> Vec<EvidenceQuery> {
    let marked = |(api_version, kind): &(&str, &str)| {
        EvidenceQuery::new(api_version, kind, target_namespace(release), Subset::Released(helm_release(release)))
    };
    // Helm waits for its hook Jobs in any case.
    if !helm_waits(release) {
        return WORKLOADS.iter().filter(|(_, kind)| *kind == "Job").map(marked).collect();
    }
    // An inventory is as old as the last release that ended, so it only adds what the marks cannot find.
    let mut others = inventory(release);
    others.retain(|entry| entry.namespace != target_namespace(release) || !is_workload(entry.kind));
    WORKLOADS.iter().map(marked).chain(by_name(others)).collect()
}

fn of_kustomization(release: &Value) -> Vec<EvidenceQuery> {
    let (checks, inventory) = (health_checks(release), inventory(release));
    if !release.flag("spec.wait") && !checks.is_empty() {
        return by_name(checks);
    }
    if !inventory.is_empty() {
        return by_name(inventory);
    }
    let labels = KUSTOMIZE_MARKS.into_iter().zip(identity(release)).map(|(key, value)| (key.into(), value.into()));
    let selector = Selector { match_labels: Some(labels.collect()), match_expressions: None };
    let kinds = WORKLOADS
        .iter()
        .chain(&[("helm.toolkit.fluxcd.io/v2", "HelmRelease")])
        .filter(|_| selector.mistake().is_none());
    kinds
        .map(|(api_version, kind)| {
            EvidenceQuery::new(api_version, kind, target_namespace(release), Subset::Labelled(selector.clone(), None))
        })
        .collect()
}

fn is_workload(kind: &str) -> bool {
    WORKLOADS.iter().any(|(_, workload)| *workload == kind)
}

/// One read for each kind and namespace.
fn by_name(entries: Vec<InventoryEntry<'_>>) -> Vec<EvidenceQuery> {
    let mut groups: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for InventoryEntry { api_version, kind, namespace, name } in entries {
        groups.entry((!is_workload(kind), api_version, kind, namespace)).or_default().insert(name.into());
    }
    let queries = groups.into_iter().map(|((_, api_version, kind, namespace), names)| {
        let only = names.first().filter(|_| names.len() == 1).cloned();
        EvidenceQuery::new(&api_version, kind, namespace, only.map_or(Subset::Among(names), Subset::Named))
    });
    queries.collect()
}

/// Flux writes each as `namespace_name_group_kind`.
fn inventory(release: &Value) -> Vec<InventoryEntry<'_>> {
    let entries = release.items("status.inventory.entries").iter().filter_map(|entry| {
        let (namespace, rest) = entry.text("id").split_once('_')?;
        let mut parts = rest.rsplitn(3, '_');
        let (kind, group, name) = (parts.next()?, parts.next()?, parts.next()?);
        let api_version = format!("{group}/{}", entry.text("v")).trim_start_matches('/').to_owned();
        let is_followed = is_workload(kind) || FOLLOWED.contains(&kind) || kind == api::KIND;
        is_followed.then_some(InventoryEntry { api_version, kind, namespace, name })
    });
    entries.collect()
}

fn health_checks(release: &Value) -> Vec<InventoryEntry<'_>> {
    let entries = release.items("spec.healthChecks").iter().map(|check| InventoryEntry {
        api_version: check["apiVersion"].as_str().unwrap_or("apps/v1").to_owned(),
        kind: check.text("kind"),
        namespace: check["namespace"].as_str().unwrap_or(target_namespace(release)),
        name: check.text("name"),
    });
    entries.collect()
}
