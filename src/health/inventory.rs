//! What a Flux Kustomization or HelmRelease, or an Argo CD Application, says that it applied.

use serde_json::Value;

use super::object::{Fields, group_kind};
use crate::api::ObjectRef;

/// `None` if its status does not say. What went to another cluster is not here, whatever has the same name.
pub fn of(applier: &Value) -> Option<Vec<ObjectRef>> {
    match group_kind(applier).0 {
        "argoproj.io" => {
            Some(of_application(applier, |resource| !resource.flag("hook") && !resource.text("status").is_empty()))
        }
        _ if applier.at("spec.kubeConfig").is_object() => Some(Vec::new()),
        _ => of_flux(applier),
    }
}

/// The resources that are `wanted`, and are not about to be pruned.
pub fn of_application(application: &Value, wanted: impl Fn(&Value) -> bool) -> Vec<ObjectRef> {
    let destination = application.at("spec.destination");
    let is_here = destination.text("name") == "in-cluster"
        || destination.text("server").starts_with("https://kubernetes.default.svc");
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
