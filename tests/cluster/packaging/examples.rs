//! The examples' gates do what their comments say, with no more than an ordinary namespace's rights.

use std::fs;

use super::read;
use crate::support::{Gate, Kind, Namespace, Operator, Run, Value, documents, json, link, text};

fn ordinary_namespace() -> (Namespace, Operator) {
    let ns = Namespace::new();
    let operator = ns.operator().trusting(&[]).start();
    (ns, operator)
}

/// Applies an example in the test's namespace, without its long stability windows.
fn apply(ns: &Namespace, stream: &str) -> Gate {
    let mut gate = None;
    let stream = stream.replace("namespace: storage", &format!("namespace: {}", ns.name));
    for mut object in documents(&stream.replace("namespace: shop", &format!("namespace: {}", ns.name))) {
        if object["kind"] == "InstallGate" {
            for link in object["spec"]["links"].as_array_mut().unwrap() {
                link.as_object_mut().unwrap().remove("stableFor");
            }
            gate = Some(ns.gate_named(text(&object["metadata"]["name"])));
        }
        if object["kind"] != "Namespace" {
            ns.try_apply(object).unwrap();
        }
    }
    gate.unwrap()
}

/// A workload that is ready without any pod, since it wants none.
fn workload(ns: &Namespace, kind: &str, name: &str, version: &str) {
    let replicas = if kind == "DaemonSet" { "" } else { "replicas: 0" };
    ns.apply(&format!(
        "
        apiVersion: apps/v1
        kind: {kind}
        metadata:
          name: {name}
          labels: {{app.kubernetes.io/version: {version}, app.kubernetes.io/part-of: shop}}
        spec:
          {replicas}
          selector: {{matchLabels: {{app: {name}}}}}
          template:
            metadata: {{labels: {{app: {name}}}}}
            spec:
              nodeSelector: {{example.com/pool: none}}
              containers: [{{name: main, image: 'example.com/{name}:{version}'}}]
        "
    ));
}

/// Waits until the operator has looked at a link, and found it wanting.
#[track_caller]
fn is_held_at(gate: &Gate, name: &str, seen: &str) {
    assert_eq!(link(&gate.wait_for_message(name, seen), name)["phase"], "Waiting");
}

#[test]
fn the_storage_gate_sees_csi_nodes_through_its_account() {
    let (ns, _operator) = ordinary_namespace();
    Kind::new("snapshot.storage.k8s.io/v1", "VolumeSnapshot").install(&ns.cluster);
    workload(&ns, "Deployment", "csi-controller", "1.0.0");
    workload(&ns, "DaemonSet", "csi-node", "1.0.0");
    let register = |node: u8, drivers: &Value| {
        let metadata = json!({"name": format!("{}-{node}", ns.name)});
        let spec = json!({"drivers": drivers});
        ns.try_apply(json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": spec}))
            .unwrap();
    };
    let driver = json!([{"name": "csi.example.com", "nodeID": "node"}]);
    register(0, &json!([]));
    register(1, &driver);
    register(2, &driver);

    let gate = apply(&ns, &read("deploy/examples/storage.yaml"));
    is_held_at(&gate, "nodes-registered", "2");
    register(3, &driver);
    gate.wait_for_phase("Passed");
}

#[test]
fn the_old_version_does_not_pass_a_pinned_upgrade() {
    let (ns, _operator) = ordinary_namespace();
    workload(&ns, "StatefulSet", "database", "2.3.0");
    workload(&ns, "Deployment", "web", "2.3.0");

    let gate = apply(&ns, &read("deploy/examples/pinned-upgrade.yaml"));
    is_held_at(&gate, "database", "require");
    workload(&ns, "StatefulSet", "database", "2.4.0");
    is_held_at(&gate, "web", "require");
    workload(&ns, "Deployment", "web", "2.4.0");
    gate.wait_for_phase("Passed");
}

#[test]
fn a_teardown_passes_once_the_workload_is_gone() {
    let (ns, _operator) = ordinary_namespace();
    workload(&ns, "StatefulSet", "database", "2.4.0");

    let gate = apply(&ns, &read("deploy/examples/teardown.yaml"));
    is_held_at(&gate, "workloads", "database");
    ns.object("apps/v1", "StatefulSet", "database").delete();
    gate.wait_for_phase("Passed");
}

#[test]
fn a_failed_smoke_test_fails_its_gate_early() {
    let (ns, _operator) = ordinary_namespace();
    workload(&ns, "Deployment", "web", "2.4.0");

    let gate = apply(&ns, &read("deploy/examples/smoke-test.yaml"));
    is_held_at(&gate, "smoke-test", "smoke-test-2-4-0");
    ns.object("batch/v1", "Job", "smoke-test-2-4-0").patch(&json!({"spec": {"activeDeadlineSeconds": 1}}));
    assert_eq!(link(&gate.wait_for_phase("Failed"), "smoke-test")["reason"], "TargetFailed");
}

#[test]
fn the_flux_recipe_starts_a_pinned_run_for_new_values_and_a_new_chart() {
    let (ns, _operator) = ordinary_namespace();
    ns.cluster.install_flux_crds();
    let flux = documents(&ns.command("flux", &["install", "--export"]).run().succeeds());
    ns.try_apply(flux.into_iter().find(|it| it["metadata"]["name"] == "flux-view-flux-system").unwrap()).unwrap();
    workload(&ns, "StatefulSet", "database", "1.7.0");
    let folder = tempfile::tempdir().unwrap();
    ns.command("cp", &["-R", "deploy/examples/flux/database/."]).arg(folder.path()).run().succeeds();
    let build = || ns.kubectl(&["kustomize"]).arg(folder.path()).run().succeeds();
    let release = ns.object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "database");
    let release_chart = |version: &str| {
        let entries = [json!({"id": format!("{}_database_apps_StatefulSet", ns.name), "v": "v1"})];
        release.patch_status(&json!({"lastAttemptedRevision": version, "inventory": {"entries": entries}}));
        release.set_ready(true);
    };
    assert!(documents(&build()).iter().any(|it| it["kind"] == "Namespace" && it["metadata"]["name"] == "shop"));

    let gate = apply(&ns, &build());
    release_chart("1.7.0");
    gate.wait_for_phase("Passed");

    // The worst order: the gate arrives while the last release is still Ready.
    fs::write(folder.path().join("values.yaml"), "replicas: 5").unwrap();
    let upgrade = build().replace("1.7.0", "1.8.0");
    apply(&ns, upgrade.split("---\n").find(|document| document.contains("kind: InstallGate")).unwrap());
    is_held_at(&gate, "release", "require");
    apply(&ns, &upgrade);
    release_chart("1.7.0");
    is_held_at(&gate, "release", "has released chart 1.7.0, and its spec asks for 1.8.0");
    release_chart("1.8.0");
    assert_eq!(gate.wait_for_phase("Passed")["run"], 2);
}
