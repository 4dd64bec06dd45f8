//! What is said while a link waits: where a slow thing stands, the log line, and how soon a late fault is named.

use jiff::Timestamp;

use crate::{
    causes::namespace,
    support::{Namespace, Run, Value, assert_contains, holds_for, json, text, timestamp, wait_until},
    workloads::{WEB, deploy, pod_showing, script},
};

fn gate_with(settings: &str) -> String {
    format!("{{budget: 15m, {settings} links: [{{name: it, waitFor: [{WEB}]}}]}}")
}

#[test]
fn a_crash_comes_with_its_log_line_which_reaches_no_event_condition_or_operator_log() {
    let ns = namespace();
    let operator = ns.operator().trusting(&[]).start();
    ns.lister("no-logs", "'*'");
    deploy(
        &ns,
        json!({"containers": [script("main", "echo fatal: DATABASE_$(echo URL) is not set at $(date +%s); exit 1")]}),
    );
    let [shown, off, refused] =
        [("shown", ""), ("off", "diagnostics: {logLines: 0},"), ("refused", "serviceAccountName: no-logs,")]
            .map(|(name, settings)| ns.gate(name, &gate_with(settings)));
    let status = shown.wait_for_status("the log", |status| text(&status["cause"]["log"]).contains("DATABASE_URL"));
    assert_contains(&ns.installgate(&["status", "shown"]).run().stdout, &["| fatal: DATABASE_URL is not set"]);

    shown.wait_for_event("CauseFound");
    let elsewhere = format!("{:?} {} {} {}", shown.events(), status["conditions"], status["summary"], operator.log());
    assert!(!elsewhere.contains("DATABASE_URL"), "{elsewhere}");
    for gate in [off, refused] {
        assert_eq!(gate.wait_for_cause("ContainerCrashing")["cause"]["log"], Value::Null);
    }
    pod_showing(&ns, "\"restartCount\":2");
    assert_eq!(shown.status()["cause"], status["cause"]);
}

#[test]
fn a_slow_step_is_waited_on_and_shows_its_log_only_if_asked_or_under_run() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    deploy(&ns, json!({"initContainers": [script("migrate", "while :; do echo step $((n=n+1)); sleep 1; done")]}));
    let message = format!("Pod/{}: init container migrate is still running", pod_showing(&ns, "running"));
    let (plain, asked) =
        (ns.gate("plain", &gate_with("")), ns.gate("asked", &gate_with("diagnostics: {logLines: 5},")));
    let status = plain.wait_for_status("where it stands", |status| status["waitingOn"]["message"] == *message);
    assert_eq!(
        (&status["summary"], &status["cause"], &status["waitingOn"]["log"]),
        (&json!(message), &Value::Null, &Value::Null)
    );

    asked.wait_for_status("the log", |status| text(&status["waitingOn"]["log"]).contains("step"));
    let version = asked.get()["metadata"]["resourceVersion"].take();
    holds_for(15, "a log that moves on causes no write", || asked.get()["metadata"]["resourceVersion"] == version);
    assert!(plain.events().iter().all(|event| event.severity == "Normal"));

    let manifest = format!(
        "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: local}}, spec: {}}}",
        gate_with("")
    );
    let run = ns.installgate(&["run", "-f", "-"]).start_with_input(manifest.as_bytes());
    wait_until("run to show the log", || {
        [&*message, "| step"].iter().all(|part| (run.stdout() + &run.stderr()).contains(part))
    });
}

/// The seconds from a crash that follows a healthy step of this length until it is named.
fn seconds_to_name_a_crash_after(ns: &Namespace, healthy_seconds: u32) -> f64 {
    let _operator = ns.operator().trusting(&[]).start();
    let gate = ns.gate("gate", &gate_with(""));
    let step = script("migrate", &format!("sleep {healthy_seconds}"));
    deploy(ns, json!({"initContainers": [step], "containers": [script("main", "exit 1")]}));
    let pod = ns.object("v1", "Pod", &pod_showing(ns, "running"));
    holds_for((healthy_seconds - 10).into(), "there is no cause", || gate.status()["cause"].is_null());
    gate.cause("ContainerCrashing");
    let began = timestamp(&pod.status()["initContainerStatuses"][0]["state"]["terminated"]["finishedAt"]);
    Timestamp::now().duration_since(began).as_secs_f64()
}

#[test]
#[ignore = "takes over five minutes"]
fn a_fault_after_five_healthy_minutes_is_named_within_fifteen_seconds_in_long_form() {
    let seconds = seconds_to_name_a_crash_after(&namespace(), 305);
    println!("a crash after 5 minutes was named after {seconds:.1} s");
    assert!(seconds < 15.0);
}

#[test]
fn a_change_in_a_pod_wakes_the_search() {
    let ns = namespace();
    let operator = ns.operator().env("RUST_LOG", "installgate=debug").start();
    deploy(&ns, json!({"initContainers": [script("migrate", "sleep 1d")]}));
    let pod = ns.object("v1", "Pod", &pod_showing(&ns, "running"));
    ns.gate("gate", &gate_with("")).wait_for_status("a search", |status| text(&status["summary"]).contains("migrate"));
    wait_until("the pod to wake the search", || {
        pod.patch(&json!({"metadata": {"labels": {"touched": fastrand::u32(..).to_string()}}}));
        operator.log().contains("may have changed the cause")
    });
}
