//! Workloads whose pods really run, or really cannot.

use crate::support::{BUSYBOX, Namespace, Object, Value, json, wait_for, yaml};

pub const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, name: web}";

/// A container that idles, with `fields` on top.
pub fn container(name: &str, fields: &str) -> Value {
    let mut container = json!({"name": name, "image": BUSYBOX, "command": ["sleep", "1d"]});
    container.as_object_mut().unwrap().extend(yaml(fields).as_object().unwrap().clone());
    container
}

pub fn script(name: &str, script: &str) -> Value {
    container(name, &json!({"command": ["sh", "-c", script]}).to_string())
}

/// The Deployment `web`, as the HelmRelease `web` would install it. Its containers default to one that idles.
pub fn deploy(ns: &Namespace, mut pod: Value) -> Object {
    pod["terminationGracePeriodSeconds"] = 1.into();
    if pod["containers"].is_null() {
        pod["containers"] = json!([container("main", "{}")]);
    }
    let marks = json!({"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": ns.name});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    let manifest = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": marks},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template},
    });
    ns.try_apply(manifest).unwrap()
}

/// Waits until the status of a pod of `web` holds `sign`, and gives the pod's name.
#[track_caller]
pub fn pod_showing(ns: &Namespace, sign: &str) -> String {
    wait_for(&format!("a pod to show {sign}"), || {
        let pod = ns.list("v1", "Pod", "app=web").into_iter().find(|pod| pod["status"].to_string().contains(sign))?;
        pod["metadata"]["name"].as_str().map(str::to_owned)
    })
}
