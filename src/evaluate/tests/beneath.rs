//! Quorums, restarts, progress and relations.

use std::{borrow::Cow, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{listed, state, target};
use crate::{
    api::Target,
    evaluate::{Collection, Members, Reading, Restarts, TargetState, related::Related},
    graph::{Edge, Relation},
    health::{
        Details, Hold, Judgement, Membership, Milestone,
        Verdict::{self, Degraded, Failed, Progressing, Ready},
        Why,
    },
    object::{ObjectKey, RawObject},
};

fn put(members: &mut Members, name: &str, verdict: Verdict, details: Details) {
    let judgement = Judgement { details: Some(Box::new(details)), ..Judgement::new(verdict, "seen") };
    members.insert(ObjectKey::new("web", name), name, "", judgement);
    members.note_progress();
}

fn restarted(instance: u64) -> Details {
    Details { instance, restart: Some("restarted".into()), ..Details::default() }
}

fn hold(second: i64) -> Hold {
    Hold {
        until: Timestamp::constant(second, 0),
        length: SignedDuration::ZERO,
        message: "young".into(),
        follows_crash: false,
        pod: None,
    }
}

fn stand_in(name: &str) -> Edge {
    Edge::named(Relation::StandsFor, ("apps/v1", "Deployment"), "web", name)
}

fn with_relations(related: &Related<'_>, target: &Target, relations: &[Edge]) -> TargetState {
    let reading = reading(target, relations);
    related.state(target, &reading, &reading.state(target)).unwrap()
}

/// Members that hold by themselves, each with this relation.
fn reading(target: &Target, relations: &[Edge]) -> Reading {
    let mut members = Members::new(target.quorum());
    for (name, relation) in ["a", "b", "c"].into_iter().zip(relations) {
        put(&mut members, name, Ready, Details::with_edges([relation.clone()]));
    }
    let collection = Collection { api_version: "v1".into(), kind: "Pod".into(), namespace: Some("web".into()) };
    Reading::Listed { collection: Arc::new(collection), members }
}

#[test]
fn a_failed_member_fails_the_set_only_when_too_few_are_left() {
    assert_eq!(state("all: true, minReady: 2", &[Ready, Failed, Progressing]).verdict, Degraded);
    assert_eq!(state("all: true, minReady: 2", &[Ready, Failed, Failed]).verdict, Failed);
    assert_eq!(state("all: true", &[Ready, Failed, Progressing]).verdict, Failed);
}

#[test]
fn members_that_are_yet_to_come_can_make_up_for_one_that_failed() {
    for (fields, verdicts, expected) in [
        ("minCount: 3, minReady: 2", &[Failed][..], Degraded),
        ("minCount: 3, minReady: 2", &[Failed, Progressing], Degraded),
        ("minCount: 3, minReady: 2", &[Failed, Failed], Failed),
        ("minCount: 3, minReady: 3", &[Failed], Failed),
        ("minCount: 4, minReady: 50%", &[Failed, Failed], Degraded),
        ("minCount: 3", &[Failed], Failed),
        ("minReady: 2", &[Failed], Degraded),
        ("minReady: 2, maxCount: 2", &[Failed], Failed),
    ] {
        assert_eq!(state(&format!("all: true, {fields}"), verdicts).verdict, expected, "{fields} {verdicts:?}");
    }
}

#[test]
fn a_pod_that_goes_while_it_is_held_starts_the_hold_again() {
    let pod = RawObject::from_value(&json!({"metadata": {"namespace": "web", "name": "a"}})).unwrap();
    for (hold, restarts) in [(Some(hold(10)), 1), (None, 0)] {
        let list = || {
            let mut members = Members::default();
            put(&mut members, "a", Ready, Details { hold: hold.clone(), instance: 1, ..Details::default() });
            members
        };
        let (mut deleted, mut replaced, mut relisted) = (list(), list(), Members::default());
        deleted.put(&pod, Membership::Excluded);
        replaced.insert(pod.key.clone(), "other", "", Judgement::new(Ready, ""));
        relisted.continue_from(&list());
        for members in [deleted, replaced, relisted] {
            assert_eq!(listed(&target("all: true"), members).restarts.all, restarts);
        }
    }
}

#[test]
fn members_that_share_a_relation_are_charged_for_it_once() {
    let size = |names: [&str; 3]| {
        let Reading::Listed { mut members, .. } = reading(&target("all: true"), &names.map(stand_in)) else { panic!() };
        let size = members.size();
        for name in ["a", "b", "c"] {
            members.put(
                &RawObject::from_value(&json!({"metadata": {"namespace": "web", "name": name}})).unwrap(),
                Membership::Excluded,
            );
        }
        assert_eq!(members.size(), 0);
        size
    };
    let [one, two, three] = [["x", "x", "x"], ["x", "x", "y"], ["x", "y", "z"]].map(size);
    assert!(one < two && three - two == two - one, "{one} {two} {three}");
}

#[test]
fn a_restart_breaks_the_window_unless_the_member_can_be_spared() {
    for (fields, breaking) in [("all: true", 1), ("all: true, minReady: 2", 1), ("all: true, minReady: 1", 0)] {
        let target = target(fields);
        let list = |instance| {
            let mut members = Members::new(target.quorum());
            put(&mut members, "a", Ready, restarted(instance));
            put(&mut members, "b", Ready, restarted(7));
            members
        };
        let (mut watched, mut relisted) = (list(0), list(1));
        put(&mut watched, "a", Ready, restarted(1));
        relisted.continue_from(&list(0));
        for members in [watched, relisted] {
            let Restarts { all, breaking: seen, last } = listed(&target, members).restarts;
            assert_eq!((all, seen), (1, breaking), "{fields}");
            assert_eq!(last.map(|it| it.to_string()), (breaking > 0).then(|| "Pod/a: restarted".into()));
        }
    }
}

#[test]
fn a_set_is_held_until_enough_of_its_members_count() {
    for (fields, until) in
        [("all: true", Some(30)), ("all: true, minReady: 2", Some(20)), ("all: true, minReady: 1", None)]
    {
        let mut members = Members::new(target(fields).quorum());
        for (name, second) in [("a", None), ("b", Some(30)), ("c", Some(20))] {
            put(&mut members, name, Ready, Details { hold: second.map(hold), ..Details::default() });
        }
        assert_eq!(listed(&target(fields), members).hold.map(|hold| hold.until.as_second()), until, "{fields}");
    }
}

#[test]
fn a_set_whose_pods_have_all_finished_says_so_until_they_are_gone() {
    let pod = RawObject::from_value(&json!({"metadata": {"name": "a"}})).unwrap();
    for (last, why) in
        [(Membership::Finished { has_failed: false }, Why::AllFinished), (Membership::Excluded, Why::Missing)]
    {
        let mut members = Members::default();
        members.put(&pod, Membership::Finished { has_failed: false });
        members.put(&pod, last);
        assert_eq!(listed(&target("all: true"), members).why, why);
    }
}

#[test]
fn only_a_total_that_is_higher_than_ever_is_an_advance() {
    let at = |amount| Details { milestones: vec![Milestone { measure: 1, amount }], ..Details::default() };
    let mut members = Members::default();
    let advances = [("a", 2), ("a", 1), ("a", 2), ("b", 1), ("a", 0), ("c", 2)].map(|(name, amount)| {
        put(&mut members, name, Progressing, at(amount));
        members.advances()
    });
    assert_eq!(advances, [1, 1, 1, 2, 2, 2]);

    for (amount, advances) in [(3, 2), (4, 3)] {
        let mut relisted = Members::default();
        put(&mut relisted, "a", Progressing, at(amount));
        relisted.continue_from(&members);
        relisted.note_progress();
        assert_eq!(relisted.advances(), advances);
    }
}

#[test]
fn an_object_holds_only_with_its_relations_or_if_it_may_not_see_them() {
    let endpoints =
        crate::projects::kubernetes::endpoints(&json!({"metadata": {"namespace": "web", "name": "a"}}), None);
    let controller =
        Edge::named(Relation::ControlledBy { revision: "1".into() }, ("apps/v1", "ReplicaSet"), "web", "a");
    for (relation, related_why, why, says) in [
        (stand_in("a"), Some(Why::Ready), Why::Ready, "ready"),
        (stand_in("a"), None, Why::Unreadable, "Deployment/a: not read yet"),
        (stand_in("a"), Some(Why::Missing), Why::Missing, "Deployment/a: seen"),
        (stand_in("a"), Some(Why::Unreachable), Why::Unreachable, "Deployment/a: seen"),
        (stand_in("a"), Some(Why::Forbidden), Why::Forbidden, "Deployment/a: seen"),
        (
            controller,
            Some(Why::Forbidden),
            Why::Ready,
            "the revisions of its pods were not checked, as the gate may not list ReplicaSets in namespace web",
        ),
        (endpoints.clone(), Some(Why::Missing), Why::NoEndpoint, "has no ready endpoint"),
        (endpoints, Some(Why::Forbidden), Why::Forbidden, "its EndpointSlices: seen"),
    ] {
        let (target, mut related) = (target("name: a"), Related::default());
        if let Some(why) = related_why {
            related.set(&relation, Cow::Owned(TargetState::new(why, "seen")));
        }
        let state = with_relations(&related, &target, std::slice::from_ref(&relation));
        let said = state.warnings.first().map_or(state.message, |warning| warning.message.clone());
        assert_eq!((state.why, said.as_str()), (why, says));
    }
}

#[test]
fn the_quorum_counts_only_members_whose_relations_hold() {
    let relations = ["a", "b", "c"].map(stand_in);
    let ready = |second| TargetState { hold: Some(Box::new(hold(second))), ..TargetState::new(Why::Ready, "") };
    for (min_ready, until, breaking) in [(1, Some(10), 0), (2, Some(20), 1), (3, None, 1)] {
        let (target, mut related) = (target(&format!("all: true, minReady: {min_ready}")), Related::default());
        let restarted = TargetState { restarts: Restarts { all: 1, breaking: 1, last: None }, ..ready(10) };
        for (edge, state) in relations.iter().zip([restarted, ready(20), TargetState::new(Why::Missing, "seen")]) {
            related.set(edge, Cow::Owned(state));
        }
        let state = with_relations(&related, &target, &relations);
        assert_eq!((state.is_ready(), state.restarts.breaking), (until.is_some(), breaking), "{min_ready}");
        assert_eq!(state.hold.map(|hold| hold.until.as_second()), until);
    }
}
