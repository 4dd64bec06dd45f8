//! A release's Jobs and hook Jobs that are gone. The tests end their pods, and the real controllers do the rest.

use crate::support::{
    Chart, Gate, Namespace, Object, Output, Run, Signal, Value, assert_contains, condition, items, json, link, text,
    wait_for, wait_until,
};

const JOB: &str = r#"
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  {{- if .Values.hook }}
  annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: hook-succeeded}
  {{- end }}
spec:
  backoffLimit: 0
  completions: {{ .Values.pods | default 1 }}
  parallelism: {{ .Values.pods | default 1 }}
  {{- if not .Values.hook }}
  ttlSecondsAfterFinished: 0
  {{- end }}
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}
"#;
const RELEASE: &str = "{name: it, failAfter: 0s, waitFor: [{helmRelease: {name: shop}}]}";

fn installed() -> Namespace {
    let ns = Namespace::new();
    Chart::new(JOB).upgrade(&ns, &[]).run().succeeds();
    ns
}

fn job(ns: &Namespace) -> Object {
    ns.object("batch/v1", "Job", "migrate")
}

fn pod(ns: &Namespace) -> Object {
    let uid = job(ns).wait_until("it exists", |_| true)["metadata"]["uid"].take();
    let pod = wait_for("the Job's pod", || ns.list("v1", "Pod", &format!("controller-uid={}", text(&uid))).pop());
    ns.object("v1", "Pod", text(&pod["metadata"]["name"]))
}

fn events(ns: &Namespace) -> Vec<Value> {
    ns.list("v1", "Event", "").into_iter().filter(|event| event["involvedObject"]["kind"] == "Job").collect()
}

/// Returns once the Job is gone, and has left its last Event.
fn end_job(ns: &Namespace, phase: &str) {
    let (pod, uid) = (pod(ns), job(ns).get()["metadata"]["uid"].take());
    pod.patch_status(&json!({"phase": phase}));
    job(ns).wait_until_gone();
    let is_last = |it: &Value| ["Completed", "BackoffLimitExceeded"].contains(&text(&it["reason"]));
    wait_until("its last Event", || events(ns).iter().any(|it| it["involvedObject"]["uid"] == uid && is_last(it)));
}

fn abort_job(ns: &Namespace) {
    pod(ns);
    wait_until("its first Event", || !events(ns).is_empty());
    ns.kubectl(&["delete", "job", "migrate"]).run().succeeds();
}

fn expire_events(ns: &Namespace) {
    ns.kubectl(&["delete", "events", "--field-selector=involvedObject.kind=Job"]).run().succeeds();
}

fn look(ns: &Namespace) -> Output {
    ns.installgate(&["run", "--helm-release", "shop", "--budget", "0s"]).run()
}

fn waiting_gate(ns: &Namespace) -> Gate {
    let gate = ns.gate("gate", &format!("links: [{RELEASE}]"));
    gate.wait_for_status("the Job to be seen", |status| status["memberJobs"][0]["unfinished"] == true);
    gate
}

#[test]
fn its_events_decide_for_each_deploy_of_a_job_that_was_never_seen() {
    let ns = installed();
    end_job(&ns, "Failed");
    for _ in 0..2 {
        assert_contains(&look(&ns).exits_with(1).stdout, &["Job/migrate: was deleted after it failed: BackoffLimit"]);
    }
    Chart::new(JOB).upgrade(&ns, &[]).run().succeeds();
    end_job(&ns, "Succeeded");
    assert!(!look(&ns).succeeds().to_lowercase().contains("warning"));

    Chart::new(JOB).upgrade(&ns, &[]).run().succeeds();
    end_job(&ns, "Failed");
    look(&ns).exits_with(1);
    expire_events(&ns);
    assert_contains(&look(&ns).exits_with(1).stdout, &["no Event shows how it ended", "add Job/migrate to except"]);
    ns.installgate(&["run", "--helm-release", "shop", "--except", "Job/migrate"]).run().succeeds();
}

#[test]
fn one_that_fails_during_an_earlier_link_fails_its_own() {
    let ns = installed();
    let (first, _operator) = (ns.widget("first"), ns.operator().start());
    let widget = "{name: first, waitFor: [{apiVersion: example.com/v1, kind: Widget, name: first}]}";
    let gate = ns.gate("gate", &format!("links: [{widget}, {RELEASE}]"));
    end_job(&ns, "Failed");
    first.set_ready(true);
    assert_eq!(link(&gate.wait_for_phase("Failed"), "it")["reason"], "TargetFailed");
    assert_contains(&gate.cause("NotFound"), &["Job/migrate: was deleted after it failed"]);
}

#[test]
fn one_that_ends_while_the_operator_restarts_is_judged_by_its_events_and_never_passes_without() {
    for (phase, has_events, said) in [
        ("Succeeded", true, "2 of 2 ready"),
        ("Failed", true, "was deleted after it failed"),
        ("Failed", false, "was deleted, and no Event shows that it completed"),
    ] {
        let ns = installed();
        let mut operator = ns.operator().start();
        let gate = waiting_gate(&ns);
        operator.kill();
        end_job(&ns, phase);
        if !has_events {
            expire_events(&ns);
        }
        operator.restart();
        let status = gate.wait_for_message("it", said);
        assert_eq!(condition(&status, "Ready")["reason"] == "Passed", phase == "Succeeded", "{status}");
    }
}

#[test]
fn one_that_ends_between_two_polls_is_judged_under_the_roles_that_rbac_prints() {
    for (phase, said) in [("Succeeded", "passed in"), ("Failed", "was deleted after it failed")] {
        let ns = installed();
        let spec = format!("{{serviceAccountName: poller, links: [{RELEASE}]}}");
        let gate =
            format!("apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {{name: a}}\nspec: {spec}");
        let roles = ns.installgate(&["rbac", "-f", "-"]).run_with_input(&gate).succeeds();
        ns.kubectl(&["apply", "-f", "-"]).run_with_input(roles).succeeds();
        let account = format!("--as=system:serviceaccount:{}:poller", ns.name);
        let mut run = ns.installgate(&["run", "-f", "-", &account]).start_with_input(gate.as_bytes());
        run.wait_for_output("Job/migrate: 0 of 1 completions");
        // So that no poll falls between its end and its deletion.
        run.signal(Signal::STOP);
        end_job(&ns, phase);
        run.signal(Signal::CONT);
        assert_contains(&run.wait().exits_with(i32::from(phase == "Failed")).stdout, &[said]);
    }
}

#[test]
fn a_running_job_that_is_deleted_never_passes() {
    let ns = installed();
    let _operator = ns.operator().start();
    let gate = waiting_gate(&ns);
    abort_job(&ns);
    assert_contains(&gate.cause("NotFound"), &["Job/migrate: was deleted, and no Event shows that it completed"]);
    assert_contains(&look(&ns).exits_with(1).stdout, &["no Event shows that it completed"]);
}

#[test]
fn a_hook_passes_if_it_completed_and_not_if_it_was_deleted_although_helm_3_reports_success() {
    let (ns, chart) = (Namespace::new(), Chart::new(JOB).for_helm_3());
    let mut helm = chart.upgrade(&ns, &["--set=hook=true", "--timeout=1h", "--debug"]).start();
    let mut run = ns.installgate(&["run", "--helm-release", "shop"]).start();
    run.wait_for_output("Job/migrate: 0 of 1 completions");
    helm.wait_for_output("Jobs active: 1");
    abort_job(&ns);
    helm.wait().succeeds();
    run.wait_for_output("shop: 1 of 1 ready; Job/migrate: was deleted, and no Event shows that it completed");
    look(&ns).exits_with(1);

    chart.upgrade(&ns, &["--set=hook=true", "--no-hooks"]).run().succeeds();
    assert!(!run.wait().succeeds().contains("Warning"));
    for chart in [chart, Chart::new(JOB)] {
        let mut helm = chart.upgrade(&ns, &["--set=hook=true", "--timeout=1h"]).start();
        end_job(&ns, "Succeeded");
        helm.wait().succeeds();
        assert!(!look(&ns).succeeds().contains("Warning"));
    }
    expire_events(&ns);
    assert_contains(
        &look(&ns).succeeds(),
        &["Job/migrate: not checked, as it is gone and no Event shows how it ended"],
    );
}

#[test]
fn a_hook_with_too_many_events_to_show_its_end_is_a_warning_and_one_that_may_not_be_read_waits() {
    let (ns, chart) = (Namespace::new(), Chart::new(JOB));
    let mut helm = chart.upgrade(&ns, &["--set=hook=true,pods=30", "--timeout=1h"]).start();
    for pod in wait_for("its pods", || Some(ns.list("v1", "Pod", "")).filter(|pods| pods.len() == 30)) {
        ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&json!({"phase": "Succeeded"}));
    }
    helm.wait().succeeds();
    wait_until("its Events", || events(&ns).iter().filter_map(|event| event["count"].as_i64()).sum::<i64>() >= 25);
    assert_contains(&look(&ns).succeeds(), &["Job/migrate: not checked"]);

    for (account, resources, refused) in
        [("a", "secrets, configmaps, jobs", "events"), ("b", "secrets, configmaps", "jobs")]
    {
        ns.lister(account, resources);
        let account = format!("--as=system:serviceaccount:{}:{account}", ns.name);
        ns.installgate(&["run", "--helm-release", "shop", &account])
            .start()
            .wait_for_output(&format!("forbidden to list {refused}"));
    }
}

#[test]
fn a_job_that_kubectl_applied_is_judged_by_its_own_events() {
    let ns = Namespace::new();
    let rendered = Chart::new(JOB).upgrade(&ns, &["--dry-run=client", "-o", "json"]).run().json()["manifest"].take();
    for (phase, code) in [("Succeeded", 0), ("Failed", 1)] {
        let applied = ns.kubectl(&["apply", "-f", "-", "-o", "json"]).run_with_input(text(&rendered)).exits_with(0);
        assert_eq!(items(&applied.json()["items"]).len(), 2);
        end_job(&ns, phase);
        ns.installgate(&["run", "--manifests", "-", "--budget", "0s"]).run_with_input(applied.stdout).exits_with(code);
    }
}
