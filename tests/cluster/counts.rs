//! How many requests, writes and watches gates cost. Speed and memory are left to `make bench`.

use std::time::Instant;

use crate::support::{Gate, Namespace, Operator, Proxy, Request, Value, WIDGET_API, holds_for, json, wait_until};

const GATES: usize = 30;

fn gate_on(ns: &Namespace, name: &str, widgets: &[String]) -> Gate {
    let link = |name| json!({"name": name, "waitFor": [{"apiVersion": WIDGET_API, "kind": "Widget", "name": name}]});
    ns.try_gate(name, &json!({"budget": "1h", "links": widgets.iter().map(link).collect::<Value>()})).unwrap()
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("part-{index}")).collect()
}

/// Each on a Widget of its own name, which does not exist.
fn waiting_gates(ns: &Namespace) -> Vec<Gate> {
    ns.widget("other");
    names(GATES).into_iter().map(|name| gate_on(ns, &name.clone(), &[name])).collect()
}

fn wait_until_watching(operator: &Operator, targets: usize) {
    let line = format!("installgate_watched_targets {targets}\n");
    wait_until(&format!("{targets} targets to be watched"), || operator.metrics().contains(&line));
}

fn widget_watches(proxy: &Proxy) -> usize {
    proxy.open_watches().iter().filter(|watch| watch.resource == "widgets").count()
}

#[test]
fn a_chain_that_is_ready_costs_a_list_for_each_link_one_comparison_and_few_writes() {
    let (ns, widgets) = (Namespace::new(), names(20));
    for name in &widgets {
        ns.widget(name).set_ready(true);
    }
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    let began = Instant::now();
    gate_on(&ns, "chain", &widgets).wait_for_phase("Passed");

    assert_eq!(proxy.count(|request| request.is("list", "widgets")), widgets.len() + 2, "a table, and the objects");
    assert!(proxy.count(|request| request.is("watch", "widgets")) <= 2);
    // Progress is written while reads are slow, but no more than four times a second.
    let (writes, took) = (proxy.count(Request::is_status_write), began.elapsed());
    assert!(writes as u128 <= 1 + took.as_millis() / 250, "{writes} writes in {took:?}");
}

#[test]
fn a_ready_chain_that_runs_once_costs_a_list_for_each_link_and_no_watch() {
    let (ns, widgets) = (Namespace::new(), names(20));
    for name in &widgets {
        ns.widget(name).set_ready(true);
    }
    let gate = gate_on(&ns, "chain", &widgets);
    gate.patch(&json!({"spec": {"rerun": "Never"}}));
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    gate.wait_for_phase("Passed");

    assert_eq!(proxy.count(|request| request.is("list", "widgets")), widgets.len());
    assert_eq!(proxy.count(|request| request.is("watch", "widgets")), 0);
}

#[test]
fn many_gates_share_at_most_two_watches_and_each_still_hears_of_its_own_target() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let operator = ns.operator().through(&proxy).start();
    let gates = waiting_gates(&ns);
    wait_until_watching(&operator, GATES);
    wait_until("the watches to be shared", || (1..=2).contains(&widget_watches(&proxy)));

    for gate in &gates {
        assert!(widget_watches(&proxy) <= 2);
        ns.widget(&gate.name).set_ready(true);
        gate.wait_for_phase("Passed");
    }
    wait_until_watching(&operator, GATES);
    assert!(widget_watches(&proxy) <= 2);
    for gate in gates {
        gate.delete();
    }
    wait_until_watching(&operator, 0);
}

#[test]
fn settled_gates_are_not_written_and_make_few_requests_before_and_after_a_restart() {
    let ns = Namespace::new();
    let gates = waiting_gates(&ns);
    let proxy = Proxy::start(&ns.cluster);
    let mut operator = ns.operator().through(&proxy).start();
    for gate in &gates {
        gate.wait_for_cause("NotFound");
        gate.wait_for_event("CauseFound");
    }
    let writes = proxy.count(Request::is_status_write);

    for restarts in [false, true] {
        if restarts {
            operator.restart();
            wait_until_watching(&operator, GATES);
        }
        let (before, began) = (proxy.count(|_| true), Instant::now());
        holds_for(10, "nothing is written", || proxy.count(Request::is_status_write) == writes);
        // Searches may have saved up 15 requests.
        let (requests, took) = (proxy.count(|_| true) - before, began.elapsed());
        assert!(requests as u64 <= 15 + 5 * took.as_secs(), "{requests} requests in {took:?}");
    }
}

#[test]
fn the_members_of_a_set_cost_no_read_each_as_they_turn_ready() {
    let ns = Namespace::new();
    let members: Vec<_> = names(GATES).iter().map(|name| ns.widget(name)).collect();
    let proxy = Proxy::start(&ns.cluster);
    let operator = ns.operator().through(&proxy).start();
    let gate = ns.gate(
        "set",
        "links: [{name: all, budget: 1h, waitFor: [{apiVersion: example.com/v1, kind: Widget, all: true}]}]",
    );
    wait_until_watching(&operator, 1);

    for member in &members {
        member.set_ready(true);
    }
    gate.wait_for_phase("Passed");

    // Searches for a cause list by name.
    let mut lists = proxy.requests_before_last_write();
    lists.retain(|request| request.is("list", "widgets") && !request.query.contains_key("fieldSelector"));
    assert_eq!(lists.len(), 2, "one list on entering the link, and one for the verdict");
}
