//! When a new run starts, and when it does not.

use crate::support::{Gate, Namespace, items, json, link, seconds_between};

fn gate_on(ns: &Namespace, widget: &str, settings: &str) -> Gate {
    let target = format!("{{apiVersion: example.com/v1, kind: Widget, name: {widget}}}");
    ns.gate("gate", &format!("{{{settings}, links: [{{name: only, waitFor: [{target}]}}]}}"))
}

#[test]
fn a_new_revision_is_judged_afresh_and_the_old_run_becomes_history() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.set_ready(true);
    let _operator = ns.operator().start();
    let first = gate_on(&ns, "a", "revision: one").wait_for_phase("Passed");

    widget.set_ready(false);
    let gate = gate_on(&ns, "a", "revision: two");
    let second = gate.wait_for_phase("Waiting");
    assert_eq!((&second["run"], &second["revision"]), (&json!(2), &json!("two")));
    assert!(seconds_between(&link(&first, "only")["finishedAt"], &link(&second, "only")["startedAt"]) > 0.0);
    let [past] = items(&second["history"]) else { panic!("expected one past run") };
    assert_eq!((&past["revision"], &past["outcome"]), (&json!("one"), &json!("Passed")));

    widget.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn a_passed_gate_stays_passed_until_its_targets_are_edited() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.set_ready(true);
    let mut operator = ns.operator().start();
    let passed = gate_on(&ns, "a", "budget: 5m").wait_for_phase("Passed");

    widget.delete();
    operator.restart();
    let gate = gate_on(&ns, "a", "budget: 10m");
    assert_eq!(gate.wait_for_phase("Passed")["specDigest"], passed["specDigest"]);
    gate.stays("Passed", 2);

    assert_eq!(gate_on(&ns, "b", "budget: 10m").wait_for_phase("Waiting")["run"], 2);
}

#[test]
fn a_gate_created_again_under_its_name_starts_from_nothing() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    widget.set_ready(true);
    let _operator = ns.operator().start();
    let gate = gate_on(&ns, "a", "revision: one");
    gate.wait_for_phase("Passed");

    widget.set_ready(false);
    gate.delete();
    let status = gate_on(&ns, "a", "revision: one").wait_for_phase("Waiting");
    assert_eq!((&status["run"], items(&status["history"]).len()), (&json!(1), 0));
}

#[test]
fn history_keeps_the_last_five_runs() {
    let ns = Namespace::new();
    ns.widget("a");
    let _operator = ns.operator().start();
    let statuses: Vec<_> =
        (1..=7).map(|run| gate_on(&ns, "a", &format!("revision: r{run}")).wait_for_phase("Waiting")).collect();

    let history = items(&statuses[6]["history"]);
    assert_eq!(history.iter().map(|past| past["run"].as_i64().unwrap()).collect::<Vec<_>>(), [6, 5, 4, 3, 2]);
    assert!(history.iter().all(|past| past["outcome"] == "Superseded"));
}
