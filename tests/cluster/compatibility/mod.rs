//! An upgrade resumes the gates that each earlier version stored.
//!
//! `stored/VERSION.json` is written once, by `record`, and never edited.

use std::{fs, path::Path};

use jiff::Timestamp;

use crate::support::{
    Cluster, Namespace, Proxy, Run, Value, assert_contains, documents, holds_for, items, json, link, stored, text,
};

const INSTALL: &str = include_str!("install.yaml");

/// A result is withheld after an edit until the versions have been compared, which is a transition.
fn without_generations(mut status: Value) -> Value {
    status["observedGeneration"].take();
    let has_result = status["phase"] == "Passed" || status["phase"] == "Failed";
    for condition in status["conditions"].as_array_mut().unwrap() {
        condition["observedGeneration"].take();
        if has_result {
            condition["lastTransitionTime"].take();
        }
    }
    status
}

fn resumes(ns: &Namespace, recording: &Path) {
    let gates = stored::restore(ns, recording);
    let mut statuses: Vec<_> = gates.iter().map(|gate| gate.status()).collect();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    // 0.1.0 did not store where the watch of Jobs began, so a run that follows a Job gains that field in one write.
    let mut writes = 0;
    for (gate, stored) in gates.iter().zip(&mut statuses) {
        if stored["jobs"].is_array() && stored["jobsWatchedFrom"].is_null() {
            let mut status = gate.wait_for_status("jobsWatchedFrom", |status| status["jobsWatchedFrom"].is_string());
            stored["jobsWatchedFrom"] = status["jobsWatchedFrom"].take();
            writes += 1;
        }
    }
    // A gate with a result and no versions takes those that are there, in one write.
    for (gate, stored) in gates.iter().zip(&mut statuses) {
        if ["Passed", "Failed"].contains(&text(&stored["phase"])) {
            let status =
                gate.wait_until("versions", |it| it["status"].to_string().contains("\"versions\""))["status"].take();
            for (index, link) in items(&status["links"]).iter().enumerate().filter(|(_, it)| it["versions"].is_string())
            {
                stored["links"][index]["versions"] = link["versions"].clone();
            }
            // And that the Jobs of links that passed have succeeded.
            for job in items(&status["jobs"]).iter().filter(|it| it["uid"] == "") {
                stored["jobs"] = items(&stored["jobs"]).iter().chain([job]).cloned().collect();
            }
            writes += 1;
        }
    }
    // Longer than the first search for a cause, and the pause between writes of a message.
    holds_for(12, "nothing else is written", || {
        proxy.count(|it| it.is_status_write() || it.is("create", "events")) <= writes
    });

    // An edit that keeps the run has the whole status written again, from what the operator decoded of it.
    for (gate, stored) in gates.iter().zip(statuses) {
        gate.patch(&json!({"spec": {"diagnostics": {"maxEvents": 7}}}));
        let rewritten = gate.wait_for_status("the edit", |status| status["recheck"].is_null());
        assert_eq!(without_generations(rewritten), without_generations(stored));
    }
    // The Job is long gone, and only the stored status knows that it completed.
    let later = ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: later}}");
    assert_eq!(link(&ns.gate_named("waiting").wait_for_phase("Passed"), "migrated")["phase"], "Passed");
    later.delete();
    for gate in gates {
        gate.delete();
    }
}

#[test]
fn stored_gates_are_read_whole_and_go_on_unchanged() {
    let ns = Namespace::named(&Cluster::shared(), stored::NAMESPACE);
    ns.try_apply(documents(INSTALL).swap_remove(0)).unwrap();
    for recording in stored::recordings() {
        resumes(&ns, &recording);
    }
}

#[test]
fn a_reason_from_a_later_release_is_kept_and_read() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let mut operator = ns.operator().start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 1s");
    gate.wait_for_evidence();
    gate.patch(&json!({"spec": {"revision": "2"}}));
    gate.wait_for_evidence();
    gate.wait_for_phase("Failed");
    operator.kill();
    let mut links = gate.status()["links"].take();
    links[0]["reason"] = "FromTheFuture".into();
    gate.patch_status(&json!({"links": links}));

    let output = ns.installgate(&["wait", "gate"]).run().exits_with(1);
    assert_contains(&(output.stdout + &output.stderr), &["FromTheFuture"]);

    operator.restart();
    gate.patch(&json!({"spec": {"diagnostics": {"maxEvents": 7}}}));
    assert_eq!(gate.wait_for_phase("Failed")["links"][0]["reason"], "FromTheFuture");
    widget.set_ready(true);
    let status = gate.wait_for_phase("Passed");
    assert_eq!((&status["run"], items(&status["history"]).len()), (&json!(2), 1));
}

#[test]
#[ignore = "run once for each release"]
fn record() {
    let ns = Namespace::named(&Cluster::private(), stored::NAMESPACE);
    let job = ns.apply(INSTALL);
    let _operator = ns.operator().start();
    let [passed, waiting, failed, stopped, invalid] =
        ["passed", "waiting", "failed", "stopped", "invalid"].map(|name| ns.gate_named(name));
    passed.wait_for_phase("Passed");
    passed.patch(&json!({"spec": {"revision": "2"}}));
    passed.wait_for_phase("Passed");
    waiting.wait_for_cause("NotFound");
    let now = format!("{:.0}", Timestamp::now());
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    job.patch_status(&json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}));
    waiting.wait_for_status("the Job's outcome", |status| status["jobs"].is_array());
    failed.retry("again");
    for gate in [&failed, &stopped] {
        gate.wait_for_phase("Failed");
        gate.wait_for_evidence();
    }
    for gate in [invalid, ns.gate_named("only-for-run")] {
        gate.wait_for_phase("Invalid");
    }
    ns.gate_named("probing").wait_for_cause("Forbidden");
    ns.gate_named("slow")
        .wait_for_status("waitingOn", |status| status["progress"] == "1/3" && status["waitingOn"].is_object());
    assert_eq!(ns.gate_named("stalled").wait_for_phase("Failed")["links"][0]["noProgress"], true);
    assert!(ns.gate_named("member-failed").wait_for_phase("Failed")["memberJobs"].is_array());

    ns.gate_named("followed").wait_for_phase("Passed");
    ns.object("v1", "ConfigMap", "settings").patch(&json!({"data": {"more": "1"}}));
    assert!(ns.gate_named("followed").wait_for_run(2, "Passed")["trigger"].is_string());
    ns.gate_named("budgeted")
        .wait_for_status("two causes", |it| it["members"].is_object() && it["otherCauses"].is_array());
    assert!(ns.gate_named("cause-stood").wait_for_phase("Failed")["links"][0]["failOnCause"].is_string());
    ns.gate_named("cause-stood").wait_for_evidence();
    passed.wait_for_run(3, "Passed");

    let mut gates = ns.list("installgate.io/v1alpha1", "InstallGate", "");
    for gate in &mut gates {
        gate["metadata"].as_object_mut().unwrap().remove("managedFields");
    }
    let file = fs::File::create_new(stored::folder().join(concat!(env!("CARGO_PKG_VERSION"), ".json"))).unwrap();
    serde_json::to_writer_pretty(file, &json!({"recordedAt": Timestamp::now(), "gates": gates})).unwrap();
}
