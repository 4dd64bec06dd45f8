//! What one namespace's gates ask for does not hold up another's. The benchmark has the times and sizes.

use crate::support::{Gate, Namespace, Proxy, Request, Value, json, link, text};

fn config_map(ns: &Namespace, name: &str, bytes: usize) {
    let data = json!({"value": "x".repeat(bytes)});
    ns.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})).unwrap();
}

/// A gate in `ns` that the operator of `shard` serves.
fn gate(ns: &Namespace, shard: &Namespace, name: &str, targets: &[Value]) -> Gate {
    let metadata = json!({"name": name, "labels": {"test": shard.name}});
    let spec = json!({"budget": "1h", "links": [{"name": "only", "waitFor": targets}]});
    ns.try_apply(
        json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": metadata, "spec": spec}),
    )
    .unwrap();
    ns.gate_named(name)
}

#[test]
fn a_namespace_of_runaways_does_not_hold_up_the_same_script_in_another() {
    let (heavy, light) = (Namespace::new(), Namespace::new());
    config_map(&heavy, "it", 1);
    config_map(&light, "it", 0);
    let _operator = heavy.operator().start();
    let scripted = |number: usize| {
        let lua = format!("while obj.data.value ~= '' do end return {{status = 'Healthy'}} -- {number}");
        [json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "it", "lua": lua})]
    };
    let first = gate(&heavy, &heavy, "first", &scripted(0));
    first.wait_for_message("only", "time limit");
    // Each needs a second of processor time, so a gate that queued behind them would be the last.
    let runaways: Vec<_> =
        (1..=40).map(|number| gate(&heavy, &heavy, &format!("g{number}"), &scripted(number))).collect();

    gate(&light, &heavy, "same", &scripted(0)).wait_for_phase("Passed");

    let has_run = |gate: &&Gate| text(&link(&gate.status(), "only")["message"]).contains("time limit");
    assert!(runaways.iter().filter(has_run).count() < 20);
}

#[test]
fn a_set_of_large_objects_is_read_in_small_pages() {
    let ns = Namespace::new();
    (0..12).for_each(|number| config_map(&ns, &format!("large-{number}"), 900_000));
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "all": true, "minCount": 12});
    gate(&ns, &ns, "gate", &[target]).wait_for_phase("Passed");

    let lists = proxy.requests().into_iter().filter(|request| request.is("list", "configmaps"));
    let mut limits: Vec<usize> = lists.map(|list| list.query["limit"].parse().unwrap()).collect();
    // On a busy machine the server may not answer in time, and the list begins again.
    limits.dedup();
    assert_eq!(limits[..3], [100, 13, 2], "a page that is too large is asked for again");
}

#[test]
fn small_objects_are_not_read_with_their_large_neighbours() {
    let ns = Namespace::new();
    (0..10).for_each(|number| config_map(&ns, &format!("large-{number}"), 300_000));
    let target = |number| {
        config_map(&ns, &format!("small-{number}"), 1);
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": format!("small-{number}")})
    };
    let targets: Vec<_> = (0..8).map(target).collect();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    gate(&ns, &ns, "gate", &targets).wait_for_phase("Passed");

    let requests = proxy.requests_before_last_write();
    let is_list =
        |it: &Request, is_named| it.is("list", "configmaps") && it.query.contains_key("fieldSelector") == is_named;
    let lists = |is_named| requests.iter().filter(|it| is_list(it, is_named)).count();
    assert_eq!((lists(false), lists(true)), (0, 8), "eight reads by name, and no other list");
}
