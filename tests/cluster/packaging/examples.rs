//! The examples' gates do what their comments say, with no more than an ordinary namespace's rights.

use super::read;
use crate::support::{
    Cluster, Gate, Kind, Namespace, Operator, Run, Value, condition, documents, json, link, text, wait_until,
};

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
    gate.wait_for_status(&format!("link {name} to wait, and say {seen:?}"), |status| {
        let link = link(status, name);
        link["phase"] == "Waiting" && text(&link["message"]).contains(seen)
    });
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
    is_held_at(&gate, "nodes-registered", "2 of 3");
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
fn the_flux_recipe_is_short_and_needs_no_other_permissions() {
    let gates = ["cert-manager", "issuer", "shop"].map(|layer| read(format!("deploy/examples/flux/{layer}/gate.yaml")));
    assert!(gates.concat().lines().count() <= 60);
    let (ns, _operator) = ordinary_namespace();
    ns.cluster.install_flux_crds();
    let apply = |stream: &str| apply(&ns, &stream.replace("namespace: cert-manager", "namespace: shop"));
    // Before anything is installed.
    let [release_gate, issuer_gate] = [&gates[0], &gates[1]].map(|gate| apply(gate));

    Kind::new("cert-manager.io/v1", "ClusterIssuer").cluster_scoped().install(&ns.cluster);
    ns.apply("{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: shop-issuer}}").set_ready(true);
    workload(&ns, "Deployment", "webhook", "1.21.1");
    let entries = [
        &format!("{}_webhook_apps_Deployment", ns.name),
        "_clusterissuers.cert-manager.io_apiextensions.k8s.io_CustomResourceDefinition",
        "_view_rbac.authorization.k8s.io_ClusterRole",
        "kube-system_extension-apiserver-authentication-reader_rbac.authorization.k8s.io_Role",
    ];
    let entries = entries.map(|id| json!({"id": id, "v": "v1"}));
    let release = ns.installing_release("cert-manager", "");
    release.patch_status(&json!({"inventory": {"entries": entries}}));
    release.set_ready(true);

    for gate in [release_gate, issuer_gate] {
        assert_eq!(condition(&gate.wait_for_phase("Passed"), "Ready")["reason"], "Passed", "with no warning");
    }
}

#[test]
fn the_platform_role_lists_every_built_in_kind_but_secrets() {
    let ns = Cluster::private().namespace();
    ns.kubectl(&["create", "clusterrolebinding", "it", "--clusterrole=installgate-platform", "--user=gate"])
        .run()
        .succeeds();
    let may = |verb: &str, resource: &str| {
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource});
        let review = json!({"spec": {"user": "gate", "resourceAttributes": attributes}});
        ns.cluster.api().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).unwrap()["status"]["allowed"]
            == true
    };
    wait_until("the role to be aggregated", || may("list", "nodes") && may("get", "pods/log"));

    let resources = ns.kubectl(&["api-resources", "--verbs=list", "--output=name"]).run().succeeds();
    assert_eq!(resources.lines().filter(|it| !may("list", it)).collect::<Vec<_>>(), ["componentstatuses", "secrets"]);
    for resource in ["secrets", "pods/exec", "nodes/proxy"] {
        assert!(!may("get", resource) && !may("watch", resource), "{resource}");
    }
}
