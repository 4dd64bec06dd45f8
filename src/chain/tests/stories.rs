//! Budgets, deadlines and what follows a failure.

use serde_json::json;

use super::simulator::{Is, READY, Simulator, at};
use crate::{
    api::{
        EventReason,
        LinkPhase::{Failed, Passed, Pending, Waiting},
        Phase, limits,
    },
    chain::Observation,
};

fn storage(release: &[(i64, Is)], deployment: &[(i64, Is)]) -> Simulator {
    let mut gate = Simulator::new(&[json!({"budget": "900s"}), json!({"budget": "900s"})], &[release, deployment]);
    gate.run_until(5000);
    gate
}

#[test]
fn links_that_together_outlast_one_budget_pass() {
    let gate = storage(&[(452, READY)], &[(972, READY)]);
    assert_eq!([gate.link(0), gate.link(1)], [(Passed, Some(0), Some(452)), (Passed, Some(452), Some(972))]);
    assert_eq!((gate.verdict(), gate.times_of(EventReason::GatePassed)), ((Phase::Passed, "Passed"), vec![972]));
    assert_eq!((gate.step.attempt, gate.step.wake), (None, None), "a passed gate watches nothing");
}

#[test]
fn a_deployment_that_never_converges_fails_on_its_own_budget_and_is_named() {
    let gate = storage(&[(452, READY)], &[]);
    assert_eq!((gate.link(1), gate.verdict()), ((Failed, Some(452), Some(1352)), (Phase::Failed, "BudgetExceeded")));
    assert_eq!(
        gate.status.condition("Stalled").unwrap().message,
        "link l1 (2 of 2) exceeded its 15m budget: Pod/p1: Waiting"
    );
    assert_eq!((gate.status.current_link.as_deref(), gate.status.progress.as_deref()), (Some("l1"), Some("1/2")));
}

#[test]
fn a_release_that_is_never_ready_keeps_the_next_link_from_starting() {
    let gate = storage(&[], &[(0, READY)]);
    assert_eq!([gate.link(0), gate.link(1)], [(Failed, Some(0), Some(900)), (Pending, None, None)]);
}

#[test]
fn the_total_budget_is_the_sum() {
    let gate =
        Simulator::new(&[json!({"budget": "15m"}), json!({"budget": "15m"}), json!({"budget": "5m"}), json!({})], &[]);
    assert_eq!(gate.status.total_budget.as_deref(), Some("40m"));
}

#[test]
fn a_late_link_is_marked_and_the_next_gets_its_whole_budget() {
    let gate = storage(&[(1000, READY)], &[(1899, READY)]);
    assert_eq!([gate.link(0), gate.link(1)], [(Passed, Some(0), Some(1000)), (Passed, Some(1000), Some(1899))]);
    assert_eq!((gate.status.links[0].overran, gate.status.links[1].overran), (true, false));
    assert_eq!((gate.verdict().1, gate.times_of(EventReason::LinkRecovered)), ("PassedWithWarnings", vec![1000]));
}

#[test]
fn a_restart_keeps_the_deadline_and_a_link_that_holds_passes_however_late() {
    let mut gate = Simulator::new(&[json!({"budget": "100s"})], &[]);
    assert_eq!(gate.run_until(40).restart(30).run_until(500).link(0), (Failed, Some(0), Some(100)));

    let mut gate = Simulator::new(&[json!({"budget": "100s"})], &[&[(300, READY)]]);
    assert_eq!(gate.run_until(40).restart(400).verdict(), (Phase::Passed, "Passed"));
}

#[test]
fn stop_ignores_a_recovery_and_continue_moves_on_for_good() {
    let mut gate = Simulator::new(&[json!({"budget": "10s", "onFailure": "Stop"})], &[&[(20, READY)]]);
    assert_eq!((gate.run_until(99).link(0), gate.step.attempt), ((Failed, Some(0), Some(10)), None));

    let mut gate = Simulator::new(
        &[json!({"budget": "10s", "onFailure": "Continue"}), json!({})],
        &[&[(20, READY)], &[(30, READY)]],
    );
    assert_eq!(gate.run_until(15).verdict(), (Phase::Waiting, "Waiting"));
    assert_eq!(gate.run_until(99).verdict(), (Phase::Passed, "PassedWithWarnings"));
    assert_eq!([gate.link(0), gate.link(1)], [(Failed, Some(0), Some(10)), (Passed, Some(10), Some(30))]);
}

#[test]
fn a_precondition_is_judged_on_its_first_complete_read() {
    for (timeline, expected) in [
        (&[(0, READY)][..], (Passed, Some(0), Some(0))),
        (&[(0, Is::Waiting), (1, READY)], (Failed, Some(0), Some(0))),
        (&[(0, Is::Erroring), (29, READY)], (Passed, Some(0), Some(29))),
        (&[(0, Is::Forbidden), (31, READY)], (Failed, Some(0), Some(30))),
    ] {
        let mut gate = Simulator::new(&[json!({"budget": "0s"})], &[timeline]);
        assert_eq!(gate.run_until(99).link(0), expected, "{timeline:?}");
        assert_eq!(gate.verdict().1 == "PreconditionFailed", expected.0 == Failed);
    }
}

#[test]
fn a_read_that_fails_at_the_deadline_is_retried_for_a_minute_after_the_server_answers() {
    for (timeline, expected) in [
        (&[(90, Is::Erroring)][..], (Failed, Some(0), Some(160))),
        (&[(90, Is::Erroring), (159, READY)], (Passed, Some(0), Some(159))),
        (&[(90, Is::Unreachable), (700, Is::Erroring)], (Failed, Some(0), Some(760))),
        (&[(90, Is::Erroring), (150, Is::Unreachable), (400, Is::Erroring)], (Failed, Some(0), Some(460))),
        (&[(90, Is::Unreachable), (700, Is::Waiting)], (Failed, Some(0), Some(700))),
        (&[(90, Is::Forbidden)], (Failed, Some(0), Some(100))),
    ] {
        let mut gate = Simulator::new(&[json!({"budget": "100s"})], &[timeline]);
        assert_eq!(gate.run_until(999).link(0), expected, "{timeline:?}");
        assert!(gate.status.links[0].message.ends_with(&format!("{:?}", timeline.last().unwrap().1)));
    }
}

#[test]
fn only_a_read_made_for_this_attempt_passes_a_link() {
    let mut gate = Simulator::new(&[json!({}), json!({})], &[&[(5, READY)]]);
    let first = gate.step.attempt.unwrap();
    gate.run_until(10);
    let holds = gate.link_state(0);
    gate.feed(Some((first, Observation::Read { began: at(10), state: holds.clone(), listings: Vec::new() })));
    gate.feed(Some((gate.step.attempt.unwrap(), Observation::Change(holds))));
    assert_eq!(gate.link(1), (Waiting, Some(5), None));
    assert_eq!(gate.status.captured.iter().collect::<Vec<_>>(), [(&"c0".to_owned(), &"5".to_owned())]);
}

#[test]
fn the_largest_gate_stays_within_the_status_limit() {
    let links: Vec<_> = (0..limits::LINKS)
        .map(|index| json!({"name": format!("{index:a>63}"), "budget": "1s", "onFailure": "Continue"}))
        .collect();
    let mut gate = Simulator::new(&links, &[]);
    for run in 1..=6 {
        gate.edit(|spec| spec.revision = Some(format!("{run:r>4096}"))).run_until(run * 100);
    }
    gate.status.links.iter_mut().for_each(|link| link.message = "\"".repeat(limits::MESSAGE_BYTES));
    gate.status.captured =
        (0..limits::CAPTURES).map(|index| (index.to_string(), "\"".repeat(limits::CAPTURE_BYTES))).collect();
    assert!(serde_json::to_vec(&gate.status).unwrap().len() > limits::STATUS_BYTES);
    gate.feed(None);
    assert!(serde_json::to_vec(&gate.status).unwrap().len() <= limits::STATUS_BYTES);
    assert_eq!(
        (gate.status.captured.len(), gate.status.history.len(), gate.verdict().0),
        (limits::CAPTURES, 5, Phase::Passed)
    );
}
