//! The pods and events that are captured when a link fails.

use jiff::{SignedDuration, Timestamp};

use crate::support::{Fault, Gate, Namespace, Proxy, Value, assert_contains, items, json, read_named, text, wait_for};

/// A gate that fails on the Deployment `web` in `target`, whose pod never starts.
fn failing_gate(ns: &Namespace, target: &Namespace, settings: &str) -> Gate {
    target.deployment("web");
    wait_for("the pod to exist", || target.list("v1", "Pod", "app=web").pop());
    let target = format!("{{apiVersion: apps/v1, kind: Deployment, name: web, namespace: {}}}", target.name);
    ns.gate("gate", &format!("{{budget: 1s, links: [{{name: web, waitFor: [{target}]}}], {settings}}}"))
}

fn record_event(ns: &Namespace, name: &str, mut times: Value) {
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "type": "Warning",
        "involvedObject": {"kind": "Pod", "namespace": ns.name, "name": "busy"},
        "reason": "Noted", "message": name, "action": "Note",
        "reportingComponent": "example.com/test", "reportingInstance": "test",
    });
    times.as_object_mut().unwrap().extend(event.as_object().unwrap().clone());
    ns.try_apply(times).unwrap();
}

#[test]
fn pods_and_events_are_captured_where_the_targets_live_and_published() {
    let (ns, target) = (Namespace::new(), Namespace::new());
    record_event(&target, "over-there", json!({}));
    record_event(&ns, "beside-the-gate", json!({}));
    let _operator = ns.operator().start();
    let gate = failing_gate(&ns, &target, "");

    let diagnostics = gate.wait_for_evidence();
    assert_eq!(diagnostics["link"], "web");
    let pod = &diagnostics["pods"][0];
    assert_eq!((&pod["namespace"], &pod["phase"]), (&json!(target.name), &json!("Pending")));
    assert_contains(&diagnostics["events"].to_string(), &["over-there"]);
    assert!(!diagnostics["events"].to_string().contains("beside-the-gate"));
    assert_contains(&gate.wait_for_event("DiagnosticPods").note, &[text(&pod["name"])]);
    assert_contains(&gate.wait_for_event("DiagnosticEvents").note, &["over-there"]);
    gate.wait_for_event("LinkFailed");
    let position = |reason| gate.events().iter().position(|event| event.reason == reason);
    assert!(position("LinkFailed") < position("DiagnosticPods"), "the evidence follows the failure that it explains");
}

#[test]
fn an_event_that_has_repeated_for_minutes_outlives_forty_newer_ones() {
    let ns = Namespace::new();
    let ago = |seconds| format!("{:.6}", Timestamp::now() - SignedDuration::from_secs(seconds));
    record_event(&ns, "repeating-count", json!({"firstTimestamp": ago(600), "lastTimestamp": ago(1), "count": 50}));
    let series = json!({"count": 50, "lastObservedTime": ago(1)});
    record_event(&ns, "repeating-series", json!({"eventTime": ago(600), "series": series}));
    for number in 0..40 {
        let time = ago(100 - number);
        record_event(&ns, &format!("once-{number}"), json!({"firstTimestamp": time, "lastTimestamp": time}));
    }
    let _operator = ns.operator().start();

    let diagnostics = failing_gate(&ns, &ns, "").wait_for_evidence();
    let kept: Vec<_> = items(&diagnostics["events"]).iter().map(|event| text(&event["message"])).collect();
    assert_eq!(kept.len(), 30);
    for wanted in ["repeating-count", "repeating-series", "once-39"] {
        assert!(kept.contains(&wanted), "{wanted} is not among {kept:?}");
    }
    assert!(!kept.contains(&"once-0"), "{kept:?}");
}

#[track_caller]
fn assert_pods_survive_refused_events(gate: &Gate, refusal: &str) {
    let diagnostics = gate.wait_for_evidence();
    assert_eq!(read_named(&diagnostics, "events")["outcome"], "Forbidden");
    assert_contains(text(&read_named(&diagnostics, "events")["message"]), &[refusal]);
    assert_eq!(read_named(&diagnostics, "pods")["outcome"], "Complete");
    assert_eq!((items(&diagnostics["pods"]).len(), items(&diagnostics["events"]).len()), (1, 0));
    assert_contains(&gate.wait_for_event("DiagnosticReadFailed").note, &["events", refusal]);
    gate.wait_for_event("DiagnosticPods");
}

#[test]
fn an_events_read_that_the_server_refuses_is_reported_and_keeps_the_pods() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _rule = proxy.inject(Fault::Refuse(403), |request| request.is("list", "events"));
    let _operator = ns.operator().through(&proxy).start();
    assert_pods_survive_refused_events(&failing_gate(&ns, &ns, ""), "injected by the test");
}

#[test]
fn an_events_read_that_the_gate_may_not_make_is_reported_and_keeps_the_pods() {
    let ns = Namespace::new();
    ns.apply(
        "
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: no-events}}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: no-events}
        rules: [{apiGroups: ['', apps], resources: [pods, deployments, replicasets], verbs: [list]}]
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: no-events}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: no-events}
        subjects: [{kind: ServiceAccount, name: no-events}]
        ",
    );
    let _operator = ns.operator().start();
    assert_pods_survive_refused_events(&failing_gate(&ns, &ns, "serviceAccountName: no-events"), "no-events");
}
