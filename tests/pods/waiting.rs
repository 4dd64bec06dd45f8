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
fn a_slow_step_shows_its_log_after_ten_seconds_and_a_chatty_one_causes_no_more_writes() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    let (plain, off) = (ns.gate("plain", &gate_with("")), ns.gate("off", &gate_with("diagnostics: {logLines: 0},")));
    let manifest = format!(
        "{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: local}}, spec: {}}}",
        gate_with("")
    );
    let run = ns.installgate(&["run", "-v", "-f", "-"]).start_with_input(manifest.as_bytes());
    let steps = "while :; do echo step $((n=n+1)); yes retrying | head -n 30; sleep 1; done";
    deploy(&ns, json!({"initContainers": [script("migrate", steps)]}));
    let pod = ns.object("v1", "Pod", &pod_showing(&ns, "running"));
    let started = timestamp(&pod.status()["initContainerStatuses"][0]["state"]["running"]["startedAt"]);

    let mut shown_after = [None; 2];
    wait_until("the gate and run to show the log", || {
        let shown = [text(&plain.status()["waitingOn"]["log"]).to_owned(), run.stdout()];
        for (after, shown) in shown_after.iter_mut().zip(shown) {
            if shown.contains("step ") && shown.contains("retrying (x30)") {
                after.get_or_insert(Timestamp::now().duration_since(started).as_secs_f64());
            }
        }
        shown_after.iter().all(Option::is_some)
    });
    println!("the log was shown after {shown_after:.1?} s");
    assert!(shown_after.iter().flatten().all(|seconds| (10.0..15.0).contains(seconds)), "{shown_after:?}");
    let (message, status) = (format!("Pod/{}: init container migrate is still running", pod.name), plain.status());
    assert_eq!((&status["summary"], &status["cause"]), (&json!(message), &Value::Null));

    let (version, printed) = (plain.get()["metadata"]["resourceVersion"].take(), run.stdout());
    holds_for(15, "a log that moves on causes no write", || plain.get()["metadata"]["resourceVersion"] == version);
    wait_until("run to follow the log", || run.stdout()[printed.len()..].contains("| step"));
    let status = off.wait_for_status("where it stands", |status| status["waitingOn"]["message"] == *message);
    assert_eq!(status["waitingOn"]["log"], Value::Null);
    assert!(plain.events().iter().all(|event| event.severity == "Normal"));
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
