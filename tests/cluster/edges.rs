//! What an object leads to, for its verdict and for its cause.

use std::fs;

use crate::{
    causes::{crash, verdict},
    support::{
        Chart, Gate, HELM_RELEASE, KUSTOMIZATION, Kind, Namespace, Object, Run, Value, assert_contains, items, json,
        text,
    },
};

pub const ARGO: &str = "argoproj.io/v1alpha1";
pub const FLUX_OPERATOR: &str = "fluxcd.controlplane.io/v1";
const WEB: &str = "{group: apps, version: v1, kind: Deployment, name: web, namespace: NAMESPACE, status: Synced}";

/// Applies an object of a kind that has no schema. `NAMESPACE` in `fields` is replaced.
pub fn custom(ns: &Namespace, api_version: &str, kind: &str, name: &str, fields: &str) -> Object {
    Kind::new(api_version, kind).install(&ns.cluster);
    let fields = fields.replace("NAMESPACE", &ns.name);
    ns.apply(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, {fields}}}"))
}

/// It is Synced, and lists the Deployment `web`.
pub fn application(ns: &Namespace, name: &str, cluster: &str, health: &str) -> Object {
    let status = format!("{{sync: {{status: Synced}}, health: {{status: {health}}}, resources: [{WEB}]}}");
    custom(ns, ARGO, "Application", name, &format!("spec: {{destination: {{name: {cluster}}}}}, status: {status}"))
}

pub fn application_set(ns: &Namespace, listed: &str) -> Object {
    let resources = format!("[{{name: {listed}, namespace: NAMESPACE}}]");
    let set = custom(ns, ARGO, "ApplicationSet", "set", &format!("status: {{resources: {resources}}}"));
    set.set_condition("ResourcesUpToDate", "True", "ApplicationSetUpToDate", "");
    set
}

/// Its inventory has the Deployment `web`.
pub fn resource_set(ns: &Namespace, spec: &str) -> Object {
    let inventory = "{entries: [{id: NAMESPACE_web_apps_Deployment, v: v1}]}";
    custom(ns, FLUX_OPERATOR, "ResourceSet", "set", &format!("spec: {{{spec}}}, status: {{inventory: {inventory}}}"))
}

/// It is ready, and its inventory has this entry of `name_group_kind`.
pub fn kustomization(ns: &Namespace, id: &str) -> Object {
    ns.cluster.install_flux_crds();
    let kustomization = ns.apply(&format!(
        "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: apps}},
          spec: {{interval: 1m, prune: true, sourceRef: {{kind: GitRepository, name: a}}}},
          status: {{inventory: {{entries: [{{id: {}_{id}, v: v1}}]}}}}}}",
        ns.name
    ));
    kustomization.set_ready(true);
    kustomization
}

pub fn contents(api_version: &str, kind: &str, name: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, name: {name}, contents: true}}")
}

fn warnings(gate: &Gate) -> Value {
    gate.wait_for_phase("Passed")["links"][0]["warnings"].take()
}

#[test]
fn contents_go_through_an_application_set_to_the_applications_that_it_lists_or_owns() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.deployment("web");
    let (listed, owned) =
        (application(&ns, "a", "in-cluster", "Degraded"), application(&ns, "b", "in-cluster", "Degraded"));
    let reference = json!({"apiVersion": ARGO, "kind": "ApplicationSet", "name": "set", "uid": application_set(&ns, "a").get()["metadata"]["uid"]});
    for application in [&listed, &owned] {
        application.patch(&json!({"metadata": {"ownerReferences": [reference]}}));
    }
    kustomization(&ns, "set_argoproj.io_ApplicationSet").patch_status(&json!({"inventory": {"entries": [
        {"id": format!("{}_set_argoproj.io_ApplicationSet", ns.name), "v": "v1alpha1"},
    ]}}));
    let gates = [
        ns.gate_on("named", "5m", &contents(ARGO, "ApplicationSet", "set")),
        ns.gate_on("nested", "5m", &contents(KUSTOMIZATION, "Kustomization", "apps")),
    ];
    let excepted = contents(ARGO, "ApplicationSet", "set").replace('}', ", except: [Application/a, Application/b]}");
    ns.gate_on("excepted", "5m", &excepted).wait_for_phase("Passed");
    let all_say = |part| gates.iter().for_each(|gate| drop(gate.wait_for_message("it", part)));
    for (application, name) in [
        (&listed, "Application/a: status.health.status is Degraded"),
        (&owned, "Application/b: status.health.status is Degraded"),
    ] {
        all_say(name);
        application.patch_status(&json!({"health": {"status": "Healthy"}}));
    }
    all_say("ready; Deployment/web: 0 of 1 replicas available");
    ns.make_pods_ready("app=web", 1);
    assert_contains(text(&gates[0].wait_for_phase("Passed")["links"][0]["message"]), &["3 of 3 ready"]);
    assert_eq!(warnings(&gates[1]), Value::Null);
}

#[test]
fn contents_go_through_a_resource_set_once_its_status_is_whole() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.deployment("web");
    let set = resource_set(&ns, "");
    set.set_ready(true);
    kustomization(&ns, "set_fluxcd.controlplane.io_ResourceSet");
    let nested = ns.gate_on("nested", "5m", &contents(KUSTOMIZATION, "Kustomization", "apps"));
    nested.wait_for_message("it", "1 of 2 ready; Deployment/web: 0 of 1 replicas available");
    ns.make_pods_ready("app=web", 1);
    assert_eq!(warnings(&nested), Value::Null);

    set.patch_status(&json!({"history": [{"lastReconciled": "2020-01-01T00:00:00Z"}]}));
    set.set_ready(true);
    let named = ns.gate_on("named", "5m", &contents(FLUX_OPERATOR, "ResourceSet", "set"));
    named.wait_for_message("it", "its inventory is still that of the last reconcile");
    set.patch_status(&json!({"history": [{"lastReconciled": set.status()["conditions"][0]["lastTransitionTime"]}]}));
    assert_eq!(warnings(&named), Value::Null);
}

#[test]
fn the_contents_of_an_applier_that_names_a_cluster_are_checked_if_they_are_here() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let web = ns.deployment("web");
    application(&ns, "shop", "production", "Healthy");
    let release = ns.installing_release("shop", "kubeConfig: {secretRef: {name: a}}");
    release.patch_status(
        &json!({"inventory": {"entries": [{"id": format!("{}_web_apps_Deployment", ns.name), "v": "v1"}]}}),
    );
    release.set_ready(true);
    let of_argo =
        json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("shop:apps/Deployment:{}/web", ns.name)}});
    let of_flux =
        json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": ns.name}});
    let gates = [
        ("argo", contents(ARGO, "Application", "shop"), of_argo),
        ("flux", contents(HELM_RELEASE, "HelmRelease", "shop"), of_flux),
    ]
    .map(|(name, target, marks)| {
        let elsewhere = warnings(&ns.gate_on(&format!("{name}-elsewhere"), "5m", &target));
        assert_eq!(items(&elsewhere).len(), 1, "{elsewhere}");
        assert_contains(text(&elsewhere[0]), &["/shop: its members were not checked, as they are in another cluster"]);
        web.patch(&json!({"metadata": marks}));
        let gate = ns.gate_on(name, "5m", &target);
        gate.wait_for_message("it", "0 of 1 ready; Deployment/web");
        gate
    });
    ns.make_pods_ready("app=web", 1);
    assert_eq!(gates.map(|gate| warnings(&gate)), [Value::Null, Value::Null]);
}

#[test]
fn a_releases_members_are_looked_for_in_its_own_namespace_and_not_beside_its_record() {
    let (app, storage) = (Namespace::new(), Namespace::new());
    Chart::new("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}").upgrade(&app, &[]).run().succeeds();
    let mut record = app.list("v1", "Secret", "owner=helm").remove(0);
    record["metadata"] = json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
    (record["apiVersion"], record["kind"]) = ("v1".into(), "Secret".into());
    storage.try_apply(record).unwrap();
    let look = || storage.installgate(&["run", "--helm-release", "shop", "--budget", "0s"]).run();
    look().succeeds();

    app.object("v1", "ConfigMap", "settings").delete();
    storage.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    assert_contains(&look().exits_with(1).stdout, &[&format!("does not exist in namespace {}", app.name)]);
}

#[test]
fn an_entry_that_flux_may_have_skipped_offers_except() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    kustomization(&ns, "ignored__ConfigMap");
    let target = contents(KUSTOMIZATION, "Kustomization", "apps");
    ns.gate_on("gate", "5m", &target).wait_for_message("it", "add ConfigMap/ignored to except");
    ns.gate_on("excepted", "5m", &target.replace('}', ", except: [ConfigMap/ignored]}")).wait_for_phase("Passed");
}

#[test]
fn a_reference_to_what_reports_no_readiness_does_not_hide_an_objects_own_error() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let api = ns.own_api();
    let group = api.split('/').next().unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object"}}}});
    ns.cluster.install_crd(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("accounts.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Account", "plural": "accounts"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    }));
    ns.apply(&format!("{{apiVersion: {api}, kind: Account, metadata: {{name: main}}}}"));
    custom(&ns, &api, "Region", "main", "spec: {}");
    let bucket = custom(
        &ns,
        &api,
        "Bucket",
        "data",
        "spec: {accountRef: {kind: Account, name: main}, regionRef: {kind: Region, name: main}}",
    );
    bucket.set_condition("Ready", "False", "CreateFailed", "cloud quota exceeded");
    let gate = ns.gate_on("named", "1s", &format!("{{apiVersion: {api}, kind: Bucket, name: data}}"));
    let own_error = "Bucket/data: Ready is False (CreateFailed): cloud quota exceeded";
    assert_eq!(verdict(&gate), format!("ConditionFailing {own_error}"));

    // An Account is ready once it exists, as it would be for a verdict.
    let dependency = format!("{{apiVersion: {api}, kind: Account, name: main, namespace: NAMESPACE, ready: true}}");
    resource_set(&ns, &format!("dependsOn: [{dependency}]")).set_condition(
        "Ready",
        "False",
        "DependencyNotReady",
        "later",
    );
    let gate = ns.gate_on("dependent", "1s", &format!("{{apiVersion: {FLUX_OPERATOR}, kind: ResourceSet, name: set}}"));
    assert_eq!(verdict(&gate), "DependencyNotReady ResourceSet/set: Ready is False (DependencyNotReady): later");
}

#[test]
fn the_search_judges_a_kind_by_its_script_as_the_verdict_does() {
    let (ns, scripts) = (Namespace::new(), tempfile::tempdir().unwrap());
    let api = ns.own_api();
    let folder = scripts.path().join(api.split('/').next().unwrap()).join("Server");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("health.lua"), "return {status = obj.spec.health, message = 'by script'}").unwrap();
    let server = custom(&ns, &api, "Server", "main", "spec: {health: Healthy}, status: {phase: Failed}");
    custom(&ns, &api, "Database", "db", "spec: {serverRef: {kind: Server, name: main}}, status: {phase: Failed}");
    let cause = || {
        let target = format!("databases.{}/db", api.split('/').next().unwrap());
        let mut run = ns.installgate(&["run", &target, "--budget", "1s", "-o", "json", "--health-dir"]);
        run.arg(scripts.path()).run().exits_with(1).json()["status"]["cause"]["object"].take()
    };
    assert_eq!(cause(), "Database/db");
    server.patch(&json!({"spec": {"health": "Degraded"}}));
    server.patch_status(&json!({"phase": "Ready"}));
    assert_eq!(cause(), "Server/main");
}

#[test]
fn a_script_in_the_search_sees_all_the_members_and_all_their_fields() {
    let (ns, scripts) = (Namespace::new(), tempfile::tempdir().unwrap());
    let api = ns.own_api();
    let group = api.split('/').next().unwrap();
    let folder = scripts.path().join(group).join("Server");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("health.lua"), "return {status = obj.spec.values.health, message = 'by script'}").unwrap();
    let mut entries = Vec::new();
    for name in ["a", "b", "c", "d", "e", "f", "g", "z"] {
        let health = if name == "z" { "Degraded" } else { "Healthy" };
        custom(&ns, &api, "Server", name, &format!("spec: {{values: {{health: {health}}}}}, status: {{phase: Ready}}"));
        entries.push(json!({"id": format!("{}_{name}_{group}_Server", ns.name), "v": "v1"}));
    }
    let set = resource_set(&ns, "wait: true");
    set.patch_status(&json!({"inventory": {"entries": entries}}));
    set.set_condition("Ready", "Unknown", "Progressing", "waiting");

    let mut run = ns.installgate(&["run", "resourceset/set", "--budget", "1s", "-o", "json", "--health-dir"]);
    let cause = run.arg(scripts.path()).run().exits_with(1).json()["status"]["cause"].take();
    assert_eq!(cause["object"], "Server/z", "{cause}");
    assert_contains(text(&cause["message"]), &["by script"]);
}

#[test]
fn a_targets_own_script_gives_the_cause_whatever_the_kinds_rule_says() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: disk}}");
    let script = r#"lua: 'return {status = "Degraded", message = "it is full"}'"#;
    let gate = ns.gate_on("disk", "1s", &format!("{{apiVersion: v1, kind: ConfigMap, name: disk, {script}}}"));
    assert_contains(&verdict(&gate), &["ConditionFailing ConfigMap/disk", "it is full"]);
}

#[test]
fn a_resource_set_is_followed_to_its_dependency_and_to_its_members() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.deployment("web");
    let pod = crash(&ns, "app=web");
    let set = resource_set(
        &ns,
        "dependsOn: [{apiVersion: apps/v1, kind: Deployment, name: db, namespace: NAMESPACE, ready: true}]",
    );
    let cause = |name| {
        verdict(&ns.gate_on(name, "1s", &format!("{{apiVersion: {FLUX_OPERATOR}, kind: ResourceSet, name: set}}")))
    };
    set.set_condition("Ready", "False", "DependencyNotReady", "Retrying dependency check");
    assert_eq!(
        cause("before"),
        "DependencyNotReady Deployment/db: does not exist, and ResourceSet set needs it; blocks 1"
    );
    set.set_condition("Ready", "False", "ReconciliationFailed", "health check failed");
    assert_contains(&cause("after"), &[&format!("ContainerCrashing Pod/{pod}")]);
}

#[test]
fn a_workload_that_is_both_a_member_and_a_stand_in_is_ready() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let redis = "redis.redis.opstreelabs.in/v1beta2";
    custom(&ns, redis, "RedisReplication", "db", "status: {masterNode: db-0}");
    ns.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
          template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: a}]}}}}",
    );
    ns.make_pods_ready("app=db", 1);
    let objects = format!(
        "{{apiVersion: {redis}, kind: RedisReplication, name: db}}, {{apiVersion: apps/v1, kind: StatefulSet, name: db}}"
    );
    ns.gate("gate", &format!("links: [{{name: it, stableFor: 1s, waitFor: [{{objects: [{objects}]}}]}}]"))
        .wait_for_phase("Passed");
}
