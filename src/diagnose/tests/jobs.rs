//! Jobs whose pods are gone, and Jobs that others wait for.

use serde_json::Value;

use super::{
    EvidenceError, World, crashing, event,
    grades::warning,
    pod,
    walks::{CRASH, owned_by, workload},
    yaml,
};

/// The cause of a Job that failed for `reason` and deleted the pod that `events` are about.
fn after_deleting(reason: &str, restart_policy: &str, events: &[Value]) -> String {
    let mut job = workload("batch/v1", "Job", "seed");
    job["spec"]["template"] = yaml(&format!("spec: {{restartPolicy: {restart_policy}}}"));
    job["status"]["conditions"] = yaml(&format!("[{{type: Failed, status: 'True', reason: {reason}}}]"));
    let deletion = event(&job, "SuccessfulDelete", "Deleted pod: seed-x", 1);
    World::of([job, deletion].into_iter().chain(events.iter().cloned())).cause()
}

#[test]
fn a_job_that_ran_out_of_time_says_what_its_deleted_pod_never_got_past() {
    let gone = pod("seed-x", "", "");
    let cause = |events: &[Value]| after_deleting("DeadlineExceeded", "Never", events);
    let failed = "Job/seed: Failed is True (DeadlineExceeded)";
    let reported = format!("{failed}; it deleted its pod seed-x, which last reported");
    let (no_node, scheduled) = (warning(&gone, "FailedScheduling", "full", 50), event(&gone, "Scheduled", "", 50));
    assert_eq!(cause(std::slice::from_ref(&no_node)), format!("Unschedulable {reported}: full"));
    assert_eq!(cause(&[no_node, scheduled]), format!("ConditionFailing {failed}"));

    let in_full = warning(&gone, "Failed", "Failed to pull image seed:7: not found", 30);
    let in_short = warning(&gone, "Failed", "Error: ImagePullBackOff", 20);
    assert_eq!(
        cause(&[in_full.clone(), in_short.clone()]),
        format!("ImagePullFailed {reported}: Failed to pull image seed:7: not found")
    );
    assert_eq!(cause(&[in_full, in_short, event(&gone, "Started", "", 10)]), format!("ConditionFailing {failed}"));
    assert_eq!(cause(&[warning(&gone, "Unhealthy", "private output", 5)]), format!("ConditionFailing {failed}"));
}

#[test]
fn a_job_that_restarted_in_place_says_where_the_log_went() {
    let cause = after_deleting("BackoffLimitExceeded", "OnFailure", &[]);
    assert!(cause.starts_with("ContainerCrashing Job/seed: ") && cause.contains("seed-x kept exiting"), "{cause}");
    assert!(after_deleting("BackoffLimitExceeded", "Never", &[]).starts_with("ConditionFailing"));
}

#[test]
fn a_container_that_names_a_job_is_put_down_to_that_jobs_fault() {
    let with = |args: &str, of_job| {
        let waiting = pod("app", &format!("args: [{args}]"), "state: {running: {}}");
        World::of([waiting, workload("batch/v1", "Job", "schema"), owned_by("schema", of_job)])
    };
    for args in ["job, schema", "job-wr, schema", "'kubectl wait --for=condition=complete job/schema'"] {
        let expected = format!("ContainerCrashing Pod/p: {CRASH}; Pod app names Job schema");
        assert_eq!(with(args, crashing("p")).cause(), expected, "{args}");
    }
    assert_eq!(with("migrate, schema", crashing("p")).cause(), "");
    assert_eq!(with("job, schema", pod("p", "", "state: {running: {}}")).cause(), "");
    assert_eq!(with("job, schema", crashing("p")).failing("Job", EvidenceError::Forbidden(String::new())).cause(), "");
}

#[test]
fn a_job_s_first_failures_are_no_cause_while_it_has_tries_left() {
    let after = |failures: i64, backoff_limit: i64| {
        let mut job = workload("batch/v1", "Job", "seed");
        (job["status"]["failed"], job["spec"]["backoffLimit"]) = (failures.into(), backoff_limit.into());
        let mut failed = owned_by("seed", pod("seed-x", "", "state: {terminated: {exitCode: 1}}"));
        failed["status"]["phase"] = "Failed".into();
        World::of([job, failed])
    };
    let exited = "Pod/seed-x: container main exited with code 1";
    assert_eq!(after(2, 6).answer_in_words(), format!("Waiting {exited}; the Job tries again"));
    for cause in [after(3, 6).cause(), after(1, 0).cause(), after(1, 6).cause_at_failure()] {
        assert_eq!(cause, format!("ContainerCrashing {exited}"));
    }
}

#[test]
fn a_job_in_a_queue_says_why_it_is_not_admitted() {
    let mut job = workload("batch/v1", "Job", "train");
    (job["spec"]["suspend"], job["metadata"]["labels"]) = (true.into(), yaml("{kueue.x-k8s.io/queue-name: a}"));
    job["metadata"]["creationTimestamp"] = super::ago(5).into();
    let status = "status: {conditions: [{type: QuotaReserved, status: 'False', message: no queue a}]}";
    let admission = owned_by("train", super::object("kueue.x-k8s.io/v1beta1", "Workload", "job-train", status));
    let answer = World::of([job, admission]).answer_in_words();
    assert_eq!(answer, "Waiting Job/train: is suspended until Kueue admits it: no queue a");
}
