//! Containers must stay up: the hold, restarts inside `stableFor`, and `Succeeded` and `Serving` on real pods.

use crate::{
    support::{
        Cluster, Namespace, Object, Run, Value, assert_contains, json, link, seconds_between, text, wait_for,
        wait_until, yaml,
    },
    workloads::{WEB, container, deploy, pod_showing, script},
};

pub fn workload(ns: &Namespace, kind: &str, name: &str, container: &Value) -> Object {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container], "terminationGracePeriodSeconds": 0}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    ns.try_apply(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})).unwrap()
}

/// When the container of `web` started.
fn start_of_web(ns: &Namespace) -> Value {
    ns.object("v1", "Pod", &pod_showing(ns, "startedAt")).status()["containerStatuses"][0]["state"]["running"]["startedAt"].take()
}

fn crash_loops_never_pass(rounds: usize) {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().trusting(&[]).start();
    for round in 0..rounds {
        let tries = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| {
            let name = format!("{}-{round}", kind.to_lowercase());
            let gate = ns.gate_on(&name, "15m", &format!("{{apiVersion: apps/v1, kind: {kind}, name: {name}}}"));
            (gate, workload(&ns, kind, &name, &script("main", "sleep 2; exit 1")))
        });
        for (gate, workload) in tries {
            wait_until("its third instance to end", || {
                assert_ne!(gate.status()["phase"], "Passed", "{}", gate.name);
                let pods = ns.list("v1", "Pod", &format!("app={}", gate.name));
                let mut statuses = pods.iter().map(|pod| &pod["status"]["containerStatuses"][0]);
                statuses.any(|status| status["restartCount"].as_i64() >= Some(2) && status["ready"] == false)
            });
            gate.cause("ContainerCrashing");
            assert_eq!(gate.status()["phase"], "Waiting");
            gate.delete();
            workload.delete();
        }
    }
}

/// The hold rests on the kubelet's reports, and one that serves a dozen tests can take 4 s to report an exit.
#[test]
#[ignore = "make test-pods runs it on a node of its own"]
fn a_crash_loop_with_no_probe_never_passes_on_an_idle_node() {
    crash_loops_never_pass(1);
}

#[test]
#[ignore = "make test-pods runs it on a node of its own"]
fn a_crashing_pod_that_is_evicted_or_deleted_in_its_first_seconds_never_passes_on_an_idle_node() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().start();
    let gate = ns.gate_on("gate", "15m", WEB);
    workload(&ns, "Deployment", "web", &script("main", "sleep 4; exit 1"));
    let mut removed = Vec::new();
    for round in 0..6 {
        let pod = wait_for("a new pod to be ready", || {
            assert_ne!(gate.status()["phase"], "Passed");
            let is_new = |pod: &Value| !removed.contains(&pod["metadata"]["name"]);
            ns.list("v1", "Pod", "app=web").into_iter().find(|pod| is_new(pod) && pod["status"]["phase"] == "Running")
        });
        ns.object("apps/v1", "Deployment", "web")
            .wait_until("it is available", |web| web["status"]["availableReplicas"] == 1);
        let (name, pod) = (&pod["metadata"]["name"], ns.object("v1", "Pod", text(&pod["metadata"]["name"])));
        if round % 2 == 0 {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
            ns.cluster.api().post(&format!("{}/eviction", pod.path), &eviction).unwrap();
        } else {
            pod.delete();
        }
        removed.push(name.clone());
    }
    gate.cause("ContainerCrashing");
}

#[test]
#[ignore = "takes about ten minutes"]
fn a_crash_loop_with_no_probe_never_passes_in_long_form() {
    crash_loops_never_pass(20);
}

#[test]
fn a_new_container_passes_once_it_has_stayed_up_even_past_a_short_budget_and_an_old_one_at_once() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().start();
    deploy(&ns, json!({})).wait_until("it is available", |web| web["status"]["availableReplicas"] == 1);
    let (new, started) = (ns.gate_on("new", "2s", WEB), start_of_web(&ns));
    let status = new.wait_for_phase("Passed");
    assert!(seconds_between(&started, &link(&status, "it")["finishedAt"]) >= 6.0, "{status}");
    assert_eq!(status["conditions"][0]["reason"], "Passed");

    // The debug log has each of the chain's decisions. A hold would add a second read.
    let manifest = format!(
        "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: old}}, spec: {{links: [{{name: it, waitFor: [{WEB}]}}]}}}}"
    );
    let output = ns.installgate(&["run", "-f", "-"]).env("RUST_LOG", "installgate=debug").run_with_input(&manifest);
    assert_eq!(output.stderr.matches("observed the link").count(), 1, "{}", output.stderr);
    output.succeeds();
}

#[test]
fn a_liveness_kill_breaks_the_window_and_is_named() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().start();
    let gate = ns.gate("gate", &format!("links: [{{name: it, budget: 15m, stableFor: 5m, waitFor: [{WEB}]}}]"));
    let mut main = script("main", "test -e /state/ran && exec sleep 1d; touch /state/ran /tmp/ill; exec sleep 1d");
    main["volumeMounts"] = yaml("[{name: state, mountPath: /state}]");
    main["livenessProbe"] =
        yaml("{exec: {command: [test, '!', -e, /tmp/ill]}, initialDelaySeconds: 8, periodSeconds: 1}");
    deploy(&ns, json!({"containers": [main], "volumes": yaml("[{name: state, emptyDir: {}}]")}));
    let pod = pod_showing(&ns, "\"restartCount\":1");
    gate.wait_for_message(
        "it",
        &format!("since its last break (Pod/{pod}: container main restarted after it exited with code 137)"),
    );
}

#[test]
fn a_set_of_pods_that_have_ended_says_so_or_passes_as_succeeded() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().start();
    let gates = ["works", "fails"].map(|name| {
        let spec =
            json!({"restartPolicy": "Never", "containers": [script("main", &format!("sleep 3; test {name} = works"))]});
        let metadata = json!({"name": name, "labels": {"app": name}});
        ns.try_apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).unwrap();
        let target =
            format!("{{apiVersion: v1, kind: Pod, selector: {{matchLabels: {{app: {name}}}}}, state: Succeeded}}");
        ns.gate(name, &format!("links: [{{name: it, failAfter: 0s, waitFor: [{target}]}}]"))
    });
    gates[0].wait_for_phase("Passed");
    assert_eq!(ns.object("v1", "Pod", "works").status()["phase"], "Succeeded");
    assert_eq!(link(&gates[1].wait_for_phase("Failed"), "it")["reason"], "TargetFailed");
    ns.gate_on("ready", "5m", "{apiVersion: v1, kind: Pod, all: true}").wait_for_message("it", "has finished");
}

#[test]
fn a_service_serves_once_its_pod_is_ready_and_leads_the_cause_to_it_until_then() {
    let ns = Cluster::with_node().namespace();
    let _operator = ns.operator().trusting(&[]).start();
    ns.apply(
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
    );
    let main = container("main", "{envFrom: [{configMapRef: {name: settings}}]}");
    deploy(&ns, json!({"containers": [main]}));
    let gate = ns.gate_on("gate", "15m", "{apiVersion: v1, kind: Service, name: web, state: Serving}");
    assert_contains(&gate.cause("MissingConfigMap"), &["Pod/web-"]);
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}");
    assert_eq!(text(&link(&gate.wait_for_phase("Passed"), "it")["message"]), "Service/web: serving");
}
