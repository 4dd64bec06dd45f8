//! What people and tools read off a gate: conditions, Events and kubectl's columns.

use crate::support::{Gate, Namespace, Run, Value, assert_contains, condition, items, json, text, wait_for};

fn gate_with_budget(ns: &Namespace, budget: &str) -> Gate {
    ns.gate(
        "storage",
        &format!(
            "
            budget: 15m
            links:
            - name: account
              waitFor: [{{apiVersion: v1, kind: ServiceAccount, name: default}}]
            - name: database
              budget: {budget}
              waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: postgres}}]
            "
        ),
    )
}

/// `Ready`'s status and reason, and the other conditions that are True.
#[track_caller]
fn conditions(status: &Value) -> (&str, &str, Vec<&str>) {
    let all = items(&status["conditions"]);
    assert!(all.iter().all(|it| it["observedGeneration"] == status["observedGeneration"]), "{all:#?}");
    let mut others: Vec<_> =
        all.iter().filter(|it| it["type"] != "Ready" && it["status"] == "True").map(|it| text(&it["type"])).collect();
    others.sort_unstable();
    let ready = condition(status, "Ready");
    (text(&ready["status"]), text(&ready["reason"]), others)
}

#[test]
fn a_gate_that_no_operator_has_seen_is_behind_its_generation() {
    let ns = Namespace::new();
    assert_eq!(
        gate_with_budget(&ns, "5m").status(),
        json!({"observedGeneration": -1, "summary": "no operator has seen the gate yet"})
    );
}

#[test]
fn conditions_and_events_follow_the_phase() {
    let ns = Namespace::new();
    let widget = ns.widget("postgres");
    let _operator = ns.operator().start();

    let gate = gate_with_budget(&ns, "5m");
    let status = gate.wait_for_message("database", "still working");
    assert_eq!(conditions(&status), ("Unknown", "Waiting", vec!["Reconciling"]));
    assert_contains(
        text(&condition(&status, "Reconciling")["message"]),
        &["database", "5m", "postgres", "still working"],
    );
    assert_eq!(status["totalBudget"], "20m");

    let status = gate_with_budget(&ns, "1s").wait_for_phase("Failed");
    assert_eq!(conditions(&status), ("False", "BudgetExceeded", vec!["Finished", "Stalled"]));
    assert_contains(text(&condition(&status, "Stalled")["message"]), &["database", "1s", "postgres", "still working"]);
    assert_contains(&gate.wait_for_event("LinkFailed").note, &["database", "postgres", "still working"]);

    widget.set_ready(true);
    let status = gate.wait_for_phase("Passed");
    assert_eq!(conditions(&status), ("True", "PassedWithWarnings", vec!["Finished"]));
    assert_eq!(status["progress"], "2/2");

    let events = gate.wait_for_events(&["RunStarted", "LinkPassed", "LinkRecovered", "GatePassed"]);
    let story = events.into_iter().filter(|it| !it.reason.starts_with("Diagnostic") && it.reason != "CauseFound");
    assert_eq!(
        story.map(|event| format!("{} {}", event.severity, event.reason)).collect::<Vec<_>>(),
        ["Normal RunStarted", "Normal LinkPassed", "Warning LinkFailed", "Normal LinkRecovered", "Normal GatePassed"]
    );
}

#[test]
fn every_link_that_passes_gets_an_event_of_its_own() {
    let ns = Namespace::new();
    ns.widget("postgres").set_ready(true);
    let _operator = ns.operator().start();
    let gate = gate_with_budget(&ns, "5m");

    let passes = wait_for("two LinkPassed Events", || {
        let passes: Vec<_> = gate.events().into_iter().filter(|event| event.reason == "LinkPassed").collect();
        (passes.len() == 2).then_some(passes)
    });
    assert_contains(&passes[0].note, &["account"]);
    assert_contains(&passes[1].note, &["database"]);
}

#[test]
fn kubectl_shows_the_link_its_budget_and_what_it_waits_for() {
    let ns = Namespace::new();
    let widget = ns.widget("postgres");
    let _operator = ns.operator().start();
    gate_with_budget(&ns, "5m").wait_for_message("database", "still working");

    let table = ns.kubectl(&["get", "igate"]).run().succeeds();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "PHASE", "PROGRESS", "LINK", "WAITED", "BUDGET", "STATUS", "AGE"]);
    assert_eq!(rows[1][..4], ["storage", "Waiting", "1/2", "database"]);
    assert!(rows[1][4].starts_with(|first: char| first.is_ascii_digit()), "{table}");
    assert_eq!(rows[1][5], "5m");
    assert_contains(&table, &["Widget/postgres", "still working"]);

    let mut wait = ns.kubectl(&["wait", "installgate/storage", "--for=condition=Finished", "--timeout=5m"]).start();
    widget.set_ready(true);
    wait.wait().succeeds();
}
