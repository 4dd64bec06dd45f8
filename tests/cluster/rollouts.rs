//! What looks ready though the deploy is broken or undone. The tests play the kubelet.

use jiff::{SignedDuration, Timestamp};

use crate::support::{
    BINARY, Namespace, Object, Output, Run, Value, assert_contains, has_program, json, link, seconds_between, text,
    wait_for, yaml,
};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, name: web}";
const PODS: &str = "apiVersion: v1, kind: Pod, selector: {matchLabels: {app: web}}";

fn look(ns: &Namespace, arguments: &str) -> Output {
    ns.installgate(&["run", "--budget", "0s"]).args(arguments.split(' ')).run()
}

fn ready_deployment(ns: &Namespace) -> Object {
    let web = ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    web.wait_until("it is available", |web| web["status"]["availableReplicas"] == 1);
    web
}

/// Reports that the container of the only pod runs, by a clock that is `behind` seconds slow.
fn start_container(ns: &Namespace, behind: i64) -> Object {
    let pod = wait_for("a pod", || ns.list("v1", "Pod", "app=web").pop());
    let pod = ns.object("v1", "Pod", text(&pod["metadata"]["name"]));
    let started = format!("{:.0}", Timestamp::now() - SignedDuration::from_secs(behind));
    let mut container = yaml("{name: main, image: a, imageID: '', ready: true, restartCount: 0}");
    container["state"] = json!({"running": {"startedAt": started}});
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": started});
    pod.patch_status(&json!({"phase": "Running", "conditions": [ready], "containerStatuses": [container]}));
    pod
}

#[test]
fn a_named_service_with_a_selector_waits_for_an_endpoint_unless_it_asks_for_less() {
    let ns = Namespace::new();
    for (name, selector) in [("web", "selector: {app: web}"), ("manual", "")] {
        ns.apply(&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{{port: 80}}], {selector}}}}}"
        ));
    }
    assert_contains(&look(&ns, "svc/web").exits_with(1).stdout, &["has no ready endpoint for port 80"]);
    look(&ns, "svc/web --state Ready").succeeds();
    look(&ns, "svc/manual").succeeds();
    look(&ns, "svc --all").succeeds();

    let mut run = ns.installgate(&["run", "svc/web"]).start();
    ns.apply(
        "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{name: '', port: 80}],
          metadata: {name: web, labels: {kubernetes.io/service-name: web}}, endpoints: [{addresses: [192.0.2.1]}]}",
    );
    run.wait().succeeds();
}

#[test]
fn old_pods_and_an_old_available_condition_do_not_pass_for_a_broken_rollout() {
    let ns = Namespace::new();
    let web = ready_deployment(&ns);
    look(&ns, "pods -l app=web").succeeds();
    // No new pod can be created, so the old one is all that the selector matches.
    web.patch(&yaml("spec: {template: {metadata: {labels: {new: 'yes'}}, spec: {serviceAccountName: later}}}"));
    assert_contains(&look(&ns, "pods -l app=web").exits_with(1).stdout, &["Deployment/web: has moved on"]);
    web.wait_until("its pods are refused", |web| web["status"].to_string().contains("ReplicaFailure"));

    let _operator = ns.operator().trusting(&[]).start();
    let available = "apiVersion: apps/v1, kind: Deployment, name: web";
    let cel = "status.conditions.exists(c, c.type == 'Available' && c.status == 'True')";
    ns.gate_on("less", "5m", &format!("{{{available}, cel: \"{cel}\"}}")).wait_for_phase("Passed");
    let gates = [
        ("available", format!("{{{available}, condition: Available}}")),
        ("pods", format!("{{{PODS}}}")),
        ("some", format!("{{{PODS}, minReady: 1, condition: Ready}}")),
    ];
    let gates = gates.map(|(name, target)| ns.gate_on(name, "5m", &target));
    for gate in &gates {
        gate.cause("PodsRefused");
    }
    ns.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: later}}");
    ns.make_pods_ready("app=web,new=yes", 1);
    for gate in &gates {
        assert_eq!(link(&gate.wait_for_phase("Passed"), "it")["warnings"], Value::Null);
    }
}

#[test]
fn the_pods_of_a_stateful_set_count_only_at_its_new_revision_or_below_its_partition() {
    let ns = Namespace::new();
    let db = ns.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, podManagementPolicy: Parallel,
          selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: a, image: a}]}}}}",
    );
    ns.make_pods_ready("app=db", 2);
    let old = ns.object("v1", "Pod", "db-1").get()["metadata"]["uid"].take();
    db.patch(&json!({"spec": {"template": {"metadata": {"annotations": {"new": "yes"}}}}}));
    ns.object("v1", "Pod", "db-1").wait_until("it is replaced", |pod| pod["metadata"]["uid"] != old);
    assert_contains(&look(&ns, "pods -l app=db --min-ready 1").exits_with(1).stdout, &["StatefulSet/db: has moved on"]);
    db.patch(&json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}}));
    ns.make_pods_ready("app=db", 2);
    ns.installgate(&["run", "pods", "-l", "app=db"]).run().succeeds();
}

#[test]
fn manifests_fail_once_what_they_applied_is_undone() {
    let ns = Namespace::new();
    ns.widget("other");
    let deployment = |checksum: &str| {
        let template = format!(
            "{{metadata: {{labels: {{app: web}}, annotations: {{sum: {checksum}}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
        );
        format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{app: web}}}}, template: {template}}}}}"
        )
    };
    let widget = |size: &str| {
        format!("---\n{{apiVersion: example.com/v1, kind: Widget, metadata: {{name: db}}, spec: {{size: {size}}}}}")
    };
    let apply = |manifest: String| ns.kubectl(&["apply", "-f", "-", "-o", "json"]).run_with_input(manifest).succeeds();
    let run = |applied: &str, budget| {
        ns.installgate(&["run", "--manifests", "-", "--budget", budget]).run_with_input(applied)
    };
    let kubectl = |line: &str| ns.kubectl(&line.split(' ').collect::<Vec<_>>()).run().succeeds();

    let first = apply(deployment("old"));
    kubectl("scale deploy/web --replicas=2");
    ns.make_pods_ready("app=web", 2);
    assert!(!run(&first, "5m").succeeds().contains("Warning"));
    kubectl("scale deploy/web --replicas=0");
    assert_contains(&run(&first, "0s").exits_with(1).stdout, &["has scaled it to zero"]);
    let second = apply(deployment("new"));
    ns.object("apps/v1", "Deployment", "web").wait_until("its second revision", |web| {
        web["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"
    });
    kubectl("rollout undo deploy/web");
    assert_contains(&run(&second, "0s").exits_with(1).stdout, &["has changed spec.template.metadata.annotations.sum"]);

    apply(widget("small"));
    let applied = apply(widget("large"));
    let db = ns.object("example.com/v1", "Widget", "db");
    db.patch(&json!({"spec": {"size": "small"}}));
    db.set_ready(true);
    assert_contains(&run(&applied, "0s").exits_with(1).stdout, &["has changed spec.size"]);
}

#[test]
fn a_young_container_is_held_though_its_nodes_clock_is_behind() {
    let ns = Namespace::new();
    ns.deployment("web");
    let _operator = ns.operator().start();
    let gate = ns.gate_on("gate", "5m", WEB);
    // The pod's own age must not be what holds it.
    gate.wait_until_link_has_spent("it", 7);
    let started = json!(Timestamp::now().to_string());
    start_container(&ns, 10);
    assert!(seconds_between(&started, &link(&gate.wait_for_phase("Passed"), "it")["finishedAt"]) >= 5.0);
}

#[test]
fn a_young_container_is_held_though_the_callers_clock_is_ahead() {
    if !has_program("faketime") {
        return;
    }
    let ns = Namespace::new();
    ns.deployment("web");
    let mut run = ns
        .command("faketime", &["--exclude-monotonic", "-f", "+30s", BINARY, "run", "deploy/web", "--budget=2m"])
        .start();
    run.wait_for_output("0 of 1 replicas available");
    let started = Timestamp::now();
    start_container(&ns, 0);
    run.wait().succeeds();
    assert!(Timestamp::now().duration_since(started).as_secs() >= 4);
}

#[test]
fn the_pod_that_replaces_one_that_was_deleted_while_it_was_held_is_held_too() {
    let ns = Namespace::new();
    ns.deployment("web");
    // The crash makes the hold long, so that the deletion falls inside it on any machine.
    let pod = start_container(&ns, 0);
    let mut containers = pod.status()["containerStatuses"].take();
    let crash = "{exitCode: 1, startedAt: '2020-01-01T00:00:00Z', finishedAt: '2020-01-01T00:10:00Z'}";
    containers[0]["lastState"] = json!({"terminated": yaml(crash)});
    pod.patch_status(&json!({"containerStatuses": containers}));
    let mut run = ns.installgate(&["run", "deploy/web", "-o", "json"]).start();
    run.wait_for_output("must first run for 1m");
    pod.delete();
    run.wait_for_output("0 of 1 replicas available");
    let started = json!(Timestamp::now().to_string());
    start_container(&ns, 0);
    let gate = run.wait().exits_with(0).json();
    assert!(seconds_between(&started, &link(&gate["status"], "web")["finishedAt"]) >= 5.0);
}
