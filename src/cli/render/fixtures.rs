//! Gates for the command line's tests.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Gate;

/// 42 seconds into the second link.
pub fn now() -> Timestamp {
    "2026-03-01T12:08:14Z".parse().unwrap()
}

fn at(time: &str) -> String {
    format!("2026-03-01T{time}.000000Z")
}

fn stored() -> Value {
    let cause = json!({
        "reason": "MissingSecret", "object": "Pod/controller-x7k",
        "message": "Pod/controller-x7k: Secret client-tls does not exist",
    });
    json!({
        "metadata": {"name": "storage", "namespace": "shop", "uid": "1", "generation": 3},
        "spec": {"revision": "1.7.0", "budget": "15m", "links": [
            {"name": "release", "waitFor": [{"apiVersion": "v1", "kind": "HelmRelease", "name": "storage"}]},
            {"name": "controller", "waitFor": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "controller"}]},
            {"name": "satellites", "budget": "5m", "stableFor": "10s", "waitFor": [
                {"apiVersion": "v1", "kind": "Pod", "selector": {"matchLabels": {"app": "satellite"}}},
                {"apiVersion": "v1", "kind": "Pod", "name": "old", "namespace": "legacy", "state": "Absent"},
            ]},
        ]},
        "status": {
            "observedGeneration": 3, "phase": "Waiting", "run": 3, "revision": "1.7.0", "progress": "1/3",
            "currentLink": "controller", "totalBudget": "35m", "cause": cause,
            "links": [
                {"name": "release", "phase": "Passed", "startedAt": at("12:00:00"), "deadline": at("12:15:00"),
                 "finishedAt": at("12:07:32")},
                {"name": "controller", "phase": "Waiting", "startedAt": at("12:07:32"), "deadline": at("12:22:32"),
                 "message": "Deployment/controller: 0 of 1 replicas available"},
                {"name": "satellites", "phase": "Pending"},
            ],
            "history": [
                {"run": 2, "revision": "1.6.1", "outcome": "Failed", "cause": cause, "links": [
                    {"name": "release", "phase": "Passed", "duration": "6m10.25s"},
                    {"name": "controller", "phase": "Failed", "duration": "15m"},
                ]},
                {"run": 1, "revision": "1.6.0", "outcome": "Passed", "links": [
                    {"name": "release", "phase": "Passed", "duration": "5m2s"},
                    {"name": "controller", "phase": "Passed", "duration": "8m40s"},
                    {"name": "nodes", "phase": "Passed", "duration": "3s"},
                ]},
            ],
        },
    })
}

fn decode(stored: &Value) -> Gate {
    let gate: Gate = serde_json::from_str(&stored.to_string()).unwrap();
    assert!(gate.spec.is_ok() && gate.status != Arc::default(), "the fixture does not decode");
    gate
}

pub fn waiting() -> Gate {
    decode(&stored())
}

/// In its first link, which has a `memberBudget`.
pub fn with_members() -> Gate {
    let member = |name: &str, start: &str, deadline: &str, more: Value| {
        let mut member = json!({"object": format!("HelmRelease/{name}"), "namespace": name, "startedAt": at(start), "deadline": at(deadline)});
        member.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        member
    };
    let installing = "Ready is Unknown (Progressing): Running 'install' action with timeout of 15m0s";
    let mut gate = stored();
    gate["spec"]["links"][0]["memberBudget"] = "15m".into();
    let status = &mut gate["status"];
    (status["currentLink"], status["progress"], status["history"]) = ("release".into(), "0/3".into(), json!([]));
    status["otherCauses"] =
        json!([{"reason": "Suspended", "object": "HelmRelease/dns", "message": "HelmRelease/dns: is suspended"}]);
    status["links"][1] = json!({"name": "controller", "phase": "Pending"});
    status["links"][0] = json!({
        "name": "release", "phase": "Waiting", "startedAt": at("12:00:00"), "deadline": at("23:00:00"),
        "message": "HelmRelease[all]: 50 of 113 ready",
        "criticalPath": [
            member("cilium", "12:00:00", "12:15:00", json!({"finishedAt": at("12:02:10")})),
            member("cert-manager", "12:02:10", "12:17:10", json!({"finishedAt": at("12:03:15")})),
            member("linstor", "12:03:15", "12:18:15", Value::Null),
        ],
    });
    status["members"] = json!({"waiting": 60, "active": [
        member("linstor", "12:03:15", "12:18:15", json!({"blocks": 60, "message": installing})),
        member("victoria-metrics-operator", "12:07:50", "12:22:50", json!({"message": installing})),
        {"object": "HelmRelease/dns", "message": "suspended"},
    ]});
    decode(&gate)
}

pub fn passed() -> Gate {
    let mut gate = stored();
    let status = &mut gate["status"];
    (status["phase"], status["progress"]) = ("Passed".into(), "3/3".into());
    (status["currentLink"], status["cause"]) = (Value::Null, Value::Null);
    status["captured"] = json!({"digest": "sha256:abc"});
    for (index, start, deadline, end) in
        [(1, "12:07:32", "12:22:32", "12:16:12"), (2, "12:16:12", "12:21:12", "12:16:30")]
    {
        let link = &mut status["links"][index];
        *link = json!({
            "name": link["name"], "phase": "Passed", "startedAt": at(start), "deadline": at(deadline), "finishedAt": at(end),
        });
    }
    decode(&gate)
}

pub fn failed() -> Gate {
    failed_with("")
}

/// With `suffix` after every text that a cluster supplies.
pub fn failed_with(suffix: &str) -> Gate {
    let text = |text: &str| format!("{text}{suffix}");
    let mut gate = stored();
    let status = &mut gate["status"];
    (status["phase"], status["revision"]) = ("Failed".into(), text("1.7.0").into());
    status["cause"]["message"] = text("Pod/controller-x7k: Secret client-tls does not exist").into();
    status["captured"] = json!({"digest": text("sha256:abc")});
    let link = &mut status["links"][1];
    (link["phase"], link["reason"], link["finishedAt"]) =
        ("Failed".into(), "BudgetExceeded".into(), at("12:22:32").into());
    link["message"] = text("Deployment/controller: 0 of 1 replicas available").into();
    status["diagnostics"] = json!({
        "link": "controller", "capturedAt": at("12:22:32"),
        "targets": [{"target": "Deployment/controller", "namespace": "shop", "expected": "Ready", "seen": text("0 of 1")}],
        "pods": [{"namespace": "shop", "name": "controller-x7k", "phase": "Pending", "ready": "0/1", "node": "a",
                  "containers": [{"name": "migrate", "init": true, "restarts": 4, "state": text("CrashLoopBackOff")}]}],
        "events": [{"namespace": "shop", "type": "Warning", "reason": text("FailedMount"), "object": "Pod/controller-x7k",
                    "message": text("secret \"client-tls\" not found"), "count": 15, "lastSeen": at("12:22:02")}],
        "logs": [{"namespace": "shop", "pod": "controller-x7k", "container": "migrate", "previous": true,
                  "text": text("connecting\n  no certificate")}],
        "reads": [{"name": "pods", "outcome": "Complete"},
                  {"name": "events", "namespace": "legacy", "outcome": "Forbidden", "message": text("not allowed")}],
    });
    decode(&gate)
}
