//! Gates that wait for gates.

use crate::support::{Gate, Namespace, assert_contains, condition, link, text};

fn outer_gate(ns: &Namespace, target: &str) -> Gate {
    let target = format!("{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, {target}}}");
    ns.gate("outer", &format!("links: [{{name: others, failAfter: 1s, waitFor: [{target}]}}]"))
}

fn inner_gate(ns: &Namespace, settings: &str) -> Gate {
    let target = "{apiVersion: example.com/v1, kind: Widget, name: private-name}";
    ns.gate("inner", &format!("links: [{{name: database, {settings}, waitFor: [{target}]}}]"))
}

#[test]
fn a_gate_waits_out_another_that_may_recover_and_tells_only_its_phase_and_link_of_what_it_may_not_list() {
    let ns = Namespace::new();
    let widget = ns.widget("private-name");
    widget.set_condition("Ready", "False", "Error", "its license has expired");
    ns.lister("gates-only", "installgates");
    let _operator = ns.operator().start();
    inner_gate(&ns, "budget: 1s").wait_for_evidence();

    let target = "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: inner}";
    let links = format!("links: [{{name: others, failAfter: 1s, waitFor: [{target}]}}]");
    let outer = ns.gate("outer", &format!("{{serviceAccountName: gates-only, {links}}}"));
    assert_eq!(outer.cause("ConditionFailing"), "InstallGate/inner: Failed at link database");
    assert_contains(text(&link(&outer.status(), "others")["message"]), &["Failed at link database"]);
    outer.stays("Waiting", 3);
    assert!(!outer.status().to_string().contains("private-name"));

    widget.set_ready(true);
    outer.wait_for_phase("Passed");
}

#[test]
fn a_gate_gives_the_cause_of_another_where_it_may_list_that_object() {
    let ns = Namespace::new();
    ns.widget("private-name").set_condition("Ready", "False", "Error", "its license has expired");
    let _operator = ns.operator().start();
    inner_gate(&ns, "budget: 1s").wait_for_evidence();

    let message = outer_gate(&ns, "name: inner").cause("ConditionFailing");
    assert_contains(
        &message,
        &["Widget/private-name: ", "its license has expired; InstallGate inner has failed on it"],
    );
}

#[test]
fn a_gate_that_has_stopped_fails_the_one_that_waits_for_it() {
    let ns = Namespace::new();
    ns.widget("private-name");
    let _operator = ns.operator().start();
    inner_gate(&ns, "budget: 1s, onFailure: Stop");

    let status = outer_gate(&ns, "name: inner").wait_for_phase("Failed");
    assert_eq!(condition(&status, "Stalled")["reason"], "TargetFailed");
}

#[test]
fn a_set_of_gates_leaves_out_the_gate_itself() {
    let ns = Namespace::new();
    let widget = ns.widget("private-name");
    let _operator = ns.operator().start();
    inner_gate(&ns, "budget: 5m");
    let outer = outer_gate(&ns, "all: true");
    outer.wait_for_message("others", "inner");

    widget.set_ready(true);
    outer.wait_for_phase("Passed");
}

#[test]
fn a_gate_that_names_itself_is_invalid_until_it_is_mended() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let outer = outer_gate(&ns, "name: outer");

    let status = outer.wait_for_phase("Invalid");
    for kind in ["Stalled", "Finished"] {
        assert_eq!(condition(&status, kind)["status"], "True");
    }
    assert_eq!(condition(&status, "Ready")["reason"], "InvalidSpec");
    assert_contains(text(&condition(&status, "Stalled")["message"]), &["spec.links[0].waitFor[0]", "itself"]);
    assert_eq!(outer.wait_for_event("InvalidSpec").severity, "Warning");

    outer_gate(&ns, "name: inner").wait_for_phase("Waiting");
}

#[test]
fn gates_that_wait_for_each_other_say_so() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    ns.gate_on("inner", "5m", "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: outer}");
    assert_contains(
        &outer_gate(&ns, "name: inner").cause("DependencyNotReady"),
        &["through InstallGate outer", "circle"],
    );
}
