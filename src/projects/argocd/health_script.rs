//! Whether Argo CD has the script without which it takes every gate for healthy.

use serde_json::Value;

use crate::{
    api,
    readiness::{Fields, glob},
};

/// The ConfigMap of Argo CD's settings.
pub const SETTINGS: &str = "argocd-cm";
pub const REMEDY: &str =
    "add deploy/argocd/health.lua to it as resource.customizations.health.installgate.io_InstallGate";

/// What is wrong with one of Argo CD's ConfigMaps, if anything is.
pub fn problem(settings: &Value) -> Option<String> {
    let (data, namespace) = (settings.at("data"), settings.text("metadata.namespace"));
    let own_key = format!("resource.customizations.health.{}_{}", api::GROUP, api::KIND);
    let is_script = |script: &Value| script.as_str().is_some_and(|it| !it.trim().is_empty());
    // Only this older key takes wildcards.
    let by_kind: Value =
        serde_saphyr::from_str(data["resource.customizations"].as_str().unwrap_or("")).unwrap_or_default();
    let is_for_gates = |pattern: &str| glob(pattern, '*', &format!("{}/{}", api::GROUP, api::KIND));
    let has_script = is_script(&data[own_key])
        || by_kind
            .as_object()
            .into_iter()
            .flatten()
            .any(|(kinds, it)| is_for_gates(kinds) && is_script(&it["health.lua"]));
    (!has_script).then(|| {
        format!(
            "Argo CD passes every gate, since ConfigMap {namespace}/{SETTINGS} has no health script for them: {REMEDY}"
        )
    })
}
