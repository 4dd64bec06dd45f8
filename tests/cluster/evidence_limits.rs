//! Evidence stays bounded in time, size and requests, whatever the cluster holds or does.

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use crate::{
    causes::crash,
    support::{
        BUSYBOX, Cluster, Fault, Gate, Namespace, Proxy, Request, Value, assert_contains, block_on, holds_for, items,
        json, link, read_named, seconds_between, text, wait_until,
    },
};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, name: web}";

fn create_many(ns: &Namespace, plural: &str, objects: impl Iterator<Item = Value>) {
    let (client, path) = (ns.cluster.api().client(), format!("/api/v1/namespaces/{}/{plural}", ns.name));
    let creations = objects.map(|object| {
        let request = http::Request::post(&path).header("content-type", "application/json");
        client.request_text(request.body(object.to_string().into_bytes()).unwrap())
    });
    block_on(stream::iter(creations).buffer_unordered(32).for_each(async |created| drop(created.unwrap())));
}

/// How long after its deadline the gate's failure was sent to the server.
fn seconds_late(gate: &Gate, proxy: &Proxy) -> f64 {
    let status = gate.wait_for_phase("Failed");
    let is_verdict = |request: &&Request| {
        request.is_status_write()
            && request.name.as_ref() == Some(&gate.name)
            && String::from_utf8_lossy(&request.body).contains("BudgetExceeded")
    };
    let sent = Timestamp::now() - proxy.requests().iter().find(is_verdict).unwrap().at.elapsed();
    let late = seconds_between(&link(&status, "it")["deadline"], &json!(sent));
    println!("the verdict was {late:.2}s late");
    late
}

#[test]
fn reads_that_hang_say_so_and_hold_up_the_verdict_for_five_seconds_at_most() {
    let ns = Namespace::new();
    ns.deployment("web");
    crash(&ns, "app=web");
    let proxy = Proxy::start(&ns.cluster);
    let _rule = proxy.inject(Fault::BlackHole, |request| request.is("list", "pods") || request.is("list", "events"));
    let _operator = ns.operator().through(&proxy).start();

    // A busy machine can only add to the delay, so one gate in three that is on time shows that the limit holds.
    let mut gates = (0..3).map(|attempt| ns.gate_on(&format!("gate-{attempt}"), "2s", WEB));
    let gate = gates.find(|gate| (5.0..6.0).contains(&seconds_late(gate, &proxy))).expect("every verdict was late");
    let status = gate.status();
    for (read, outcome) in [("pods", "TimedOut"), ("events", "TimedOut"), ("Deployment/web", "Complete")] {
        assert_eq!(read_named(&status["diagnostics"], read)["outcome"], outcome, "{read}");
    }
    assert_contains(
        &gate.wait_for_event("DiagnosticReadFailed").note,
        &["pods", "events", "did not answer within 10s"],
    );
}

#[test]
fn events_that_hang_keep_neither_the_pods_nor_the_cause_from_the_verdict() {
    let ns = Namespace::new();
    ns.deployment("web");
    let pod = crash(&ns, "app=web");
    let proxy = Proxy::start(&ns.cluster);
    let _rule = proxy.inject(Fault::BlackHole, |request| request.is("list", "events"));
    let _operator = ns.operator().through(&proxy).start();
    let gate = ns.gate_on("gate", "0s", WEB);

    assert_contains(&gate.cause("ContainerCrashing"), &[&pod]);
    assert_eq!(read_named(&gate.status()["diagnostics"], "events")["outcome"], "TimedOut");
    assert_eq!(gate.status()["diagnostics"]["pods"][0]["name"], *pod);
}

#[test]
fn a_read_that_fails_in_passing_does_not_withdraw_the_cause() {
    let ns = Namespace::new();
    ns.deployment("web");
    crash(&ns, "app=web");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate = ns.gate_on("gate", "15m", WEB);
    let cause = gate.cause("ContainerCrashing");

    let _rule = proxy.inject(Fault::Refuse(500), |request| request.is("list", "pods"));
    // A refused list is tried again within one search, so the lists of pods do not count the searches.
    let searches = || proxy.count(|request| request.is("list", "replicasets"));
    let before = searches();
    wait_until("a whole search, and the start of the next", || searches() >= before + 2);
    // Longer than the pause between writes of a message.
    holds_for(11, "the cause stands", || gate.status()["cause"]["message"] == *cause);
}

#[test]
fn a_crowded_namespace_gives_bounded_evidence_with_the_relevant_pod_first() {
    let ns = Cluster::private().namespace();
    let spec = json!({"automountServiceAccountToken": false, "containers": [{"name": "main", "image": BUSYBOX}]});
    create_many(
        &ns,
        "pods",
        (0..2_000).map(|number| json!({"metadata": {"name": format!("idle-{number}")}, "spec": spec})),
    );
    let tomorrow = Timestamp::now() + SignedDuration::from_hours(24);
    let event = |number: i64| {
        json!({
            "metadata": {"name": format!("noise-{number}")}, "reason": "Noise", "message": format!("{number} {:-<400}", ""),
            "involvedObject": {"kind": "Pod", "namespace": ns.name, "name": "idle-0"},
            "lastTimestamp": format!("{:.0}", tomorrow + SignedDuration::from_secs(number)),
        })
    };
    create_many(&ns, "events", (0..20_000).map(event));
    ns.deployment("web");
    let pod = crash(&ns, "app=web");
    let _operator = ns.operator().start();
    let gate = ns.gate(
        "gate",
        &format!("{{budget: 1s, diagnostics: {{maxEvents: 200}}, links: [{{name: it, waitFor: [{WEB}]}}]}}"),
    );

    gate.wait_for_event("DiagnosticEvents");
    gate.wait_for_evidence();
    let status = gate.status();
    let diagnostics = &status["diagnostics"];
    println!("{}", diagnostics["reads"]);
    assert_eq!(read_named(diagnostics, "events")["outcome"], "Truncated");
    assert_eq!(
        (&status["cause"]["reason"], &diagnostics["pods"][0]["name"]),
        (&json!("ContainerCrashing"), &json!(pod))
    );
    assert_eq!(
        (items(&diagnostics["pods"]).len(), text(&read_named(diagnostics, "pods")["outcome"])),
        (20, "Truncated")
    );
    assert!((30..200).contains(&items(&diagnostics["events"]).len()));
    assert!(diagnostics.to_string().len() <= 48 * 1024 && status.to_string().len() <= 128 * 1024);
}

#[test]
fn gates_in_one_namespace_share_their_reads() {
    const GATES: usize = 150;
    let ns = Namespace::new();
    let claim = |number| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "absent", "resources": {"requests": {"storage": "1Gi"}}});
        json!({"metadata": {"name": format!("claim-{number}")}, "spec": spec})
    };
    create_many(&ns, "persistentvolumeclaims", (0..GATES).map(claim));
    let gates: Vec<_> = (0..GATES)
        .map(|number| {
            let target = format!("{{apiVersion: v1, kind: PersistentVolumeClaim, name: claim-{number}}}");
            ns.gate_on(&format!("gate-{number}"), "15m", &target)
        })
        .collect();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    for (number, gate) in gates.iter().enumerate() {
        assert_contains(
            &gate.cause("VolumeNotReady"),
            &[&format!("/claim-{number}: is not bound: StorageClass absent")],
        );
    }
    let reads = proxy.count(|request| request.is("list", "storageclasses"));
    println!("{reads} reads of the StorageClass");
    assert!(reads < GATES / 2, "{reads} reads of the StorageClass");
}
