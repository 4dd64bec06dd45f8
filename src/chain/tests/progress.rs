//! `noProgressFor`.

use serde_json::json;

use super::simulator::{Is, READY, Simulator};
use crate::api::LinkPhase::{Failed, Passed, Waiting};

fn watched(timeline: &[(i64, Is)]) -> Simulator {
    Simulator::new(&[json!({"budget": "200s", "noProgressFor": "30s", "stableFor": "20s"})], &[timeline])
}

#[test]
fn only_watched_time_in_which_nothing_holds_or_advances_counts() {
    for (timeline, fails_at) in [
        (&[][..], 30),
        (&[(20, Is::Advanced(1)), (45, Is::Advanced(2))], 75),
        (&[(10, Is::Degraded), (20, Is::Waiting)], 30),
        (&[(10, READY), (25, Is::Waiting)], 45),
        (&[(10, Is::Forbidden), (100, Is::Waiting)], 120),
        (&[(10, Is::Unreachable), (100, Is::Waiting)], 130),
    ] {
        assert_eq!(watched(timeline).run_until(999).link(0), (Failed, Some(0), Some(fails_at)), "{timeline:?}");
    }
    assert_eq!(watched(&[]).run_until(20).restart(60).run_until(999).link(0), (Failed, Some(0), Some(110)));
}

#[test]
fn the_failure_says_which_limit_it_was() {
    let mut gate = watched(&[(100, READY)]);
    assert_eq!(gate.run_until(99).verdict().1, "BudgetExceeded");
    let message = &gate.status.condition("Stalled").unwrap().message;
    assert!(message.contains("made no progress for 30s (noProgressFor), after 30s of its 3m20s budget"), "{message}");
    assert!(gate.status.links[0].no_progress);
    assert_eq!((gate.run_until(999).link(0).0, gate.status.links[0].no_progress), (Passed, false));

    let steps: Vec<_> = (1..20_i64).map(|step| (step * 20, Is::Advanced(step.unsigned_abs()))).collect();
    let mut gate = watched(&steps);
    assert_eq!((gate.run_until(999).link(0).2, gate.status.links[0].no_progress), (Some(200), false));
}

#[test]
fn it_is_a_timing_and_only_its_own_raise_reopens_the_link() {
    let mut gate = watched(&[]);
    assert_eq!(gate.run_until(40).edit(|spec| spec.links[0].budget = Some("300s".into())).link(0).0, Failed);
    assert_eq!(gate.edit(|spec| spec.links[0].no_progress_for = Some("60s".into())).link(0).0, Waiting);
    assert_eq!((gate.run_until(999).link(0), gate.status.run), ((Failed, Some(0), Some(60)), 1));
}

#[test]
fn a_limit_finer_than_its_stored_form_is_not_taken_for_a_raise() {
    let mut gate = watched(&[]);
    assert_eq!(
        gate.run_until(40).edit(|spec| spec.links[0].no_progress_for = Some("30.0005s".into())).link(0).0,
        Failed
    );
}
