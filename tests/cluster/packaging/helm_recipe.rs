//! The recipes of docs/helm.md through a release's life, with the real Helm.

use std::fs;

use crate::support::{BINARY, Namespace, Output, Process, Run, Value, assert_contains, items, json, text, wait_for};

fn upgrade(ns: &Namespace, version: &str, options: &[&str]) -> Process {
    let image = format!("--set=image=example.com/web:{version}");
    let recipe = ["upgrade", "--install", "web", "deploy/examples/helm-wait", "--wait", "--timeout=15m", &image];
    ns.helm(&recipe).args(options).start()
}

fn start_pod(ns: &Namespace, version: &str) {
    let pods = || ns.list("v1", "Pod", "app=web").into_iter();
    let has_version = |pod: &Value| text(&pod["spec"]["containers"][0]["image"]).ends_with(version);
    let pod = wait_for(&format!("a pod of version {version}"), || pods().find(has_version));
    ns.make_pods_ready(&format!("pod-template-hash={}", text(&pod["metadata"]["labels"]["pod-template-hash"])), 1);
}

#[test]
fn install_upgrade_rollback_and_fix() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let gate = ns.gate_named("web");
    let deploy = |version: &str, run: u8| {
        let mut helm = upgrade(&ns, version, &[]);
        gate.wait_until("Helm has created it", |_| true);
        ns.kubectl(&["label", "--overwrite", "installgate/web", &ns.shard()]).run().succeeds();
        gate.wait_until("a new run waits", |gate| gate["status"]["run"] == run && gate["status"]["phase"] == "Waiting");
        assert!(helm.is_running());
        start_pod(&ns, version);
        helm.wait().succeeds();
        let status = gate.status();
        assert_eq!((&status["phase"], &status["run"]), (&json!("Passed"), &json!(run)));
    };

    deploy("first", 1);
    deploy("values-only", 2);

    // In two steps, because --rollback-on-failure would give the rollback this short timeout too.
    let error = upgrade(&ns, "broken", &["--set=budget=1s", "--timeout=5s"]).wait().fails();
    assert_contains(&error, &["UPGRADE FAILED", "InstallGate"]);
    assert_eq!(gate.wait_for_phase("Failed")["sourceRevision"], "3");
    ns.helm(&["rollback", "web", "--wait"]).run().succeeds();
    let status = gate.wait_for_phase("Passed");
    assert_eq!((&status["run"], &status["sourceRevision"]), (&json!(4), &json!("2")));
    assert_eq!(status["diagnostics"], Value::Null);
    assert_eq!(items(&status["history"])[0]["outcome"], "Failed");
    assert_contains(&gate.wait_for_event("DiagnosticPods").note, &["web-"]);
    let events = ns.kubectl(&["events", "--for", "installgate/web", "--types", "Warning"]).run().succeeds();
    assert_contains(&events, &["LinkFailed", "Deployment/web", "DiagnosticPods"]);

    deploy("fixed", 5);
}

/// With `fails`, the release has a Job that fails by itself, since no node runs its pod in time.
const TEMPLATES: &str = r"
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {version: {{ .Values.version }} } }
{{- if .Values.fails }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {activeDeadlineSeconds: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}
{{- end }}
{{- if .Values.refused }}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 99999}]}}
{{- end }}
";

/// Runs the command in docs/helm.md that rolls back, as it stands, on a chart with these values.
fn deploy_as_documented(ns: &Namespace, shell: &[&str], values: &str) -> Output {
    let page = super::read("docs/helm.md");
    let mut scripts = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let script = scripts.find(|script| script.contains("--rollback --")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("chart/templates")).unwrap();
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    for (file, content) in [("Chart.yaml", chart), ("values.yaml", values), ("templates/all.yaml", TEMPLATES)] {
        fs::write(folder.path().join("chart").join(file), content).unwrap();
    }
    let script = format!("PATH=${{0%/*}}:$PATH\n{script}");
    ns.command(shell[0], &shell[1..]).args(["-c", &script, BINARY]).current_dir(&folder).run()
}

/// The status of each revision, and the version that is in the cluster.
fn state(ns: &Namespace) -> String {
    let history = ns.helm(&["history", "web", "-o", "json"]).run().json();
    let statuses: Vec<_> = items(&history).iter().map(|revision| text(&revision["status"])).collect();
    format!("{}: {}", statuses.join(" "), text(&ns.object("v1", "ConfigMap", "web").get()["data"]["version"]))
}

fn rolls_back_only_a_release_that_failed_its_gate(shell: &[&str]) {
    let ns = Namespace::new();
    deploy_as_documented(&ns, shell, "version: first").succeeds();
    deploy_as_documented(&ns, shell, "version: good").succeeds();

    deploy_as_documented(&ns, shell, "version: [typo").fails();
    assert_eq!(state(&ns), "superseded deployed: good");

    deploy_as_documented(&ns, shell, "{version: refused, refused: true}").fails();
    let output = deploy_as_documented(&ns, shell, "{version: broken, fails: true}").exits_with(1);
    assert_contains(&output.stdout, &["Job/migrate"]);
    assert_eq!(state(&ns), "superseded superseded failed superseded superseded deployed: good");
}

#[test]
fn the_rollback_script_in_a_plain_shell() {
    rolls_back_only_a_release_that_failed_its_gate(&["sh"]);
}

#[test]
fn the_rollback_script_in_a_strict_shell() {
    rolls_back_only_a_release_that_failed_its_gate(&["bash", "-euo", "pipefail"]);
}

#[test]
fn the_rollback_script_leaves_a_first_install_that_failed() {
    let ns = Namespace::new();
    deploy_as_documented(&ns, &["sh"], "{version: broken, fails: true}").exits_with(1);
    assert_eq!(state(&ns), "deployed: broken");
}
