//! Text that a container wrote outside its log is treated as its log, and neither leaves its namespace unasked.

use std::fs;

use crate::{
    causes::namespace,
    support::{Gate, Namespace, Run, Value, WIDGET_API, assert_contains, items, json, read_named, text, wait_until},
    workloads::{WEB, container, deploy, pod_showing, script},
};

/// No pod's spec holds the secret, only the command that prints it.
const PRINT: &str = "echo hunter$((1 + 1))";
const SECRET: &str = "hunter2";
const PODS: &str = "{apiVersion: v1, kind: Pod, all: true}";

fn spec(budget: &str, settings: &str, target: &str) -> String {
    format!("{{budget: {budget}, {settings} links: [{{name: it, waitFor: [{target}]}}]}}")
}

/// What a failing `run` prints, and its two reports.
fn run(ns: &Namespace, spec: &str) -> [String; 3] {
    let folder = tempfile::tempdir().unwrap();
    let [junit, summary] = ["junit.xml", "summary.md"].map(|name| folder.path().join(name).display().to_string());
    let gate =
        format!("{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: local}}, spec: {spec}}}");
    let mut command = ns.installgate(&["run", "-v", "-f", "-", "--junit", &junit, "--summary", &summary]);
    let output = command.run_with_input(gate).exits_with(1);
    [output.stdout + &output.stderr, fs::read_to_string(junit).unwrap(), fs::read_to_string(summary).unwrap()]
}

#[track_caller]
fn assert_no_secret(told: &str) {
    assert!(!told.contains(SECRET), "{told}");
}

/// Its status and its Events, once it has failed and published its evidence.
#[track_caller]
fn all_told(gate: &Gate) -> String {
    gate.wait_for_evidence();
    gate.wait_for_event("DiagnosticPods");
    gate.wait_for_event("DiagnosticEvents");
    format!("{} {:?}", gate.status(), gate.events())
}

/// Deploys `main`, and checks where the secret goes once the kubelet has published it.
#[track_caller]
fn assert_treated_as_a_log(main: &Value, source: &str) {
    let ns = namespace();
    ns.lister("no-logs", "'*'");
    let operator = ns.operator().trusting(&[]).env("RUST_LOG", "installgate=trace").start();
    deploy(&ns, json!({"containers": [main]}));
    wait_until("the kubelet to publish it", || {
        json!([ns.list("v1", "Pod", ""), ns.list("v1", "Event", "")]).to_string().contains(SECRET)
    });
    let off = "diagnostics: {logLines: 0},";
    let [shown, unwanted, refused] = [("shown", ""), ("off", off), ("refused", "serviceAccountName: no-logs,")]
        .map(|(name, settings)| ns.gate(name, &spec("1s", settings, WEB)));

    assert_no_secret(&all_told(&unwanted));
    assert_no_secret(&all_told(&refused));
    all_told(&shown);
    let mut status = shown.status();
    let field = if status["cause"].is_object() { "cause" } else { "waitingOn" };
    assert_contains(text(&status[field]["log"].take()), &[&format!("[{source}] {SECRET}")]);
    let logs = status["diagnostics"]["logs"].take();
    assert!(items(&logs).iter().any(|log| log["source"] == source && log["text"] == SECRET), "{logs}");
    assert_no_secret(&format!("{status} {:?} {}", shown.events(), operator.log()));
    for told in &run(&ns, &spec("1s", off, WEB)) {
        assert_no_secret(told);
    }
    for told in &run(&ns, &spec("1s", "", WEB)) {
        assert_contains(told, &[SECRET]);
    }

    shown.patch(&json!({"spec": {"diagnostics": {"logLines": 0}}}));
    assert_no_secret(&shown.wait_for_phase("Failed").to_string());
}

fn probed(kind: &str) -> Value {
    let mut main = container("main", "{readinessProbe: {tcpSocket: {port: 1}}}");
    let command = ["sh", "-c", &format!("{PRINT}; exit 1")];
    main[kind] =
        json!({"exec": {"command": command}, "periodSeconds": 2, "timeoutSeconds": 20, "failureThreshold": 999});
    main
}

#[test]
fn a_readiness_probes_output_is_treated_as_a_log() {
    assert_treated_as_a_log(&probed("readinessProbe"), "readiness probe");
}

#[test]
fn a_liveness_probes_output_is_treated_as_a_log() {
    assert_treated_as_a_log(&probed("livenessProbe"), "liveness probe");
}

#[test]
fn a_startup_probes_output_is_treated_as_a_log() {
    assert_treated_as_a_log(&probed("startupProbe"), "startup probe");
}

#[test]
fn a_termination_message_is_treated_as_a_log() {
    let mut main = script("main", &format!("{PRINT} >/dev/termination-log; exit 1"));
    main["readinessProbe"] = json!({"tcpSocket": {"port": 1}});
    assert_treated_as_a_log(&main, "termination message");
}

/// The kubelet shows the output only until it backs off, so the gates are there first.
#[test]
fn a_post_start_hooks_output_is_treated_as_a_log() {
    let ns = namespace();
    let operator = ns.operator().trusting(&[]).start();
    let [shown, off] = [("shown", ""), ("off", "diagnostics: {logLines: 0},")]
        .map(|(name, settings)| ns.gate(name, &spec("15m", settings, PODS)));
    let mut main = container("main", "{}");
    main["lifecycle"] = json!({"postStart": {"exec": {"command": ["sh", "-c", format!("{PRINT}; exit 1")]}}});
    deploy(&ns, json!({"containers": [main]}));

    let mut has_shown = false;
    wait_until("both gates to have seen the hook fail", || {
        let (mut status, other) = (shown.status(), off.status());
        has_shown |= text(&status["cause"]["log"].take()).contains(SECRET);
        assert_no_secret(&format!("{status} {other}"));
        has_shown && text(&other["links"][0]["message"]).contains("PostStartHookError")
    });
    assert_no_secret(&format!("{:?} {:?} {}", shown.events(), off.events(), operator.log()));
}

fn crash_with_secret(ns: &Namespace) -> String {
    let mut main = script("main", &format!("{PRINT}; exit 1"));
    main["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    main["readinessProbe"] = json!({"tcpSocket": {"port": 1}});
    deploy(ns, json!({"containers": [main]}));
    pod_showing(ns, "\"lastState\":{\"terminated\"")
}

#[test]
fn a_stored_gate_takes_logs_from_another_namespace_only_if_it_sets_log_lines() {
    let (ns, other) = (namespace(), namespace());
    let pod = crash_with_secret(&other);
    let _operator = ns.operator().start();
    let target = format!("{{apiVersion: apps/v1, kind: Deployment, name: web, namespace: {}}}", other.name);
    let (waiting, failed) = (ns.gate_on("waiting", "15m", &target), ns.gate_on("failed", "1s", &target));
    let asked = ns.gate("asked", &spec("15m", "diagnostics: {logLines: 20},", &target));

    let hint = ["set diagnostics.logLines", &format!("kubectl logs -n {} {pod} -c main", other.name)];
    assert_no_secret(&waiting.wait_for_cause("ContainerCrashing").to_string());
    assert_contains(&ns.installgate(&["status", "waiting"]).run().stdout, &hint);
    assert_no_secret(&all_told(&failed));
    let diagnostics = failed.wait_for_evidence();
    assert_eq!(read_named(&diagnostics, "log of")["outcome"], "Withheld");
    assert_contains(text(&read_named(&diagnostics, "log of")["message"]), &hint);

    asked.wait_for_status("the log", |status| text(&status["cause"]["log"]).contains(SECRET));
    for told in &run(&ns, &spec("1s", "", &target)) {
        assert_contains(told, &[SECRET]);
    }
}

#[test]
fn a_crashing_pod_that_no_target_leads_to_keeps_its_log() {
    let ns = namespace();
    ns.widget("db");
    let pod = crash_with_secret(&ns);
    let _operator = ns.operator().start();
    let target = format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: db}}");

    for settings in ["", "diagnostics: {logLines: 20},"] {
        let spec = spec("1s", settings, &target);
        let stored = all_told(&ns.gate(&format!("gate-{}", settings.len()), &spec));
        for told in run(&ns, &spec).iter().chain([&stored]) {
            assert_contains(told, &[&pod]);
            assert_no_secret(told);
        }
    }
}
