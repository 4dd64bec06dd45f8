//! What a Kustomization or a HelmRelease applied.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Release;
use crate::{
    api::{ObjectRef, limits},
    graph::{ApplierRef, Apply, Edge, Relation},
    projects::{Applier, applier_ref},
    readiness::{Conditions, Fields},
};

impl Applier for Release {
    fn members(&self, release: &Value) -> Option<Vec<Edge>> {
        // The inventory also lists what `ssa: Ignore` or `crds: Skip` made Flux skip.
        let skips_crds = ["spec.install.crds", "spec.upgrade.crds"].iter().any(|path| release.text(path) == "Skip");
        members(release, release.text("kind") == "Kustomization" || skips_crds)
    }

    fn waits_for_members(&self, release: &Value) -> bool {
        release.text("kind") == "HelmRelease"
            || release.flag("spec.wait")
            || !release.items("spec.healthChecks").is_empty()
    }

    fn target_namespace<'a>(&self, release: &'a Value) -> &'a str {
        release["spec"]["targetNamespace"].as_str().unwrap_or(release.text("metadata.namespace"))
    }

    fn elsewhere(&self, release: &Value) -> Option<ApplierRef> {
        release.at("spec.kubeConfig").is_object().then(|| applier_ref(release))
    }

    fn sources(&self, release: &Value, _: Option<&str>) -> Vec<String> {
        // Only under this strategy does a chart's version have the commit in it.
        let chart = Some(release.at("spec.chart.spec")).filter(|it| it.text("reconcileStrategy") == "Revision");
        let references = [release.at("spec.sourceRef"), release.at("spec.chartRef")].into_iter();
        let references = references.chain(chart.map(|it| it.at("sourceRef"))).filter(|it| it.is_object());
        references
            .map(|it| format!("{}/{}/{}", it.text("kind"), super::search::namespace_of(release, it), it.text("name")))
            .collect()
    }

    fn has_applied<'a>(&self, applier: &ApplierRef, mark: &dyn Fn(&str) -> Option<&'a str>) -> bool {
        let names = |prefix: &str, namespace: &str, name: &str| {
            let is = |field, wanted| mark(&format!("{prefix}{field}")).map(|found| found == wanted);
            Some(is("name", name)? && is("namespace", namespace) != Some(false))
        };
        let by_helm = || {
            let (namespace, name) = applier.release.as_ref()?;
            // Neither Helm nor Flux marks a hook, so it is known by the label that charts give it.
            let is_hook = mark("helm.sh/hook").is_some() && mark("app.kubernetes.io/instance") == Some(name);
            names("meta.helm.sh/release-", namespace, name).or(Some(is_hook))
        };
        names(&format!("{}/", applier.group), &applier.namespace, &applier.name).or_else(by_helm) == Some(true)
    }
}

/// From `status.inventory`. `None` if there is none, or it is damaged.
pub fn members(applier: &Value, may_skip: bool) -> Option<Vec<Edge>> {
    Some(Edge::to_each(&Relation::Applied { apply: apply(applier), may_skip, revision: None }, entries(applier)?))
}

/// Flux writes each as `namespace_name_group_kind`, and the colons in the names of roles as `__`.
pub(super) fn entries(applier: &Value) -> Option<Vec<ObjectRef>> {
    applier.at("status.inventory").as_object()?;
    let entries = applier.items("status.inventory.entries").iter().map(|it| {
        let (namespace, rest) = it.text("id").split_once('_')?;
        let mut parts = rest.rsplitn(3, '_');
        let (kind, group, name) = (parts.next()?, parts.next()?, parts.next()?);
        Some(ObjectRef::in_group((group, it.text("v")), kind, namespace, &name.replace("__", ":")))
    });
    entries.collect()
}

/// A HelmRelease's history has Helm's own time. A Kustomization's has only when each reconcile ended, so its version
/// began some time after the last reconcile of another digest.
fn apply(applier: &Value) -> Option<Apply> {
    let history = applier.items("status.history");
    if let Some(deployed) = history.first().and_then(|release| release.time("lastDeployed")) {
        return Some(Apply::at(deployed));
    }
    let earlier = history.iter().find(|entry| entry["digest"] != history[0]["digest"]);
    Some(Apply {
        began: earlier.and_then(|entry| entry.time("lastReconciled")).unwrap_or_default(),
        latest: Conditions::of(&applier["status"], None).get("Ready")?.json.time("lastTransitionTime")?,
    })
}

/// A HelmRelease, with the Helm release that it manages.
pub(super) fn with_helm_release(release: &Value) -> ApplierRef {
    let applier = applier_ref(release);
    let mut name = match (release.text("spec.releaseName"), release.text("spec.targetNamespace")) {
        ("", "") => applier.name.clone(),
        ("", target) => format!("{target}-{}", applier.name),
        (given, _) => given.to_owned(),
    };
    // Flux shortens what Helm would refuse.
    if name.len() > limits::RELEASE_NAME_CHARS {
        let hash = Sha256::digest(&name).iter().take(6).fold(0, |hash, byte| hash << 8 | u64::from(*byte));
        name = format!("{name:.40}-{hash:012x}");
    }
    ApplierRef { release: Some((Release.target_namespace(release).into(), name)), ..applier }
}
