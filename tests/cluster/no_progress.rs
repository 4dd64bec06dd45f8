//! `noProgressFor`. The tests play the kubelet.

use crate::support::{Namespace, assert_contains, condition, json, link, seconds_between, text, wait_for, wait_until};

#[test]
fn a_flap_is_no_progress() {
    let ns = Namespace::new();
    let (flapping, _stuck) = (ns.widget("flapping"), ns.widget("stuck"));
    let _operator = ns.operator().start();
    let target = "{apiVersion: example.com/v1, kind: Widget, all: true}";
    let gate = ns.gate("gate", &format!("links: [{{name: it, budget: 1h, noProgressFor: 3s, waitFor: [{target}]}}]"));
    wait_until("the gate to fail", || {
        flapping.set_ready(true);
        flapping.set_ready(false);
        gate.status()["phase"] == "Failed"
    });
    let status = gate.status();
    assert_eq!(
        (&link(&status, "it")["reason"], &link(&status, "it")["noProgress"]),
        (&json!("BudgetExceeded"), &json!(true))
    );
    assert_contains(text(&condition(&status, "Stalled")["message"]), &["made no progress for 3s (noProgressFor)"]);
}

#[test]
fn each_stage_that_a_workloads_pod_reaches_is_progress() {
    let ns = Namespace::new();
    ns.deployment("web");
    let pod = wait_for("a pod", || ns.list("v1", "Pod", "app=web").pop());
    let pod = ns.object("v1", "Pod", text(&pod["metadata"]["name"]));
    let _operator = ns.operator().start();
    let target = "{apiVersion: apps/v1, kind: Deployment, name: web}";
    let gate = ns.gate("gate", &format!("links: [{{name: it, budget: 1h, noProgressFor: 10s, waitFor: [{target}]}}]"));
    for (seconds, stage) in [(2, "PodScheduled"), (4, "PodReadyToStartContainers"), (6, "Initialized")] {
        gate.wait_until_link_has_spent("it", seconds);
        pod.set_condition(stage, "True", "", "");
    }
    let status = gate.wait_for_phase("Failed");
    let link = link(&status, "it");
    assert!(seconds_between(&link["startedAt"], &link["finishedAt"]) >= 16.0, "{link}");
}

#[test]
fn each_pod_that_a_stateful_set_sheds_is_progress() {
    let ns = Namespace::new();
    let template =
        "{metadata: {labels: {app: db}, finalizers: [example.com/slow]}, spec: {containers: [{name: a, image: a}]}}";
    let db = ns.apply(&format!(
        "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}},
          spec: {{replicas: 5, selector: {{matchLabels: {{app: db}}}}, template: {template}}}}}"
    ));
    (1..=5).for_each(|count| ns.make_pods_ready("app=db", count));
    db.wait_until("it is ready", |db| db["status"]["readyReplicas"] == 5);
    db.patch(&json!({"spec": {"replicas": 1}}));
    let _operator = ns.operator().start();
    let target = "{apiVersion: apps/v1, kind: StatefulSet, name: db}";
    let gate =
        ns.gate("gate", &format!("links: [{{name: it, noProgressFor: 15s, onFailure: Stop, waitFor: [{target}]}}]"));
    for (ordinal, seconds) in [(4, 6), (3, 12), (2, 18), (1, 24)] {
        gate.wait_until_link_has_spent("it", seconds);
        let pod = ns.object("v1", "Pod", &format!("db-{ordinal}"));
        pod.wait_until("it is being deleted", |pod| pod["metadata"]["deletionTimestamp"].is_string());
        pod.patch(&json!({"metadata": {"finalizers": null}}));
    }
    gate.wait_for_phase("Passed");
}
