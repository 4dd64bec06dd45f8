//! What must work on every supported Kubernetes: `make test-version KUBERNETES=1.30`.

use std::env;

use crate::support::{Cluster, Namespace, Run, Value, assert_contains, items, json, link, text, wait_until, yaml};

const SYSTEM: &str = "installgate-system";
const CRD: &str = "crd/installgates.installgate.io";

fn server_version(cluster: &Cluster) -> String {
    text(&cluster.api().get("/version").unwrap()["gitVersion"]).trim_start_matches('v').to_owned()
}

fn server_minor(cluster: &Cluster) -> u32 {
    server_version(cluster).split('.').nth(1).unwrap().parse().unwrap()
}

fn schema(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn wait_until_served(ns: &Namespace) {
    wait_until("gates to be served", || ns.kubectl(&["get", "installgates"]).run().code == Some(0));
}

/// No node runs the Deployment, so the built operator stands in for its pods, under the installed account.
fn passes_one_gate_and_fails_another(ns: &Namespace) {
    wait_until_served(ns);
    wait_until("the operator's pods to be admitted", || {
        let pods = ns.cluster.api().get(&format!("/api/v1/namespaces/{SYSTEM}/pods")).unwrap();
        items(&pods["items"]).len() == 2
    });
    let _operator = ns.operator().trusting(&[]).args(&["--leader-elect"]).start();
    ns.deployment("web");
    let passing = ns.gate(
        "passing",
        "
        budget: 10m
        links:
        - name: clean
          budget: 0s
          waitFor: [{apiVersion: v1, kind: ConfigMap, name: lock, state: Absent}]
        - name: web
          stableFor: 1s
          waitFor:
          - {apiVersion: apps/v1, kind: Deployment, name: web, require: spec.replicas == 1}
          - {apiVersion: v1, kind: Pod, selector: {matchLabels: {app: web}}}
        ",
    );
    let failing = ns.gate(
        "failing",
        "links: [{name: db, budget: 2s, waitFor: [{apiVersion: apps/v1, kind: Deployment, name: db}]}]",
    );

    passing.wait_for_link("web", "Waiting");
    ns.make_pods_ready("app=web", 1);
    let passed = passing.wait_for_phase("Passed");
    passing.wait_for_event("GatePassed");
    ns.installgate(&["wait", "passing"]).run().exits_with(0);

    assert_eq!(link(&failing.wait_for_phase("Failed"), "db")["reason"], "BudgetExceeded");
    let failed = failing.wait_for_cause("NotFound");
    failing.wait_for_event("LinkFailed");
    ns.installgate(&["wait", "failing"]).run().exits_with(1);
    println!("Kubernetes {}: {} and {}", server_version(&ns.cluster), passed["summary"], failed["summary"]);
}

#[test]
fn the_kustomization_installs_and_judges_gates() {
    let ns = Cluster::bare().namespace();
    // Or a run that is meant for an old server could pass on a new one.
    if let Ok(wanted) = env::var("INSTALLGATE_KUBERNETES") {
        let found = server_version(&ns.cluster);
        assert!(format!("{found}.").starts_with(&format!("{wanted}.")), "wanted {wanted}, and the server is {found}");
    }
    ns.cluster.command("kubectl").args(["apply", "--server-side", "--kustomize=deploy"]).run().succeeds();
    passes_one_gate_and_fails_another(&ns);
}

#[test]
fn the_chart_installs_and_judges_gates() {
    let ns = Cluster::bare().namespace();
    ns.helm(&["install", "installgate", "deploy/chart", "--namespace", SYSTEM, "--create-namespace"]).run().succeeds();
    passes_one_gate_and_fails_another(&ns);
}

/// The server names a cost only when it is over the budget, so a rule that costs the whole budget is added.
#[test]
fn the_rules_cost_less_than_half_of_what_the_server_allows() {
    let ns = Namespace::new();
    let mut crd = yaml(&ns.installgate(&["crd"]).run().succeeds());
    schema(&mut crd)["properties"]["ballast"] = json!({"type": "string", "maxLength": 250_000_000, "x-kubernetes-validations": [{"rule": "self.matches('a')"}]});
    let error = ns.kubectl(&["create", "--dry-run=server", "--filename=-"]).run_with_input(crd.to_string()).fails();
    let (_, rest) = error.split_once("entire OpenAPIv3 schema exceeds budget by factor of ").expect(&error);
    let factor: f64 = rest.split('x').next().unwrap().parse().expect(&error);
    let percent = (factor - 1.0) * 100.0;
    println!("Kubernetes {}: the rules cost {percent:.2}% of the budget", server_version(&ns.cluster));
    assert!((0.1..50.0).contains(&percent), "{error}");
}

fn remove_rules(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.remove("x-kubernetes-validations");
        fields.values_mut().for_each(remove_rules);
    }
}

#[test]
fn gates_stored_under_the_first_crd_are_whole_after_an_upgrade() {
    let ns = Cluster::bare().namespace();
    let mut first = yaml(include_str!("crd-0.1.0.yaml"));
    // Older servers refuse its rules, which have no part in what is stored.
    if server_minor(&ns.cluster) < 34 {
        remove_rules(schema(&mut first));
    }
    ns.kubectl(&["apply", "--server-side", "--filename=-"]).run_with_input(first.to_string()).succeeds();
    wait_until_served(&ns);

    let recording: Value = serde_json::from_str(include_str!("../compatibility/stored/0.1.0.json")).unwrap();
    for stored in items(&recording["gates"]) {
        ns.try_gate(text(&stored["metadata"]["name"]), &stored["spec"]).unwrap().patch_status(&stored["status"]);
    }
    let durations = ns.gate(
        "durations",
        "
        budget: 720h
        links:
        - {name: a, budget: '0', waitFor: [{apiVersion: v1, kind: Pod, all: true}]}
        - {name: b, budget: 1.5h, stableFor: .5s, failAfter: 1m500µs, waitFor: [{apiVersion: v1, kind: Pod, all: true}]}
        ",
    );
    // With no status of its own it would show the schema's default, which is not stored.
    durations.patch_status(&json!({"observedGeneration": 1}));
    let gates = || ns.list("installgate.io/v1alpha1", "InstallGate", "");
    let before = gates();
    assert_eq!(before.len(), items(&recording["gates"]).len() + 1);

    ns.cluster.command("kubectl").args(["apply", "--server-side", "--kustomize=deploy"]).run().succeeds();
    assert_eq!(ns.kubectl(&["get", CRD, "--output=json"]).run().json()["metadata"]["generation"], 2);
    let number = ["patch", "installgate/durations", "--dry-run=server", "--type=merge", r#"-p={"spec":{"budget":9}}"#];
    wait_until("the new schema to be in force", || ns.kubectl(&number).run().stderr.contains("must be of type string"));
    assert_eq!(gates(), before);

    // A new gate is validated in full, where an update is excused the fields that it leaves alone.
    for gate in &before {
        ns.try_gate(&format!("{}-again", text(&gate["metadata"]["name"])), &gate["spec"]).unwrap();
    }
    durations.patch(&json!({"spec": {"budget": "1h"}}));
    let error = ns.kubectl(&number[..4]).arg(r#"-p={"spec":{"budget":"721h"}}"#).run().fails();
    assert_contains(&error, &["write a duration with a unit"]);
}
