//! `stableFor` and `failAfter`.

use serde_json::json;

use super::simulator::{Is, READY, Simulator};
use crate::api::{
    LinkPhase::{Failed, Passed},
    Phase,
};

fn stable(timeline: &[(i64, Is)]) -> Simulator {
    Simulator::new(&[json!({"budget": "100s", "stableFor": "30s", "onFailure": "Stop"})], &[timeline])
}

#[test]
fn a_contrary_event_or_a_new_uid_starts_the_window_again() {
    for (timeline, passes_at) in [
        (&[(10, READY)][..], 40),
        (&[(10, READY), (39, Is::Waiting), (40, READY)], 70),
        (&[(10, READY), (25, Is::Ready(2))], 55),
        (&[(70, READY)], 100),
    ] {
        assert_eq!(stable(timeline).run_until(999).link(0), (Passed, Some(0), Some(passes_at)), "{timeline:?}");
    }
}

#[test]
fn a_window_that_began_too_late_does_not_outlive_the_deadline() {
    let mut gate = stable(&[(71, READY)]);
    assert_eq!(gate.run_until(999).link(0), (Failed, Some(0), Some(100)));
    assert_eq!(gate.status.links[0].message, "is ready, but has not yet stayed ready for 30s: Pod/p0: Ready(1)");
}

#[test]
fn the_time_until_the_first_read_is_not_charged_to_the_window() {
    let mut gate = Simulator::unread(&[json!({"budget": "100s", "stableFor": "99s"})], &[&[(0, READY)]]);
    gate.feed(None);
    gate.now = 5;
    assert_eq!(gate.settle().run_until(999).link(0), (Passed, Some(0), Some(104)));
    assert_eq!(gate.verdict(), (Phase::Passed, "Passed"));
}

#[test]
fn only_watched_time_counts() {
    assert_eq!(stable(&[(0, READY)]).run_until(20).restart(15).run_until(999).link(0), (Passed, Some(0), Some(65)));
    assert_eq!(stable(&[(0, READY)]).run_until(20).relist().run_until(999).link(0), (Passed, Some(0), Some(50)));
}

#[test]
fn a_window_that_the_operator_broke_may_finish_past_the_deadline() {
    let mut gate = stable(&[(60, READY)]);
    assert_eq!(gate.run_until(80).restart(5).run_until(999).link(0), (Passed, Some(0), Some(115)));
    assert_eq!(gate.verdict(), (Phase::Passed, "Passed"));

    let mut gate = stable(&[(60, READY)]);
    assert_eq!(
        gate.run_until(80).relist().run_until(105).restart(1).run_until(999).link(0),
        (Passed, Some(0), Some(136))
    );

    let mut gate = stable(&[(60, READY), (104, Is::Waiting), (105, READY)]);
    assert_eq!(gate.run_until(80).relist().run_until(999).link(0), (Failed, Some(0), Some(104)));

    let mut gate = stable(&[(60, READY), (85, Is::Waiting), (86, READY)]);
    assert_eq!(
        gate.run_until(80).relist().run_until(999).link(0),
        (Failed, Some(0), Some(100)),
        "the target broke this one"
    );
}

#[test]
fn interruptions_keep_a_link_waiting_for_ten_minutes_past_its_deadline_and_no_longer() {
    let mut gate = stable(&[(0, READY)]);
    for second in (20..=700).step_by(20) {
        gate.run_until(second).restart(0);
    }
    assert_eq!(gate.link(0), (Failed, Some(0), Some(700)));
}

#[test]
fn an_outage_of_any_length_is_not_held_against_a_target() {
    for back_at in [90, 100, 101, 5000] {
        let mut gate = stable(&[(0, READY), (20, Is::Unreachable), (back_at, READY)]);
        let link = gate.run_until(back_at + 2).relist().run_until(9999).link(0);
        assert_eq!(link, (Passed, Some(0), Some(back_at + 32)));
    }
}

#[test]
fn a_failed_target_ends_the_link_only_once_it_has_stayed_failed() {
    let failing = |timeline: &[(i64, Is)]| Simulator::new(&[json!({})], &[timeline]);
    let mut gate = failing(&[(10, Is::Failed)]);
    assert_eq!((gate.run_until(99).link(0), gate.verdict().1), ((Failed, Some(0), Some(40)), "TargetFailed"));
    assert_eq!(
        failing(&[(0, Is::Failed), (29, Is::Waiting), (90, READY)]).run_until(99).verdict(),
        (Phase::Passed, "Passed")
    );
    assert_eq!(
        failing(&[(0, Is::Failed)]).run_until(20).restart(20).run_until(99).link(0),
        (Failed, Some(0), Some(70))
    );
    assert_eq!(failing(&[(0, Is::Degraded)]).run_until(999).link(0), (Failed, Some(0), Some(300)));

    let mut at_once = Simulator::new(&[json!({"failAfter": "0s"})], &[&[(10, Is::Failed), (20, READY)]]);
    assert_eq!(at_once.run_until(15).link(0), (Failed, Some(0), Some(10)));
    assert_eq!(at_once.run_until(99).verdict(), (Phase::Passed, "Passed"), "it recovered within its budget");
}
