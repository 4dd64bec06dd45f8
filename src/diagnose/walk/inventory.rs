//! What a HelmRelease or a Kustomization applied and now waits for, which may be this very gate.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    TO_BE_RECONCILED, Walk,
    object::condition,
    owned::{OTHERS, WORKLOADS},
    quote::unready_since,
};
use crate::{
    api::{self, CauseReason, ObjectRef, Selector, limits},
    diagnose::{
        EvidenceQuery, Subset,
        candidate::{CandidateCause, deepest},
        query::Release,
    },
    health::{Fields, Verdict, has_no_status, inventory},
};

const KUSTOMIZE_MARKS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name"];
const MOST_LISTS: usize = 24;
const MOST_FOLLOWED: usize = 6;

impl<'a> Walk<'a> {
    pub(super) fn applied(&mut self, release: &Value) -> Option<CandidateCause> {
        // What it applies to another cluster is not here, whatever has the same name.
        if release.at("spec.kubeConfig").is_object() {
            return None;
        }
        let detail = format!(
            "waits for InstallGate {}, which waits for it; take the gate out of it, or wait for its workloads instead",
            self.link.gate_name
        );
        let waits_on_itself = CandidateCause::new(CauseReason::WaitsOnItself, release, detail);
        if release.text("kind") == "Kustomization" {
            return if self.checks_this_gate(release) {
                Some(waits_on_itself)
            } else {
                self.members(release, &of_kustomization(release))
            };
        }
        let has_this_gate = helm_waits(release) && helm_release(release).holds(|key| self.own_mark(key));
        match release.text("spec.waitStrategy.name") {
            "poller" if has_this_gate => Some(waits_on_itself),
            // A feature gate can still make it wait as Helm 3 did, so that is claimed only if nothing else holds it.
            "" if has_this_gate => self.first_of(
                |walk| walk.members(release, &of_helm_release(release)),
                |walk| {
                    let is_waiting = condition(release, "Ready")
                        .is_some_and(|it| !it.is("False") || it.json.text("message").contains(api::KIND));
                    (is_waiting && walk.waits_for_any_kind(release))
                        .then(|| walk.patiently(waits_on_itself, Some(walk.link.started), TO_BE_RECONCILED))
                },
            ),
            _ => self.members(release, &of_helm_release(release)),
        }
    }

    /// Workloads come first, since they are what most installs wait for.
    pub(super) fn members(&mut self, applier: &Value, queries: &[EvidenceQuery]) -> Option<CandidateCause> {
        let (workloads, others): (Vec<_>, Vec<_>) =
            queries.iter().take(MOST_LISTS).partition(|query| is_workload(&query.kind));
        let before = self.unanswered;
        let of_workloads = self.members_in(applier, &workloads);
        if self.unanswered > before || of_workloads.as_ref().is_some_and(CandidateCause::is_cause) {
            return of_workloads;
        }
        deepest(of_workloads.into_iter().chain(self.members_in(applier, &others)))
    }

    fn members_in(&mut self, applier: &Value, queries: &[&EvidenceQuery]) -> Option<CandidateCause> {
        let (mut members, mut candidates) = (Vec::<Value>::new(), Vec::new());
        for query in queries {
            let Ok(sample) = self.sample(query) else { continue };
            members.extend(sample.decode());
            // A Job's TTL may have removed it.
            if let Some(name) = sample.missing.as_ref().filter(|_| query.kind != "Job") {
                let at = (query.namespace.as_deref().unwrap_or_default(), name.as_str());
                let missing = self.missing(applier, &query.kind, at);
                candidates.push(self.patiently(missing, unready_since(applier), TO_BE_RECONCILED));
            }
        }
        let link = self.link;
        let is_this_gate = |it: &Value| {
            (it.text("kind"), it.text("metadata.namespace"), it.text("metadata.name"))
                == (api::KIND, &link.gate_namespace, &link.gate_name)
        };
        members.retain(|member| !self.is_ready(member) && !is_this_gate(member));
        members.sort_by_cached_key(|member| Reverse(self.verdict(member)));
        for member in members.iter().take(MOST_FOLLOWED) {
            // One that is merely on its way is no cause.
            let is_stuck = matches!(self.verdict(member), Verdict::Degraded | Verdict::Failed);
            candidates.extend(if is_stuck { self.needed(applier, member) } else { self.follow(member) });
        }
        deepest(candidates)
    }

    fn own_mark(&self, key: &str) -> Option<&'a str> {
        self.link.owner_marks.iter().find(|(it, _)| it == key).map(|(_, value)| value.as_str())
    }

    /// Helm 3 waits only for Kubernetes' own kinds. Flux took up Helm 4 along with inventories and `waitStrategy`.
    fn waits_for_any_kind(&mut self, release: &Value) -> bool {
        release.at("status.inventory").is_object()
            || self
                .get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "helmreleases.helm.toolkit.fluxcd.io")
                .is_ok_and(|found| found.is_some_and(|it| it.items("specFields").contains(&"waitStrategy".into())))
    }

    fn checks_this_gate(&self, kustomization: &Value) -> bool {
        let link = self.link;
        let is_gate = |entry: &ObjectRef| {
            (entry.kind.as_str(), entry.namespace.as_ref(), &entry.name)
                == (api::KIND, Some(&link.gate_namespace), &link.gate_name)
        };
        let has_applied_it = KUSTOMIZE_MARKS.map(|key| self.own_mark(key)) == identity(kustomization).map(Some)
            || inventory(kustomization).iter().any(is_gate);
        if kustomization.flag("spec.wait") { has_applied_it } else { health_checks(kustomization).iter().any(is_gate) }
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
    // Flux shortens what Helm would refuse.
    if helm_name.len() > limits::RELEASE_NAME_CHARS {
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
    others.retain(|entry| entry.namespace.as_deref() != Some(target_namespace(release)) || !is_workload(&entry.kind));
    WORKLOADS.iter().chain(&OTHERS).map(marked).chain(by_name(others)).collect()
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

/// One read for each kind and namespace. Those that can only be missing come last.
pub(super) fn by_name(entries: Vec<ObjectRef>) -> Vec<EvidenceQuery> {
    let mut groups: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for ObjectRef { api_version, kind, namespace, name, .. } in entries {
        // Listing every definition would take megabytes.
        if kind == "CustomResourceDefinition" {
            continue;
        }
        let order = (!is_workload(&kind), has_no_status((api::group_of(&api_version), &kind)) || kind == "Secret");
        groups.entry((order, api_version, kind, namespace)).or_default().insert(name);
    }
    let queries = groups.into_iter().map(|((_, api_version, kind, namespace), names)| {
        let only = names.first().filter(|_| names.len() == 1).cloned();
        EvidenceQuery::new(
            &api_version,
            &kind,
            &namespace.unwrap_or_default(),
            only.map_or(Subset::Among(names), Subset::Named),
        )
    });
    queries.collect()
}

fn inventory(release: &Value) -> Vec<ObjectRef> {
    inventory::of_flux(release).unwrap_or_default()
}

fn health_checks(release: &Value) -> Vec<ObjectRef> {
    let entries = release.items("spec.healthChecks").iter().map(|check| {
        let namespace = check["namespace"].as_str().unwrap_or(target_namespace(release));
        ObjectRef::new(
            check["apiVersion"].as_str().unwrap_or("apps/v1"),
            check.text("kind"),
            namespace,
            check.text("name"),
        )
    });
    entries.collect()
}
