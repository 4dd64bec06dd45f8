//! Which of several things that are not ready a gate names, and what it keeps of them.

use crate::{
    causes::{crash, verdict},
    jobs::create_job,
    support::{
        Chart, HELM_RELEASE, KUSTOMIZATION, Namespace, Run, Value, assert_contains, condition, items, json, link, text,
        wait_for,
    },
};

const RELEASES: &str = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, all: true}";

fn objects_of_causes(status: &Value) -> Vec<&str> {
    [&status["cause"]].into_iter().chain(items(&status["otherCauses"])).map(|cause| text(&cause["object"])).collect()
}

#[test]
fn independent_faults_are_all_named_up_to_five() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let pods = ["a", "b", "c", "d", "e", "f"].map(|name| {
        ns.deployment(name);
        format!("Pod/{}", crash(&ns, &format!("app={name}")))
    });
    let gate = ns.gate_on("set", "1s", "{apiVersion: apps/v1, kind: Deployment, all: true}");
    verdict(&gate);
    let status = gate.status();
    assert_eq!(objects_of_causes(&status), pods[..5]);
    assert_contains(text(&condition(&status, "Ready")["message"]), &[&format!("also ContainerCrashing: {}", pods[1])]);
    assert_contains(
        &ns.installgate(&["status", "set"]).run().succeeds(),
        &[&format!("Also (ContainerCrashing): {}", pods[4])],
    );
}

#[test]
fn two_faults_beneath_one_applier_are_both_named() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.chart_source();
    ns.failing_release("db");
    ns.blocked_release("api", "db");
    ns.deployment("web");
    let pod = format!("Pod/{}", crash(&ns, "app=web"));
    let entry = |name, kind, version| json!({"id": format!("{}_{name}_{kind}", ns.name), "v": version});
    let release = "helm.toolkit.fluxcd.io_HelmRelease";
    let apps = ns.apply(&format!(
        "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: apps}},
          spec: {{interval: 1m, prune: true, wait: true, sourceRef: {{kind: OCIRepository, name: charts}}}}}}"
    ));
    let entries = [entry("api", release, "v2"), entry("db", release, "v2"), entry("web", "apps_Deployment", "v1")];
    apps.patch_status(&json!({"inventory": {"entries": entries}}));
    apps.set_condition("Ready", "False", "HealthCheckFailed", "timeout");
    for contents in [false, true] {
        let target = format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: apps, contents: {contents}}}");
        let gate = ns.gate_on(&format!("contents-{contents}"), "1s", &target);
        verdict(&gate);
        assert_eq!(objects_of_causes(&gate.status()), [&pod, "HelmRelease/db"]);
    }
}

#[test]
fn the_root_of_sixty_blocked_releases_comes_first() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.chart_source();
    let root = ns.installing_release("z-root", "");
    for number in 0..60 {
        let dependency = if number < 30 { "z-root".to_owned() } else { format!("app-{}", number - 1) };
        ns.blocked_release(&format!("app-{number}"), &dependency);
    }
    let gate = ns.gate_on("all", "10m", RELEASES);
    let status =
        gate.wait_for_status("the root is found", |status| text(&status["waitingOn"]["message"]).contains("blocks 60"));
    assert_eq!((&status["waitingOn"]["object"], &status["cause"]), (&json!("HelmRelease/z-root"), &Value::Null));
    assert_contains(text(&link(&status, "it")["message"]), &["0 of 61 ready; HelmRelease/z-root: "]);

    root.set_condition("Ready", "False", "InstallFailed", "Helm install failed: a bad template");
    let status = gate.wait_for_cause("ConditionFailing");
    assert_eq!(objects_of_causes(&status), ["HelmRelease/z-root"]);
    assert_contains(text(&status["cause"]["message"]), &["a bad template", "; blocks 60"]);

    // This one is 17 dependencies away.
    let last = format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: app-45}}");
    assert_contains(&verdict(&ns.gate_on("last", "1s", &last)), &["DependencyNotReady HelmRelease/z-root: "]);
}

#[test]
fn what_is_missing_is_no_cause_while_a_release_is_still_installing() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.chart_source();
    let first = ns.installing_release("installing", "");
    let [dependant, installing] = ["a-dependant", "installing"]
        .map(|name| format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: {name}}}"));
    for (name, targets) in [
        ("named", format!("{dependant}, {installing}")),
        ("listed", format!("{{objects: [{dependant}, {installing}]}}")),
    ] {
        let gate = ns.gate_on(name, "1s", &targets);
        assert_eq!(verdict(&gate), "");
        assert_eq!(gate.status()["waitingOn"]["object"], "HelmRelease/installing");
    }
    first.set_ready(true);
    assert_eq!(ns.gate_named("listed").cause("NotFound"), "HelmRelease/a-dependant: does not exist");
}

#[test]
fn a_release_whose_dependency_has_just_become_ready_is_no_cause() {
    let ns = Namespace::new();
    ns.chart_source();
    let web = ns.blocked_release("web", "db");
    let mut waiting = web.status()["conditions"].take();
    waiting[0]["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    web.patch_status(&json!({"conditions": waiting}));
    ns.installing_release("db", "").set_ready(true);
    let found = ns.installgate(&["why", "hr/web", "-o", "json"]).run().exits_with(1).json();
    assert_eq!(found["roots"][0]["reason"], Value::Null);
    assert_contains(text(&found["roots"][0]["message"]), &["yet to notice that its dependencies are ready"]);
}

#[test]
fn fail_on_cause_ends_a_long_budget() {
    let ns = Namespace::new();
    ns.deployment("web");
    crash(&ns, "app=web");
    let arguments = ["run", "deploy/web", "--budget", "15m", "--fail-on-cause", "2s", "-o", "json"];
    let status = ns.installgate(&arguments).run().exits_with(1).json()["status"].take();
    assert_eq!(
        (&status["links"][0]["reason"], &status["cause"]["reason"]),
        (&json!("TargetFailed"), &json!("ContainerCrashing"))
    );
}

#[test]
fn a_jobs_cause_and_evidence_outlast_its_ttl() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let job = create_job(&ns, 6);
    let target = format!("{{apiVersion: batch/v1, kind: Job, name: {}}}", job.name);
    let gate = ns.gate("job", &format!("links: [{{name: it, failAfter: 15s, waitFor: [{target}]}}]"));
    gate.wait_for_phase("Waiting");
    let pod = wait_for("its pod", || ns.list("v1", "Pod", "").pop());
    let (name, container) = (text(&pod["metadata"]["name"]), &pod["spec"]["containers"][0]);
    ns.object("v1", "Pod", name).patch_status(&json!({"phase": "Failed", "containerStatuses": [{
        "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": {"exitCode": 7}},
    }]}));
    job.wait_until_gone();

    assert_contains(&verdict(&gate), &[&format!("ContainerCrashing Pod/{name}: "), "code 7"]);
    assert_eq!((ns.list("v1", "Pod", "").len(), &gate.status()["diagnostics"]["pods"][0]["name"]), (0, &json!(name)));
}

#[test]
fn a_releases_cause_outlasts_its_rollback() {
    let ns = Namespace::new();
    let chart = Chart::new(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
          template: {metadata: {labels: {app: web, tag: '{{ .Values.tag }}'}}, spec: {containers: [{name: main, image: app}]}}}}",
    );
    chart.upgrade(&ns, &["--set", "tag=good"]).run().succeeds();
    ns.make_pods_ready("tag=good", 1);
    chart.upgrade(&ns, &["--set", "tag=bad"]).run().succeeds();
    let pod = crash(&ns, "tag=bad");
    let mut run = ns.installgate(&["run", "--helm-release", "shop", "-o", "json"]).start();
    run.wait_for_output("cause ContainerCrashing");
    chart.helm(&ns, &["rollback", "shop"]).run().succeeds();

    let status = run.wait().exits_with(1).json()["status"].take();
    assert!(ns.list("v1", "Pod", "tag=bad").is_empty());
    assert_contains(text(&status["links"][0]["message"]), &["was rolled back"]);
    assert_eq!(objects_of_causes(&status), [format!("Pod/{pod}")]);
}

#[test]
fn releases_that_wait_for_one_outside_the_set_have_one_root() {
    let (ns, infra) = (Namespace::new(), Namespace::new());
    let _operator = ns.operator().start();
    infra.chart_source();
    infra.failing_release("db");
    for number in 0..12 {
        let release = ns.installing_release(
            &format!("app-{number}"),
            &format!("dependsOn: [{{name: db, namespace: {}}}]", infra.name),
        );
        release.set_condition("Ready", "False", "DependencyNotReady", "dependency 'db' is not ready");
    }
    let gate = ns.gate("all", &format!("links: [{{name: it, memberBudget: 1s, waitFor: [{RELEASES}]}}]"));
    assert_contains(&verdict(&gate), &["HelmRelease/db: ", "a bad template", "; blocks 12"]);

    ns.lister("local", "'*'");
    let gate = ns.gate(
        "local",
        &format!("{{serviceAccountName: local, budget: 1s, links: [{{name: it, waitFor: [{RELEASES}]}}]}}"),
    );
    assert_contains(&verdict(&gate), &["Forbidden HelmRelease/db: may not be listed", "; blocks 12"]);
    assert_eq!(objects_of_causes(&gate.status()).len(), 1);
}

#[test]
fn a_member_that_depends_on_its_applier_is_a_circle_only_if_that_waits_for_it() {
    let ns = Namespace::new();
    ns.chart_source();
    let kustomization = |name: &str, more: &str| {
        ns.apply(&format!(
            "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: {name}}},
              spec: {{interval: 1m, prune: true, sourceRef: {{kind: OCIRepository, name: charts}}, {more}}}}}"
        ))
    };
    kustomization("child", "dependsOn: [{name: parent}]").set_condition(
        "Ready",
        "False",
        "DependencyNotReady",
        "not yet",
    );
    for waits in [false, true] {
        let parent = kustomization("parent", &format!("wait: {waits}"));
        let entry = json!({"id": format!("{}_child_kustomize.toolkit.fluxcd.io_Kustomization", ns.name), "v": "v1"});
        parent.patch_status(&json!({"inventory": {"entries": [entry]}}));
        parent.set_condition("Ready", "Unknown", "Progressing", "at work");
        let shown = ns.installgate(&["why", "ks", "--all"]).run().exits_with(1).stdout;
        assert_eq!(shown.contains("circle"), waits, "{shown}");
    }
}
