//! What thousands of waiting gates cost: memory, requests, reaction, a relist and a restart.

use std::{
    collections::HashMap,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    fleet::{Fleet, LONGEST_WAIT, is_settled, status_writes},
    reaction::{self, START_UP, kubectl_wait},
    report::{Report, note},
    stage::{self, Stage},
    support::{Operator, Proxy, Request, Run, wait_within},
    usage::Usage,
};

const WINDOW: Duration = Duration::from_secs(30);

pub fn measure_settled(stage: &Stage, report: &mut Report) {
    drop(settled(stage, report, waiting_kubectl(stage)));
}

/// `kubectl` is the memory of one that waits.
fn settled(stage: &Stage, report: &mut Report, kubectl: f64) -> (Fleet, Operator) {
    let (mut fleet, operator) = (Fleet::default(), stage.operator().start());
    let idle = Usage::of(operator.id());
    note("no gates", idle);
    let [small, large] = [500, 5000].map(|gates| {
        let began = Instant::now();
        grow(stage, &mut fleet, &operator, gates);
        fleet.settle(&operator);
        let usage = Usage::of(operator.id());
        note(&format!("{gates} gates, settled after {:.0?}", began.elapsed()), usage);
        usage
    });
    report.at_most("fleet: CPU, 5,000 gates / 500", large.cpu / small.cpu, 10.0);
    let growth = (large.resident - idle.resident) / (small.resident - idle.resident);
    report.at_most("fleet: memory above idle, 5,000 gates / 500", growth, 10.0);
    report.at_most("fleet: memory / one kubectl", large.resident / kubectl, 1.5);

    reaction::against_floor(&fleet.namespaces[0], report);
    (fleet, operator)
}

pub fn measure(stage: &Stage, report: &mut Report) {
    let kubectl = waiting_kubectl(stage);
    let (fleet, mut operator) = settled(stage, report, kubectl);
    report.at_most("fleet: seconds until a new kind is noticed", fleet.serve_a_kind(), 10.0);
    let relisted = relist(stage, &fleet, &operator);
    report.at_most("fleet: memory after a relist / one kubectl", relisted.resident / kubectl, 1.5);

    operator.terminate();
    count_requests(stage, &fleet, report);
    let (seconds, writes) = restart(stage, &fleet);
    report.at_most("restart: seconds until all are watched", seconds, 15.0);
    report.at_most("restart: status writes", writes, 0.0);
}

/// Four times the fleet, with no targets: it shows what gives way first.
pub fn find_limit(stage: &Stage, _: &mut Report) {
    let (mut fleet, mut operator) = (Fleet::default(), stage.operator().start());
    grow(stage, &mut fleet, &operator, 20_000);
    note("with them", Usage::of(operator.id()));
    note("namespaces that still lack a cause", fleet.namespaces.iter().filter(|ns| !is_settled(ns)).count());
    note("Events dropped", operator.log().matches("dropped an Event").count());
    note("status writes that failed", operator.metric("installgate_status_writes_total", &["\"error\""]));
    note("watches open", operator.metric("installgate_open_watches", &[]));
    reaction::against_floor(&fleet.namespaces[0], &mut Report::default());
    operator.terminate();
    note("restart", format!("all watched after {:.1} s", restart(stage, &fleet).0));
}

pub fn waiting_kubectl(stage: &Stage) -> f64 {
    stage::widget(&stage.ns, "never", false);
    let kubectl = kubectl_wait(&stage.ns, "never").start();
    sleep(START_UP * 2);
    let resident = Usage::of(kubectl.id()).resident;
    note("one waiting kubectl", format!("{resident:.1} MiB"));
    resident
}

fn grow(stage: &Stage, fleet: &mut Fleet, operator: &Operator, gates: usize) {
    let began = Instant::now();
    fleet.grow_to(&stage.ns.cluster, gates);
    let created = began.elapsed();
    fleet.wait_until_watched(operator);
    note(&format!("{gates} gates"), format!("created in {created:.0?}, all watched after {:.0?}", began.elapsed()));
}

/// A restarted API server has no history, so every watch expires and everything is listed again.
fn relist(stage: &Stage, fleet: &Fleet, operator: &Operator) -> Usage {
    let (cluster, watches) = (&stage.ns.cluster, operator.metric("installgate_open_watches", &[]));
    let opened = || operator.metric("installgate_api_requests_total", &["\"watch\"", "\"200\""]);
    // A write after the last bookmark puts every watch behind the new server's history.
    stage::create_widget(&stage.ns, "last-write");
    cluster.stop_apiserver();
    let before = opened();
    cluster.start_apiserver();
    // The operator can learn of this gate only by listing all of them.
    stage::create(&stage.ns, &stage::gate("sentinel", "1h", [stage::widget_target("sentinel")]));
    stage::widget(&stage.ns, "sentinel", true);
    stage.ns.gate_named("sentinel").wait_for_phase("Passed");
    wait_within(LONGEST_WAIT, "the watches to start over", || (opened() >= before + watches).then_some(()));
    fleet.wait_until_watched(operator);
    fleet.settle(operator);
    let usage = Usage::of(operator.id());
    note("after the API server restarted", usage);
    usage
}

/// Counted by a proxy, and so not on the operator's word.
fn count_requests(stage: &Stage, fleet: &Fleet, report: &mut Report) {
    let proxy = Proxy::start(&stage.ns.cluster);
    let mut operator = stage.operator().through(&proxy).start();
    fleet.wait_until_watched(&operator);
    // A new process spends the requests that searches may save up.
    sleep(WINDOW / 3);
    let (before, cpu) = (proxy.count(|_| true), Usage::of(operator.id()).cpu);
    sleep(WINDOW);
    let requests = (proxy.count(|_| true) - before) as f64 / WINDOW.as_secs_f64();
    let cores = (Usage::of(operator.id()).cpu - cpu) / WINDOW.as_secs_f64();
    let mut watches = HashMap::<_, f64>::new();
    for watch in proxy.open_watches() {
        *watches.entry((watch.resource, watch.namespace)).or_default() += 1.0;
    }
    note("settled", format!("{} watches, {:.1}% of a core", watches.values().sum::<f64>(), cores * 100.0));
    report.at_most("settled: status writes", proxy.count(Request::is_status_write) as f64, 0.0);
    report.at_most("settled: requests a second", requests, 5.0);
    report.at_most("settled: watches for a kind and namespace", watches.into_values().fold(0.0, f64::max), 2.0);
    operator.terminate();
}

/// The seconds from starting a process until it watches every gate's target, and the status writes that it made.
fn restart(stage: &Stage, fleet: &Fleet) -> (f64, f64) {
    let began = Instant::now();
    let operator = stage.operator().start();
    fleet.wait_until_watched(&operator);
    let seconds = began.elapsed().as_secs_f64();
    sleep(WINDOW / 2);
    note("after a restart", Usage::of(operator.id()));
    let writes = status_writes(&operator);
    fleet.release_last_gate();
    (seconds, writes)
}
