//! `installgate run`.

use std::os::unix::fs::symlink;

use crate::support::*;

fn gate(spec: &str) -> Vec<u8> {
    let metadata = json!({"name": "app"});
    // A status in the file must count for nothing.
    let status = json!({"observedGeneration": 1, "phase": "Passed"});
    let gate = json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": metadata,
                      "spec": yaml(spec), "status": status});
    gate.to_string().into()
}

const TWO_LINKS: &str = "
    links:
    - {name: config, waitFor: [{apiVersion: v1, kind: ConfigMap, name: config, capture: {colour: data.colour}}]}
    - {name: late, waitFor: [{apiVersion: v1, kind: ConfigMap, name: late}]}";

#[test]
fn passes_as_a_kubectl_plugin_on_a_cluster_with_nothing_installed() {
    let ns = Cluster::bare().namespace();
    let folder = tempfile::tempdir().unwrap();
    symlink(BINARY, folder.path().join("kubectl-installgate")).unwrap();
    let proxy = Proxy::start(&ns.cluster);
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {colour: blue}}");

    let script = "PATH=$PATH:$0 exec kubectl installgate run -f - -o json --kubeconfig $1";
    let mut kubectl = ns.command("sh", &["-c", script]);
    kubectl.arg(folder.path()).arg(ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url())));
    let mut run = kubectl.start_with_input(&gate(TWO_LINKS));
    wait_until("it waits for the second link", || run.stderr().contains("[2/2] late: waiting up to 5m"));
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}");

    let output = run.wait().exits_with(0);
    let status = &output.json()["status"];
    assert_eq!((&status["phase"], &status["captured"]), (&json!("Passed"), &json!({"colour": "blue"})));
    assert_contains(&output.stderr, &["[1/2] config: passed after", &format!("Gate {}/app passed in", ns.name)]);
    assert_eq!(proxy.count(|request| !["get", "list", "watch"].contains(&request.verb)), 0);
}

#[test]
fn a_failure_ends_it_with_the_evidence_and_the_cause() {
    let ns = Namespace::new();
    let widget = ns.widget("db");
    widget.set_condition("Ready", "False", "Odd", "disk \u{1b}[2J full");
    let spec = "
        links:
        - name: data
          budget: 1s
          waitFor: [{apiVersion: v1, kind: Secret, name: tls}, {apiVersion: example.com/v1, kind: Widget, name: db}]";
    let printed = ns.installgate(&["run", "-v", "-f", "-"]).run_with_input(gate(spec)).exits_with(1).stdout;
    assert_contains(
        &printed,
        &["Evidence for link data", "disk \\x1b[2J full", "failed at link data (BudgetExceeded)"],
    );
    let last: Vec<_> = printed.lines().rev().take(2).collect();
    assert!(last[1].starts_with("Cause (NotFound): Secret/tls"), "{printed}");
    assert!(last[0].starts_with("Also (ConditionFailing): Widget/db"), "{printed}");
    assert!(!printed.contains('\u{1b}'));
}

#[test]
fn a_signal_ends_it_without_a_verdict() {
    let ns = Namespace::new();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let mut run = ns.installgate(&["run", "-f", "-"]).start_with_input(&gate(TWO_LINKS));
        wait_until("it waits", || run.stdout().contains("config: waiting"));
        run.signal(signal);
        assert_contains(&run.wait().exits_with(code).stdout, &["is waiting at link config"]);
    }
}

#[test]
fn credentials_that_are_refused_spend_no_budget() {
    let ns = Namespace::new();
    let mut run = ns.installgate(&["run", "-f", "-"]);
    run.env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, Some("expired"), None));
    let output = run.run_with_input(gate(TWO_LINKS)).exits_with(3);
    assert_contains(&output.stderr, &["Unauthorized"]);
    assert!(!output.stdout.contains("waiting"));
}

#[test]
fn a_terminal_gets_bars_in_colour_unless_it_asks_for_less() {
    let ns = Namespace::new();
    let file = tempfile::NamedTempFile::new().unwrap();
    let spec = "links: [{name: account, waitFor: [{apiVersion: v1, kind: ServiceAccount, name: default}]}]";
    std::fs::write(&file, gate(spec)).unwrap();
    let on_terminal = |variable: &str, value: &str| {
        let mut script = ns.command("script", &["-qec", r#""$PROGRAM" run -f "$GATE""#, "/dev/null"]);
        script.env("PROGRAM", BINARY).env("GATE", file.path()).env("LC_ALL", "C.UTF-8");
        script.env(variable, value).run().succeeds()
    };
    assert_contains(&on_terminal("TERM", "xterm"), &["\u{1b}[32m✓ account", "░"]);
    let plain = on_terminal("NO_COLOR", "1");
    assert!(plain.contains("✓ account") && !plain.contains("\u{1b}[32m"), "{plain:?}");
    assert_contains(&on_terminal("LC_ALL", "C"), &["+ account", "..."]);
    let dumb = on_terminal("TERM", "dumb");
    assert!(dumb.contains("account: passed after") && !dumb.contains('\u{1b}'), "{dumb:?}");
}

#[test]
fn a_role_that_names_its_objects_is_enough_for_a_stability_window() {
    let ns = Namespace::new();
    let names = ["a", "b", "c"];
    for name in names {
        ns.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
    }
    ns.lister("narrow", "configmaps");
    let rule =
        json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": names, "verbs": ["list", "watch"]});
    ns.object("rbac.authorization.k8s.io/v1", "Role", "narrow").patch(&json!({"rules": [rule]}));
    let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, Some(&ns.cluster.token(&ns.name, "narrow")), None);
    let targets = names.map(|name| format!("{{apiVersion: v1, kind: ConfigMap, name: {name}}}")).join(", ");
    let spec = format!("links: [{{name: all, budget: 1m, stableFor: 10s, waitFor: [{targets}]}}]");

    let mut run = ns.installgate(&["run", "-f", "-"]);
    let output = run
        .env("KUBECONFIG", kubeconfig)
        .env("RUST_LOG", "installgate=debug")
        .run_with_input(gate(&spec))
        .exits_with(0);

    assert_contains(&output.stderr, &["the window opened", "(HTTP 403)"]);
}
