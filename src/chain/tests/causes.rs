//! When the cause is looked for, and how it is reported.

use serde_json::json;

use super::simulator::{Is, READY, Simulator};
use crate::{
    api::{Cause, CauseReason, EventReason, Phase},
    chain::differs_only_in_messages,
};

fn missing_secret() -> Cause {
    Cause {
        reason: CauseReason::MissingSecret,
        object: "Pod/p".into(),
        message: "Pod/p: Secret tls does not exist".into(),
    }
}

#[test]
fn the_first_search_is_after_ten_seconds_or_half_the_budget_or_at_once_when_degraded() {
    for (budget, timeline, first) in
        [("15m", &[][..], 10), ("8s", &[], 4), ("15m", &[(3, Is::Degraded)], 3), ("15m", &[(0, Is::Failed)], 0)]
    {
        assert_eq!(Simulator::new(&[json!({"budget": budget})], &[timeline]).run_until(20).searches[0], first);
    }
}

#[test]
fn searches_thin_out_while_nothing_changes_and_resume_with_news() {
    let mut gate = Simulator::new(&[json!({"budget": "1h"})], &[&[(3000, Is::Degraded)]]);
    let gaps: Vec<_> = gate.run_until(2999).searches.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps.is_sorted() && gaps[0] == 4 && gaps.last() == Some(&300), "{gaps:?}");
    assert!(gate.run_until(3004).searches.ends_with(&[3000, 3004]));
}

#[test]
fn a_cause_is_announced_once_shown_while_it_lasts_and_never_fails_the_link() {
    let mut gate = Simulator::new(&[json!({})], &[&[(200, READY)]]);
    let before = gate.status.clone();
    gate.cause = Some(missing_secret());
    gate.run_until(50).restart(0).run_until(100);
    assert_eq!((gate.verdict().0, gate.times_of(EventReason::CauseFound)), (Phase::Waiting, vec![10]));
    assert_eq!(gate.status.summary.as_deref(), Some("Pod/p: Secret tls does not exist"));
    assert_eq!(
        gate.status.condition("Reconciling").unwrap().message,
        "link l0 (1 of 1) is waiting on a budget of 5m: Pod/p0: Waiting; cause: MissingSecret: Pod/p: Secret tls does not exist"
    );
    assert!(differs_only_in_messages(&before, &gate.status));

    gate.cause = None;
    assert_eq!(gate.run_until(150).status, before, "withdrawn, and no message holds a clock");
    assert!(!differs_only_in_messages(&before, &gate.run_until(200).status));
}

#[test]
fn the_verdict_and_the_history_carry_the_cause() {
    let mut gate = Simulator::new(&[json!({"budget": "1s", "onFailure": "Stop"})], &[]);
    gate.cause = Some(missing_secret());
    assert!(gate.run_until(1).status.condition("Stalled").unwrap().message.ends_with("Secret tls does not exist"));
    gate.edit(|spec| spec.revision = Some("2".into()));
    assert_eq!((&gate.status.cause, &gate.status.history[0].cause), (&None, &Some(missing_secret())));
}
