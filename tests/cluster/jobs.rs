//! Jobs that are gone before their link looks at them.

use crate::support::{Gate, Namespace, Object, Proxy, WatchFault, json, text, wait_for, wait_until};

fn create_job(ns: &Namespace, ttl: u32) -> Object {
    ns.apply(&format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}}, spec: {{ttlSecondsAfterFinished: {ttl}, \
         backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: none}}]}}}}}}}}"
    ))
}

/// With no kubelet the test ends the pod. The real controllers then finish the Job.
fn end_pod(ns: &Namespace, job: &Object, phase: &str) {
    let selector = format!("controller-uid={}", text(&job.get()["metadata"]["uid"]));
    let pod = wait_for("the Job's pod", || ns.list("v1", "Pod", &selector).pop());
    ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&json!({"phase": phase}));
}

/// The Job is in the third link, and the first has these settings.
fn gate(ns: &Namespace, settings: &str) -> Gate {
    ns.widget("second").set_ready(true);
    ns.gate(
        "gate",
        &format!(
            "
            links:
            - {{name: first, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: first}}], {settings}}}
            - {{name: second, waitFor: [{{apiVersion: example.com/v1, kind: Widget, name: second}}]}}
            - {{name: migrate, failAfter: 0s, waitFor: [{{apiVersion: batch/v1, kind: Job, name: migrate}}]}}
            "
        ),
    )
}

fn wait_for_outcome(gate: &Gate, verdict: &str) {
    gate.wait_for_status("the Job's outcome to be kept", |status| status["jobs"][0]["verdict"] == verdict);
}

#[test]
fn one_that_its_ttl_removes_during_an_earlier_link_still_passes_even_after_a_restart() {
    let ns = Namespace::new();
    let (first, job) = (ns.widget("first"), create_job(&ns, 2));
    let mut operator = ns.operator().start();
    let gate = gate(&ns, "");
    gate.wait_until_link_has_spent("first", 2);

    end_pod(&ns, &job, "Succeeded");
    job.wait_until_gone();
    wait_for_outcome(&gate, "Ready");
    operator.kill();
    operator.restart();
    first.set_ready(true);

    gate.wait_for_phase("Passed");
}

#[test]
fn one_that_is_deleted_before_its_ttl_does_not_exist() {
    let ns = Namespace::new();
    let (first, job) = (ns.widget("first"), create_job(&ns, 3600));
    let _operator = ns.operator().start();
    let gate = gate(&ns, "");
    end_pod(&ns, &job, "Succeeded");
    wait_for_outcome(&gate, "Ready");

    job.delete();
    job.wait_until_gone();
    first.set_ready(true);

    gate.wait_for_message("migrate", "does not exist");
}

#[test]
fn one_that_fails_while_the_gate_is_stopped_replaces_an_earlier_success() {
    let ns = Namespace::new();
    let (first, job) = (ns.widget("first"), create_job(&ns, 0));
    let _operator = ns.operator().start();
    let gate = gate(&ns, "budget: 3s, onFailure: Stop");
    gate.wait_for_phase("Failed");
    end_pod(&ns, &job, "Succeeded");
    job.wait_until_gone();
    wait_for_outcome(&gate, "Ready");

    end_pod(&ns, &create_job(&ns, 0), "Failed");
    job.wait_until_gone();
    first.set_ready(true);
    gate.retry("1");

    let status = gate.wait_for_link("migrate", "Failed");
    assert_eq!(status["links"][2]["reason"], "TargetFailed");
}

#[test]
fn one_that_fails_behind_a_dead_watch_replaces_an_earlier_success() {
    let ns = Namespace::new();
    let (first, job, proxy) = (ns.widget("first"), create_job(&ns, 0), Proxy::start(&ns.cluster));
    let _operator = ns.operator().through(&proxy).start();
    let gate = gate(&ns, "");
    gate.wait_until_link_has_spent("first", 2);
    end_pod(&ns, &job, "Succeeded");
    job.wait_until_gone();
    wait_for_outcome(&gate, "Ready");

    wait_until("a watch to break", || proxy.break_watches(WatchFault::BlackHole, |it| it.resource == "jobs") > 0);
    end_pod(&ns, &create_job(&ns, 0), "Failed");
    job.wait_until_gone();
    first.set_ready(true);

    assert_eq!(gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting")["phase"], "Failed");
}
