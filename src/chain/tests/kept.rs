//! `failOnCause`, and what is kept when a TTL or a rollback deletes the pod that is the cause.

use serde_json::json;

use super::simulator::{Is, READY, Simulator};
use crate::{
    api::{Cause, CauseContext, CauseReason, Diagnostics, EventReason, LinkPhase, LogReport, Phase},
    chain::Priority,
};

fn crash(pod: &str) -> Cause {
    let cause = Cause::new(CauseReason::ContainerCrashing, format!("Pod/{pod}"), format!("Pod/{pod}: it exited"));
    Cause { log: Some("no database".into()), ..cause }
}

fn of_job() -> Cause {
    Cause::new(CauseReason::ConditionFailing, "Job/migrate".into(), "Job/migrate: BackoffLimitExceeded".into())
}

fn context(origin: &str, failed: &[&str], pods: &[&str]) -> CauseContext {
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    CauseContext {
        origins: vec![origin.into()],
        troubled: owned(failed),
        failed: owned(failed),
        unready_pods: owned(pods),
    }
}

#[test]
fn a_cause_that_stands_fails_the_link_and_one_that_is_fixed_or_replaced_does_not() {
    let with_cause_from_20 = |timeline: &[(i64, Is)]| {
        let mut gate = Simulator::new(&[json!({"budget": "15m", "failOnCause": "45s"})], &[timeline]);
        gate.run_until(20).cause = Some(crash("a"));
        gate.clue(Priority::Prompt);
        gate
    };
    let mut gate = with_cause_from_20(&[]);
    let found = gate.run_until(600).times_of(EventReason::CauseFound)[0];
    assert_eq!(gate.link(0), (LinkPhase::Failed, Some(0), Some(found + 45)));
    assert_eq!(gate.verdict(), (Phase::Failed, "TargetFailed"));
    assert!(gate.status.links[0].message.starts_with("a cause stood for 45s (failOnCause); "));

    // Nothing tells the gate of the fix, so it must look again before it fails.
    let mut gate = with_cause_from_20(&[(200, READY)]);
    gate.run_until(64).cause = None;
    assert_eq!(gate.run_until(600).link(0), (LinkPhase::Passed, Some(0), Some(200)));
    assert!(gate.times_of(EventReason::LinkFailed).is_empty());

    let mut gate = with_cause_from_20(&[]);
    gate.run_until(50).cause = Some(crash("b"));
    assert_eq!(gate.clue(Priority::Prompt).run_until(94).link(0).0, LinkPhase::Waiting);
    assert_eq!(gate.run_until(97).link(0).0, LinkPhase::Failed);
}

#[test]
fn without_fail_on_cause_a_cause_ends_nothing() {
    let mut gate = Simulator::new(&[json!({"budget": "15m"})], &[]);
    gate.cause = Some(crash("a"));
    assert_eq!(gate.run_until(1000).link(0), (LinkPhase::Failed, Some(0), Some(900)));
}

/// The pod is the cause until second 12, and is deleted then.
fn whose_pod_goes(timeline: &[(i64, Is)], then: Option<Cause>, context_then: CauseContext) -> Simulator {
    let mut gate = Simulator::new(&[json!({"budget": "15m"})], &[timeline]);
    (gate.cause, gate.context) = (Some(crash("a")), context("Job/migrate", &[], &["Pod/a"]));
    gate.diagnostics.logs = vec![LogReport { pod: "a".into(), text: "no database".into(), ..LogReport::default() }];
    gate.run_until(12);
    (gate.cause, gate.context, gate.diagnostics) = (then, context_then, Diagnostics::default());
    gate.clue(Priority::Prompt).run_until(100);
    gate
}

#[test]
fn the_cause_its_log_and_the_evidence_outlast_the_pod_of_a_target_that_has_failed() {
    for then in [None, Some(of_job())] {
        let gate = whose_pod_goes(&[(10, Is::Failed)], then, context("Job/migrate", &["Job/migrate"], &[]));
        assert_eq!((gate.link(0), &gate.early_captures[..]), ((LinkPhase::Failed, Some(0), Some(40)), &[10][..]));
        assert_eq!((gate.status.cause, gate.status.other_causes), (Some(crash("a")), Vec::new()));
        assert_eq!(gate.status.diagnostics.unwrap().logs[0].text, "no database");
    }
}

#[test]
fn a_rollback_that_comes_before_the_failure_does_not_erase_the_cause() {
    let timeline = [(10, Is::Degraded), (30, Is::Failed)];
    let gate = whose_pod_goes(&timeline, Some(of_job()), context("Job/migrate", &["Job/migrate"], &[]));
    assert_eq!(gate.status.cause, Some(crash("a")));
}

#[test]
fn a_pod_that_was_fixed_is_not_blamed_for_a_later_failure_or_for_another_targets() {
    let gate = whose_pod_goes(&[(30, Is::Failed)], Some(of_job()), context("Job/migrate", &["Job/migrate"], &[]));
    assert_eq!(gate.status.cause, Some(of_job()));
    let gate = whose_pod_goes(&[(10, Is::Failed)], Some(of_job()), context("Job/other", &["Job/other"], &[]));
    assert_eq!(gate.status.cause, Some(of_job()));
    // The pod is still there, and no longer the cause.
    let gate =
        whose_pod_goes(&[(10, Is::Failed)], Some(of_job()), context("Job/migrate", &["Job/migrate"], &["Pod/a"]));
    assert_eq!(gate.status.cause, Some(of_job()));
}
