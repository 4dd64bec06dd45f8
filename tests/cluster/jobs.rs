//! Jobs that are gone before their link looks at them.

use crate::support::{
    Cluster, Fault, Gate, Namespace, Object, Operator, Proxy, Run, Value, WatchFault, json, link, text, wait_for,
    wait_until,
};

pub fn create_job(ns: &Namespace, ttl: u32) -> Object {
    ns.apply(&format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}}, spec: {{ttlSecondsAfterFinished: {ttl}, \
         backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: none}}]}}}}}}}}"
    ))
}

/// With no kubelet the test ends the pod. The real controllers then finish the Job.
pub fn end_pod(ns: &Namespace, job: &Object, phase: &str) {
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
    gate.wait_until_watching_jobs();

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
    gate.wait_until_watching_jobs();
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
    gate.wait_until_watching_jobs();
    end_pod(&ns, &job, "Succeeded");
    job.wait_until_gone();
    wait_for_outcome(&gate, "Ready");

    wait_until("a watch to break", || proxy.break_watches(WatchFault::BlackHole, |it| it.resource == "jobs") > 0);
    end_pod(&ns, &create_job(&ns, 0), "Failed");
    job.wait_until_gone();
    first.set_ready(true);

    assert_eq!(gate.wait_for_status("a verdict", |status| status["phase"] != "Waiting")["phase"], "Failed");
}

/// The gate has seen the Job succeed and go, and waits for the widget that is returned.
fn remembering(ns: &Namespace) -> (Object, Gate) {
    let (first, job) = (ns.widget("first"), create_job(ns, 0));
    let gate = gate(ns, "");
    gate.wait_until_watching_jobs();
    end_pod(ns, &job, "Succeeded");
    job.wait_until_gone();
    wait_for_outcome(&gate, "Ready");
    (first, gate)
}

fn run_job(ns: &Namespace, phase: &str) {
    let job = create_job(ns, 0);
    end_pod(ns, &job, phase);
    job.wait_until_gone();
}

fn while_down(operator: &mut Operator, happens: impl FnOnce()) {
    operator.kill();
    happens();
    operator.restart();
}

#[test]
fn one_that_fails_while_no_operator_runs_replaces_an_earlier_success() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (first, gate) = remembering(&ns);

    while_down(&mut operator, || {
        run_job(&ns, "Failed");
        first.set_ready(true);
    });

    assert_eq!(gate.wait_for_link("migrate", "Failed")["links"][2]["reason"], "TargetFailed");
}

#[test]
fn one_that_succeeds_and_goes_while_no_operator_runs_passes() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (first, gate) = (ns.widget("first"), gate(&ns, ""));
    gate.wait_until_watching_jobs();

    while_down(&mut operator, || run_job(&ns, "Succeeded"));
    first.set_ready(true);

    gate.wait_for_phase("Passed");
}

#[test]
fn a_success_does_not_count_after_a_gap_that_cannot_be_replayed() {
    let ns = Cluster::private().namespace();
    let mut operator = ns.operator().start();
    let (first, gate) = remembering(&ns);

    while_down(&mut operator, || {
        run_job(&ns, "Failed");
        // It comes back with no history.
        ns.cluster.stop_apiserver();
        ns.cluster.start_apiserver();
        first.set_ready(true);
    });

    assert_eq!(gate.wait_for_message("migrate", "cannot be replayed")["jobs"][0]["unverified"], true);
    operator.restart();
    gate.stays("Waiting", 3);
    run_job(&ns, "Succeeded");
    gate.wait_for_phase("Passed");
}

#[test]
fn a_watch_that_expires_loses_no_success_that_a_replay_confirms() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let (first, gate) = remembering(&ns);

    wait_until("a watch to break", || proxy.break_watches(WatchFault::Expire, |it| it.resource == "jobs") > 0);
    first.set_ready(true);

    gate.wait_for_phase("Passed");
}

#[test]
fn the_checkpoint_is_moved_on_while_the_gate_waits() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let (first, gate) = remembering(&ns);
    let later: u64 = text(&ns.widget("marker").get()["metadata"]["resourceVersion"]).parse().unwrap();

    let checkpoint = |status: &Value| text(&status["jobs"][0]["resourceVersion"]).parse::<u64>().unwrap();
    gate.wait_for_status("a new checkpoint", |status| checkpoint(status) >= later);

    operator.restart();
    first.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn one_that_succeeds_and_goes_behind_a_dead_watch_passes() {
    let ns = Namespace::new();
    let (first, proxy) = (ns.widget("first"), Proxy::start(&ns.cluster));
    let _operator = ns.operator().through(&proxy).start();
    let gate = gate(&ns, "");
    wait_until("a watch to break", || proxy.break_watches(WatchFault::BlackHole, |it| it.resource == "jobs") > 0);

    run_job(&ns, "Succeeded");
    first.set_ready(true);

    gate.wait_for_phase("Passed");
}

#[test]
fn a_replay_that_fails_is_tried_again() {
    let ns = Namespace::new();
    let (first, proxy) = (ns.widget("first"), Proxy::start(&ns.cluster));
    let mut operator = ns.operator().through(&proxy).start();
    let gate = gate(&ns, "");
    gate.wait_until_watching_jobs();
    operator.kill();
    run_job(&ns, "Succeeded");
    first.set_ready(true);

    let mut refusals = 0..2;
    let _busy = proxy.inject(Fault::Refuse(503), move |it| it.is("watch", "jobs") && refusals.next().is_some());
    operator.restart();

    gate.wait_for_phase("Passed");
}

#[test]
fn the_first_of_a_set_may_fail_before_the_others_exist() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let target = "{apiVersion: batch/v1, kind: Job, all: true, minCount: 3, minReady: 2}";
    let gate = ns.gate("gate", &format!("links: [{{name: it, failAfter: 0s, onFailure: Stop, waitFor: [{target}]}}]"));
    let run = |name: &str, phase| {
        let spec =
            "{backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}";
        end_pod(
            &ns,
            &ns.apply(&format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}, spec: {spec}}}")),
            phase,
        );
    };
    run("a", "Failed");
    assert_eq!(gate.wait_for_message("it", "BackoffLimitExceeded")["phase"], "Waiting");
    run("b", "Succeeded");
    run("c", "Succeeded");
    gate.wait_for_phase("Passed");
}

const LATER_SET: &str = "
links:
- {name: first, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: first}]}
- {name: jobs, failAfter: 0s, waitFor: [{apiVersion: batch/v1, kind: Job, all: true}]}";

/// Returns once the operator is watching the Jobs of the gate's second link.
fn gate_with_later_set(ns: &Namespace, proxy: &Proxy) -> (Operator, Gate) {
    let (operator, gate) = (ns.operator().through(proxy).start(), ns.gate("gate", LATER_SET));
    wait_until("the Jobs to be watched", || proxy.open_watches().iter().any(|it| it.path.ends_with("/jobs")));
    (operator, gate)
}

fn completed_job(ns: &Namespace, name: &str) {
    let spec = "{template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}";
    let job = ns.apply(&format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}, spec: {spec}}}"));
    end_pod(ns, &job, "Succeeded");
}

#[test]
fn a_set_counts_a_job_that_ended_and_was_removed_before_its_link() {
    for (end, phase) in [("Failed", "Failed"), ("Succeeded", "Passed")] {
        let ns = Namespace::new();
        let proxy = Proxy::start(&ns.cluster);
        let (_operator, gate) = gate_with_later_set(&ns, &proxy);
        if end == "Failed" {
            completed_job(&ns, "other");
        }
        let job = create_job(&ns, 0);
        end_pod(&ns, &job, end);
        job.wait_until_gone();
        ns.widget("first").set_ready(true);
        let ended = gate.wait_for_status("a result", |status| status["phase"] != "Waiting");
        assert_eq!(ended["phase"], phase, "{ended}");
    }
}

#[test]
fn a_set_does_not_count_a_job_of_the_last_deploy_that_this_one_has_removed() {
    for end in ["Failed", "Succeeded"] {
        let ns = Namespace::new();
        let (proxy, old) = (Proxy::start(&ns.cluster), create_job(&ns, 3600));
        end_pod(&ns, &old, end);
        let condition = if end == "Failed" { "Failed" } else { "Complete" };
        ns.kubectl(&["wait", "job/migrate", &format!("--for=condition={condition}")]).run().succeeds();
        let (_operator, gate) = gate_with_later_set(&ns, &proxy);
        ns.kubectl(&["delete", "job/migrate"]).run().succeeds();
        ns.widget("first").set_ready(true);
        gate.wait_for_message("jobs", "no object matches");
        completed_job(&ns, "next");
        gate.wait_for_phase("Passed");
    }
}

#[test]
fn a_set_forgets_a_failed_job_that_is_replaced_before_its_link() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let (_operator, gate) = gate_with_later_set(&ns, &proxy);
    end_pod(&ns, &create_job(&ns, 3600), "Failed");
    ns.kubectl(&["wait", "job/migrate", "--for=condition=Failed"]).run().succeeds();
    ns.kubectl(&["delete", "job/migrate"]).run().succeeds();
    completed_job(&ns, "next");
    // An operator that has stalled catches up before the link starts.
    let first = ns.widget("first");
    gate.wait_for_message("first", "still working");
    first.set_ready(true);
    gate.wait_for_phase("Passed");
}

#[test]
fn a_set_keeps_its_last_outcome_if_a_hook_comes_and_goes_before_its_link() {
    let ns = Namespace::new();
    let (_operator, gate, first) = (ns.operator().start(), ns.gate("gate", LATER_SET), ns.widget("first"));
    let run_hook = || {
        completed_job(&ns, "hook");
        ns.kubectl(&["wait", "job/hook", "--for=condition=Complete"]).run().succeeds();
    };
    let delete_hook = || ns.kubectl(&["delete", "job/hook"]).run().succeeds();
    run_hook();
    first.set_ready(true);
    gate.wait_for_run(1, "Passed");
    delete_hook();

    first.patch(&json!({"spec": {"version": 2}}));
    first.set_ready(false);
    gate.wait_for_run(2, "Waiting");
    run_hook();
    delete_hook();
    first.set_ready(true);
    gate.wait_for_run(2, "Passed");
}

#[test]
fn a_set_does_not_pass_because_a_ttl_has_removed_its_failed_job() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    completed_job(&ns, "ok");
    let job = create_job(&ns, 0);
    let gate =
        ns.gate("gate", "links: [{name: it, failAfter: 5s, waitFor: [{apiVersion: batch/v1, kind: Job, all: true}]}]");
    gate.wait_for_message("it", "1 of 2 ready");
    end_pod(&ns, &job, "Failed");
    job.wait_until_gone();
    gate.wait_for_message("it", "Job/migrate: was deleted after it failed");
    operator.restart();
    assert_eq!(link(&gate.wait_for_phase("Failed"), "it")["reason"], "TargetFailed");
    gate.stays("Failed", 3);

    gate.request_retry("1");
    gate.wait_for_phase("Passed");
}
