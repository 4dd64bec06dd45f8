//! From a HelmRelease or a Kustomization to its source, its dependencies and what it applied, which may be the gate.

use serde_json::Value;

use super::{
    Release,
    inventory::{entries, with_helm_release},
};
use crate::{
    api::{self, CauseReason, ObjectRef, Selector},
    graph::{Deployed, Edge, ObjectQuery, Relation, Subset},
    projects::{
        Applier, Hint, Search, Step, applier_ref,
        kubernetes::{JOB, OTHER_AWAITED_KINDS, WORKLOADS, is_workload_kind},
        to_kinds,
    },
    readiness::{Condition, Conditions, Fields, generation::is_unreconciled},
};

const SOURCES: &str = "source.toolkit.fluxcd.io/v1";
/// What a Kustomization, a HelmRelease or a HelmChart may take its source from.
const SOURCE_KINDS: [&str; 5] = ["Bucket", "GitRepository", "OCIRepository", "HelmChart", "HelmRepository"];
/// Reasons for not being Ready that say that something else is not.
const WAITING: [&str; 3] = ["DependencyNotReady", "SourceNotReady", "ArtifactFailed"];
/// Reasons that say that it has not got as far as waiting for what it applies.
const NOT_APPLIED: [&str; 7] = [
    "AccessDenied",
    "BuildFailed",
    "InitFailed",
    "InvalidCELExpression",
    "PruneFailed",
    "ReconciliationFailed",
    "ValuesError",
];
/// Reasons that say that it has.
const APPLIED: [&str; 6] =
    ["HealthCheckFailed", "InstallFailed", "RollbackFailed", "RollbackSucceeded", "TestFailed", "UpgradeFailed"];

pub fn edges_of_release(release: &Value) -> Vec<Edge> {
    [applied(release), dependencies(release), source(release, true), chart(release), values(release)].concat()
}

/// Of a GitRepository, OCIRepository, HelmRepository, Bucket or HelmChart.
pub fn edges_of_source(object: &Value) -> Vec<Edge> {
    let credentials =
        ["spec.secretRef", "spec.certSecretRef"].map(|field| Edge::input(object, "Secret", object.at(field)));
    // A chart that is not found may only be missing from an index that can no longer be fetched.
    let is_awaited = reason(object) == "InvalidChartReference" || !object.at("status.artifact").is_object();
    let upstream = if object.text("kind") == "HelmChart" { source(object, is_awaited) } else { Vec::new() };
    credentials.into_iter().flatten().chain(upstream).collect()
}

pub fn steps(release: &Value, search: &Search<'_>) -> Vec<Step> {
    // Flux does not look at a new spec while it is still waiting for the workloads of the last one.
    let generation = release.number("metadata.generation");
    let is_current = ready(release).is_some_and(|it| it.json.number("observedGeneration") >= generation);
    match reason(release) {
        _ if is_unreconciled(release) && !is_current => after_applying(release, search),
        reason if APPLIED.contains(&reason) => after_applying(release, search),
        reason if WAITING.contains(&reason) || NOT_APPLIED.contains(&reason) => before_applying(release, search),
        _ => after_applying(release, search).into_iter().chain(before_applying(release, search)).collect(),
    }
}

/// A source that fails still serves its last artifact, but never the next one.
pub fn steps_to_next_version(release: &Value, search: &Search<'_>) -> Vec<Step> {
    let sources = [source(release, true), chart(release)].map(Step::follow);
    before_applying(release, search).into_iter().chain(sources).collect()
}

/// What keeps it from applying anything: its source, its dependencies or its values.
fn before_applying(release: &Value, search: &Search<'_>) -> Vec<Step> {
    // Its own word, for when what it waits for may not be seen.
    let waits = Step::Blame(Hint::IfItLasts(CauseReason::DependencyNotReady, search.own_explanation.into()));
    match reason(release) {
        "DependencyNotReady" => vec![Step::Await(dependencies(release))],
        "SourceNotReady" => vec![Step::follow(source(release, true)), Step::follow(chart(release)), waits],
        "ArtifactFailed" => vec![Step::follow(source(release, true)), Step::follow(chart(release))],
        reason if NOT_APPLIED.contains(&reason) => vec![Step::follow(values(release))],
        _ => {
            let prerequisites = [dependencies(release), source(release, false), values(release)].concat();
            vec![Step::follow(prerequisites), Step::follow(chart(release))]
        }
    }
}

fn after_applying(release: &Value, search: &Search<'_>) -> Vec<Step> {
    let detail = format!(
        "waits for InstallGate {}, which waits for it; take the gate out of it, or wait for its workloads instead",
        search.gate_name
    );
    let (reason, members) = (CauseReason::WaitsOnItself, Step::follow(applied(release)));
    let is_helm = release.text("kind") == "HelmRelease";
    match release.text("spec.waitStrategy.name") {
        _ if Release.elsewhere(release).is_some() || !may_wait_for_gate(release, search) => vec![members],
        strategy if strategy == "poller" || !is_helm => vec![Step::Blame(Hint::Fault(reason, detail))],
        // A feature gate can still make it wait as Helm 3 did, only for Kubernetes' own kinds. So this comes last.
        "" if ready(release).is_some_and(|it| !it.is("False") || it.json.text("message").contains(api::KIND)) => {
            vec![members, if_helm_4(release, Hint::IfItLasts(reason, detail))]
        }
        _ => vec![members],
    }
}

/// Flux took up Helm 4 along with inventories and `waitStrategy`.
fn if_helm_4(release: &Value, hint: Hint) -> Step {
    if release.at("status.inventory").is_object() {
        return Step::Blame(hint);
    }
    let name = Subset::Named("helmreleases.helm.toolkit.fluxcd.io".into());
    let definition = ObjectQuery::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name);
    Step::BlameIf(definition, |it| it.items("specFields").contains(&"waitStrategy".into()), hint)
}

fn may_wait_for_gate(release: &Value, search: &Search<'_>) -> bool {
    let is_gate = |entry: &ObjectRef| {
        (entry.kind.as_str(), entry.namespace.as_deref(), entry.name.as_str())
            == (api::KIND, Some(search.gate_namespace), search.gate_name)
    };
    let has_marked_it = |applier| Release.has_applied(&applier, &|key| search.gate_mark(key));
    match release.text("kind") {
        "HelmRelease" => helm_waits(release) && has_marked_it(with_helm_release(release)),
        _ if release.flag("spec.wait") => {
            has_marked_it(applier_ref(release)) || entries(release).iter().flatten().any(is_gate)
        }
        _ => health_checks(release).iter().any(is_gate),
    }
}

/// The members that it waits for. What it applies to another cluster is not here, whatever has the same name.
fn applied(release: &Value) -> Vec<Edge> {
    let (namespace, mut inventory) = (Release.target_namespace(release), entries(release).unwrap_or_default());
    let marked = |kinds: &[_], subset| to_kinds(&Relation::APPLIED, kinds, namespace, &subset);
    let of_helm = || Subset::AppliedBy(Box::new(with_helm_release(release)));
    let checks = health_checks(release);
    match release.text("kind") {
        _ if Release.elsewhere(release).is_some() => Vec::new(),
        // Helm waits for its hook Jobs in any case.
        "HelmRelease" if !helm_waits(release) => marked(&[JOB], of_helm()),
        "HelmRelease" => {
            // An inventory is as old as the last release that ended, so it only adds what the marks cannot find.
            inventory.retain(|it| it.namespace.as_deref() != Some(namespace) || !is_workload_kind(&it.kind));
            let others = Edge::to_each(&Relation::APPLIED, inventory);
            [marked(&WORKLOADS, of_helm()), marked(&OTHER_AWAITED_KINDS, of_helm()), others].concat()
        }
        _ if !release.flag("spec.wait") && !checks.is_empty() => Edge::to_each(&Relation::APPLIED, checks),
        _ if !inventory.is_empty() => Edge::to_each(&Relation::APPLIED, inventory),
        _ => {
            let label = |it| (format!("kustomize.toolkit.fluxcd.io/{it}"), release["metadata"].text(it).to_owned());
            let selector =
                Selector { match_labels: Some(["namespace", "name"].map(label).into()), match_expressions: None };
            let subset = if selector.mistake().is_none() { Subset::Labelled(selector, None) } else { Subset::Unknown };
            marked(&[&WORKLOADS[..], &[("helm.toolkit.fluxcd.io/v2", "HelmRelease")]].concat(), subset)
        }
    }
}

fn health_checks(release: &Value) -> Vec<ObjectRef> {
    let entries = release.items("spec.healthChecks").iter().map(|check| {
        let namespace = check["namespace"].as_str().unwrap_or(Release.target_namespace(release));
        let api_version = check["apiVersion"].as_str().unwrap_or("apps/v1");
        ObjectRef::new(api_version, check.text("kind"), namespace, check.text("name"))
    });
    entries.collect()
}

/// Whether it says that it waits for one of its `dependsOn`.
pub fn is_blocked(object: &Value) -> bool {
    reason(object) == "DependencyNotReady"
}

pub fn dependencies(release: &Value) -> Vec<Edge> {
    let kind = (release.text("apiVersion"), release.text("kind"));
    let entries = release.items("spec.dependsOn").iter();
    entries.map(|it| Edge::named(Relation::DependsOn, kind, namespace_of(release, it), it.text("name"))).collect()
}

/// Unless Flux says that it waits for its source, it works from the last artifact, or from the copy that it has.
fn source(user: &Value, is_awaited: bool) -> Vec<Edge> {
    let relation = if is_awaited {
        Relation::DependsOn
    } else {
        Relation::ReadsFrom { unless_set: Some("status.artifact".into()) }
    };
    let references = ["spec.sourceRef", "spec.chartRef", "spec.chart.spec.sourceRef"].map(|field| user.at(field));
    let Some(reference) = references.into_iter().find(|reference| reference.is_object()) else {
        let kinds = SOURCE_KINDS.map(|kind| (SOURCES, kind));
        return to_kinds(&relation, &kinds, user.text("metadata.namespace"), &Subset::Unknown);
    };
    vec![Edge::named(
        relation,
        (SOURCES, reference.text("kind")),
        namespace_of(user, reference),
        reference.text("name"),
    )]
}

/// To a Kustomization's source, which may have a revision that has not been taken up yet.
pub fn unapplied_source(release: &Value) -> Option<Edge> {
    let applied = release.text("status.lastAppliedRevision");
    let is_known = release.text("kind") == "Kustomization" && !applied.is_empty() && !release.flag("spec.suspend");
    let to = source(release, true).pop().map(|edge| edge.to).filter(|to| is_known && to.subset != Subset::Unknown)?;
    Some(Edge { relation: Relation::Deploys(Box::new(Deployed { revision: applied.into(), polled: None })), to })
}

/// The HelmChart that Flux makes beside a release's source knows of a wrong name or version.
fn chart(release: &Value) -> Vec<Edge> {
    let reference = release.at("spec.chart.spec.sourceRef");
    let expected = reference.is_object().then(|| (namespace_of(release, reference), ""));
    let relation = Relation::ReadsFrom { unless_set: None };
    let place = release.text("status.helmChart").split_once('/').or(expected);
    place.map(|(namespace, name)| Edge::named(relation, (SOURCES, "HelmChart"), namespace, name)).into_iter().collect()
}

fn values(release: &Value) -> Vec<Edge> {
    let lists = ["spec.valuesFrom", "spec.postBuild.substituteFrom"].into_iter().flat_map(|field| release.items(field));
    let keys = ["spec.decryption.secretRef", "spec.kubeConfig.secretRef"].map(|field| ("Secret", release.at(field)));
    let references = lists.map(|reference| (reference.text("kind"), reference)).chain(keys);
    references.filter_map(|(kind, reference)| Edge::input(release, kind, reference)).collect()
}

fn helm_waits(release: &Value) -> bool {
    let action = release["status"]["lastAttemptedReleaseAction"].as_str().unwrap_or("install");
    !release["spec"][action].flag("disableWait")
}

/// Of whichever generation.
fn ready(object: &Value) -> Option<Condition<'_>> {
    Conditions::of(&object["status"], None).get("Ready")
}

fn reason(object: &Value) -> &str {
    ready(object).map(Condition::reason).unwrap_or_default()
}

pub(super) fn namespace_of<'a>(holder: &'a Value, reference: &'a Value) -> &'a str {
    reference["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(holder.text("metadata.namespace"))
}
