//! Kinds that arrive late, are misspelt, or have no namespace.

use crate::support::{Gate, Kind, Namespace};

fn gate_on(ns: &Namespace, name: &str, target: &str) -> Gate {
    ns.gate(name, &format!("links: [{{name: only, waitFor: [{{{target}}}]}}]"))
}

#[test]
fn a_kind_whose_crd_arrives_later_is_picked_up() {
    let ns = Namespace::new();
    let api = ns.own_api();
    let _operator = ns.operator().start();
    let gate = gate_on(&ns, "gate", &format!("apiVersion: {api}, kind: Pool, name: main"));
    gate.wait_for_message("only", "is not served");

    Kind::new(&api, "Pool").install(&ns.cluster);
    let pool = ns.apply(&format!("{{apiVersion: {api}, kind: Pool, metadata: {{name: main}}}}"));
    pool.set_ready(false);
    gate.wait_for_message("only", "still working");

    pool.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn a_chain_can_wait_for_a_crd_and_then_for_an_object_of_it() {
    let ns = Namespace::new();
    let api = ns.own_api();
    let crd = format!("pools.{}", api.trim_end_matches("/v1"));
    let _operator = ns.operator().start();
    let gate = ns.gate(
        "gate",
        &format!(
            "
            links:
            - name: crd
              waitFor: [{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: {crd}}}]
            - name: pool
              waitFor: [{{apiVersion: {api}, kind: Pool, name: main, namespace: ignored, state: Exists}}]
            "
        ),
    );
    gate.wait_for_link("crd", "Waiting");

    Kind::new(&api, "Pool").cluster_scoped().install(&ns.cluster);
    gate.wait_for_link("pool", "Waiting");

    ns.apply(&format!("{{apiVersion: {api}, kind: Pool, metadata: {{name: main}}}}"));
    gate.wait_for_phase("Passed");
}

#[test]
fn a_near_miss_waits_and_gives_the_right_spelling() {
    let ns = Namespace::new();
    ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    let _operator = ns.operator().start();
    gate_on(&ns, "right", "apiVersion: apps/v1, kind: Deployment, name: web").wait_for_phase("Passed");

    for (name, api_version, kind) in [
        ("lower-case", "apps/v1", "deployment"),
        ("plural", "apps/v1", "deployments"),
        ("old-version", "apps/v1beta2", "Deployment"),
        ("upper-case-group", "Apps/v1", "Deployment"),
        ("no-group", "v1", "Deployment"),
    ] {
        let gate = gate_on(&ns, name, &format!("apiVersion: {api_version}, kind: {kind}, name: web"));
        assert_eq!(gate.wait_for_message("only", "write apiVersion: apps/v1, kind: Deployment")["phase"], "Waiting");
    }
}

#[test]
fn a_misspelt_kind_is_never_absent() {
    let ns = Namespace::new();
    ns.deployment("web");
    let _operator = ns.operator().start();
    let target = "{apiVersion: apps/v1, kind: deployment, name: web, state: Absent, allowUnserved: true}";
    let gate = ns.gate("gate", &format!("{{budget: 1s, links: [{{name: only, waitFor: [{target}]}}]}}"));
    gate.wait_for_phase("Failed");
    gate.wait_for_message("only", "kind: Deployment");
}
