//! The logs that are kept when a link fails.

use std::fs;

use crate::{
    support::{Cluster, Gate, Namespace, Run, Value, assert_contains, items, json, read_named, text, wait_for},
    workloads::{WEB, deploy, pod_showing, script},
};

/// Deploys a migration that runs `commands` and crashes, and waits for its first restart.
fn crash_after(commands: &str) -> Namespace {
    let ns = Cluster::with_node().namespace();
    let mut migration = script("run-migration", &format!("{commands}; exit 3"));
    migration["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    deploy(&ns, json!({"initContainers": [migration]}));
    pod_showing(&ns, "\"lastState\":{\"terminated\"");
    ns
}

/// A log that the verdict did not wait for is added when it arrives.
fn with_logs(gate: &Gate) -> Value {
    gate.wait_for_status("logs", |status| !items(&status["diagnostics"]["logs"]).is_empty())
}

#[test]
fn helm_prints_the_cause_and_status_alone_holds_the_last_lines() {
    let ns = crash_after("seq 100; echo column $((6 * 7)) exists");
    let _operator = ns.operator().trusting(&[]).start();
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
    let gate = format!(
        "apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {{name: gate, labels: {{test: {}}}}}\n\
         spec: {{budget: 3s, links: [{{name: web, waitFor: [{WEB}]}}]}}",
        ns.name
    );
    fs::write(chart.path().join("templates/gate.yaml"), gate).unwrap();

    let printed = ns.helm(&["install", "web", chart.path().to_str().unwrap(), "--wait"]).run().fails();
    assert_contains(&printed, &["init container run-migration keeps exiting with code 3"]);

    let gate = ns.gate_named("gate");
    let mut status = with_logs(&gate);
    assert!(text(&status["cause"]["log"].take()).ends_with("100\ncolumn 42 exists"));
    let log = status["diagnostics"]["logs"].take()[0].take();
    assert_eq!(log["container"], "run-migration");
    let lines: Vec<_> = text(&log["text"]).lines().collect();
    assert_eq!((lines.len(), lines[0], lines[19]), (20, "82", "column 42 exists"));
    assert_contains(&gate.wait_for_event("DiagnosticPods").note, &["run-migration", "exited with code 3"]);
    gate.wait_for_event("DiagnosticEvents");
    assert!(!format!("{status} {:?} {printed}", gate.events()).contains("column 42"));
}

#[test]
fn the_instance_before_a_restart_is_read_while_the_next_one_runs() {
    let ns = Cluster::with_node().namespace();
    let mut main =
        script("main", "if test -e /state/ran; then echo second; sleep 1d; fi; touch /state/ran; echo first; exit 1");
    main["volumeMounts"] = json!([{"name": "state", "mountPath": "/state"}]);
    main["readinessProbe"] = json!({"tcpSocket": {"port": 1}});
    deploy(&ns, json!({"containers": [main], "volumes": [{"name": "state", "emptyDir": {}}]}));
    let pod = pod_showing(&ns, "\"restartCount\":1");
    wait_for("the second instance", || (ns.kubectl(&["logs", &pod]).run().succeeds() == "second\n").then_some(()));
    let _operator = ns.operator().start();

    let both = |status: &Value| items(&status["diagnostics"]["logs"]).len() == 2;
    let status = ns.gate_on("gate", "1s", WEB).wait_for_status("both logs", both);
    let logs = items(&status["diagnostics"]["logs"]).iter().map(|log| (log["previous"] == true, text(&log["text"])));
    assert_eq!(logs.collect::<Vec<_>>(), [(true, "first\n"), (false, "second\n")]);
}

#[test]
fn a_huge_log_of_escapes_and_bad_bytes_keeps_its_end_as_harmless_text() {
    let long_lines = r"for line in $(seq 20); do head -c 60000 /dev/zero | tr '\0' x; echo; done";
    let ns = crash_after(&format!(r"{long_lines}; printf '\033[2J\377\007the end\n'"));
    let _operator = ns.operator().start();

    let status = with_logs(&ns.gate_on("gate", "1s", WEB));
    let diagnostics = &status["diagnostics"];
    assert!(text(&diagnostics["logs"][0]["text"]).ends_with("\\x1b[2J\u{fffd}\\x07the end\n"));
    assert!(diagnostics.to_string().len() <= 48 * 1024);
    assert!(
        items(&diagnostics["reads"])
            .iter()
            .any(|read| text(&read["name"]).contains("log") && read["outcome"] == "Truncated")
    );
    assert!(!ns.installgate(&["status", "gate"]).run().succeeds().contains(['\x1b', '\x07']));
}

#[test]
fn no_log_is_read_when_none_is_wanted_or_allowed() {
    let ns = crash_after("echo $((6 * 7)) private words");
    ns.lister("lister", "deployments, replicasets, pods, events");
    let _operator = ns.operator().start();
    let gate = |name, settings| {
        ns.gate(name, &format!("{{budget: 2s, {settings}, links: [{{name: web, waitFor: [{WEB}]}}]}}"))
    };
    let (unwanted, refused) =
        (gate("unwanted", "diagnostics: {logLines: 0}"), gate("refused", "serviceAccountName: lister"));
    with_logs(&gate("allowed", "diagnostics: {}"));

    for (gate, outcome) in [(unwanted, Value::Null), (refused, "Forbidden".into())] {
        gate.wait_for_evidence();
        let status = gate.status();
        assert_eq!(status["cause"]["reason"], "InitContainerCrashing");
        assert_eq!(read_named(&status["diagnostics"], "log of")["outcome"], outcome);
        assert!(!status.to_string().contains("42 private"));
    }
}
