//! `installgate wait`, `status` and `retry`: the commands for a gate that the operator runs.

use crate::support::*;

fn spec(revision: &str, budget: &str) -> String {
    format!(
        "
        revision: '{revision}'
        links:
        - {{name: account, waitFor: [{{apiVersion: v1, kind: ServiceAccount, name: default}}]}}
        - {{name: db, budget: {budget}, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: db}}]}}"
    )
}

fn wait_until_it_says(process: &Process, part: &str) {
    wait_until(&format!("the output has {part:?}"), || process.stdout().contains(part));
}

#[test]
fn a_viewer_waits_for_a_gate_that_does_not_exist_yet() {
    let ns = Namespace::new();
    let (widget, _operator) = (ns.widget("db"), ns.operator().start());
    let account = format!("--serviceaccount={}:default", ns.name);
    ns.kubectl(&["create", "rolebinding", "view", "--clusterrole=view", &account]).run().succeeds();
    let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, Some(&ns.cluster.token(&ns.name, "default")), None);
    let viewer = |arguments: &[&str]| ns.installgate(arguments).env("KUBECONFIG", &kubeconfig).start();

    let mut wait = viewer(&["wait", "app", "--appear-within", "2m"]);
    wait_until_it_says(&wait, "does not exist yet");
    ns.gate("app", &spec("1", "5m"));
    wait_until_it_says(&wait, "[2/2] db: waiting up to 5m for Widget/db");
    viewer(&["wait", "app", "--link", "account"]).wait().exits_with(0);
    assert_contains(&viewer(&["wait", "app", "--link", "x"]).wait().exits_with(2).stderr, &["account, db"]);
    assert_contains(&viewer(&["wait", "app", "--timeout", "0"]).wait().exits_with(1).stderr, &["waiting at link db"]);
    assert_contains(&viewer(&["retry", "app"]).wait().exits_with(3).stderr, &["cannot patch"]);

    widget.set_ready(true);
    assert_contains(&wait.wait().succeeds(), &["db: passed after", "/app passed in"]);
    assert_contains(&viewer(&["status", "igate/app"]).wait().succeeds(), &["Passed, 2/2 links, run 1", "TIMELINE"]);
    assert_eq!(viewer(&["status", "app", "-o", "json"]).wait().json(), ns.gate_named("app").get());
}

#[test]
fn the_result_of_another_generation_or_revision_is_not_accepted() {
    let ns = Namespace::new();
    let (widget, mut operator) = (ns.widget("db"), ns.operator().start());
    widget.set_ready(true);
    ns.gate("app", &spec("1", "5m")).wait_for_phase("Passed");
    operator.kill();
    let mut for_revision = ns.installgate(&["wait", "app", "--revision", "2", "-o", "json"]).start();
    wait_until("it has seen revision 1", || for_revision.stderr().contains(r#"its revision is "1", not "2""#));

    ns.gate("app", &spec("2", "5m"));
    let stale = ns.installgate(&["wait", "app", "--timeout", "0"]).run().exits_with(1);
    assert_contains(&stale.stderr, &["no operator has seen generation 2"]);
    assert!(!stale.stdout.contains("passed") && for_revision.is_running());

    operator.restart();
    assert_eq!(for_revision.wait().exits_with(0).json()["status"]["run"], 2);
    assert_contains(&ns.installgate(&["status", "app"]).run().succeeds(), &["RUN 1", "run 1: Passed, revision 1"]);
}

#[test]
fn a_retry_returns_once_handled_and_the_old_failure_no_longer_counts() {
    let ns = Namespace::new();
    let (widget, mut operator) = (ns.widget("db"), ns.operator().start());
    let gate = ns.gate("app", &spec("1", "0s"));
    let failure = ns.installgate(&["wait", "app"]).run().exits_with(1).stdout;
    assert_contains(&failure, &["failed at link db (PreconditionFailed): Widget/db"]);

    operator.kill();
    widget.set_ready(true);
    let unhandled = ns.installgate(&["retry", "app", "--timeout", "0"]).run().exits_with(1);
    assert_contains(&unhandled.stderr, &["stays requested"]);
    let mut wait = ns.installgate(&["wait", "app"]).start();
    wait_until_it_says(&wait, "no operator has handled the retry yet");
    let annotation = || gate.get()["metadata"]["annotations"]["installgate.io/retry"].take();
    let first = annotation();
    let mut retry = ns.installgate(&["retry", "app", "--timeout", "2m"]).start();
    wait_until("the second retry is requested", || annotation() != first);

    operator.restart();
    assert_contains(&retry.wait().succeeds(), &["Link db", "fresh budget"]);
    assert_eq!(gate.status()["lastHandledRetry"], annotation());
    wait.wait().exits_with(0);
    assert_contains(&ns.installgate(&["retry", "app"]).run().succeeds(), &["no failed link"]);
}

#[test]
fn waiting_outlasts_an_outage_and_a_gate_that_is_created_again() {
    let ns = Namespace::new();
    let (widget, _operator, proxy) = (ns.widget("db"), ns.operator().start(), Proxy::start(&ns.cluster));
    let gate = ns.gate("app", &spec("1", "5m"));
    let kubeconfig = ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url()));
    let mut wait = ns.installgate(&["wait", "app", "--appear-within", "2m"]).env("KUBECONFIG", kubeconfig).start();
    wait_until_it_says(&wait, "db: waiting");

    let outage = proxy.inject(Fault::Refuse(503), |_| true);
    proxy.break_watches(WatchFault::Expire, |_| true);
    wait_until_it_says(&wait, "(HTTP 503); trying again");
    gate.delete();
    drop(outage);
    wait_until_it_says(&wait, "was deleted");
    widget.set_ready(true);
    ns.gate("app", &spec("1", "5m"));
    wait.wait().exits_with(0);
}

#[test]
fn a_missing_gate_is_bad_input_and_a_deleted_one_a_failure() {
    let ns = Namespace::new();
    // No other test has a gate of this name, which would be suggested.
    let name = ns.name.as_str();
    for arguments in [&["wait", name, "--appear-within", "1s"][..], &["status", name], &["retry", name]] {
        let error = ns.installgate(arguments).run().exits_with(2).stderr;
        assert_eq!(error, format!("error: gate {name}/{name} does not exist\n"));
    }
    let gate = ns.gate("app", &spec("1", "5m"));
    let start = || ns.installgate(&["wait", "app", "--appear-within", "0"]).start();
    let (mut interrupted, mut abandoned) = (start(), start());
    wait_until_it_says(&interrupted, "no operator has seen the gate yet");
    wait_until_it_says(&abandoned, "no operator has seen the gate yet");
    interrupted.signal(Signal::INT);
    interrupted.wait().exits_with(130);
    gate.delete();
    assert_contains(&abandoned.wait().exits_with(1).stderr, &["deleted before it had a verdict"]);
}
