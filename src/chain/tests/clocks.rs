//! Members' clocks, through the whole chain.

use std::{collections::BTreeSet, sync::Arc};

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::simulator::{Is, READY, Simulator, at};
use crate::{
    api::{self, Cause, CauseReason, EventReason, LinkPhase, ObjectRef, Phase, Target, limits},
    chain::Priority,
    evaluate::{Collection, Member, MemberGraph, Progress, TargetMembers, TargetState, UnreadyObject, link_members},
    health::{Verdict, Why},
    projects::order::{MemberId, Order},
};

const NEVER: i64 = 1_000_000;
const BUDGET: i64 = 60;

/// A member, named by its position.
#[derive(Clone, Debug, Default)]
struct Played {
    depends_on: Vec<usize>,
    /// Its members, each with its wave.
    applies: Vec<(usize, i64)>,
    appears: i64,
    /// It is an install's member, so it is known to be missing before it appears.
    is_expected: bool,
    /// The seconds at which it turns ready, unready, ready and so on.
    flips: Vec<i64>,
    budget: Option<i64>,
    /// Until then it says that it waits for something that is no member.
    is_blocked_until: i64,
}

fn ready_at(second: i64, depends_on: &[usize]) -> Played {
    Played { flips: vec![second], depends_on: depends_on.to_vec(), ..Played::default() }
}

fn reference(index: usize) -> ObjectRef {
    ObjectRef::new("example.com/v1", "Release", "ns", &format!("r{index}"))
}

impl Played {
    fn is_ready(&self, second: i64) -> bool {
        self.flips.iter().filter(|flip| **flip <= second).count() % 2 == 1
    }

    fn member(&self, index: usize, second: i64) -> Option<Member> {
        let named =
            |why| UnreadyObject::named(("example.com/v1", "Release"), Some("ns"), &format!("r{index}"), why, "");
        if second < self.appears {
            return self.is_expected.then(|| Member::new(named(Why::Missing), None));
        }
        let outside = (self.is_blocked_until > 0).then(|| ObjectRef { kind: "Other".into(), ..reference(0) });
        let order = Order {
            depends_on: self
                .depends_on
                .iter()
                .map(|it| reference(*it))
                .chain(outside)
                .map(|it| (MemberId::of(&it), it))
                .collect(),
            is_blocked: second < self.is_blocked_until,
            applied: self.applies.iter().map(|(member, wave)| (MemberId::of(&reference(*member)), *wave)).collect(),
            budget: self.budget.map(SignedDuration::from_secs),
        };
        let (why, verdict) =
            if self.is_ready(second) { (Why::Ready, Verdict::Ready) } else { (Why::Unhealthy, Verdict::Progressing) };
        Some(Member::new(UnreadyObject { verdict, ..named(why) }, Some(Arc::new(order))))
    }
}

fn graph(target: &Target, played: &[Played], second: i64) -> (Is, MemberGraph) {
    let members: Vec<_> = played.iter().enumerate().filter_map(|(index, it)| it.member(index, second)).collect();
    let ready = played.iter().filter(|it| it.is_ready(second)).count();
    let is_ready = ready >= target.quorum().of(played.len());
    let collection = Collection { api_version: "example.com/v1".into(), kind: "Release".into(), namespace: None };
    let state = TargetState {
        progress: Progress { existing: members.len(), ready, advances: 0 },
        collection: Some(Arc::new(collection)),
        ..TargetState::new(if is_ready { Why::Ready } else { Why::WrongCount }, "")
    };
    let seen = vec![TargetMembers { members, is_partial: false }];
    (if is_ready { READY } else { Is::Waiting }, link_members(std::slice::from_ref(target), &[state], seen))
}

fn gate_with(played: &[Played], more_target: &Value) -> Simulator {
    let mut target = json!({"apiVersion": "example.com/v1", "kind": "Release", "all": true, "minCount": played.len()});
    target.as_object_mut().unwrap().extend(more_target.as_object().cloned().unwrap_or_default());
    let link = json!({"memberBudget": format!("{BUDGET}s"), "waitFor": [target]});
    let target: Target = serde_json::from_value(target).unwrap();
    let changes = played.iter().flat_map(|it| it.flips.iter().copied().chain([it.appears, it.is_blocked_until]));
    let seconds: BTreeSet<_> = changes.chain([0]).filter(|second| *second < NEVER).collect();
    let (timeline, members): (Vec<_>, Vec<_>) = seconds
        .into_iter()
        .map(|second| {
            let (state, graph) = graph(&target, played, second);
            ((second, state), (second, Arc::new(graph)))
        })
        .unzip();
    let mut gate = Simulator::unread(&[link], &[&timeline]);
    gate.members = members;
    gate.settle();
    gate
}

fn gate(played: &[Played]) -> Simulator {
    gate_with(played, &Value::Null)
}

/// The member that failed the link, and when.
fn failure(gate: &Simulator) -> Option<(String, i64)> {
    let failed_at = *gate.times_of(EventReason::LinkFailed).first()?;
    Some((gate.status.links[0].overdue_member.as_ref().unwrap().object.clone(), failed_at))
}

fn failure_of(played: &[Played]) -> Option<(String, i64)> {
    failure(gate(played).run_until(2000))
}

fn release(index: usize, second: i64) -> (String, i64) {
    (format!("Release/r{index}"), second)
}

/// `(member, start, end)`.
fn critical_path(gate: &Simulator) -> Vec<(String, i64, i64)> {
    let second = |time: &Option<MicroTime>| at(0).duration_until(time.as_ref().unwrap().0).as_secs();
    gate.status.links[0]
        .critical_path
        .iter()
        .map(|it| (it.object.clone(), second(&it.started_at), second(&it.finished_at)))
        .collect()
}

#[test]
fn a_chain_takes_several_budgets_and_its_critical_path_leaves_out_what_was_beside_it() {
    let mut gate =
        gate(&[ready_at(50, &[]), ready_at(20, &[]), ready_at(100, &[0, 1]), ready_at(150, &[2]), ready_at(70, &[1])]);
    assert_eq!(gate.status.current_link_budget.as_deref(), Some("24h"));
    let members = gate.run_until(30).status.members.clone().unwrap();
    let rows: Vec<_> = members.active.iter().map(|it| (it.object.as_str(), it.blocks)).collect();
    assert_eq!((rows, members.waiting), (vec![("Release/r0", 2), ("Release/r4", 0)], 2));

    assert_eq!(gate.run_until(1000).verdict(), (Phase::Passed, "Passed"));
    let step = |index: usize, start, end| (format!("Release/r{index}"), start, end);
    assert_eq!(critical_path(&gate), [step(0, 0, 50), step(2, 50, 100), step(3, 100, 150)]);
    assert_eq!(gate.status.members, None);
}

#[test]
fn the_first_to_run_out_is_named_and_a_late_recovery_says_so() {
    let mut gate = gate(&[ready_at(50, &[]), ready_at(200, &[0]), ready_at(210, &[1])]);
    assert_eq!(failure(gate.run_until(150)), Some(release(1, 110)));
    assert_eq!(gate.verdict(), (Phase::Failed, "BudgetExceeded"));
    let message = &gate.status.condition("Ready").unwrap().message;
    assert!(message.contains("failed after 1m50s: Release/r1 exceeded its 1m budget; "), "{message}");
    assert_eq!(critical_path(&gate), [("Release/r0".into(), 0, 50), ("Release/r1".into(), 50, 110)]);
    assert_eq!(gate.run_until(300).verdict(), (Phase::Passed, "PassedWithWarnings"));
}

#[test]
fn an_annotation_replaces_the_budget_either_way() {
    assert_eq!(failure_of(&[Played { budget: Some(300), ..ready_at(250, &[]) }, ready_at(300, &[0])]), None);
    assert_eq!(failure_of(&[Played { budget: Some(10), ..ready_at(20, &[]) }]), Some(release(0, 10)));
}

#[test]
fn a_missing_member_has_a_clock_only_while_no_other_runs() {
    let missing = |appears, ready, depends_on| Played { appears, is_expected: true, ..ready_at(ready, depends_on) };
    assert_eq!(failure_of(&[ready_at(55, &[]), missing(110, 165, &[0]), missing(220, 275, &[1])]), None);
    assert_eq!(failure_of(&[ready_at(55, &[]), missing(NEVER, NEVER, &[0])]), Some(release(1, 115)));
    // A set knows only that it is too small, unless a member names what is missing.
    let unknown = Played { appears: NEVER, ..ready_at(NEVER, &[]) };
    assert_eq!(failure_of(&[ready_at(55, &[]), unknown.clone()]), Some(("Release[all]".into(), 115)));
    assert_eq!(failure_of(&[ready_at(55, &[]), unknown, ready_at(NEVER, &[1])]), Some(release(1, 115)));
}

#[test]
fn a_circle_runs_out_while_others_are_still_at_work() {
    let mut played = vec![ready_at(NEVER, &[1]), ready_at(NEVER, &[0]), ready_at(NEVER, &[1])];
    played.extend([ready_at(50, &[]), ready_at(100, &[3])]);
    assert_eq!(failure_of(&played), Some(release(0, 60)));
    assert_eq!(failure_of(&[ready_at(NEVER, &[0])]), Some(release(0, 60)));
}

#[test]
fn an_applier_waits_for_its_members_and_they_for_earlier_waves_and_for_its_dependencies() {
    let applier = |ready, depends_on| Played { applies: vec![(2, -1), (3, 0), (4, 5)], ..ready_at(ready, depends_on) };
    let played = |last, own| {
        [ready_at(50, &[]), applier(own, &[0]), ready_at(100, &[]), ready_at(150, &[]), ready_at(last, &[])]
    };
    let mut healthy = gate(&played(200, 210));
    assert_eq!(healthy.run_until(1000).verdict(), (Phase::Passed, "Passed"));
    let path: Vec<_> = critical_path(&healthy).into_iter().map(|(member, ..)| member).collect();
    assert_eq!(path, [0, 2, 3, 4, 1].map(|index| format!("Release/r{index}")));
    assert_eq!(failure_of(&played(NEVER, NEVER)), Some(release(4, 210)));
    assert_eq!(failure_of(&played(200, NEVER)), Some(release(1, 260)));
}

#[test]
fn an_applier_does_not_wait_for_a_member_that_depends_on_it() {
    let applier = |ready| Played { applies: vec![(2, 0)], ..ready_at(ready, &[]) };
    assert_eq!(failure_of(&[ready_at(160, &[2]), applier(50), ready_at(105, &[1])]), None);
    assert_eq!(failure_of(&[ready_at(NEVER, &[2]), applier(NEVER), ready_at(NEVER, &[1])]), Some(release(1, 60)));
}

#[test]
fn an_appliers_annotation_is_its_members_budget_too() {
    let applier = Played { applies: vec![(1, 0)], budget: Some(300), ..ready_at(260, &[]) };
    assert_eq!(failure_of(&[applier, ready_at(250, &[])]), None);
}

#[test]
fn a_set_may_grow_for_as_long_as_each_member_comes_within_a_budget() {
    let played: Vec<_> = (1..6).map(|number| Played { appears: 50 * number, ..ready_at(50 * number, &[]) }).collect();
    assert_eq!(failure_of(&played), None);
}

#[test]
fn a_dependency_that_flaps_gives_a_stuck_member_one_new_budget() {
    let flips = [0].into_iter().chain((1..40).flat_map(|round| [50 * round, 50 * round + 1])).collect();
    assert_eq!(failure_of(&[Played { flips, ..Played::default() }, ready_at(NEVER, &[0])]), Some(release(1, 112)));
}

#[test]
fn a_member_that_waits_for_something_outside_is_on_its_clock_while_that_has_a_cause() {
    let fails_at = |reason, fixed_at| {
        let mut gate = gate(&[Played { is_blocked_until: 500, ..ready_at(510, &[]) }]);
        gate.run_until(100).cause = Some(Cause::new(reason, "Other/r0".into(), String::new()));
        gate.clue(Priority::Prompt).run_until(fixed_at).cause = None;
        failure(gate.clue(Priority::Prompt).run_until(1000)).map(|(_, second)| second)
    };
    assert_eq!(fails_at(CauseReason::DependencyNotReady, 400), Some(160));
    assert_eq!(fails_at(CauseReason::DependencyNotReady, 150), None);
    assert_eq!(fails_at(CauseReason::Forbidden, 400), None);
}

#[test]
fn an_object_that_one_target_can_spare_and_another_names_has_a_deadline() {
    let member = |target| Member { target, ..ready_at(NEVER, &[]).member(0, 0).unwrap() };
    let graph = MemberGraph::new(vec![member(0), member(1)], vec![usize::MAX, 0], false);
    assert_eq!(graph.members().iter().map(|it| graph.spare(it.target)).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_member_has_no_clock_while_it_waits_for_what_is_no_member() {
    assert_eq!(failure_of(&[Played { is_blocked_until: 500, ..ready_at(550, &[]) }, ready_at(600, &[0])]), None);
    assert_eq!(failure_of(&[Played { is_blocked_until: 500, ..ready_at(NEVER, &[]) }]), Some(release(0, 560)));
}

#[test]
fn a_member_that_breaks_gets_one_new_budget_and_cannot_flap_for_ever() {
    let slow = Played { budget: Some(1500), ..ready_at(1400, &[]) };
    assert_eq!(failure_of(&[Played { flips: vec![55, 100, 155], ..Played::default() }, slow.clone()]), None);
    // Ready for one second in every 21.
    let flips = (1..60).flat_map(|round| [21 * round - 1, 21 * round]).collect();
    assert_eq!(failure_of(&[Played { flips, ..Played::default() }, slow]), Some(release(0, 84)));
}

#[test]
fn a_set_fails_only_once_more_have_run_out_than_it_can_spare() {
    let late = |appears, ready| Played { appears, is_expected: true, ..ready_at(ready, &[]) };
    let with = |played: &[Played]| failure(gate_with(played, &json!({"minReady": 2})).run_until(2000));
    assert_eq!(with(&[ready_at(NEVER, &[]), ready_at(50, &[]), ready_at(100, &[1])]), None);
    assert_eq!(with(&[ready_at(NEVER, &[]), ready_at(50, &[]), ready_at(NEVER, &[1])]), Some(release(2, 110)));
    assert_eq!(with(&[ready_at(NEVER, &[2]), ready_at(NEVER, &[2]), ready_at(NEVER, &[])]), Some(release(2, 60)));
    assert_eq!(with(&[ready_at(NEVER, &[]), ready_at(5, &[]), late(NEVER, NEVER)]), Some(release(2, 120)));
}

#[test]
fn the_links_own_budget_is_the_outer_bound_and_a_raised_member_budget_reopens_it() {
    let played = [ready_at(50, &[]), ready_at(100, &[0]), ready_at(300, &[1])];
    let mut bounded = gate(&played);
    bounded.edit(|spec| spec.budget = Some("80s".into())).run_until(90);
    assert_eq!(
        (bounded.link(0), &bounded.status.links[0].overdue_member),
        ((LinkPhase::Failed, Some(0), Some(80)), &None)
    );

    let mut gate = gate(&played);
    gate.run_until(170).edit(|spec| spec.links[0].budget = Some("48h".into()));
    assert_eq!(gate.link(0).0, LinkPhase::Failed);
    gate.edit(|spec| spec.links[0].member_budget = Some("5m".into()));
    assert_eq!(gate.link(0).0, LinkPhase::Waiting);
    assert_eq!(gate.run_until(400).verdict(), (Phase::Passed, "Passed"));
}

#[test]
fn a_retry_gives_fresh_clocks() {
    let mut gate = gate(&[ready_at(NEVER, &[])]);
    gate.run_until(100).retry("1").run_until(1000);
    assert_eq!(gate.times_of(EventReason::LinkFailed), [60, 160]);
}

#[test]
fn the_status_of_the_largest_install_stays_within_its_limit() {
    let played: Vec<_> =
        (0..limits::INSTALL_MEMBERS).map(|index| ready_at(if index % 2 == 0 { 10 } else { NEVER }, &[])).collect();
    let mut gate = gate(&played);
    let status = &gate.run_until(30).restart(5).status;
    assert!(serde_json::to_vec(status).unwrap().len() < limits::STATUS_BYTES / 2);
    assert_eq!(status.members.as_ref().unwrap().more_active, 2500 - 16);
    assert_eq!(failure(gate.run_until(100)).unwrap().1, 60);
}

#[test]
fn a_member_budget_is_more_than_zero_and_no_precondition_has_one() {
    let problem = |link: Value| {
        let mut spec = super::simulator::spec(&[json!({})]);
        let fields: api::Link = serde_json::from_value(link).unwrap();
        spec.links[0] = api::Link { name: "l0".into(), wait_for: spec.links[0].wait_for.clone(), ..fields };
        api::validate(&spec, "ns", "gate").pop().map(|problem| problem.message).unwrap_or_default()
    };
    assert!(problem(json!({"memberBudget": "0s"})).contains("more than 0s"));
    assert!(problem(json!({"memberBudget": "1m", "budget": "0s"})).contains("precondition"));
    assert!(problem(json!({"failOnCause": "1m", "budget": "0s"})).contains("precondition"));
    assert_eq!(problem(json!({"memberBudget": "1m", "stableFor": "1h"})), "");
}

/// Each member takes less than its budget from when it exists and its dependencies are ready. Some are created only
/// after those are, and some of these are known to be missing until then. Also gives when each one's turn came.
fn healthy() -> impl Strategy<Value = (Vec<Played>, Vec<i64>)> {
    let member = (
        any::<[prop::sample::Index; 3]>(),
        0..4_usize,
        0..100_i64,
        prop::option::of(0..BUDGET),
        any::<bool>(),
        prop::option::weighted(0.2, 5..200_i64),
    );
    prop::collection::vec(member, 1..25).prop_map(|members| {
        let (mut played, mut turns) = (Vec::<Played>::new(), Vec::new());
        for (picks, count, share, delay, is_expected, budget) in members {
            let earlier = played.len();
            let depends_on: BTreeSet<_> = picks.iter().take(count.min(earlier)).map(|it| it.index(earlier)).collect();
            let free = depends_on.iter().map(|it| played[*it].flips[0]).max().unwrap_or(0);
            let appears = delay.map_or(0, |delay| free + delay);
            let turn = free.max(appears);
            let flips = vec![turn + share * budget.unwrap_or(BUDGET) / 100];
            played.push(Played {
                depends_on: depends_on.into_iter().collect(),
                appears,
                is_expected,
                flips,
                budget,
                ..Played::default()
            });
            turns.push(turn);
        }
        (played, turns)
    })
}

fn restarts() -> impl Strategy<Value = BTreeSet<i64>> {
    prop::collection::btree_set(1..600_i64, 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_member_fails_that_was_ready_within_its_budget_of_its_dependencies(
        (mut played, _) in healthy(), restarts in restarts(), downtime in 0..100_i64,
    ) {
        // Some members are applied by one that they depend on.
        for index in (0..played.len()).step_by(3) {
            if let Some(applier) = played[index].depends_on.first().copied().filter(|it| played[*it].budget.is_none()) {
                played[applier].applies.push((index, 0));
            }
        }
        let mut gate = gate(&played);
        for second in restarts {
            gate.run_until(second).restart(downtime);
        }
        prop_assert_eq!(failure(gate.run_until(10_000)), None);
        prop_assert_eq!(gate.verdict(), (Phase::Passed, "Passed"));
    }

    #[test]
    fn a_stuck_member_is_named_when_its_own_budget_ends_whatever_restarts(
        (mut played, turns) in healthy(), pick in any::<prop::sample::Index>(), restarts in restarts(),
    ) {
        let stuck = pick.index(played.len());
        played[stuck].flips = vec![NEVER];
        for index in stuck + 1..played.len() {
            if played[index].depends_on.iter().any(|it| played[*it].flips == [NEVER]) {
                let appears = if played[index].appears > 0 { NEVER } else { 0 };
                (played[index].flips, played[index].appears) = (vec![NEVER], appears);
            }
        }
        let mut gate = gate(&played);
        for second in restarts {
            gate.run_until(second).restart(0);
        }
        let end = turns[stuck] + played[stuck].budget.unwrap_or(BUDGET);
        prop_assert_eq!(failure(gate.run_until(10_000)), Some(release(stuck, end)));
    }

    #[test]
    fn the_critical_path_is_a_chain_of_dependencies_that_ends_with_the_link((mut played, _) in healthy()) {
        for member in &mut played {
            member.flips[0] += 1;
        }
        let mut gate = gate(&played);
        let end = gate.run_until(10_000).link(0).2;
        let path = critical_path(&gate);
        prop_assert_eq!(path.last().map(|(_, _, end)| *end), end);
        for pair in path.windows(2) {
            let [before, after] = [0, 1].map(|it| pair[it].0.trim_start_matches("Release/r").parse::<usize>().unwrap());
            prop_assert!(played[after].depends_on.contains(&before) && pair[0].2 <= pair[1].1, "{path:?}");
        }
    }

    /// With circles, appliers that list each other, and members that never appear.
    #[test]
    fn a_link_that_is_never_ready_always_runs_out(
        members in prop::collection::vec((prop::collection::vec(0..8_usize, 0..3), prop::collection::vec((0..8_usize, 0..3_i64), 0..3), 0..3_u8), 8),
    ) {
        let played = members.into_iter().map(|(depends_on, applies, state)| {
            let appears = if state == 0 { NEVER } else { 0 };
            Played { applies, appears, is_expected: true, ..ready_at(NEVER, &depends_on) }
        });
        let failed_at = failure_of(&played.collect::<Vec<_>>()).map(|(_, second)| second);
        prop_assert_eq!(failed_at, Some(BUDGET));
    }
}
