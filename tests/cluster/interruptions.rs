//! Pauses, outages, shutdowns and restores, none of which may change a verdict.

use crate::support::{
    Cluster, Fault, Namespace, Proxy, Run, WatchFault, holds_for, items, json, link, text, timestamp, wait_until,
};

#[test]
fn a_pause_of_the_operator_is_not_held_against_a_window() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let mut operator = ns.operator().start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 30s, stableFor: 20s, onFailure: Stop");
    gate.wait_until_link_has_spent("only", 5);

    operator.freeze();
    widget.set_ready(true);
    gate.wait_until_link_has_spent("only", 11);
    operator.thaw();

    let status = gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting");
    assert_eq!((&status["phase"], &link(&status, "only")["windowExtended"]), (&json!("Passed"), &json!(true)));
}

#[test]
fn an_api_server_that_is_away_until_the_deadline_is_not_held_against_a_window() {
    let ns = Cluster::private().namespace();
    ns.widget("a").set_ready(true);
    let _operator = ns.operator().start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 10s, stableFor: 6s, onFailure: Stop");
    gate.wait_for_message("only", "has not yet stayed ready");

    ns.cluster.stop_apiserver();
    holds_for(5, "the server is away", || ns.cluster.api().get("/version").is_err());
    ns.cluster.start_apiserver();

    assert_eq!(gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting")["phase"], "Passed");
}

#[test]
fn a_window_that_is_interrupted_again_past_the_deadline_still_passes() {
    let ns = Namespace::new();
    ns.widget("a").set_ready(true);
    let mut operator = ns.operator().start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 16s, stableFor: 15s, onFailure: Stop");
    gate.wait_until_link_has_spent("only", 8);
    operator.restart();
    gate.wait_for_status("an extension", |status| link(status, "only")["windowExtended"] == true);

    operator.restart();

    let status = gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting");
    assert_eq!(status["phase"], "Passed");
    assert!(timestamp(&link(&status, "only")["finishedAt"]) > timestamp(&link(&status, "only")["deadline"]));
}

#[test]
fn every_failure_that_was_written_before_sigterm_has_its_event() {
    let ns = Namespace::new();
    ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let mut operator = ns.operator().through(&proxy).args(&["--leader-elect"]).start();
    let held = proxy.inject(Fault::Hang, |request| request.is("create", "events"));
    (0..100).for_each(|number| drop(ns.gate_on_widget(&format!("gate-{number}"), "a", "budget: 2s")));
    let failed = || {
        let gates = ns.list("installgate.io/v1alpha1", "InstallGate", "");
        let failed = gates.iter().filter(|gate| gate["status"]["phase"] == "Failed");
        failed.map(|gate| text(&gate["metadata"]["name"]).to_owned()).collect::<Vec<_>>()
    };
    wait_until("half of the gates to fail", || failed().len() >= 50);

    drop(held);
    operator.terminate().exits_with(0);

    let events = ns.list("events.k8s.io/v1", "Event", "");
    let reported = events.iter().filter(|event| event["reason"] == "LinkFailed");
    let mut reported: Vec<_> = reported.map(|event| text(&event["regarding"]["name"])).collect();
    reported.sort_unstable();
    assert_eq!(reported, failed());
    let last = |resource: &str| proxy.requests().iter().rposition(|it| it.resource == resource && it.verb != "get");
    assert!(last("events") < last("leases"), "the Lease was freed first");
}

#[test]
fn a_status_that_is_restored_onto_another_gate_counts_for_nothing() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.set_ready(true);
    let mut operator = ns.operator().start();
    let original = ns.gate_on_widget("gate", "a", "budget: 1h");
    let backup = original.wait_for_phase("Passed");
    operator.kill();
    original.delete();
    widget.delete();

    let restored = ns.gate_on_widget("gate", "a", "budget: 1h");
    restored.patch_status(&backup);

    ns.installgate(&["wait", "gate", "--timeout", "1s"]).run().exits_with(1);
    ns.installgate(&["health", "-f", "-"]).run_with_input(restored.get().to_string()).exits_with(1);
    operator.restart();
    let gate = restored.wait_until("a new run", |gate| gate["status"]["phase"] == "Waiting");
    assert_eq!((&gate["status"]["gateUid"], items(&gate["status"]["history"])), (&gate["metadata"]["uid"], &[][..]));
}

#[test]
fn a_server_that_refuses_everything_while_it_starts_fails_no_link() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 5s, onFailure: Stop");
    gate.wait_for_message("only", "still working");

    let starting = proxy.inject(Fault::Refuse(403), |request| !request.is_status_write());
    proxy.break_watches(WatchFault::Drop, |watch| watch.resource == "widgets");
    widget.set_ready(true);
    gate.wait_until_link_has_spent("only", 8);
    drop(starting);

    assert_eq!(gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting")["phase"], "Passed");
}
