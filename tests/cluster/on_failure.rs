//! What follows a failed link: recovery, Stop, Continue, a retry or a raised budget.

use crate::support::{Gate, Namespace, assert_contains, condition, json, link, seconds_between, text, yaml};

/// A gate on the widgets `a` and `b`, in that order, whose first link has the given settings.
fn two_links(ns: &Namespace, first_link: &str) -> Gate {
    ns.gate(
        "gate",
        &format!(
            "
            budget: 10m
            links:
            - {{name: first, {first_link}, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: a}}]}}
            - {{name: second, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: b}}]}}
            "
        ),
    )
}

#[test]
fn a_link_that_recovers_late_is_marked_and_the_next_gets_its_whole_budget() {
    let ns = Namespace::new();
    let (a, b) = (ns.widget("a"), ns.widget("b"));
    let _operator = ns.operator().start();
    let gate = two_links(&ns, "budget: 1s");
    gate.wait_for_phase("Failed");

    a.set_ready(true);
    let status = gate.wait_for_link("second", "Waiting");
    assert_eq!(status["phase"], "Waiting");
    assert_ne!(condition(&status, "Finished")["status"], "True");
    assert_eq!(link(&status, "first")["overran"], true);
    let allowed = seconds_between(&link(&status, "first")["finishedAt"], &link(&status, "second")["deadline"]);
    assert!(allowed >= 600.0, "{allowed}");
    assert_contains(&gate.wait_for_event("LinkRecovered").note, &["first"]);

    b.set_ready(true);
    assert_eq!(condition(&gate.wait_for_phase("Passed"), "Ready")["reason"], "PassedWithWarnings");
}

#[test]
fn stop_holds_the_failure_until_a_retry() {
    let ns = Namespace::new();
    let (a, _) = (ns.widget("a"), ns.widget("b"));
    let _operator = ns.operator().start();
    let gate = two_links(&ns, "budget: 1s, onFailure: Stop");
    gate.wait_for_phase("Failed");

    a.set_ready(true);
    gate.stays("Failed", 3);

    gate.retry("once");
    let status = gate.wait_for_link("second", "Waiting");
    assert_eq!(link(&status, "first")["phase"], "Passed");
    assert_eq!(status["run"], 1);
}

#[test]
fn continue_records_the_failure_for_good_and_goes_on() {
    let ns = Namespace::new();
    let (a, b) = (ns.widget("a"), ns.widget("b"));
    let _operator = ns.operator().start();
    let gate = two_links(&ns, "budget: 1s, onFailure: Continue");

    let status = gate.wait_for_link("second", "Waiting");
    assert_eq!(status["phase"], "Waiting");
    assert_contains(&gate.wait_for_event("LinkFailed").note, &["first"]);

    a.set_ready(true);
    b.set_ready(true);
    let status = gate.wait_for_phase("Passed");
    assert_eq!(link(&status, "first")["phase"], "Failed");
    assert_eq!(condition(&status, "Ready")["reason"], "PassedWithWarnings");
}

#[test]
fn each_new_retry_gives_a_fresh_budget_in_the_write_that_echoes_it() {
    let ns = Namespace::new();
    ns.widget("a");
    let _operator = ns.operator().start();
    let gate = two_links(&ns, "budget: 2s");
    let mut failed = gate.wait_for_phase("Failed");

    for token in ["one", "two"] {
        let retried = gate.retry(token);
        assert!(seconds_between(&link(&failed, "first")["finishedAt"], &link(&retried, "first")["startedAt"]) > 0.0);
        failed = gate.wait_for_phase("Failed");
        let first = link(&failed, "first");
        assert!(seconds_between(&first["startedAt"], &first["finishedAt"]) >= 2.0);
    }
    gate.retry("two");
    gate.stays("Failed", 2);
}

#[test]
fn a_raised_budget_keeps_the_run_and_brings_the_link_back_to_waiting() {
    let ns = Namespace::new();
    let (a, b) = (ns.widget("a"), ns.widget("b"));
    let _operator = ns.operator().start();
    let failed = two_links(&ns, "budget: 1s").wait_for_phase("Failed");

    let gate = two_links(&ns, "budget: 1h");
    let status = gate.wait_for_phase("Waiting");
    let first = link(&status, "first");
    assert_eq!((&status["run"], &status["totalBudget"]), (&json!(1), &json!("1h10m")));
    assert_eq!(first["startedAt"], link(&failed, "first")["startedAt"]);
    assert!((seconds_between(&first["startedAt"], &first["deadline"]) - 3600.0).abs() < 1e-6);

    a.set_ready(true);
    b.set_ready(true);
    assert_eq!(condition(&gate.wait_for_phase("Passed"), "Ready")["reason"], "Passed");
}

#[test]
fn a_failed_verdict_ends_the_link_early_once_it_has_lasted() {
    let ns = Namespace::new();
    let a = ns.widget("a");
    a.set_condition("Stalled", "True", "RetriesExceeded", "gave up after 3 attempts");
    let _operator = ns.operator().start();

    let status = two_links(&ns, "failAfter: 2s").wait_for_phase("Failed");
    let (first, stalled) = (link(&status, "first"), condition(&status, "Stalled"));
    assert_eq!(stalled["reason"], "TargetFailed");
    assert_contains(text(&stalled["message"]), &["gave up after 3 attempts"]);
    assert!(seconds_between(&first["startedAt"], &first["finishedAt"]) >= 2.0);
}

#[test]
fn a_precondition_is_judged_once() {
    let ns = Namespace::new();
    let (a, _) = (ns.widget("a"), ns.widget("b"));
    let _operator = ns.operator().start();
    let gate = two_links(&ns, "budget: 0s");
    assert_eq!(condition(&gate.wait_for_phase("Failed"), "Stalled")["reason"], "PreconditionFailed");

    a.set_ready(true);
    gate.stays("Failed", 3);

    gate.patch(&yaml("spec: {revision: again}"));
    assert_eq!(link(&gate.wait_for_link("second", "Waiting"), "first")["phase"], "Passed");
}
