//! Causes under Flux's real CRDs, whose controllers the tests play.

use crate::{
    causes::{crash, verdict},
    support::{HELM_RELEASE, KUSTOMIZATION, Namespace, assert_contains, json},
};

fn release(name: &str) -> String {
    format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: {name}}}")
}

/// A Deployment with the marks that Helm gives it, whose pod crashes.
fn crashing_member(ns: &Namespace, name: &str, release: &str) -> String {
    let marks = json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": ns.name});
    ns.deployment(name).patch(&json!({"metadata": {"annotations": marks}}));
    crash(ns, &format!("app={name}"))
}

#[test]
fn a_release_is_followed_to_its_source_and_the_source_to_its_secret() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.installing_release("web", "").set_condition("Ready", "False", "SourceNotReady", "not ready");
    let cause = |gate| verdict(&ns.gate_on(gate, "1s", &release("web")));
    assert_eq!(
        cause("absent"),
        "DependencyNotReady OCIRepository/charts: does not exist, and HelmRelease web needs it"
    );

    let source = ns.chart_source();
    source.set_condition("Ready", "False", "OCIArtifactPullFailed", "tag 1.0 not found");
    assert_contains(&cause("failing"), &["DependencyNotReady OCIRepository/charts: is not ready", "tag 1.0 not found"]);
    source.patch(&json!({"spec": {"secretRef": {"name": "login"}}}));
    assert_eq!(cause("no-secret"), "MissingSecret OCIRepository/charts: Secret login does not exist");
    source.patch(&json!({"spec": {"suspend": true}}));
    assert_contains(&cause("suspended"), &["Suspended OCIRepository/charts: is suspended"]);
}

#[test]
fn a_kustomization_is_followed_through_a_release_and_its_dependency_to_a_pod_in_another_namespace() {
    let (ns, storage) = (Namespace::new(), Namespace::new());
    let waiting = ns.installing_release("web", "dependsOn: [{name: db}]");
    waiting.set_condition("Ready", "False", "DependencyNotReady", "dependency 'db' is not ready");
    ns.installing_release("db", &format!("targetNamespace: {}", storage.name));
    ns.chart_source();
    crashing_member(&storage, "another", "another");
    let pod = crashing_member(&storage, "postgres", &format!("{}-db", storage.name));
    let apps = ns.apply(&format!(
        "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: apps}},
          spec: {{interval: 1m, prune: true, wait: true, sourceRef: {{kind: OCIRepository, name: charts}}}},
          status: {{inventory: {{entries: [{{id: {}_web_helm.toolkit.fluxcd.io_HelmRelease, v: v2}}]}}}}}}",
        ns.name
    ));
    apps.set_condition("Ready", "False", "HealthCheckFailed", "timeout waiting for HelmRelease/web");
    let target = format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: apps}}");

    ns.lister("local", "'*'");
    let _operator = ns.operator().start();
    let gate = ns.gate_on("trusted", "1s", &target);
    let expected = format!(
        "ContainerCrashing Pod/{pod}: container main keeps exiting with code 2 (in namespace {})",
        storage.name
    );
    assert_eq!(verdict(&gate), expected);
    assert_eq!(gate.status()["diagnostics"]["pods"][0]["name"], *pod);

    // A gate that may not look there is told the deepest thing that it may see.
    let spec = format!("{{budget: 1s, serviceAccountName: local, links: [{{name: it, waitFor: [{target}]}}]}}");
    let gate = ns.gate("tenant", &spec);
    assert_contains(
        &verdict(&gate),
        &["DependencyNotReady HelmRelease/db: is not ready, and HelmRelease web needs it"],
    );
    assert!(!gate.status().to_string().contains("postgres"));
}

#[test]
fn a_gate_that_waits_for_the_release_that_waits_for_it_says_so() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.installing_release("waits", "");
    ns.installing_release("does-not-wait", "install: {disableWait: true}");
    ns.chart_source();
    let inside = |gate: &str, owner: &str, target: &str| {
        ns.apply(&format!(
            "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate,
              metadata: {{name: {gate}, labels: {{helm.toolkit.fluxcd.io/name: {owner}, helm.toolkit.fluxcd.io/namespace: {}}}}},
              spec: {{budget: 1s, links: [{{name: it, waitFor: [{}]}}]}}}}",
            ns.name,
            release(target)
        ));
        verdict(&ns.gate_named(gate))
    };
    assert_contains(&inside("own", "waits", "waits"), &["WaitsOnItself HelmRelease/waits: waits for InstallGate own"]);
    assert_eq!(inside("unawaited", "does-not-wait", "does-not-wait"), "");
    assert_eq!(inside("of-another", "does-not-wait", "waits"), "");
}
