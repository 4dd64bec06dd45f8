//! A gate that Argo CD applied.

use std::fs;

use crate::support::{Cluster, Fault, Gate, Kind, Namespace, Proxy, ROOT, Run, assert_contains, holds_for, json, yaml};

const API: &str = "argoproj.io/v1alpha1";

fn applied_gate(ns: &Namespace, name: &str, target: &str) -> Gate {
    let id = format!("web:installgate.io/InstallGate:{}/{name}", ns.name);
    let metadata = json!({"name": name, "annotations": {"argocd.argoproj.io/tracking-id": id}});
    let spec = yaml(&format!("links: [{{name: it, waitFor: [{target}]}}]"));
    ns.try_apply(
        json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": metadata, "spec": spec}),
    )
    .unwrap();
    ns.gate_named(name)
}

#[test]
fn lint_and_the_operator_say_when_the_health_script_is_missing() {
    let ns = Cluster::private().namespace();
    let _operator = ns.operator().start();
    let settings = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}}");
    let target = "{apiVersion: v1, kind: ServiceAccount, name: default}";
    let lint = || ns.installgate(&["lint", "--cluster", "-f", "deploy/examples/argocd/manifests/gate.yaml"]).run();

    let event = applied_gate(&ns, "before", target).wait_for_event("HealthScriptMissing");
    assert_contains(&event.note, &["argocd-cm", "health.lua"]);
    let failed = lint().exits_with(1);
    assert_contains(&(failed.stdout + &failed.stderr), &["argocd-cm", "health.lua"]);

    let script = fs::read_to_string(format!("{ROOT}/deploy/argocd/health.lua")).unwrap();
    settings.patch(&json!({"data": {"resource.customizations.health.installgate.io_InstallGate": script}}));
    lint().succeeds();
    let gate = applied_gate(&ns, "after", target);
    gate.wait_for_event("GatePassed");
    holds_for(2, "it is not warned", || gate.events().iter().all(|it| it.severity == "Normal"));
}

#[test]
fn lint_fails_if_the_read_of_argo_cds_settings_fails_unless_it_is_forbidden() {
    let ns = Cluster::private().namespace();
    let proxy = Proxy::start(&ns.cluster);
    let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url()));
    let lint_with = |code| {
        let _rule = proxy.inject(Fault::Refuse(code), |request| request.path.ends_with("/configmaps"));
        let lint = ["lint", "--cluster", "-f", "deploy/examples/argocd/manifests/gate.yaml"];
        ns.installgate(&lint).env("KUBECONFIG", &kubeconfig).run()
    };
    lint_with(403).succeeds();
    assert_contains(&lint_with(500).fails(), &["injected by the test"]);
}

#[test]
fn an_application_is_behind_until_it_has_seen_the_commit_that_the_gates_own_is_syncing() {
    let ns = Namespace::new();
    Kind::new(API, "Application").install(&ns.cluster);
    let _operator = ns.operator().start();
    let application = |name: &str, repository: &str, more: &str| {
        ns.apply(&format!(
            "{{apiVersion: {API}, kind: Application, metadata: {{name: {name}}},
              spec: {{source: {{repoURL: 'https://git.example.com/{repository}', targetRevision: main, path: {name}}}}},
              status: {{health: {{status: Healthy}}, sync: {{status: Synced, revision: old}}, {more}}}}}"
        ))
    };
    let gate_on =
        |name: &str| applied_gate(&ns, name, &format!("{{apiVersion: {API}, kind: Application, name: {name}}}"));
    let polled = "reconciledAt: '2026-01-01T00:00:00Z'";
    let sync =
        "operationState: {phase: Running, startedAt: '2026-01-01T00:01:00Z', operation: {sync: {revision: new}}}";
    application("web", "shop.git", sync);

    application("unrelated", "other", polled);
    gate_on("unrelated").wait_for_phase("Passed");
    application("ahead", "shop", "reconciledAt: '2026-01-01T00:02:00Z'");
    gate_on("ahead").wait_for_phase("Passed");

    let (database, gate) = (application("database", "shop", polled), gate_on("database"));
    gate.wait_for_message("it", "Application/web: syncs revision new, and this one has not been refreshed since old");
    database.patch_status(&json!({"sync": {"revision": "new"}}));
    gate.wait_for_phase("Passed");
}
