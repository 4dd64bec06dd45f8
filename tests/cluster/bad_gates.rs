//! A gate that cannot be decoded, or is enormous, affects only itself. So does a target's object.

use crate::{
    limits::CLUSTER_FOR_LARGE_GATES,
    support::{
        Cluster, Kind, Namespace, Proxy, Request, Run, Value, assert_contains, condition, json, text, wait_until,
    },
};

const GATE_API: &str = "installgate.io/v1alpha1";

/// Deeper than the JSON decoder goes.
fn deeply_nested() -> String {
    format!("{}{}", "[".repeat(200), "]".repeat(200))
}

/// Goes through kubectl, since this process cannot decode the answer either.
fn merge(ns: &Namespace, object: &str, patch: &str) {
    ns.kubectl(&["patch", object, "--type=merge", "--patch", patch]).run().succeeds();
}

fn spec_with(field: &str, value: Value) -> Value {
    let mut target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "none"});
    target[field] = value;
    json!({"links": [{"name": "only", "waitFor": [target]}]})
}

#[test]
fn gates_of_a_newer_crd_are_invalid_and_a_crd_that_is_created_again_is_followed() {
    let ns = Cluster::private().namespace();
    ns.widget("a").set_ready(true);
    let mut operator = ns.operator().start();
    let crd = ns.object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "installgates.installgate.io");
    crd.delete();
    crd.wait_until_gone();
    wait_until("the operator to say so", || matches!(operator.http_get("/readyz"), Some((503, _))));
    // With no schema it stores whatever a later version might.
    Kind::new(GATE_API, "InstallGate").install(&ns.cluster);

    for (name, spec, path) in [
        ("field", spec_with("probe", json!({"port": 80})), "spec.links[0].waitFor[0].probe"),
        ("value", spec_with("state", json!("Drained")), "spec.links[0].waitFor[0].state"),
        ("shape", json!({"links": "all"}), "spec.links"),
    ] {
        let status = ns.try_gate(name, &spec).unwrap().wait_for_phase("Invalid");
        assert_contains(text(&condition(&status, "Stalled")["message"]), &[path]);
    }
    operator.kill();
    merge(&ns, "installgate/shape", &format!(r#"{{"spec": {{"links": {}}}}}"#, deeply_nested()));
    let damaged = ns.try_gate("status", &spec_with("state", json!("Exists"))).unwrap();
    damaged.patch_status(&json!({"phase": "Passed", "links": 7}));
    operator.restart();

    ns.gate_on_widget("sound", "a", "budget: 1h").wait_for_phase("Passed");
    damaged.wait_for_phase("Waiting");
}

#[test]
fn an_enormous_gate_is_invalid_and_its_neighbours_go_on() {
    let ns = CLUSTER_FOR_LARGE_GATES.namespace();
    let widget = ns.widget("a");
    let mut operator = ns.operator().start();
    let neighbour = ns.gate_on_widget("neighbour", "a", "budget: 1h");
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "lua": "-".repeat(32_000)});
    let enormous = ns.try_gate("enormous", &json!({"links": [{"name": "only", "waitFor": vec![target; 32]}]})).unwrap();

    let status = enormous.wait_for_phase("Invalid");
    assert_contains(text(&condition(&status, "Stalled")["message"]), &["spec", "the limit is 262144"]);
    operator.restart();
    widget.set_ready(true);
    neighbour.wait_for_phase("Passed");
    enormous.delete();
}

#[test]
fn an_object_that_cannot_be_decoded_holds_up_only_the_gate_that_names_it() {
    let ns = Namespace::new();
    let api = ns.own_api();
    Kind::new(&api, "Pool").install(&ns.cluster);
    let gate_on = |name: &str| {
        ns.apply(&format!("{{apiVersion: {api}, kind: Pool, metadata: {{name: {name}}}}}"));
        let target = format!("{{apiVersion: {api}, kind: Pool, name: {name}, state: Exists}}");
        ns.gate(name, &format!("links: [{{name: only, waitFor: [{target}]}}]"))
    };
    let gates: Vec<_> = (0..16).map(|number| gate_on(&format!("pool-{number}"))).collect();
    let pool = format!("pools.{}/pool-0", api.trim_end_matches("/v1"));
    merge(&ns, &pool, &format!(r#"{{"spec": {}}}"#, deeply_nested()));

    // It reads for all of them at once.
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    gates[0].wait_for_message("only", "cannot decode");
    gates[1..].iter().for_each(|gate| drop(gate.wait_for_phase("Passed")));
    let blames_decoding = |write: &Request| String::from_utf8_lossy(&write.body).contains("cannot decode");
    let is_another = |write: &Request| write.is_status_write() && write.name.as_deref() != Some("pool-0");
    assert_eq!(proxy.count(|write| is_another(write) && blames_decoding(write)), 0);
}

#[test]
fn an_object_that_cannot_be_decoded_is_named_by_the_sets_that_need_it_and_spares_the_others() {
    let ns = Namespace::new();
    let api = ns.own_api();
    Kind::new(&api, "Pool").install(&ns.cluster);
    let pool = |name: &str| {
        ns.apply(&format!("{{apiVersion: {api}, kind: Pool, metadata: {{name: {name}, labels: {{is: {name}}}}}}}"))
    };
    let (plain, _) = (pool("plain"), pool("deep"));
    let deep = format!("pools.{}/deep", api.trim_end_matches("/v1"));
    merge(&ns, &deep, &format!(r#"{{"spec": {}}}"#, deeply_nested()));
    let _operator = ns.operator().start();
    let gate_on = |name, fields: &str| ns.gate_on(name, "1h", &format!("{{apiVersion: {api}, kind: Pool, {fields}}}"));
    let spared = [
        gate_on("by-label", "selector: {matchLabels: {is: plain}}"),
        gate_on("by-name", "all: true, where: \"metadata.name != 'deep'\""),
    ];
    let needing = [gate_on("all", "all: true"), gate_on("by-spec", "all: true, where: 'size(spec) == 0'")];
    spared[0].wait_for_phase("Waiting");

    // Now it comes by the watch that they share.
    merge(&ns, &deep, r#"{"status": {"changed": true}, "metadata": {"labels": {"changed": "yes"}}}"#);
    plain.set_ready(true);

    for gate in &spared {
        gate.wait_for_phase("Passed");
    }
    for gate in needing {
        gate.wait_for_message(
            "it",
            "1 of 2 ready; Pool/deep: cannot decode the object: it is nested more than 127 levels",
        );
    }
}
