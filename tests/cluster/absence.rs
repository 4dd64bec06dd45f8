//! Waiting for objects, and whole kinds, to be gone.

use jiff::Timestamp;

use crate::support::{Gate, Kind, Namespace, Proxy, json, link, timestamp, wait_until};

fn gate_on_absence(ns: &Namespace, name: &str, link_settings: &str, target: &str) -> Gate {
    let target = format!("{{apiVersion: {}, kind: Package, state: Absent, {target}}}", ns.own_api());
    ns.gate(name, &format!("links: [{{name: gone, waitFor: [{target}], {link_settings}}}]"))
}

fn package(ns: &Namespace) -> String {
    format!("{{apiVersion: {}, kind: Package, metadata: {{name: legacy}}}}", ns.own_api())
}

#[test]
fn an_object_that_a_late_reconcile_brings_back_is_stable_only_after_its_last_deletion() {
    let ns = Namespace::new();
    Kind::new(&ns.own_api(), "Package").install(&ns.cluster);
    let object = ns.apply(&package(&ns));
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate = gate_on_absence(&ns, "gate", "stableFor: 12s", "name: legacy");
    wait_until("the Package to be watched", || proxy.open_watches().iter().any(|it| it.resource == "packages"));

    object.delete();
    gate.stays("Waiting", 2);
    ns.apply(&package(&ns));
    let last_deletion = Timestamp::now();
    object.delete();

    let passed_at = timestamp(&link(&gate.wait_for_phase("Passed"), "gone")["finishedAt"]);
    let quiet = passed_at.duration_since(last_deletion);
    assert!(quiet.as_secs() >= 12, "passed {quiet} after the last deletion");
}

#[test]
fn an_object_held_by_a_finalizer_is_still_present() {
    let ns = Namespace::new();
    Kind::new(&ns.own_api(), "Package").install(&ns.cluster);
    let object = ns.apply(&package(&ns));
    object.patch(&json!({"metadata": {"finalizers": ["example.com/uninstall"]}}));
    object.delete();
    let _operator = ns.operator().start();

    let gate = gate_on_absence(&ns, "gate", "budget: 1s", "all: true");
    gate.wait_for_phase("Failed");

    object.patch(&json!({"metadata": {"finalizers": null}}));
    gate.wait_for_phase("Passed");
}

#[test]
fn a_kind_that_was_never_served_is_absent_only_if_allowed() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();

    let strict = gate_on_absence(&ns, "strict", "budget: 2s", "name: legacy");
    gate_on_absence(&ns, "allowing", "", "name: legacy, allowUnserved: true").wait_for_phase("Passed");

    strict.wait_for_phase("Failed");
    strict.wait_for_message("gone", "allowUnserved");
}

#[test]
fn a_kind_that_was_served_earlier_in_the_run_is_absent_once_removed_even_across_a_restart() {
    let ns = Namespace::new();
    let crd = Kind::new(&ns.own_api(), "Package").install(&ns.cluster);
    ns.apply(&package(&ns));
    let mut operator = ns.operator().start();
    let gate = gate_on_absence(&ns, "gate", "", "name: legacy");
    gate.wait_for_status("the kind to be noted", |status| status["servedKinds"].is_array());

    operator.kill();
    crd.delete();
    crd.wait_until_gone();
    operator.restart();

    gate.wait_for_phase("Passed");
}

#[test]
fn an_object_that_is_served_only_at_another_version_is_present() {
    let ns = Namespace::new();
    let other_api = ns.own_api().replace("/v1", "/v2");
    Kind::new(&other_api, "Package").install(&ns.cluster);
    let object = ns.apply(&package(&ns).replace(&ns.own_api(), &other_api));
    let _operator = ns.operator().start();

    let gate = gate_on_absence(&ns, "gate", "budget: 2s", "name: legacy, allowUnserved: true");
    gate.wait_for_phase("Failed");

    object.delete();
    gate.wait_for_phase("Passed");
}

#[test]
fn a_kind_that_comes_and_goes_during_an_earlier_link_is_absent() {
    let ns = Namespace::new();
    let first = ns.widget("first");
    let _operator = ns.operator().start();
    let gate = ns.gate(
        "gate",
        &format!(
            "
            links:
            - {{name: first, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: first}}]}}
            - {{name: gone, waitFor: [{{apiVersion: {}, kind: Package, all: true, state: Absent}}]}}",
            ns.own_api()
        ),
    );
    gate.wait_until_link_has_spent("first", 2);

    let crd = Kind::new(&ns.own_api(), "Package").install(&ns.cluster);
    gate.wait_for_status("the kind to be noted", |status| status["servedKinds"].is_array());
    crd.delete();
    crd.wait_until_gone();
    first.set_ready(true);

    gate.wait_for_phase("Passed");
}
