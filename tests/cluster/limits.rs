//! Each limit works at the limit, and past it the refusal says what the limit is.

use std::{sync::LazyLock, thread, time::Instant};

use crate::support::{Cluster, Gate, Namespace, Operator, Value, assert_contains, condition, items, json, link, text};

const KIB: usize = 1024;

type SpecOfSize = fn(usize) -> Value;

/// Large gates keep an API server busy, which would slow every other test in the shared cluster.
pub static CLUSTER_FOR_LARGE_GATES: LazyLock<Cluster> = LazyLock::new(Cluster::private);

/// A namespace with the ConfigMap `a`, whose values are at and past the limit of a capture.
fn setting() -> (Namespace, Operator) {
    let ns = CLUSTER_FOR_LARGE_GATES.namespace();
    let data = json!({"fits": "x".repeat(KIB), "long": "x".repeat(KIB + 1)});
    ns.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})).unwrap();
    let operator = ns.operator().start();
    (ns, operator)
}

fn target(extra: &Value) -> Value {
    let mut target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"});
    target.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    target
}

fn chain(links: Vec<Vec<Value>>) -> Value {
    let link = |(number, targets): (usize, Vec<Value>)| json!({"name": format!("l{number}"), "waitFor": targets});
    json!({"links": links.into_iter().enumerate().map(link).collect::<Value>()})
}

fn single(extra: &Value) -> Value {
    chain(vec![vec![target(extra)]])
}

fn padded(source: &str, bytes: usize) -> String {
    source.to_owned() + &" ".repeat(bytes - source.len())
}

fn script(bytes: usize) -> Value {
    json!({"lua": padded("return {status = 'Healthy'}", bytes)})
}

fn captures(names: std::ops::Range<usize>) -> Value {
    json!({"capture": names.map(|number| (format!("c{number}"), json!("data.fits"))).collect::<serde_json::Map<_, _>>()})
}

#[track_caller]
fn assert_invalid(gate: &Gate, parts: &[&str]) {
    let status = gate.wait_for_phase("Invalid");
    assert_contains(text(&condition(&status, "Stalled")["message"]), parts);
    assert!(items(&status["links"]).is_empty(), "budget was spent");
}

#[test]
fn those_of_the_schema() {
    let (ns, _operator) = setting();
    let limits: [(&str, usize, SpecOfSize); 6] = [
        ("links", 64, |count| chain(vec![vec![target(&json!({}))]; count])),
        ("waitFor", 32, |count| chain(vec![vec![target(&json!({})); count]])),
        ("cel", 4 * KIB, |bytes| single(&json!({"cel": padded("true", bytes)}))),
        ("lua", 32 * KIB, |bytes| single(&script(bytes))),
        ("capture", 32, |count| single(&captures(0..count))),
        ("budget", 720, |hours| json!({"budget": format!("{hours}h"), "links": single(&json!({}))["links"]})),
    ];
    for (field, limit, spec) in limits {
        ns.try_gate(&field.to_lowercase(), &spec(limit)).unwrap().wait_for_phase("Passed");
        let refusal = ns.try_gate("past", &spec(limit + 1)).err().expect(field);
        assert_contains(&refusal.message, &[field, &limit.to_string()]);
    }
}

#[test]
fn captures_over_a_whole_gate_and_their_length() {
    let (ns, _operator) = setting();
    let split = |count| chain(vec![vec![target(&captures(0..16))], vec![target(&captures(16..count))]]);
    let status = ns.try_gate("at", &split(32)).unwrap().wait_for_phase("Passed");
    let lengths: Vec<_> = status["captured"].as_object().unwrap().values().map(|value| text(value).len()).collect();
    assert_eq!(lengths, [KIB; 32]);

    assert_invalid(&ns.try_gate("past", &split(33)).unwrap(), &["spec.links[1].waitFor[0].capture", "32"]);
    let long = ns.try_gate("long", &single(&json!({"capture": {"value": "data.long"}}))).unwrap();
    assert_eq!(long.wait_for_message("l0", "1024")["phase"], "Waiting");
}

#[test]
fn the_size_of_the_spec() {
    let (ns, _operator) = setting();
    let of_size = |bytes: usize| {
        let ending_in = |last| chain(vec![[vec![target(&script(32 * KIB)); 7], vec![target(&script(last))]].concat()]);
        ending_in(KIB + bytes - ending_in(KIB).to_string().len())
    };
    ns.try_gate("at", &of_size(256 * KIB)).unwrap().wait_for_phase("Passed");
    assert_invalid(&ns.try_gate("past", &of_size(256 * KIB + 1)).unwrap(), &["262145 bytes", "262144"]);
}

#[test]
fn a_status_that_would_outgrow_its_limit_loses_only_words() {
    let (ns, _operator) = setting();
    // A quotation mark takes two bytes in JSON.
    let value = "x\"".repeat(KIB / 2);
    ns.object("v1", "ConfigMap", "a").patch(&json!({"data": {"fits": value}}));
    let mut links = vec![vec![target(&json!({"name": "n".repeat(253), "state": "Absent"})); 3]; 63];
    links.push(vec![target(&captures(0..32))]);
    let mut spec = chain(links);
    for (number, link) in spec["links"].as_array_mut().unwrap().iter_mut().enumerate() {
        link["name"] = format!("{number:l>63}").into();
    }
    let mut first_messages = Vec::new();
    for run in 1..=6 {
        spec["revision"] = format!("{run:r>4096}").into();
        let status = ns.try_gate("gate", &spec).unwrap().wait_for_phase("Passed");
        assert!(status.to_string().len() <= 128 * KIB, "{} bytes", status.to_string().len());
        assert_eq!((items(&status["links"]).len(), items(&status["history"]).len()), (64, run - 1));
        assert_eq!(status["captured"]["c31"], value);
        first_messages.push(text(&status["links"][0]["message"]).len());
    }
    assert!(first_messages[5] < first_messages[0], "the history never brought the status to its limit");
}

#[test]
#[ignore = "part of make faults"]
fn long_form() {
    const MEMBERS: usize = 50_000;
    const WRITERS: usize = 8;
    let ns = Cluster::private().namespace();
    let create = |number: usize| {
        let member = json!({"metadata": {"name": format!("m{number}"), "labels": {"set": "large"}}});
        ns.cluster.api().post(&format!("/api/v1/namespaces/{}/configmaps", ns.name), &member).unwrap();
    };
    thread::scope(|scope| {
        for first in 0..WRITERS {
            scope.spawn(move || (first..MEMBERS).step_by(WRITERS).for_each(create));
        }
    });
    let _operator = ns.operator().start();
    let selector = json!({"matchLabels": {"set": "large"}});
    let spec =
        chain(vec![vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "selector": selector, "minCount": MEMBERS})]]);

    let start = Instant::now();
    let status = ns.try_gate("at", &spec).unwrap().wait_for_phase("Passed");
    assert_contains(text(&link(&status, "l0")["message"]), &["50000 of 50000"]);
    println!("a set of 50,000 passed in {:.1?}", start.elapsed());

    create(MEMBERS);
    let start = Instant::now();
    let status = ns.try_gate("past", &spec).unwrap().wait_for_message("l0", "more than 50000 members");
    assert_eq!(status["phase"], "Waiting");
    println!("a set of 50,001 was refused in {:.1?}", start.elapsed());
}
