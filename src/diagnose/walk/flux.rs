//! From a HelmRelease or Kustomization to its source, its dependencies and what it applied.

use serde_json::Value;

use super::{TO_BE_RECONCILED, Walk, inputs::Input, object::condition, quote::unready_since};
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, deepest},
    health::{Condition, Fields, group_kind, is_unreconciled},
};

const SOURCES: &str = "source.toolkit.fluxcd.io/v1";
const MOST_DEPENDENCIES: usize = 12;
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

impl Walk<'_> {
    pub(super) fn release(&mut self, release: &Value) -> Option<CandidateCause> {
        // Flux does not look at a new spec while it is still waiting for the workloads of the last one.
        let ready = condition(release, "Ready");
        let is_current =
            ready.is_some_and(|it| it.json.number("observedGeneration") >= release.number("metadata.generation"));
        if is_unreconciled(release) && !is_current {
            return self.applied(release);
        }
        match ready.map(Condition::reason).unwrap_or_default() {
            reason if WAITING.contains(&reason) || NOT_APPLIED.contains(&reason) => self.before_applying(release),
            reason if APPLIED.contains(&reason) => self.applied(release),
            reason => self.first_of(|walk| walk.applied(release), |walk| walk.prerequisites(release, reason)),
        }
    }

    /// A source that fails still serves its last artifact, but never the next one.
    pub(super) fn before_next_version(&mut self, release: &Value) -> Option<CandidateCause> {
        self.first_of(|walk| walk.before_applying(release), |walk| walk.source_of(release, true))
    }

    /// What keeps it from applying anything: its source, its dependencies or its values.
    fn before_applying(&mut self, release: &Value) -> Option<CandidateCause> {
        match condition(release, "Ready").map(Condition::reason).unwrap_or_default() {
            reason if WAITING.contains(&reason) => {
                self.first_of(|walk| walk.prerequisites(release, reason), |walk| walk.is_kept_from(release, reason))
            }
            reason if NOT_APPLIED.contains(&reason) => self.values(release),
            reason => self.prerequisites(release, reason),
        }
    }

    /// A GitRepository, OCIRepository, HelmRepository, Bucket or HelmChart.
    pub(super) fn source(&mut self, source: &Value) -> Option<CandidateCause> {
        let credentials = ["spec.secretRef", "spec.certSecretRef"].map(|field| Input::new("Secret", source.at(field)));
        // A chart that is not found may only be missing from an index that can no longer be fetched.
        let is_not_found = condition(source, "Ready").is_some_and(|ready| ready.reason() == "InvalidChartReference");
        let is_awaited = is_not_found || !source.at("status.artifact").is_object();
        let upstream = self.source_at(source, source.at("spec.sourceRef"), is_awaited);
        deepest(self.inputs(source, credentials.into_iter().flatten()).into_iter().chain(upstream))
    }

    /// Its own word that it waits, for when what it waits for may not be seen.
    fn is_kept_from(&mut self, release: &Value, reason: &str) -> Option<CandidateCause> {
        let waiting = CandidateCause::new(CauseReason::DependencyNotReady, release, self.own_explanation(release));
        (reason != "ArtifactFailed").then(|| self.patiently(waiting, unready_since(release), TO_BE_RECONCILED))
    }

    fn prerequisites(&mut self, release: &Value, reason: &str) -> Option<CandidateCause> {
        let waits_for_source = ["SourceNotReady", "ArtifactFailed"].contains(&reason);
        let mut candidates = Vec::new();
        for entry in release.items("spec.dependsOn").iter().take(if waits_for_source { 0 } else { MOST_DEPENDENCIES }) {
            candidates.extend(self.dependency(
                release,
                release.text("apiVersion"),
                release.text("kind"),
                place(release, entry),
            ));
        }
        if reason != "DependencyNotReady" {
            candidates.extend(self.source_of(release, waits_for_source));
        }
        if !WAITING.contains(&reason) {
            candidates.extend(self.values(release));
        }
        deepest(candidates)
    }

    fn source_of(&mut self, release: &Value, is_awaited: bool) -> Option<CandidateCause> {
        let references =
            ["spec.sourceRef", "spec.chartRef", "spec.chart.spec.sourceRef"].map(|field| release.at(field));
        let reference = references.into_iter().find(|reference| reference.is_object())?;
        self.first_of(
            |walk| walk.source_at(release, reference, is_awaited),
            |walk| {
                // The chart that Flux made for this release knows of a wrong name or version.
                let (namespace, name) = release.text("status.helmChart").split_once('/')?;
                let chart = walk.get(SOURCES, "HelmChart", namespace, name).ok()??;
                walk.needed(release, &chart)
            },
        )
    }

    fn source_at(&mut self, user: &Value, reference: &Value, is_awaited: bool) -> Option<CandidateCause> {
        let (kind, (namespace, name)) = (reference.text("kind"), place(user, reference));
        let is_no_obstacle = match self.get(SOURCES, kind, namespace, name).ok()? {
            // A HelmRepository of type oci never has a status.
            Some(source) if source.text("spec.type") == "oci" => true,
            // A source that fails still serves its last artifact.
            Some(source) => source.at("status.artifact").is_object() && !is_awaited,
            // Flux says so when it misses one, and until then works from the copy that it has.
            None => !is_awaited,
        };
        if is_no_obstacle { None } else { self.dependency(user, SOURCES, kind, (namespace, name)) }
    }

    fn values(&mut self, release: &Value) -> Option<CandidateCause> {
        let references =
            ["spec.valuesFrom", "spec.postBuild.substituteFrom"].into_iter().flat_map(|field| release.items(field));
        let values = references.filter_map(|reference| Input::new(reference.text("kind"), reference));
        let keys = ["spec.decryption.secretRef", "spec.kubeConfig.secretRef"]
            .map(|field| Input::new("Secret", release.at(field)));
        self.inputs(release, values.chain(keys.into_iter().flatten()))
    }
}

pub(super) fn is_flux_release(object: &Value) -> bool {
    matches!(
        group_kind(object),
        ("helm.toolkit.fluxcd.io", "HelmRelease") | ("kustomize.toolkit.fluxcd.io", "Kustomization")
    )
}

/// The namespace and name that a reference in `holder` points to.
fn place<'a>(holder: &'a Value, reference: &'a Value) -> (&'a str, &'a str) {
    let namespace = reference["namespace"].as_str().filter(|namespace| !namespace.is_empty());
    (namespace.unwrap_or(holder.text("metadata.namespace")), reference.text("name"))
}
