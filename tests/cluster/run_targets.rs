//! `installgate run` with no file, and what it leaves behind.

use std::fs;

use tempfile::TempDir;

use crate::support::{BINARY, Kind, Namespace, Run, Signal, Value, assert_contains, items, json, text, wait_until};

const SETTINGS: &str = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

fn printed_gate(ns: &Namespace, arguments: &str) -> Value {
    ns.installgate(&["run", "--print-gate", "-o", "json"]).args(arguments.split(' ')).run().exits_with(0).json()
}

#[test]
fn a_type_means_what_it_means_to_kubectl() {
    let ns = Namespace::new();
    ns.deployment("a");
    ns.widget("a");
    ns.apply(SETTINGS);
    for written in
        ["deploy", "Deployments", "deployment.apps", "deploy.apps", "deployments.v1.apps", "cm", "widgets.example.com"]
    {
        let name = format!("{written}/a");
        let found = ns.kubectl(&["get", &name, "-o", "json"]).run().exits_with(0).json();
        let expected = json!({"apiVersion": found["apiVersion"], "kind": found["kind"], "name": "a"});
        assert_eq!(printed_gate(&ns, &name)["spec"]["links"][0]["waitFor"][0], expected);
    }
    let except = printed_gate(&ns, "--helm-release a --except deploy/web,ingresses,Later")["spec"]["links"][0]["waitFor"][0]["except"].take();
    assert_eq!(except, json!(["Deployment/web", "Ingress", "Later"]));
    assert_contains(&ns.installgate(&["run", "deplyo/a"]).run().exits_with(2).stderr, &["no resource type \"deplyo\""]);
}

#[test]
fn links_follow_each_other_and_a_kind_written_in_full_may_come_later() {
    let ns = Namespace::new();
    let later = format!("Pool.v1.{}.example.com/main", ns.name);
    let gate = printed_gate(&ns, &format!("cm a b --then {later} cm/a --budget 1m"));
    assert_eq!(
        items(&gate["spec"]["links"]).iter().map(|link| items(&link["waitFor"]).len()).collect::<Vec<_>>(),
        [2, 2]
    );

    let mut run = ns.installgate(&["run", "cm/a", "--then", &later]).start();
    wait_until("it waits", || run.stdout().contains("[1/2] a: waiting up to 5m"));
    ns.apply(SETTINGS);
    wait_until("it has moved on", || run.stdout().contains("is not served"));
    Kind::new(&ns.own_api(), "Pool").install(&ns.cluster);
    ns.apply(&format!("{{apiVersion: {}, kind: Pool, metadata: {{name: main}}}}", ns.own_api())).set_ready(true);
    run.wait().succeeds();
    ns.installgate(&["run", "cm/absent", "--then", "cm/a", "--link", "a"]).run().succeeds();
    ns.installgate(&["run", "cm/absent", "--state", "absent"]).run().succeeds();
}

#[test]
fn a_set_says_how_many_more_stragglers_it_has() {
    let ns = Namespace::new();
    for number in 0..14 {
        let widget = ns.widget(&format!("w{number}"));
        widget.patch(&json!({"metadata": {"labels": {"app": "web"}}}));
        widget.set_ready(number < 2);
    }
    let run = |count| {
        ns.installgate(&["run", "widgets.example.com", "-l", "app in (web)", "--budget", "0s", "--min-ready", count])
            .run()
    };
    run("2").succeeds();
    assert_contains(&run("25%").exits_with(1).stdout, &["2 of 14 ready, at least 4 needed", "\n  and 7 more\n"]);
}

#[test]
fn what_kubectl_applied_is_pinned() {
    let ns = Namespace::new();
    let apply = || ns.kubectl(&["apply", "-f", "-", "-o", "json"]).run_with_input(SETTINGS).succeeds();
    let run = |input: &str| ns.installgate(&["run", "--manifests", "-", "--budget", "0s"]).run_with_input(input);
    let applied = apply();
    run(&applied).succeeds();
    ns.object("v1", "ConfigMap", "a").delete();
    assert_contains(&run(SETTINGS).exits_with(1).stdout, &["ConfigMap/a: does not exist"]);
    apply();
    run(SETTINGS).succeeds();
    assert_contains(&run(&applied).exits_with(1).stdout, &["has another UID"]);
}

#[test]
fn it_waits_for_a_kubeconfig_and_a_server_that_are_yet_to_come() {
    let (ns, folder) = (Namespace::new(), TempDir::new().unwrap());
    ns.apply(SETTINGS);
    let path = folder.path().join("config");
    let mut run = ns.installgate(&["run", "cm/a", "--connect-within", "1h"]).env("KUBECONFIG", &path).start();
    wait_until("it misses the file", || run.stderr().contains("no kubeconfig yet"));
    fs::copy(ns.cluster.kubeconfig_for(&ns.name, Some("not-yet"), None), &path).unwrap();
    wait_until("it is refused", || run.stderr().contains("Unauthorized"));
    fs::copy(ns.kubeconfig(), &path).unwrap();
    run.wait().succeeds();
}

#[test]
fn a_signal_leaves_the_evidence_and_both_reports() {
    let (ns, folder) = (Namespace::new(), TempDir::new().unwrap());
    ns.apply(SETTINGS);
    ns.deployment("web");
    let [junit, summary] = ["junit.xml", "summary.md"].map(|name| folder.path().join(name));
    fs::write(&summary, "An earlier step").unwrap();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 143), (Signal::QUIT, 143)] {
        // The tests themselves may run under nohup.
        let mut run =
            ns.command("env", &["--default-signal", BINARY, "run", "cm/a", "--then", "deploy/web", "--then", "cm/b"]);
        let mut run = run.args(["-v", "--junit"]).arg(&junit).arg("--summary").arg(&summary).start();
        wait_until("it waits", || run.stdout().contains("web: Deployment/web"));
        run.signal(signal);
        assert_contains(&run.wait().exits_with(code).stdout, &["Evidence for link web", "expected: Ready"]);
        let counts = r#"tests="3" skipped="1" failures="0" errors="1""#;
        assert_contains(&fs::read_to_string(&junit).unwrap(), &[counts, "before a verdict: Deployment/web"]);
    }
    let summary = fs::read_to_string(&summary).unwrap();
    assert!(
        summary.starts_with("An earlier step\n### ") && summary.matches("| web | Waiting |").count() == 4,
        "{summary}"
    );
    ns.installgate(&["run", "cm/a", "--junit"]).arg(folder.path().join("no/such")).run().exits_with(2);
}

#[test]
fn wait_writes_reports_and_status_lists_gates() {
    let (ns, folder) = (Namespace::new(), TempDir::new().unwrap());
    assert_contains(&ns.installgate(&["status"]).run().exits_with(0).stderr, &["There is no gate in namespace"]);
    let _operator = ns.operator().start();
    ns.gate_on("late", "1s", "{apiVersion: v1, kind: ConfigMap, name: a}");
    let junit = folder.path().join("junit.xml");
    ns.installgate(&["wait", "late", "--junit"]).arg(&junit).run().exits_with(1);
    assert_contains(
        &fs::read_to_string(junit).unwrap(),
        &["<failure ", r#" type="BudgetExceeded">"#, "cause: NotFound"],
    );

    let table = ns.installgate(&["status"]).run().succeeds();
    assert_eq!(
        table.lines().nth(1).unwrap().split_whitespace().take(4).collect::<Vec<_>>(),
        ["late", "Failed", "0/1", "it"]
    );
    assert_contains(&ns.installgate(&["status", "-A"]).run().succeeds(), &["NAMESPACE", &ns.name]);
    assert_eq!(text(&ns.installgate(&["status", "-o", "json"]).run().json()["items"][0]["status"]["phase"]), "Failed");
}

#[test]
fn a_run_that_is_killed_leaves_a_report_that_says_so() {
    let (ns, junit) = (Namespace::new(), tempfile::NamedTempFile::new().unwrap());
    let mut run = ns.installgate(&["run", "cm/a", "--junit"]).arg(junit.path()).start();
    run.wait_for_output("does not exist");
    run.signal(Signal::KILL);
    run.wait();
    assert_contains(&fs::read_to_string(&junit).unwrap(), &[r#"errors="1""#, ">killed before a verdict</error>"]);
}

#[test]
fn wait_reports_a_hangup_and_every_failure_has_its_message_in_its_body() {
    let (ns, junit) = (Namespace::new(), tempfile::NamedTempFile::new().unwrap());
    let _operator = ns.operator().start();
    let missing = |name| format!("name: {name}, waitFor: [{{apiVersion: v1, kind: ConfigMap, name: {name}}}]");
    let links = format!("links: [{{{}, budget: 0s, onFailure: Continue}}, {{{}}}]", missing("a"), missing("b"));
    ns.gate("app", &links).wait_for_message("b", "does not exist");
    let mut wait = ns.command("env", &["--default-signal", BINARY, "wait", "app", "--junit"]).arg(junit.path()).start();
    wait.wait_for_output("ConfigMap/b: does not exist");
    wait.signal(Signal::HUP);
    wait.wait().exits_with(143);
    let report = fs::read_to_string(&junit).unwrap();
    assert_contains(&report, &["\">ConfigMap/a: does not exist", "\">terminated before a verdict: ConfigMap/b"]);
    assert_eq!(report.matches("<?xml").count(), 1, "{report}");

    ns.installgate(&["wait", "gone", "--appear-within=0s", "--junit"]).arg(junit.path()).run().exits_with(2);
    assert_contains(&fs::read_to_string(&junit).unwrap(), &["gone does not exist</error>"]);
}
