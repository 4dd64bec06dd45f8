//! The `--wait` recipe through a release's life, with the real Helm.

use crate::support::{Namespace, Process, Run, Value, assert_contains, items, json, text, wait_for};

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
    assert_eq!(gate.wait_for_phase("Failed")["revision"], "3");
    ns.helm(&["rollback", "web", "--wait"]).run().succeeds();
    let status = gate.wait_for_phase("Passed");
    assert_eq!((&status["run"], &status["revision"]), (&json!(4), &json!("2")));
    assert_eq!(status["diagnostics"], Value::Null);
    assert_eq!(items(&status["history"])[0]["outcome"], "Failed");
    assert_contains(&gate.wait_for_event("DiagnosticPods").note, &["web-"]);
    let events = ns.kubectl(&["events", "--for", "installgate/web", "--types", "Warning"]).run().succeeds();
    assert_contains(&events, &["LinkFailed", "Deployment/web", "DiagnosticPods"]);

    deploy("fixed", 5);
}
