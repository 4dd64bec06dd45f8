//! Gates that have come and gone leave nothing behind.

use std::fs;

use crate::support::{Cluster, Namespace, Operator, Proxy, WIDGET_API, json, wait_until};

/// Each gate waits for an object of a name that no other has. Half of them pass, and then all are deleted.
fn wave(ns: &Namespace, operator: &Operator, proxy: &Proxy, wave: usize, size: u16) {
    let (api, count) = (ns.cluster.api(), |phase: &str| operator.metric("installgate_gates", &[phase]));
    let widgets = api.collection(WIDGET_API, "Widget", Some(&ns.name));
    let names: Vec<_> = (0..size).map(|number| format!("w{wave}-{number}")).collect();
    for name in &names {
        let target = format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: {name}, state: Exists}}");
        ns.gate(name, &format!("links: [{{name: only, waitFor: [{target}]}}]"));
    }
    let watches = || proxy.open_watches().iter().filter(|watch| watch.resource != "installgates").count();
    wait_until("the gates to wait", || count("Waiting") >= f64::from(size) && watches() > 0);
    for name in names.iter().step_by(2) {
        api.post(&widgets, &json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}})).unwrap();
    }
    wait_until("half of them to pass", || count("Passed") >= f64::from(size / 2));

    api.delete(&api.collection("installgate.io/v1alpha1", "InstallGate", Some(&ns.name))).unwrap();
    api.delete(&widgets).unwrap();
    wait_until("no gate and no watch to be left", || {
        count("") + operator.metric("installgate_open_watches", &[]) < 1.0 && watches() == 0
    });
}

fn setting(cluster: &Cluster) -> (Namespace, Operator, Proxy) {
    let (ns, proxy) = (cluster.namespace(), Proxy::start(cluster));
    ns.widget("installs-the-kind");
    let operator = ns.operator().through(&proxy).start();
    (ns, operator, proxy)
}

#[test]
fn watches_go_back_to_zero() {
    let (ns, operator, proxy) = setting(&Cluster::shared());
    (0..2).for_each(|number| wave(&ns, &operator, &proxy, number, 20));
}

#[test]
#[ignore = "part of make faults"]
fn long_form() {
    let (ns, operator, proxy) = setting(&Cluster::private());
    for number in 1..=30 {
        wave(&ns, &operator, &proxy, number, 100);
        if number % 5 == 0 {
            let status = fs::read_to_string(format!("/proc/{}/status", operator.id())).unwrap_or_default();
            let memory = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("unknown").trim();
            println!("after {} gates: no target watch, resident memory {memory}", number * 100);
        }
    }
}
