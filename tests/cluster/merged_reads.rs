//! Reads that share a list cost few requests, and never make the server send large objects that nobody asked for.

use crate::support::{Kind, Namespace, Proxy, Request, Value, block_on, json, wait_until};

const LARGE_BYTES: usize = 900_000;

/// `[apiVersion, kind]`.
type Type<'a> = [&'a str; 2];
const CONFIG_MAP: Type = ["v1", "ConfigMap"];

fn create(ns: &Namespace, [api_version, kind]: Type, name: &str, bytes: usize) {
    let metadata = json!({"name": name, "labels": {"app": name}});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    object[if api_version == "v1" { "data" } else { "spec" }] = json!({"value": "x".repeat(bytes)});
    ns.cluster.api().post(&ns.cluster.api().collection(api_version, kind, Some(&ns.name)), &object).unwrap();
}

/// Creates so many small objects, and gives their names. A list has large ones both before and after them.
fn small_among_large(ns: &Namespace, of: Type, count: usize) -> Vec<String> {
    let names: Vec<_> = (0..count).map(|number| format!("small-{number}")).collect();
    for name in &names {
        create(ns, of, name, 4);
    }
    for name in ["a-large", "z-large-1", "z-large-2"] {
        create(ns, of, name, LARGE_BYTES);
    }
    names
}

fn named([api_version, kind]: Type, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name})
}

/// Runs a gate on `targets` until it has passed, and gives the lists of `plural` that it took.
fn lists_to_pass(ns: &Namespace, plural: &str, targets: &[Value]) -> Vec<Request> {
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let spec = json!({"links": [{"name": "only", "waitFor": targets}]});
    ns.try_gate("gate", &spec).unwrap().wait_for_phase("Passed");
    proxy.requests_before_last_write().into_iter().filter(|request| request.is("list", plural)).collect()
}

/// Makes each list again, since the server sends a whole answer even to a client that stops reading it.
#[track_caller]
fn assert_no_large_object_is_sent(ns: &Namespace, lists: &[Request]) {
    let client = ns.cluster.api().client();
    let size = |list: &Request| {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&list.query).finish();
        let mut request = http::Request::get(format!("{}?{query}", list.path)).body(Vec::new()).unwrap();
        request.headers_mut().extend(list.accept.clone().map(|accept| (http::header::ACCEPT, accept)));
        block_on(client.request_text(request)).unwrap().len()
    };
    let bytes: usize = lists.iter().map(size).sum();
    assert!((1..LARGE_BYTES).contains(&bytes), "{bytes} bytes in {} lists", lists.len());
}

#[test]
fn eight_names_cost_eight_small_reads() {
    let ns = Namespace::new();
    let targets: Vec<_> = small_among_large(&ns, CONFIG_MAP, 8).iter().map(|name| named(CONFIG_MAP, name)).collect();
    let lists = lists_to_pass(&ns, "configmaps", &targets);
    assert_no_large_object_is_sent(&ns, &lists);
    assert_eq!(lists.len(), 8);
}

#[test]
fn many_names_of_any_kind_cost_two_small_reads() {
    let api = Namespace::new().own_api();
    for (of, plural) in [(CONFIG_MAP, "configmaps"), (["v1", "Secret"], "secrets"), ([&api, "Pool"], "pools")] {
        let ns = Namespace::new();
        if plural == "pools" {
            Kind::new(&api, "Pool").install(&ns.cluster);
        }
        let target = |name: &String| json!({"apiVersion": of[0], "kind": of[1], "name": name, "state": "Exists"});
        let targets: Vec<_> = small_among_large(&ns, of, 30).iter().map(target).collect();
        let lists = lists_to_pass(&ns, plural, &targets);
        assert_no_large_object_is_sent(&ns, &lists);
        assert_eq!(lists.len(), 2, "{plural}: a table of names, and the objects");
    }
}

#[test]
fn many_selectors_cost_one_small_read_and_each_gets_only_its_own_objects() {
    let ns = Namespace::new();
    let target = |name: &String| json!({"apiVersion": "v1", "kind": "ConfigMap", "selector": {"matchLabels": {"app": name}}, "state": "Exists"});
    let mut targets: Vec<_> = small_among_large(&ns, CONFIG_MAP, 8).iter().map(target).collect();
    targets.push(target(&"none".to_owned()));
    targets[8]["state"] = "Absent".into();
    let lists = lists_to_pass(&ns, "configmaps", &targets);
    assert_no_large_object_is_sent(&ns, &lists);
    assert_eq!(lists.len(), 1);
}

#[test]
fn the_members_of_an_install_are_read_without_their_large_neighbours() {
    let ns = Namespace::new();
    let members: Value = small_among_large(&ns, CONFIG_MAP, 8).iter().map(|name| named(CONFIG_MAP, name)).collect();
    let lists = lists_to_pass(&ns, "configmaps", &[json!({"objects": members})]);
    assert_no_large_object_is_sent(&ns, &lists);
}

#[test]
fn gates_that_start_together_share_small_reads() {
    const GATES: usize = 60;
    let ns = Namespace::new();
    small_among_large(&ns, CONFIG_MAP, 0);
    let gate_on = |number| {
        let target = format!("{{apiVersion: v1, kind: ConfigMap, name: missing-{number}}}");
        ns.gate_on(&format!("gate-{number}"), "1h", &target)
    };
    let gates: Vec<_> = (0..GATES).map(gate_on).collect();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    for gate in &gates {
        gate.wait_for_cause("NotFound");
    }

    let lists: Vec<_> = proxy.requests().into_iter().filter(|request| request.is("list", "configmaps")).collect();
    assert_no_large_object_is_sent(&ns, &lists);
    assert!(lists.len() < GATES, "{} lists", lists.len());
}

#[test]
fn searches_for_causes_share_small_reads() {
    let ns = Namespace::new();
    // A search reads an object that is there, and none that is missing.
    let gate_on = |name: &String| {
        ns.gate_on(name, "1h", &format!("{{apiVersion: v1, kind: ConfigMap, name: {name}, require: 'false'}}"))
    };
    let gates: Vec<_> = small_among_large(&ns, CONFIG_MAP, 60).iter().map(gate_on).collect();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    for gate in &gates {
        gate.wait_for_cause("VersionNotArrived");
    }

    // The verdicts are watched by now, so only searches list.
    let is_merged = |request: &Request| {
        request.is("list", "configmaps") && request.query.get("fieldSelector").is_some_and(|it| it.contains("!="))
    };
    let before = proxy.count(is_merged);
    wait_until("searches to share a list", || proxy.count(is_merged) > before);

    let lists: Vec<_> = proxy.requests().into_iter().filter(|request| request.is("list", "configmaps")).collect();
    assert_no_large_object_is_sent(&ns, &lists);
}
