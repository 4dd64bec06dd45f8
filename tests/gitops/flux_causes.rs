//! Gates that look at Flux's objects from outside, as those go wrong or only go round.

use crate::{
    flux::{bootstrap, publish_database, reconcile, wait_for_reason},
    harness::{SOURCE, Story},
    support::{Gate, HELM_RELEASE, KUSTOMIZATION, Namespace, Object, json, link, text},
};

pub fn release(story: &Story, name: &str, more: &str) -> Object {
    story.shop.apply(&story.localise(&format!(
        "{{apiVersion: {SOURCE}, kind: HelmRepository, metadata: {{name: charts}},
          spec: {{url: 'https://charts.example.com', interval: 1h}}}}"
    )));
    story.shop.apply(&format!(
        "{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, metadata: {{name: {name}}}, spec: {{interval: 5s, {more}
          chart: {{spec: {{chart: database, version: 1.7.0, sourceRef: {{kind: HelmRepository, name: charts}}}}}}}}}}"
    ))
}

fn gate_on(ns: &Namespace, object: &Object) -> Gate {
    let found = object.get();
    let target = json!({"apiVersion": found["apiVersion"], "kind": found["kind"], "name": object.name});
    ns.gate_on(&object.name, "10m", &target.to_string())
}

/// Through several of Flux's intervals, which must not break the window.
#[track_caller]
fn is_stable(ns: &Namespace, gate: &Gate) {
    let target = &gate.wait_until("it passes", |it| it["status"]["phase"] == "Passed")["spec"]["links"][0]["waitFor"];
    let stable = ns.gate("stable", &format!("links: [{{name: it, stableFor: 20s, waitFor: {target}}}]"));
    stable.wait_for_phase("Passed");
}

#[test]
fn a_release_is_followed_to_its_dependency_its_values_and_its_pod() {
    let story = Story::new("flux-release", &[HELM_RELEASE]);
    story.create_namespace();
    publish_database(&story, "1.7.0");
    let database = release(&story, "database", "valuesFrom: [{kind: ConfigMap, name: settings}],");
    let web = release(&story, "web", "dependsOn: [{name: database}],");
    let gate = gate_on(&story.shop, &web);
    story.expect_cause("values-missing", &gate, &web, "MissingConfigMap HelmRelease/database", &["settings"]);

    story
        .shop
        .apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {values.yaml: 'replicas: 1'}}");
    story.expect_cause("release-installing", &gate, &web, "MissingSecret Pod/database-0", &["licence-1.7.0"]);
    web.delete();
    story.licence("1.7.0");
    is_stable(&story.shop, &gate_on(&story.shop, &database));

    database.patch(&json!({"spec": {"values": {"replicas": "many"}}}));
    wait_for_reason(&database, "Released", "UpgradeFailed");
    story.shop.gate_named("database").patch(&json!({"spec": {"revision": "2"}}));
    let gate = story.shop.gate_named("database");
    story.expect_cause("upgrade-refused", &gate, &database, "ConditionFailing HelmRelease/database", &["replicas"]);
    assert_eq!(link(&gate.wait_for_phase("Failed"), "it")["reason"], "TargetFailed");
}

#[test]
fn a_kustomization_is_followed_to_its_source_its_build_and_its_pod() {
    let story = Story::new("flux-manifests", &[KUSTOMIZATION]);
    let git = &story.repository;
    let flux = bootstrap(&story);
    let apps = flux.apply(&format!(
        "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: apps}}, spec: {{interval: 5s, prune: true,
          wait: true, timeout: 10m, targetNamespace: {0}, sourceRef: {{kind: GitRepository, name: {0}}}}}}}",
        flux.name
    ));
    let gate = gate_on(&flux, &apps);
    story.expect_cause("repository-empty", &gate, &apps, "DependencyNotReady GitRepository/", &["empty"]);

    git.write("kustomization.yaml", "resources: [web.yaml]");
    git.commit();
    story.expect_cause(
        "build-failed",
        &gate,
        &apps,
        "ConditionFailing Kustomization/apps",
        &["BuildFailed", "web.yaml"],
    );

    git.write("web.yaml", &story.example("argocd/manifests/web.yaml"));
    let commit = git.commit();
    story.expect_cause("health-check-running", &gate, &apps, "MissingSecret Pod/web-", &["licence-2.4.0"]);
    flux.apply("{apiVersion: v1, kind: Secret, metadata: {name: licence-2.4.0}}");
    is_stable(&flux, &gate);
    assert!(text(&apps.status()["lastAppliedRevision"]).ends_with(&commit));
}

#[test]
fn a_new_chart_is_followed_to_an_index_that_can_no_longer_be_fetched() {
    let story = Story::new("flux-stale-index", &[HELM_RELEASE]);
    story.create_namespace();
    publish_database(&story, "1.7.0");
    let database = release(&story, "database", "install: {disableWait: true},");
    wait_for_reason(&database, "Ready", "InstallSucceeded");

    let charts = story.shop.object(SOURCE, "HelmRepository", "charts");
    story.repository.withdraw_index();
    reconcile(&charts);
    wait_for_reason(&charts, "Ready", "Failed");
    database.patch(&json!({"spec": {"chart": {"spec": {"version": "1.8.0"}}}}));
    let gate = gate_on(&story.shop, &database);
    story.expect_cause("index-stale", &gate, &database, "DependencyNotReady HelmRepository/charts", &["404"]);
}

#[test]
fn a_gate_that_waits_for_the_release_that_holds_it_says_so() {
    let story = Story::new("flux-waits-on-itself", &[HELM_RELEASE]);
    story.create_namespace();
    let template = format!(
        "apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {{name: own}}\n\
         spec: {{links: [{{name: it, waitFor: [{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: database}}]}}]}}"
    );
    story.repository.publish("database", "1.7.0", &[("templates/gate.yaml".into(), template)]);
    let database = release(&story, "database", "");
    let gate = story.shop.gate_named("own");
    gate.wait_until("Flux has applied it", |_| true);
    assert!(gate.cause("WaitsOnItself").starts_with("HelmRelease/database: waits for InstallGate own"));
    // Flux waits for the gate in earnest, and hears of its failure.
    gate.patch(&json!({"spec": {"budget": "1s"}}));
    assert!(wait_for_reason(&database, "Ready", "InstallFailed").contains("InstallGate"));
}
