//! What a Flux Kustomization or HelmRelease, or an Argo CD Application, says that it applied.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Conditions,
    object::{Fields, group_kind},
};
use crate::api::ObjectRef;

/// The objects that one applier applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub objects: Arc<[ObjectRef]>,
    /// `None` if nothing says when.
    pub apply: Option<Apply>,
}

/// When the current version was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Apply {
    /// Whatever is older belongs to an earlier version.
    pub began: Timestamp,
    /// A Kustomization applies the same version again and again.
    pub latest: Timestamp,
}

impl Apply {
    pub fn at(time: Timestamp) -> Self {
        Self { began: time, latest: time }
    }
}

/// `None` if its status does not say. What went to another cluster is not here, whatever has the same name.
pub fn of(applier: &Value) -> Option<Inventory> {
    let (objects, apply) = match group_kind(applier).0 {
        _ if is_remote(applier) => return Some(Inventory::default()),
        "argoproj.io" => (
            of_application(applier, |resource| !resource.flag("hook") && !resource.text("status").is_empty()),
            applier.time("status.operationState.startedAt").map(Apply::at),
        ),
        _ => (of_flux(applier)?, flux_apply(applier)),
    };
    Some(Inventory { objects: objects.into(), apply })
}

/// Whether it applies to another cluster, as far as its spec shows.
pub fn is_remote(applier: &Value) -> bool {
    if group_kind(applier).0 == "argoproj.io" {
        !has_local_destination(applier)
    } else {
        applier.at("spec.kubeConfig").is_object()
    }
}

fn has_local_destination(application: &Value) -> bool {
    let destination = application.at("spec.destination");
    destination.text("name") == "in-cluster" || destination.text("server").starts_with("https://kubernetes.default.svc")
}

/// A HelmRelease's history has Helm's own time. A Kustomization's has only when each reconcile ended, so its version
/// began some time after the last reconcile of another digest.
fn flux_apply(applier: &Value) -> Option<Apply> {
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

/// The resources that are `wanted`, and are not about to be pruned.
pub fn of_application(application: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<ObjectRef> {
    let is_here = has_local_destination(application);
    let resources = application.items("status.resources").iter();
    let resources = resources.filter(|it| is_here && !it.flag("requiresPruning") && wanted(it));
    resources
        .map(|it| entry((it.text("group"), it.text("version")), it.text("kind"), it.text("namespace"), it.text("name")))
        .collect()
}

/// Flux writes each as `namespace_name_group_kind`, and the colons in the names of roles as `__`.
pub fn of_flux(release: &Value) -> Option<Vec<ObjectRef>> {
    release.at("status.inventory").as_object()?;
    let entries = release.items("status.inventory.entries").iter().map(|it| {
        let (namespace, rest) = it.text("id").split_once('_')?;
        let mut parts = rest.rsplitn(3, '_');
        let (kind, group, name) = (parts.next()?, parts.next()?, parts.next()?);
        Some(entry((group, it.text("v")), kind, namespace, &name.replace("__", ":")))
    });
    entries.collect()
}

fn entry((group, version): (&str, &str), kind: &str, namespace: &str, name: &str) -> ObjectRef {
    let version = if version.is_empty() { "v1" } else { version };
    ObjectRef::new(format!("{group}/{version}").trim_start_matches('/'), kind, namespace, name)
}
