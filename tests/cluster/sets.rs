//! Targets that mean several objects.

use crate::support::{Fault, Gate, Namespace, Object, Proxy, Request, json, wait_until};

fn gate_on_set(ns: &Namespace, target: &str) -> Gate {
    ns.gate(
        "gate",
        &format!("links: [{{name: set, waitFor: [{{apiVersion: example.com/v1, kind: Widget, {target}}}]}}]"),
    )
}

fn member(ns: &Namespace, name: &str, team: &str, ready: bool) -> Object {
    let widget = ns.widget(name);
    widget.set_ready(ready);
    widget.patch(&json!({"metadata": {"labels": {"team": team}}}));
    widget
}

#[track_caller]
fn assert_waits(gate: &Gate) {
    gate.wait_for_phase("Waiting");
    gate.stays("Waiting", 2);
}

#[test]
fn a_selector_that_matches_nothing_waits() {
    let ns = Namespace::new();
    member(&ns, "other", "red", true);
    let _operator = ns.operator().start();
    let gate = gate_on_set(&ns, "selector: {matchLabels: {team: blue}}");
    assert_waits(&gate);

    member(&ns, "first", "blue", true);
    gate.wait_for_phase("Passed");
}

#[test]
fn min_count_zero_lets_an_empty_set_pass() {
    let ns = Namespace::new();
    member(&ns, "other", "red", false);
    let _operator = ns.operator().start();
    gate_on_set(&ns, "selector: {matchLabels: {team: blue}}, minCount: 0").wait_for_phase("Passed");
}

#[test]
fn every_member_must_hold_even_beyond_min_count() {
    let ns = Namespace::new();
    member(&ns, "one", "blue", true);
    let _operator = ns.operator().start();
    let gate =
        gate_on_set(&ns, "selector: {matchExpressions: [{key: team, operator: In, values: [blue]}]}, minCount: 2");
    assert_waits(&gate);

    let straggler = member(&ns, "straggler", "blue", false);
    member(&ns, "two", "blue", true);
    gate.wait_for_message("set", "straggler");

    straggler.patch(&json!({"metadata": {"labels": {"team": "red"}}}));
    gate.wait_for_phase("Passed");
}

#[test]
fn a_set_larger_than_max_count_waits() {
    let ns = Namespace::new();
    member(&ns, "one", "blue", true);
    let extra = member(&ns, "two", "blue", true);
    let _operator = ns.operator().start();
    let gate = gate_on_set(&ns, "all: true, maxCount: 1");
    assert_waits(&gate);

    extra.delete();
    gate.wait_for_phase("Passed");
}

#[test]
fn all_namespaces_gathers_members_from_everywhere() {
    let (ns, elsewhere) = (Namespace::new(), Namespace::new());
    member(&ns, "near", &ns.name, true);
    let far = member(&elsewhere, "far", &ns.name, false);
    let _operator = ns.operator().start();
    let gate = gate_on_set(&ns, &format!("allNamespaces: true, selector: {{matchLabels: {{team: {}}}}}", ns.name));
    gate.wait_for_message("set", "far");

    far.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn all_targets_of_a_link_must_hold_at_the_same_time() {
    let ns = Namespace::new();
    let (a, b) = (member(&ns, "a", "blue", true), member(&ns, "b", "red", false));
    let _operator = ns.operator().start();
    let gate = ns.gate(
        "gate",
        "
        links:
        - name: both
          waitFor:
          - {apiVersion: example.com/v1, kind: Widget, name: a}
          - {apiVersion: example.com/v1, kind: Widget, selector: {matchLabels: {team: red}}}
        ",
    );
    gate.wait_for_phase("Waiting");

    a.set_ready(false);
    b.set_ready(true);
    assert_waits(&gate);

    a.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn targets_that_hold_one_after_the_other_during_a_slow_read_do_not_pass() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let widget = |fields: &str| format!("{{apiVersion: example.com/v1, kind: Widget, {fields}}}");
    let turn_ready: fn(&Object) = |it| it.set_ready(true);
    let delete: fn(&Object) = Object::delete;
    let cases = [
        ("named", "name: named-late", turn_ready),
        ("absent", "name: absent-late, state: Absent", delete),
        ("set", "selector: {matchLabels: {team: set}}, minCount: 0", delete),
    ];
    for (case, late_target, come_right) in cases {
        let name = format!("{case}-early");
        let (early, late) = (member(&ns, &name, "blue", true), member(&ns, &format!("{case}-late"), case, false));
        let wanted = name.clone();
        let is_early = move |request: &Request| request.query.values().any(|value| value.ends_with(&wanted));
        let is_late = {
            let is_early = is_early.clone();
            move |request: &Request| request.is("list", "widgets") && !is_early(request)
        };
        let held = proxy.inject(Fault::Hang, is_late);
        let targets = [widget(&format!("name: {name}")), widget(late_target)].join(", ");
        let gate = ns.gate(case, &format!("links: [{{name: both, waitFor: [{targets}]}}]"));
        wait_until("the first target to be read", || proxy.count(&is_early) > 0);
        gate.wait_for_phase("Waiting");

        early.set_ready(false);
        come_right(&late);
        drop(held);
        gate.wait_for_message("both", &format!("Widget/{name}: Ready is False"));

        early.set_ready(true);
        gate.wait_for_phase("Passed");
    }
}

#[test]
fn min_ready_passes_without_the_stragglers() {
    let ns = Namespace::new();
    let members = [("a", true), ("b", false), ("c", false)].map(|(name, ready)| member(&ns, name, "blue", ready));
    members[2].set_condition("Stalled", "True", "Broken", "for good");
    let _operator = ns.operator().start();
    let gate = gate_on_set(&ns, "all: true, minReady: 50%");
    gate.wait_for_message("set", "1 of 3 ready, at least 2 needed");

    members[1].set_ready(true);
    assert_eq!(gate.wait_for_phase("Passed")["links"][0]["message"], "Widget[all]: 2 of 3 ready");
}
