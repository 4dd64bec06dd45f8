//! Runs, edits and retries.

use serde_json::json;

use super::simulator::{Is, READY, Simulator, spec};
use crate::api::{
    EventReason,
    LinkPhase::{Failed, Passed, Waiting},
    OnFailure, Phase, Problem, RunOutcome,
};

fn failed(on_failure: &str) -> Simulator {
    let mut gate = Simulator::new(&[json!({}), json!({"budget": "10s", "onFailure": on_failure})], &[&[(5, READY)]]);
    assert_eq!(gate.run_until(20).link(1), (Failed, Some(5), Some(15)));
    gate
}

#[test]
fn the_digest_is_fixed_for_all_releases() {
    // The SHA-256 of {"links":[{"name":"l0","waitFor":[{"apiVersion":"v1","kind":"Pod","name":"p"}]}],"revision":""}.
    assert_eq!(
        spec(&[json!({"budget": "1h", "stableFor": "1s"})]).digest(),
        "sha256:14360163f780827bdd2f1d0dc3192d2318f16c052b18fda27780b24a7e1ea8a3"
    );
}

#[test]
fn a_new_revision_starts_a_run_and_files_the_old_one() {
    let mut gate = failed("Recover");
    gate.edit(|spec| spec.revision = Some("2".into())).run_until(22);
    assert_eq!(
        (gate.status.run, gate.link(0), gate.link(1)),
        (2, (Passed, Some(20), Some(22)), (Waiting, Some(22), None))
    );
    assert_eq!(gate.status.diagnostics, None);
    let past = &gate.status.history[0];
    assert_eq!((past.run, &past.outcome), (1, &RunOutcome::Failed));
    assert_eq!(past.links.iter().map(|link| link.duration.as_str()).collect::<Vec<_>>(), ["5s", "10s"]);
}

#[test]
fn links_names_order_and_targets_start_a_run_and_nothing_else_does() {
    let mut gate = failed("Stop");
    gate.edit(|_| {}).edit(|spec| (spec.budget, spec.service_account_name) = (Some("1h".into()), Some("other".into())));
    assert_eq!((gate.status.run, gate.status.observed_generation, gate.verdict().0), (1, 3, Phase::Failed));
    gate.edit(|spec| spec.links[0].name = "renamed".into());
    gate.edit(|spec| spec.links.swap(0, 1));
    gate.edit(|spec| spec.links[1].wait_for[0].name = Some("other".into()));
    assert_eq!(gate.status.run, 4);
}

#[test]
fn a_raised_budget_reopens_a_link_under_recover_only() {
    let raise = |on_failure, budget: &str| {
        failed(on_failure).edit(|spec| spec.links[1].budget = Some(budget.into())).run_until(999).link(1)
    };
    assert_eq!(raise("Recover", "60s"), (Failed, Some(5), Some(65)));
    assert_eq!(raise("Recover", "12s"), (Failed, Some(5), Some(15)), "that deadline has passed too");
    assert_eq!(raise("Stop", "60s"), (Failed, Some(5), Some(15)));
}

#[test]
fn a_lowered_budget_moves_the_deadline_too() {
    let mut gate = Simulator::new(&[json!({})], &[]);
    assert_eq!(
        gate.run_until(50).edit(|spec| spec.budget = Some("70s".into())).run_until(999).link(0),
        (Failed, Some(0), Some(70))
    );
}

#[test]
fn changing_to_continue_moves_past_a_failed_link_for_good() {
    let mut gate = failed("Stop");
    gate.edit(|spec| spec.links[1].on_failure = Some(OnFailure::Continue));
    gate.edit(|spec| spec.links[1].on_failure = Some(OnFailure::Stop)).retry("1");
    assert_eq!((gate.status.run, gate.verdict()), (1, (Phase::Passed, "PassedWithWarnings")));
}

#[test]
fn each_new_retry_gives_the_failed_link_one_fresh_budget() {
    let mut gate = failed("Stop");
    assert_eq!(
        (gate.retry("a").link(1), gate.status.last_handled_retry.as_deref()),
        ((Waiting, Some(20), None), Some("a"))
    );
    assert!(gate.status.condition("Finished").is_none());
    assert_eq!(gate.run_until(25).retry("b").link(1), (Waiting, Some(20), None), "a waiting link gains nothing");
    assert_eq!(gate.run_until(99).restart(1).link(1), (Failed, Some(20), Some(30)));
    assert_eq!((gate.status.run, gate.link(0)), (1, (Passed, Some(0), Some(5))));
}

#[test]
fn an_invalid_spec_ends_the_run_so_that_going_back_cannot_reuse_its_verdict() {
    let mut gate = Simulator::new(&[json!({})], &[&[(0, READY), (5, Is::Waiting)]]);
    let valid = gate.desired.plan.clone();
    gate.run_until(10).replace(Err(vec![Problem { path: "spec.x".into(), message: "unknown".into() }])).restart(0);
    assert_eq!(
        (gate.verdict(), gate.status.summary.as_deref()),
        ((Phase::Invalid, "InvalidSpec"), Some("spec.x: unknown"))
    );
    assert_eq!(gate.times_of(EventReason::InvalidSpec), [10]);
    assert_eq!((gate.replace(valid).verdict().0, gate.status.run), (Phase::Waiting, 2));
}

#[test]
fn a_status_that_does_not_add_up_is_never_a_pass() {
    let mut gate = Simulator::new(&[json!({}), json!({})], &[]);
    gate.status.current_link = None;
    assert_eq!((gate.restart(0).verdict().0, gate.status.run), (Phase::Waiting, 2));
    gate.status.current_link = Some("l1".into());
    gate.restart(0);
    assert_eq!((gate.status.current_link.as_deref(), gate.status.run), (Some("l0"), 3));
}
