//! An API server that throttles or fails some requests, and how many it is sent at once.

use std::{collections::HashSet, process::Command, time::Duration};

use crate::support::{
    Fault, KUSTOMIZATION, Namespace, Proxy, Request, Rule, Run, Value, assert_contains, holds_for, json, wait_until,
};

fn through(proxy: &Proxy, ns: &Namespace, arguments: &[&str]) -> Command {
    let mut command = ns.installgate(arguments);
    command.env("KUBECONFIG", ns.cluster.kubeconfig_for(&ns.name, None, Some(&proxy.url())));
    command
}

/// Strikes the first request for each verb and path.
fn strike_once_each(proxy: &Proxy, fault: Fault) -> Rule {
    let mut seen = HashSet::new();
    proxy.inject(fault, move |request| seen.insert((request.verb, request.path.clone())))
}

/// The spec of a gate on one ConfigMap in each of so many namespaces, which takes a list for each.
fn spread_install(ns: &Namespace, count: usize, budget: &str) -> (Vec<Namespace>, Value) {
    let namespaces: Vec<_> = (0..count).map(|_| ns.cluster.namespace()).collect();
    let member = |ns: &Namespace| {
        ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": ns.name})
    };
    let target = json!({"objects": namespaces.iter().map(member).collect::<Value>()});
    (namespaces, json!({"budget": budget, "links": [{"name": "it", "waitFor": [target]}]}))
}

fn gate_file(spec: &Value) -> String {
    json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "gate"}, "spec": spec})
        .to_string()
}

#[test]
fn an_install_passes_though_one_request_in_four_fails() {
    let ns = Namespace::new();
    let (_namespaces, spec) = spread_install(&ns, 28, "1m");
    for fault in [
        Fault::Refuse(429),
        Fault::RefuseWith(429, None),
        Fault::Refuse(503),
        Fault::Refuse(500),
        Fault::Refuse(502),
        Fault::Drop,
    ] {
        let (proxy, mut numbers) = (Proxy::start(&ns.cluster), 0..);
        let _rule = proxy.inject(fault, move |_| numbers.next().unwrap() % 4 == 3);
        let printed =
            through(&proxy, &ns, &["run", "-f", "-", "-o", "json"]).run_with_input(gate_file(&spec)).succeeds();
        assert_contains(&printed, &["28 of 28 ready"]);
    }
}

#[test]
fn every_command_outlasts_a_429_for_each_of_its_requests() {
    let ns = Namespace::new();
    let (widget, _operator) = (ns.widget("a"), ns.operator().start());
    let gate = ns.gate_on_widget("gate", "a", "budget: 1s, onFailure: Stop");
    gate.wait_for_phase("Failed");
    widget.set_ready(true);
    let file = gate_file(
        &json!({"links": [{"name": "it", "waitFor": [{"objects": [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "a"}]}]}]}),
    );
    for arguments in
        [&["run", "widget/a"][..], &["retry", "gate"], &["wait", "gate"], &["status", "gate"], &["rbac", "-f", "-"]]
    {
        let proxy = Proxy::start(&ns.cluster);
        let _rule = strike_once_each(&proxy, Fault::Refuse(429));
        let output = through(&proxy, &ns, arguments).run_with_input(file.clone()).exits_with(0);
        assert!(!format!("{output:?}").contains("429)"), "{output:?}");
    }
}

#[test]
fn retry_after_is_obeyed_even_past_the_timeout_of_a_call() {
    let ns = Namespace::new();
    ns.widget("a").set_ready(true);
    let (proxy, mut faults) =
        (Proxy::start(&ns.cluster), vec![Fault::RefuseWith(500, Some(3)), Fault::RefuseWith(429, Some(11))]);
    let _rule = proxy.inject_with(move |request| faults.pop_if(|_| request.path == "/apis"));

    through(&proxy, &ns, &["run", "widget/a"]).run().succeeds();

    let sent: Vec<_> = proxy.requests().into_iter().filter(|it| it.path == "/apis").map(|it| it.at).collect();
    assert!(sent[1] - sent[0] >= Duration::from_secs(11) && sent[2] - sent[1] >= Duration::from_secs(3), "{sent:?}");
}

#[test]
fn requests_to_many_apis_are_not_all_sent_at_once() {
    let ns = Namespace::new();
    let member = |number| json!({"apiVersion": format!("g{number}.example.com/v1"), "kind": "Pool", "name": "a"});
    let spec = json!({"links": [{"name": "it", "waitFor": [{"objects": (0..80).map(member).collect::<Value>()}]}]});
    let proxy = Proxy::start(&ns.cluster);
    let is_slow = |request: &Request| request.group.starts_with('g') && request.path.ends_with("/v1");
    let delay = Duration::from_millis(900);
    let _rule = proxy.inject(Fault::Delay(delay), is_slow);
    let _operator = ns.operator().through(&proxy).start();

    let _gate = ns.try_gate("gate", &spec).unwrap();

    wait_until("each group to be asked for", || proxy.count(is_slow) >= 80);
    let sent: Vec<_> = proxy.requests().into_iter().filter(is_slow).map(|it| it.at).collect();
    let at_once = sent.iter().filter(|at| **at < sent[0] + delay).count();
    assert!(at_once <= 16, "{at_once} were in flight");
}

#[test]
fn a_namespace_whose_requests_hang_blocks_neither_another_nor_the_lease() {
    let (hung, healthy) = (Namespace::new(), Namespace::new());
    healthy.widget("a").set_ready(true);
    let (proxy, name) = (Proxy::start(&hung.cluster), hung.name.clone());
    let _rule =
        proxy.inject(Fault::BlackHole, move |it| it.namespace.as_ref() == Some(&name) && it.resource != "events");
    let operator =
        healthy.operator().trusting(&[&hung.name, &healthy.name]).args(&["--leader-elect"]).through(&proxy).start();
    let spec = json!({"links": [{"name": "it", "waitFor": [{"apiVersion": "example.com/v1", "kind": "Widget", "all": true}]}]});
    for number in 0..300 {
        let metadata = json!({"name": format!("g{number}"), "labels": {"test": healthy.name}});
        let gate =
            json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": metadata, "spec": spec});
        hung.try_apply(gate).unwrap();
    }
    wait_until("its writes to hang", || proxy.count(Request::is_status_write) >= 8);

    healthy.gate_on_widget("gate", "a", "budget: 1h").wait_for_phase("Passed");

    let writes = proxy.count(Request::is_status_write);
    assert!(writes < 150, "it queued behind {writes} writes");
    assert!(!operator.log().contains("no longer the leader"));
    hung.cluster
        .api()
        .delete(&hung.cluster.api().collection("installgate.io/v1alpha1", "InstallGate", Some(&hung.name)))
        .unwrap();
}

#[test]
fn a_throttled_write_is_not_sent_again_after_the_lease_has_run_out() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().args(&["--leader-elect"]).through(&proxy).start();
    let mut has_written = false;
    let throttling = proxy.inject_with(move |request| {
        if request.is_status_write() {
            has_written = true;
            return Some(Fault::RefuseWith(429, Some(12)));
        }
        (has_written && request.resource == "leases").then_some(Fault::Refuse(429))
    });
    let gate = ns.gate_on_widget("gate", "a", "budget: 1h");
    wait_until("a write", || proxy.count(Request::is_status_write) == 1);

    holds_for(16, "it does not write", || proxy.count(Request::is_status_write) == 1);

    drop(throttling);
    gate.wait_for_phase("Waiting");
}

#[test]
fn a_failed_read_of_a_nested_applier_keeps_its_members() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    let apply = |name: &str, id: &str| {
        let spec = "{interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: a}}";
        let it = ns.apply(&format!(
            "{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, metadata: {{name: {name}}}, spec: {spec}}}"
        ));
        it.patch_status(&json!({"inventory": {"entries": [{"id": format!("{}_{id}", ns.name), "v": "v1"}]}}));
        it.set_ready(true);
    };
    apply("apps", "nested_kustomize.toolkit.fluxcd.io_Kustomization");
    apply("nested", "db_example.com_Widget");
    let (widget, proxy) = (ns.widget("db"), Proxy::start(&ns.cluster));
    let _operator = ns.operator().through(&proxy).start();
    let gate = ns.gate_on(
        "gate",
        "5m",
        &format!("{{apiVersion: {KUSTOMIZATION}, kind: Kustomization, name: apps, contents: true}}"),
    );
    gate.wait_for_message("it", "1 of 2 ready");
    let outage = proxy.inject(Fault::Refuse(500), |it| {
        it.is("list", "kustomizations") && it.query.get("fieldSelector").is_some_and(|it| it.ends_with("nested"))
    });

    // The pass needs a fresh read.
    widget.set_ready(true);

    assert_contains(&gate.wait_for_message("it", "the read failed").to_string(), &["1 of 2 ready"]);
    drop(outage);
    gate.wait_for_phase("Passed");
}
