//! What it costs to follow the targets of gates that have passed, and how soon a new version withdraws a pass.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    feed::Feed,
    fleet::{GATES_PER_NAMESPACE, LONGEST_WAIT, status_writes},
    reaction::{self, PAUSE},
    report::{Report, note},
    scale,
    stage::{self, Stage},
    support::{Namespace, Operator, Proxy, Request, WIDGET_API, json, wait_within},
    usage::Usage,
};

const GATES: usize = 5000;
const CHANGES: usize = 1000;
const WINDOW: Duration = Duration::from_secs(30);

pub fn measure(stage: &Stage, report: &mut Report) {
    let mut operator = stage.operator().start();
    let (gate, floor) = reaction::beside_floor(&stage.ns, until_unknown);
    note("Ready seen Unknown after a new spec", &gate);
    report.at_most("passed: a new version / floor", gate.median() / floor.median(), 2.0);
    report.at_most(
        "passed: writes for 1,000 scalings and status changes",
        writes_for_changes(&stage.ns, &operator),
        0.0,
    );
    stage::delete_gates(&stage.ns);

    let (namespaces, waiting) = wait(stage, &mut operator, report);
    for_each_gate(&namespaces, |ns, name| stage::set_ready(ns, name, true));
    let [_, passed] = usage_before_and_after_restart(stage, &mut operator, "Passed");
    report.at_most("passed: memory / as many waiting gates", passed.resident / waiting.resident, 1.0);

    operator.terminate();
    let proxy = Proxy::start(&stage.ns.cluster);
    settle_and_count(&stage.operator().through(&proxy).start(), &proxy, report);
}

pub fn measure_waiting(stage: &Stage, report: &mut Report) {
    wait(stage, &mut stage.operator().start(), report);
}

/// Makes the gates, and gives what they cost a new process while they wait.
fn wait(stage: &Stage, operator: &mut Operator, report: &mut Report) -> (Vec<Namespace>, Usage) {
    let kubectl = scale::waiting_kubectl(stage);
    let namespaces: Vec<_> = (0..GATES / GATES_PER_NAMESPACE).map(|_| stage.ns.cluster.namespace()).collect();
    for_each_gate(&namespaces, |ns, name| {
        stage::widget(ns, name, false);
        stage::create(ns, &stage::gate(name, "12h", [stage::widget_target(name)]));
    });
    let [first, restarted] = usage_before_and_after_restart(stage, operator, "Waiting");
    report.at_most("waiting: memory / one kubectl", first.resident / kubectl, 1.25);
    report.at_most("waiting: the same in a new process", restarted.resident / kubectl, 1.25);
    (namespaces, restarted)
}

fn for_each_gate(namespaces: &[Namespace], work: fn(&Namespace, &str)) {
    stage::in_parallel(GATES, |it| work(&namespaces[it / GATES_PER_NAMESPACE], &format!("app-{it}")));
}

/// A process keeps some of the memory that it has freed.
fn usage_before_and_after_restart(stage: &Stage, operator: &mut Operator, phase: &str) -> [Usage; 2] {
    let before = settle(operator, phase);
    note(&format!("{GATES} gates are {phase}"), before);
    operator.terminate();
    *operator = stage.operator().start();
    let after = settle(operator, phase);
    note("the same in a new process", after);
    [before, after]
}

fn settle_and_count(operator: &Operator, proxy: &Proxy, report: &mut Report) {
    settle(operator, "Passed");
    let is_counted = |request: &Request| request.verb != "watch" && request.resource != "leases";
    let before = proxy.count(is_counted);
    sleep(WINDOW * 2);
    for request in proxy.requests().iter().filter(|it| is_counted(it)).skip(before).take(3) {
        note("a request", format!("{} {}", request.verb, request.path));
    }
    report.at_most("passed: requests but for watches and the Lease", (proxy.count(is_counted) - before) as f64, 0.0);
    report.at_most("passed: status writes after a restart", proxy.count(Request::is_status_write) as f64, 0.0);
}

fn settle(operator: &Operator, phase: &str) -> Usage {
    let has_all = |metric, labels: &[&str]| operator.metric(metric, labels) >= GATES as f64;
    wait_within(LONGEST_WAIT, "every gate to be there, and its target watched", || {
        (has_all("installgate_gates", &[phase]) && has_all("installgate_watched_targets", &[])).then_some(())
    });
    sleep(WINDOW / 2);
    Usage::of(operator.id())
}

fn until_unknown(ns: &Namespace, gates: &Feed, name: &str) -> Duration {
    stage::create_widget(ns, name);
    let widget = ns.object(WIDGET_API, "Widget", name);
    // With its generation, so that the new version is not ready at once.
    widget.set_ready(true);
    stage::create(ns, &stage::gate(name, "1h", [stage::widget_target(name)]));
    gates.until_phase(name, "Passed");
    sleep(PAUSE);
    let began = Instant::now();
    widget.patch(&json!({"spec": {"version": 2}}));
    gates.until_phase(name, "Waiting") - began
}

fn writes_for_changes(ns: &Namespace, operator: &Operator) -> f64 {
    let web = ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    stage::widget(ns, "flapping", true);
    stage::delete_gates(ns);
    let targets =
        [json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}), stage::widget_target("flapping")];
    stage::create(ns, &stage::wide_gate("steady", targets));
    ns.gate_named("steady").wait_for_phase("Passed");
    sleep(PAUSE);
    let before = status_writes(operator);
    for change in 0..CHANGES {
        web.patch(&json!({"spec": {"replicas": change % 2}}));
        stage::set_ready(ns, "flapping", change % 2 == 1);
    }
    sleep(WINDOW / 10);
    status_writes(operator) - before
}
