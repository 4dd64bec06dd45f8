//! Each link has its own budget: a storage install, scaled from minutes to seconds.

use crate::support::{
    Gate, Namespace, Object, Value, assert_contains, condition, json, link, seconds_between, text, timestamp,
};

const HELM_RELEASE_API: &str = "helm.toolkit.fluxcd.io/v2";

/// A release that is being installed, the Deployment that it brings, and a gate on the two.
fn storage_install(ns: &Namespace, budget: &str) -> (Object, Gate) {
    ns.cluster.install_flux_crds();
    let release = ns.apply(&format!(
        "
        apiVersion: {HELM_RELEASE_API}
        kind: HelmRelease
        metadata: {{name: linstor}}
        spec: {{interval: 5m, chartRef: {{kind: OCIRepository, name: linstor}}}}
        "
    ));
    release.set_condition("Ready", "Unknown", "Progressing", "Running 'install' action");
    ns.deployment("linstor-controller");
    let spec = format!(
        "
        budget: {budget}
        links:
        - name: release
          waitFor: [{{apiVersion: {HELM_RELEASE_API}, kind: HelmRelease, name: linstor}}]
        - name: controller
          waitFor: [{{apiVersion: apps/v1, kind: Deployment, name: linstor-controller}}]
        "
    );
    (release, ns.gate("storage", &spec))
}

#[track_caller]
fn assert_had_whole_budget(link: &Value, seconds: i64) {
    assert_eq!(
        timestamp(&link["deadline"]).duration_since(timestamp(&link["startedAt"])).as_micros(),
        i128::from(seconds) * 1_000_000
    );
    if link["phase"] == "Failed" {
        assert!(seconds_between(&link["deadline"], &link["finishedAt"]) >= 0.0, "failed early: {link}");
    }
}

#[test]
fn links_that_together_outlast_one_budget_pass() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (release, gate) = storage_install(&ns, "30s");

    gate.wait_until_link_has_spent("release", 15);
    release.set_ready(true);
    gate.wait_until_link_has_spent("controller", 16);
    ns.make_pods_ready("app=linstor-controller", 1);

    let status = gate.wait_for_phase("Passed");
    let (first, second) = (link(&status, "release"), link(&status, "controller"));
    assert_eq!(condition(&status, "Ready")["reason"], "Passed");
    assert!(seconds_between(&first["deadline"], &second["finishedAt"]) > 0.0);
    assert_eq!(second["startedAt"], first["finishedAt"]);
    assert_had_whole_budget(first, 30);
    assert_had_whole_budget(second, 30);
}

#[test]
fn a_deployment_that_never_converges_is_the_one_named() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (release, gate) = storage_install(&ns, "15s");

    gate.wait_until_link_has_spent("release", 2);
    release.set_ready(true);

    let status = gate.wait_for_phase("Failed");
    assert_eq!(link(&status, "release")["phase"], "Passed");
    assert_eq!(link(&status, "controller")["startedAt"], link(&status, "release")["finishedAt"]);
    assert_had_whole_budget(link(&status, "controller"), 15);
    let stalled = condition(&status, "Stalled");
    assert_eq!(stalled["reason"], "BudgetExceeded");
    assert_contains(text(&stalled["message"]), &["controller", "15s", "Deployment", "linstor-controller", "0 of 1"]);
    assert!(!text(&stalled["message"]).contains("HelmRelease"));
}

#[test]
fn a_release_that_is_never_ready_keeps_the_next_link_from_starting() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let (_release, gate) = storage_install(&ns, "3s");
    ns.make_pods_ready("app=linstor-controller", 1);

    let status = gate.wait_for_phase("Failed");
    assert_had_whole_budget(link(&status, "release"), 3);
    let parts = ["release", "HelmRelease", "linstor", "Running 'install' action"];
    assert_contains(text(&condition(&status, "Stalled")["message"]), &parts);
    assert_eq!(*link(&status, "controller"), json!({"name": "controller", "phase": "Pending"}));
    assert_eq!(status["progress"], "0/2");
}

#[test]
fn a_killed_operator_neither_renews_nor_shortens_a_budget() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (_release, gate) = storage_install(&ns, "12s");
    let before = gate.wait_until_link_has_spent("release", 3);

    operator.restart();

    let after = gate.wait_for_phase("Failed");
    for field in ["startedAt", "deadline"] {
        assert_eq!(link(&after, "release")[field], link(&before, "release")[field]);
    }
    assert_had_whole_budget(link(&after, "release"), 12);
    assert_eq!(after["run"], 1);
}

#[test]
fn a_link_that_holds_passes_however_late_it_is_looked_at() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (release, gate) = storage_install(&ns, "12s");
    gate.wait_for_link("release", "Waiting");

    operator.kill();
    release.set_ready(true);
    gate.wait_until_link_has_spent("release", 13);
    operator.restart();

    let status = gate.wait_for_link("release", "Passed");
    assert_eq!(link(&status, "controller")["startedAt"], link(&status, "release")["finishedAt"]);
    assert_had_whole_budget(link(&status, "controller"), 12);
}
