//! `wait` after a second, broken deploy, with the real kubectl and Helm: the first deploy's pass never counts.

use std::{
    fmt::Write,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use crate::support::{
    Chart, Fault, Namespace, Operator, Output, Proxy, Request, Run, assert_contains, holds_for, json, wait_until,
};

/// It is ready if it wants no pod, since none can run here.
fn deployment(version: &str, replicas: u8) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{replicas: {replicas},
          selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: 'web:{version}'}}]}}}}}}}}"
    )
    .replace("}}", "} }")
    .replace("}}", "} }")
}

fn gate(ns: &Namespace, more: &str) -> String {
    format!(
        "apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {{name: web, labels: {{test: {} }} }}\n\
         spec:\n  {more}\n  links: [{{name: web, budget: 2s, waitFor: [{{apiVersion: apps/v1, kind: Deployment, name: web}}]}}]",
        ns.name
    )
}

fn stream(documents: &[&str]) -> String {
    documents.iter().fold(String::new(), |mut stream, document| {
        writeln!(stream, "---\n{document}").unwrap();
        stream
    })
}

fn apply(ns: &Namespace, documents: &[&str]) {
    ns.kubectl(&["apply", "-f=-"]).run_with_input(stream(documents)).succeeds();
}

fn wait(ns: &Namespace) -> Output {
    ns.installgate(&["wait", "web"]).run()
}

fn deployed_once() -> (Namespace, Operator) {
    let ns = Namespace::new();
    let operator = ns.operator().start();
    apply(&ns, &[&deployment("1", 0), &gate(&ns, "")]);
    ns.gate_named("web").wait_for_run(1, "Passed");
    (ns, operator)
}

#[test]
fn with_kubectl_wherever_the_gate_is() {
    for order in ["before", "after", "without", "with a revision"] {
        let (ns, _operator) = deployed_once();
        let (gate, broken) =
            (gate(&ns, if order == "with a revision" { "revision: '2'" } else { "" }), deployment("2", 1));
        match order {
            "after" => apply(&ns, &[&broken, &gate]),
            "without" => apply(&ns, &[&broken]),
            _ => apply(&ns, &[&gate, &broken]),
        }
        let retry = format!("To wait for a fix, first run `installgate retry web -n {}`", ns.name);
        assert_contains(&wait(&ns).exits_with(1).stdout, &["Deployment/web", &retry]);

        apply(&ns, &[&deployment("3", 0)]);
        ns.gate_named("web").wait_until("the fix passes", |it| it["status"]["phase"] == "Passed");
        wait(&ns).succeeds();
    }
}

#[test]
fn with_helm_3_and_4_and_nothing_to_pin() {
    for is_helm_3 in [false, true] {
        let ns = Namespace::new();
        let _operator = ns.operator().start();
        let deploy = |version, replicas| {
            let chart = Chart::new(&stream(&[&gate(&ns, ""), &deployment(version, replicas)]));
            if is_helm_3 { chart.for_helm_3() } else { chart }.upgrade(&ns, &[]).run().succeeds();
        };
        deploy("1", 0);
        ns.gate_named("web").wait_for_run(1, "Passed");
        deploy("2", 1);
        wait(&ns).exits_with(1);
    }
}

#[test]
fn wait_compares_the_versions_itself_while_no_operator_runs() {
    let (ns, mut operator) = deployed_once();
    operator.kill();
    let unchanged = wait(&ns).exits_with(0);
    assert_contains(&(unchanged.stdout + &unchanged.stderr), &["The result of run 1 is", "old"]);

    apply(&ns, &[&deployment("2", 1)]);
    let once = ns.installgate(&["wait", "web", "--timeout=0"]).run().exits_with(1);
    assert_contains(&once.stderr, &["Deployment/web has a new pod template, and no run has judged that yet"]);
    let mut waiting = ns.installgate(&["wait", "web"]).start();
    holds_for(3, "it waits", || waiting.is_running());
    operator.restart();
    waiting.wait().exits_with(1);
}

#[test]
fn a_gate_among_other_targets_is_not_taken_at_its_last_result() {
    let (ns, mut operator) = deployed_once();
    let forms: [&[&str]; 4] = [
        &["wait", "igate/web", "serviceaccount/default"],
        &["wait", "igate/web", "--for=condition=Finished"],
        &["wait", "installgates", "--all"],
        &["run", "igate/web"],
    ];
    operator.terminate();
    for form in forms {
        ns.installgate(form).run().exits_with(0);
    }

    apply(&ns, &[&deployment("2", 1)]);
    for form in forms {
        let stale = ns.installgate(form).arg("--timeout=1s").run().exits_with(1);
        assert_contains(&(stale.stdout + &stale.stderr), &["has a new pod template, and no run has judged that yet"]);
    }
}

#[test]
fn a_failed_read_of_a_gates_targets_is_tried_again() {
    let (ns, _operator) = deployed_once();
    let proxy = Proxy::start(&ns.cluster);
    let outage = proxy.inject(Fault::Refuse(500), |request| request.path.ends_with("/deployments"));
    let mut run = ns.installgate(&["run", "igate/web", "--timeout=0", "-v"]);
    let mut run = run.env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url()))).start();
    wait_until("the error", || (run.stdout() + &run.stderr()).contains("its versions cannot be compared"));
    drop(outage);
    run.wait().exits_with(0);
}

#[test]
fn wait_refuses_a_gate_whose_file_names_another_namespace() {
    let (ns, _operator) = deployed_once();
    let file = ns.gate_named("web").get().to_string();
    ns.installgate(&["wait", "-f=-", "-n", &ns.name]).run_with_input(&file).exits_with(0);
    let refused = ns.installgate(&["wait", "-f=-", "-n", "default"]).run_with_input(&file).exits_with(2);
    assert_contains(&refused.stderr, &["and -n says default"]);
}

#[test]
fn wait_refuses_an_empty_revision() {
    let (ns, _operator) = deployed_once();
    let refused = ns.installgate(&["wait", "web", "--revision", ""]).run().exits_with(2);
    assert_contains(&refused.stderr, &["--revision is empty"]);
}

/// A kubeconfig that may read gates, and nothing else.
fn reader_of_gates(ns: &Namespace, proxy: &Proxy) -> PathBuf {
    ns.lister("reader", "installgates");
    ns.object("rbac.authorization.k8s.io/v1", "Role", "reader").patch(&json!({"rules": [
        {"apiGroups": ["installgate.io"], "resources": ["installgates"], "verbs": ["get", "list", "watch"]}]}));
    ns.cluster.kubeconfig_for(&ns.name, Some(&ns.cluster.token(&ns.name, "reader")), Some(&proxy.url()))
}

/// Runs a command that has read the gate's pass before a broken deploy, and is refused its targets only after it.
fn overtaken_by_a_broken_deploy(ns: &Namespace, proxy: &Proxy, command: &mut Command) -> Output {
    let is_comparison = |request: &Request| request.is("list", "deployments");
    let (held, before) = (proxy.inject(Fault::Hang, is_comparison), proxy.count(is_comparison));
    let mut process = command.start();
    wait_until("it to compare the versions", || proxy.count(is_comparison) > before);
    apply(ns, &[&deployment("2", 1)]);
    ns.gate_named("web").wait_until("the next run has begun", |gate| gate["status"]["run"] == 2);
    drop(held);
    process.wait()
}

#[test]
fn a_gate_among_other_targets_is_held_if_its_own_may_not_be_listed() {
    let (ns, mut operator) = deployed_once();
    let proxy = Proxy::start(&ns.cluster);
    let kubeconfig = reader_of_gates(&ns, &proxy);
    operator.terminate();
    let forms: [&[&str]; 3] = [
        &["run", "igate/web"],
        &["wait", "installgates", "--all", "--timeout=1s"],
        &["wait", "igate/web", "--for=condition=Finished", "--timeout=0"],
    ];
    for form in forms {
        let start = Instant::now();
        ns.installgate(form).env("KUBECONFIG", &kubeconfig).run().exits_with(0);
        assert!(start.elapsed() >= Duration::from_secs(2), "{form:?} gave the operator no time");
    }
    let held = ns.installgate(&["run", "igate/web", "-v"]).env("KUBECONFIG", &kubeconfig).run().exits_with(0);
    assert_contains(&(held.stdout + &held.stderr), &["InstallGate/web", "the operator has 2s to start a run"]);

    operator.restart();
    let mut run = ns.installgate(&["run", "igate/web", "--timeout=5s"]);
    overtaken_by_a_broken_deploy(&ns, &proxy, run.env("KUBECONFIG", &kubeconfig)).exits_with(1);
}

#[test]
fn wait_that_may_not_list_the_targets_gives_the_operator_time() {
    let (ns, _operator) = deployed_once();
    let proxy = Proxy::start(&ns.cluster);
    let mut wait = ns.installgate(&["wait", "web"]);
    wait.env("KUBECONFIG", reader_of_gates(&ns, &proxy));
    let unchanged = wait.run().exits_with(0);
    assert_contains(&(unchanged.stdout + &unchanged.stderr), &["the operator has 2s to start a run"]);

    overtaken_by_a_broken_deploy(&ns, &proxy, &mut wait).exits_with(1);
}
