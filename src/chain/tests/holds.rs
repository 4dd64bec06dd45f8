//! The hold on containers that have shown nothing, and restarts inside `stableFor`.

use serde_json::json;

use super::simulator::{Is, READY, Simulator};
use crate::{
    api::LinkPhase::{Failed, Passed},
    chain::Observation,
    evaluate::LinkState,
};

fn held(budget: &str, timeline: &[(i64, Is)]) -> Simulator {
    Simulator::new(&[json!({"budget": budget, "onFailure": "Stop"})], &[timeline])
}

#[test]
fn a_link_passes_when_the_containers_that_it_first_held_on_have_stayed_up() {
    for (timeline, passes_at) in [
        (&[(10, Is::Held(16, 0))][..], 16),
        (&[(10, Is::Held(16, 0)), (12, READY)], 12),
        (&[(10, Is::Held(16, 0)), (12, Is::Held(18, 0)), (15, Is::Held(21, 0))], 16),
        (&[(10, Is::Held(16, 0)), (12, Is::Waiting), (14, Is::Held(20, 0))], 16),
        (&[(10, Is::Held(16, 0)), (12, Is::Held(20, 1))], 20),
        (&[(10, Is::Held(16, 0)), (12, Is::Waiting), (40, Is::Held(48, 1))], 48),
        (&[(10, Is::Held(9999, 0))], 70),
    ] {
        assert_eq!(held("100s", timeline).run_until(999).link(0), (Passed, Some(0), Some(passes_at)), "{timeline:?}");
    }
}

#[test]
fn the_hold_may_end_past_the_deadline_but_a_crash_gets_no_second_chance() {
    let mut gate = held("2s", &[(1, Is::Held(7, 0))]);
    assert_eq!(gate.run_until(5).status.links[0].message, "is ready, but it is young");
    assert_eq!((gate.run_until(999).link(0), gate.verdict().1), ((Passed, Some(0), Some(7)), "Passed"));
    assert_eq!(held("2s", &[(2, Is::Held(8, 0))]).run_until(999).link(0), (Passed, Some(0), Some(8)));

    let looping = [(1, Is::Held(7, 0)), (3, Is::Waiting), (4, Is::Held(12, 1))];
    assert_eq!(held("2s", &looping).run_until(999).link(0), (Failed, Some(0), Some(7)));
    assert_eq!(held("2s", &[(3, Is::Held(9, 0))]).run_until(999).link(0), (Failed, Some(0), Some(2)));
}

#[test]
fn a_precondition_waits_out_a_hold_only_while_it_is_ready() {
    assert_eq!(held("0s", &[(0, Is::Held(2, 0))]).run_until(999).link(0), (Passed, Some(0), Some(2)));
    let withdrawn = [(0, Is::Held(2, 0)), (1, Is::Waiting), (8, READY)];
    assert_eq!(held("0s", &withdrawn).run_until(999).link(0), (Failed, Some(0), Some(1)));
}

#[test]
fn a_restart_of_the_operator_neither_skips_the_hold_nor_fails_it() {
    let mut gate = held("2s", &[(1, Is::Held(7, 0))]);
    assert_eq!(gate.run_until(3).restart(1).run_until(999).link(0), (Passed, Some(0), Some(7)));
}

#[test]
fn a_link_that_fails_for_want_of_stability_names_the_last_break() {
    for (timeline, last_break) in [
        (&[(10, Is::Held(0, 0)), (30, Is::Held(0, 1))][..], "it restarted"),
        (&[(10, READY), (29, Is::Degraded), (30, READY)], "Pod/p0: Degraded"),
        (&[(10, READY), (30, Is::Ready(2))], "an object was added or replaced"),
    ] {
        let mut gate = Simulator::new(&[json!({"budget": "50s", "stableFor": "30s"})], &[timeline]);
        assert_eq!(gate.run_until(55).link(0), (Failed, Some(0), Some(50)));
        let message = &gate.status.links[0].message;
        assert!(message.contains(&format!("for 30s since its last break ({last_break})")), "{message}");
    }
}

#[test]
fn a_watch_that_has_yet_to_show_the_container_does_not_skip_the_hold() {
    let mut gate = held("100s", &[(10, Is::Held(16, 0))]);
    gate.run_until(9).now = 10;
    let stale = Observation::Change(LinkState { hold: None, ..gate.link_state(0) });
    gate.feed(Some((gate.step.attempt.unwrap(), stale)));
    assert_eq!(gate.settle().run_until(999).link(0), (Passed, Some(0), Some(16)));
}
