//! What holds for any chain, timeline and restarts.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::simulator::{Is, READY, Simulator, at};
use crate::api::{EventReason, FailureReason, LinkPhase, Phase};

const END: i64 = 1200;

#[derive(Clone, Debug)]
struct Link {
    budget: i64,
    stable_for: i64,
    fail_after: i64,
    on_failure: &'static str,
    timeline: Vec<(i64, Is)>,
}

impl Link {
    fn fields(&self) -> Value {
        let seconds = |count: i64| format!("{count}s");
        json!({"budget": seconds(self.budget), "stableFor": seconds(self.stable_for), "failAfter": seconds(self.fail_after), "onFailure": self.on_failure})
    }
}

fn link() -> impl Strategy<Value = Link> {
    let states = [
        READY,
        READY,
        READY,
        Is::Ready(2),
        Is::Waiting,
        Is::Degraded,
        Is::Failed,
        Is::Forbidden,
        Is::Erroring,
        Is::Unreachable,
    ];
    let timeline = prop::collection::btree_map(0..400_i64, prop::sample::select(states.to_vec()), 0..12);
    let on_failure = prop::sample::select(vec!["Recover", "Stop", "Continue"]);
    (1..120_i64, prop_oneof![Just(0), 0..40_i64], 0..40_i64, on_failure, timeline).prop_map(
        |(budget, stable_for, fail_after, on_failure, timeline)| Link {
            budget,
            stable_for: stable_for.min(budget - 1),
            fail_after,
            on_failure,
            timeline: timeline.into_iter().collect(),
        },
    )
}

fn start(links: &[Link]) -> Simulator {
    let timelines: Vec<_> = links.iter().map(|link| link.timeline.as_slice()).collect();
    Simulator::new(&links.iter().map(Link::fields).collect::<Vec<_>>(), &timelines)
}

/// What must be true of every status that could be written.
fn check(gate: &Simulator, links: &[Link], unwatched: &[(i64, i64)]) {
    let mut previous_end = Some(0);
    for (index, link) in links.iter().enumerate() {
        let ((phase, started, finished), status) = (gate.link(index), &gate.status.links[index]);
        assert_eq!(started, previous_end, "link {index} starts when the one before it completes");
        assert_eq!(
            status.deadline.as_ref().map(|time| time.0),
            started.map(|start| at(start + link.budget)),
            "it has its whole budget"
        );
        match (&phase, started, finished) {
            (LinkPhase::Passed, Some(started), Some(finished)) => {
                let state = gate.state(index, finished);
                assert!(
                    matches!(state, Is::Ready(_)) && gate.reads.contains(&(finished, index, state)),
                    "no pass without a read that held"
                );
                let since = finished - link.stable_for;
                assert!(
                    since >= started && (since..finished).all(|second| gate.state(index, second) == state),
                    "it held throughout"
                );
                assert!(
                    link.stable_for == 0 || !unwatched.iter().any(|(from, to)| *from < finished && *to > since),
                    "and was watched"
                );
            }
            (LinkPhase::Failed, Some(started), Some(finished))
                if status.reason == Some(FailureReason::BudgetExceeded) =>
            {
                assert!(finished >= started + link.budget, "no link fails on its budget early");
            }
            (LinkPhase::Failed, _, Some(finished)) => {
                assert!((finished - link.fail_after..=finished).all(|second| gate.state(index, second) == Is::Failed));
            }
            _ => assert_eq!(finished, None),
        }
        let is_open = phase == LinkPhase::Waiting || (phase == LinkPhase::Failed && link.on_failure == "Recover");
        assert!(!is_open || gate.step.wake.is_some(), "an unfinished link has a wake-up");
        previous_end = finished.filter(|_| phase == LinkPhase::Passed || link.on_failure == "Continue");
    }
    let is_true = |kind| gate.status.condition(kind).is_some_and(|condition| condition.status == "True");
    assert_eq!(
        (gate.status.phase == Some(Phase::Passed), is_true("Ready")),
        (previous_end.is_some(), previous_end.is_some())
    );
    assert!(is_true("Reconciling") != is_true("Finished") && !(is_true("Reconciling") && is_true("Stalled")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(452), cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn every_status_keeps_the_rules(
        links in prop::collection::vec(link(), 1..5),
        restarts in prop::collection::btree_map(0..40_i64, 0..50_i64, 0..5),
    ) {
        let (mut gate, mut unwatched) = (start(&links), Vec::new());
        for tick in 0..END / 10 {
            check(gate.run_until(tick * 10), &links, &unwatched);
            if let Some(&downtime) = restarts.get(&tick) {
                unwatched.push((gate.now, gate.now + downtime));
                check(gate.restart(downtime), &links, &unwatched);
            }
        }
        let is_cut_off = gate.step.attempt.is_some_and(|attempt| gate.state(attempt.link, END) == Is::Unreachable);
        prop_assert!(gate.verdict().0 != Phase::Waiting || is_cut_off, "every wait ends while the server answers");
        prop_assert_eq!(gate.times_of(EventReason::RunStarted), [0]);
    }

    #[test]
    fn what_earlier_links_spent_changes_nothing_for_a_later_one(last in link(), spent in 0..2000_i64) {
        let outcome = |spent: i64| {
            let first = Link { budget: 900, stable_for: 0, fail_after: 0, on_failure: "Recover", timeline: vec![(spent, READY)] };
            let timeline = last.timeline.iter().map(|(second, state)| (second + spent, *state)).collect();
            let (phase, _, finished) = start(&[first, Link { timeline, ..last.clone() }]).run_until(spent + END).link(1);
            (phase, finished.map(|second| second - spent))
        };
        prop_assert_eq!(outcome(spent), outcome(0));
    }

    #[test]
    fn a_link_that_becomes_ready_in_time_never_fails(mut link in link(), slack in 0..120_i64, restart in 0..120_i64, downtime in 0..200_i64) {
        let ready_at = (link.budget - link.stable_for - slack).max(0);
        link.timeline.retain(|(second, state)| *second < ready_at && *state != Is::Failed);
        link.timeline.push((ready_at, READY));
        let mut gate = start(&[link]);
        gate.run_until(restart).restart(downtime).run_until(END);
        prop_assert_eq!((gate.verdict(), gate.times_of(EventReason::LinkFailed)), ((Phase::Passed, "Passed"), vec![]));
    }
}
