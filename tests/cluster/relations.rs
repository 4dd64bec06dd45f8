//! Verdicts that rest on other objects: stand-ins and `Serving`. The tests play the kubelet.

use crate::{
    support::{Kind, Namespace, Object, Run, assert_contains, json, text},
    warnings::warnings_of,
};

const OLM: &str = "operators.coreos.com/v1alpha1";

fn subscription(ns: &Namespace) -> String {
    for kind in ["Subscription", "ClusterServiceVersion"] {
        Kind::new(OLM, kind).install(&ns.cluster);
    }
    ns.apply(&format!(
        "{{apiVersion: {OLM}, kind: Subscription, metadata: {{name: etcd}},
           status: {{state: AtLatestKnown, installedCSV: etcd.v2, currentCSV: etcd.v2}}}}"
    ));
    format!("{{apiVersion: {OLM}, kind: Subscription, name: etcd}}")
}

fn service(ns: &Namespace, name: &str) -> Object {
    ns.apply(&format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{clusterIP: None, ports: [{{name: http, port: 80}}]}}}}"
    ))
}

fn endpoint(ns: &Namespace, service: &str, port: &str, is_ready: bool) {
    ns.apply(&format!(
        "{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
           metadata: {{name: {service}-{port}, labels: {{kubernetes.io/service-name: {service}}}}},
           ports: [{{name: {port}, port: 8080}}], endpoints: [{{addresses: [192.0.2.1], conditions: {{ready: {is_ready}}}}}]}}"
    ));
}

#[test]
fn a_subscription_waits_for_its_cluster_service_version() {
    let ns = Namespace::new();
    let (target, _operator) = (subscription(&ns), ns.operator().start());
    let gate = ns.gate_on("gate", "5m", &target);
    gate.wait_for_message("it", "Subscription/etcd: ClusterServiceVersion/etcd.v2: does not exist");

    let version = ns.apply(&format!(
        "{{apiVersion: {OLM}, kind: ClusterServiceVersion, metadata: {{name: etcd.v2}}, status: {{phase: Installing}}}}"
    ));
    gate.wait_for_message("it", "ClusterServiceVersion/etcd.v2: status.phase is Installing");
    version.patch_status(&json!({"phase": "Succeeded"}));
    gate.wait_for_phase("Passed");
}

#[test]
fn pods_that_may_not_be_listed_are_a_warning_and_a_stand_in_that_may_not_waits() {
    let ns = Namespace::new();
    let subscription = subscription(&ns);
    ns.lister("narrow", "subscriptions, deployments");
    ns.deployment("web");
    ns.make_pods_ready("app=web", 1);
    let _operator = ns.operator().start();
    let gate = |name, target: &str| {
        ns.gate(
            name,
            &format!("{{serviceAccountName: narrow, links: [{{name: it, stableFor: 15s, waitFor: [{target}]}}]}}"),
        )
    };
    let (web, etcd) = (gate("web", "{apiVersion: apps/v1, kind: Deployment, name: web}"), gate("etcd", &subscription));
    assert_contains(&warnings_of(&web)[0], &["Deployment/web: its pods were not checked", "may not list Pods"]);
    assert_contains(&etcd.cause("Forbidden"), &["clusterserviceversions"]);
    assert_contains(
        &ns.installgate(&["rbac", "-f", "-"]).run_with_input(etcd.get().to_string()).succeeds(),
        &["clusterserviceversions"],
    );
}

#[test]
fn an_ingress_serves_once_each_of_its_services_has_a_ready_endpoint_for_the_port() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    ns.apply(
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop},
          spec: {defaultBackend: {service: {name: web, port: {number: 80}}}, rules: [{http: {paths: [
            {path: /api, pathType: Prefix, backend: {service: {name: api, port: {name: http}}}}]}}]},
          status: {loadBalancer: {ingress: [{ip: 192.0.2.9}]}}}",
    );
    service(&ns, "api");
    endpoint(&ns, "api", "http", true);
    let gate =
        ns.gate_on("gate", "5m", "{apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop, state: Serving}");
    assert_contains(&gate.cause("NotFound"), &["Service/web: does not exist"]);

    service(&ns, "web");
    endpoint(&ns, "web", "metrics", true);
    endpoint(&ns, "web", "http", false);
    gate.wait_for_message("it", "Ingress/shop: Service/web: has no ready endpoint for port 80");
    endpoint(&ns, "web", "http", true);
    gate.wait_for_phase("Passed");
}

#[test]
fn serving_never_passes_on_endpoints_that_it_may_not_see() {
    let ns = Namespace::new();
    ns.lister("narrow", "services");
    service(&ns, "web");
    endpoint(&ns, "web", "http", true);
    let _operator = ns.operator().start();
    let target = "{apiVersion: v1, kind: Service, name: web, state: Serving}";
    let gate = ns.gate("gate", &format!("{{serviceAccountName: narrow, links: [{{name: it, waitFor: [{target}]}}]}}"));
    assert_contains(&gate.cause("Forbidden"), &["endpointslices"]);
}

#[test]
fn the_briefest_loss_of_an_endpoint_breaks_a_stability_window() {
    let ns = Namespace::new();
    service(&ns, "web");
    endpoint(&ns, "web", "http", true);
    let _operator = ns.operator().start();
    let target = "{apiVersion: v1, kind: Service, name: web, state: Serving}";
    let gate = ns.gate("gate", &format!("links: [{{name: it, budget: 10m, stableFor: 5m, waitFor: [{target}]}}]"));
    gate.wait_for_message("it", "is ready, but");
    endpoint(&ns, "web", "http", false);
    endpoint(&ns, "web", "http", true);
    gate.wait_for_message("it", "since its last break (Service/web: has no ready endpoint for port 80)");
}

#[test]
fn a_state_on_a_kind_that_cannot_be_in_it_is_invalid() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    for state in ["Serving", "Succeeded"] {
        let target = format!("{{apiVersion: apps/v1, kind: Deployment, name: web, state: {state}}}");
        let status = ns.gate_on(&state.to_lowercase(), "5m", &target).wait_for_phase("Invalid");
        assert_contains(text(&status["summary"]), &[&format!("waitFor[0].state: state: {state} is for")]);
    }
}
