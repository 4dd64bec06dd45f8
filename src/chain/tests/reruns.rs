//! New versions: the runs that they start, and the results that wait for them.

use serde_json::{Value, json};

use super::simulator::{Is, READY, Simulator};
use crate::{
    api::{EventReason, FailureReason, LinkPhase, Phase, RunOutcome},
    health::Why,
    projects::flux::progress::ApplyStage::{Applied, Applying, Stopped},
};

fn web(image: &str) -> [Value; 1] {
    named("web", image)
}

fn named(name: &str, image: &str) -> [Value; 1] {
    [json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "ns", "name": name, "uid": name},
        "spec": {"template": {"spec": {"containers": [{"image": image}]}}},
    })]
}

/// Its first link has `web` at version 1.
fn gate(links: &[Value], timelines: &[&[(i64, Is)]]) -> Simulator {
    let mut gate = Simulator::unread(links, timelines);
    gate.objects[0] = web("1").into();
    gate.settle();
    gate
}

/// It has passed, under a Kustomization that has applied revision `a`.
fn under_flux(timeline: &[(i64, Is)]) -> Simulator {
    let mut gate = Simulator::unread(&[json!({"budget": "30s"})], &[timeline]);
    (gate.objects[0], gate.desired.has_kustomization) = (web("1").into(), true);
    gate.kustomization_is(Applied, "a").run_until(100);
    assert_eq!((state(&gate), gate.status.source_revision.as_deref()), ((Phase::Passed, 1), Some("a")));
    gate
}

fn state(gate: &Simulator) -> (Phase, i64) {
    (gate.verdict().0, gate.status.run)
}

fn ready_message(gate: &Simulator) -> &str {
    &gate.status.condition("Ready").unwrap().message
}

#[test]
fn a_broken_version_and_its_fix_each_get_a_run_with_a_whole_budget() {
    let mut gate = gate(&[json!({"budget": "30s"})], &[&[(0, READY), (100, Is::Waiting), (220, READY)]]);
    assert_eq!(state(gate.run_until(100)), (Phase::Passed, 1));
    assert_eq!(state(gate.deploy(0, &web("2"))), (Phase::Waiting, 2));
    assert_eq!(gate.status.trigger.as_deref(), Some("Deployment/web has a new pod template"));
    assert_eq!(gate.status.condition("Ready").unwrap().status, "Unknown");
    assert_eq!(gate.run_until(200).link(0), (LinkPhase::Failed, Some(100), Some(130)));

    assert_eq!(state(gate.deploy(0, &web("1"))), (Phase::Waiting, 3));
    assert_eq!(gate.run_until(300).verdict(), (Phase::Passed, "Passed"));
    let outcomes: Vec<_> = gate.status.history.iter().map(|run| run.outcome.clone()).collect();
    assert_eq!(outcomes, [RunOutcome::Failed, RunOutcome::Passed]);
}

#[test]
fn a_fix_that_comes_after_a_raised_budget_gets_a_run_of_its_own() {
    let raised = || {
        let mut gate = gate(&[json!({"budget": "30s"})], &[&[]]);
        gate.run_until(40).edit(|spec| {
            (spec.source_revision, spec.links[0].budget) =
                (Some("b".into()), serde_json::from_value(json!("50s")).unwrap());
        });
        gate
    };
    assert_eq!(
        raised().run_until(41).deploy(0, &web("2")).run_until(100).link(0),
        (LinkPhase::Failed, Some(41), Some(91))
    );
    assert_eq!(raised().run_until(45).link(0), (LinkPhase::Waiting, Some(0), None));
}

#[test]
fn a_status_that_is_still_of_the_last_version_does_not_pass() {
    let mut late = gate(&[json!({"budget": "30s"})], &[&[(0, READY), (101, Is::Waiting)]]);
    assert_eq!(state(late.run_until(100).deploy(0, &web("2")).run_until(200)), (Phase::Failed, 2));
    // The wait fails no link, however short its budget.
    let mut short = gate(&[json!({"budget": "1s"})], &[&[(0, READY)]]);
    assert_eq!(
        short.run_until(100).deploy(0, &web("2")).run_until(200).link(0),
        (LinkPhase::Passed, Some(100), Some(101))
    );
}

#[test]
fn a_crash_or_a_deletion_changes_nothing() {
    let mut gate = gate(&[json!({})], &[&[(0, READY), (50, Is::Failed)]]);
    let passed = gate.status.clone();
    assert_eq!(gate.run_until(100).deploy(0, &web("1")).deploy(0, &[]).restart(60).status, passed);
}

#[test]
fn a_gate_that_runs_once_follows_nothing() {
    let mut gate = Simulator::unread(&[json!({})], &[&[(0, READY)]]);
    gate.edit(|spec| spec.rerun = serde_json::from_value(json!("Never")).unwrap());
    assert_eq!((gate.step.followed, &gate.status.links[0].versions), (None, &None));
    assert_eq!(state(gate.edit(|spec| spec.source_revision = Some("b".into()))), (Phase::Passed, 1));
    assert_eq!(state(gate.edit(|spec| spec.revision = Some("2".into()))), (Phase::Passed, 2));
}

#[test]
fn a_failed_link_that_is_ready_in_a_new_version_does_not_recover_in_the_old_run() {
    let mut gate = gate(&[json!({"budget": "30s"})], &[&[(50, READY)]]);
    gate.run_until(40).objects[0] = web("2").into();
    gate.run_until(60);
    assert_eq!((gate.verdict(), gate.status.run), ((Phase::Passed, "Passed"), 2));
    assert_eq!(gate.times_of(EventReason::LinkRecovered), [0; 0]);
}

#[test]
fn a_run_never_goes_back_and_does_not_pass_on_what_has_changed_behind_it() {
    let mut gate = gate(&[json!({}), json!({})], &[&[(0, READY), (10, Is::Waiting), (90, READY)], &[(60, READY)]]);
    assert_eq!(gate.run_until(10).deploy(0, &web("2")).run_until(59).link(1), (LinkPhase::Waiting, Some(0), None));
    assert_eq!(state(gate.run_until(60)), (Phase::Waiting, 2));
    assert_eq!(gate.status.history[0].outcome, RunOutcome::Superseded);
    assert_eq!(gate.run_until(100).times_of(EventReason::GatePassed), [90]);
}

#[test]
fn versions_that_never_settle_start_one_run_in_ten_seconds_and_pass_none_in_between() {
    let mut gate = gate(&[json!({})], &[&[(0, READY)]]);
    for second in 1..=25 {
        gate.run_until(second).deploy(0, &web(&format!("v{second}")));
        assert_eq!(gate.verdict().0, Phase::Waiting);
        assert!(second % 10 != 5 || ready_message(&gate).contains("at most one run starts in 10s"), "at {second}");
    }
    assert_eq!(state(gate.restart(1).run_until(100)), (Phase::Passed, 5));
    assert_eq!(gate.times_of(EventReason::RunStarted), [0, 1, 11, 21, 31]);
}

#[test]
fn a_gate_that_is_not_stored_gives_up_on_versions_that_never_settle() {
    let second = json!({"stableFor": "5s"});
    let mut gate = Simulator::unread(&[json!({}), second], &[&[(0, READY)], &[(0, READY)]]);
    gate.desired.uid.clear();
    for second in 0..40 {
        gate.run_until(second).deploy(0, &web(&second.to_string()));
        if gate.verdict().0 != Phase::Waiting {
            break;
        }
    }
    assert_eq!((gate.verdict(), gate.status.run), ((Phase::Failed, "TargetFailed"), 5));
    assert!(ready_message(&gate).contains("have not settled in 5 runs"));
}

#[test]
fn an_automatic_run_keeps_preconditions_and_a_new_revision_does_not() {
    let links = [
        json!({}),
        json!({"budget": "0s", "waitFor": [
            {"apiVersion": "v1", "kind": "Pod", "name": "p", "capture": {"c1": "metadata.name"}},
        ]}),
    ];
    let mut gate = gate(&links, &[&[(0, READY)], &[(0, READY), (10, Is::Waiting)]]);
    assert_eq!(state(gate.run_until(20).deploy(0, &web("2")).run_until(22)), (Phase::Passed, 2));
    assert_eq!((&gate.status.captured["c0"], &gate.status.captured["c1"]), (&"22".to_owned(), &"0".to_owned()));
    assert_eq!(gate.link(1), (LinkPhase::Passed, Some(22), Some(22)));

    gate.edit(|spec| spec.revision = Some("2".into())).run_until(40);
    assert_eq!(gate.status.links[1].reason, Some(FailureReason::PreconditionFailed));
    let reads = gate.reads.len();
    assert_eq!(state(gate.deploy(0, &web("3")).run_until(42)), (Phase::Failed, 4));
    assert_eq!(gate.reads[reads..].iter().map(|read| read.1).collect::<Vec<_>>(), [0, 0]);

    assert_eq!(state(gate.deploy(0, &web("4")).run_until(99)), (Phase::Failed, 5));
    assert_eq!(gate.times_of(EventReason::LinkFailed).len(), 3);
    let message = &gate.status.links[1].message;
    assert_eq!(message.matches("not checked again until `installgate retry`").count(), 1, "{message}");
}

#[test]
fn a_new_revision_gives_no_result_for_two_seconds() {
    let mut gate = gate(&[json!({}), json!({})], &[&[(0, READY)], &[(0, READY)]]);
    gate.objects[1] = named("db", "1").into();
    gate.run_until(100).edit(|spec| spec.revision = Some("2".into()));
    gate.run_until(200).edit(|spec| spec.revision = Some("3".into()));
    assert_eq!(state(gate.restart(0).run_until(201)), (Phase::Waiting, 3));
    assert_eq!(state(gate.run_until(202)), (Phase::Passed, 3));

    gate.run_until(300).objects[1] = named("db", "2").into();
    assert_eq!(state(gate.edit(|spec| spec.revision = Some("4".into())).run_until(400)), (Phase::Passed, 4));
    assert_eq!(gate.times_of(EventReason::GatePassed), [0, 102, 202, 302]);
}

#[test]
fn a_new_source_revision_brings_back_the_result_or_starts_a_run() {
    let mut gate = gate(&[json!({"budget": "30s"})], &[&[(0, READY), (150, Is::Waiting)]]);
    let events = gate.events.len();
    assert_eq!(state(gate.run_until(100).edit(|spec| spec.source_revision = Some("b".into()))), (Phase::Waiting, 1));
    assert_eq!(state(gate.run_until(102)), (Phase::Passed, 1));
    assert_eq!((gate.events.len(), gate.status.source_revision.as_deref()), (events, Some("b")));

    gate.run_until(200).edit(|spec| spec.source_revision = Some("c".into())).run_until(201).deploy(0, &web("2"));
    assert_eq!(state(&gate), (Phase::Waiting, 2));
    let revisions = [&gate.status.source_revision, &gate.status.history[0].source_revision];
    assert_eq!(revisions.map(Option::as_deref), [Some("c"), Some("b")]);
    assert!(gate.events.last().unwrap().1.note.contains("as Deployment/web has a new pod template"));
    assert!(gate.events.last().unwrap().1.note.ends_with("(source revision c)"));
}

#[test]
fn any_edit_is_answered_only_after_a_comparison() {
    let mut gate = gate(&[json!({})], &[&[(0, READY), (50, Is::Waiting)]]);
    gate.run_until(100).objects[0] = web("2").into();
    assert_eq!(state(gate.edit(|spec| spec.budget = Some("1m".into()))), (Phase::Waiting, 2));
}

#[test]
fn no_result_is_given_while_flux_applies_a_new_revision() {
    let mut gate = under_flux(&[(0, READY), (200, Is::Waiting)]);
    let (passed, events) = (gate.status.clone(), gate.events.len());
    assert_eq!(gate.kustomization_is(Applying, "a").kustomization_is(Applied, "a").status, passed);

    assert_eq!(state(gate.kustomization_is(Applying, "b").run_until(120)), (Phase::Waiting, 1));
    assert_eq!(ready_message(&gate), "waiting for Flux to apply (source revision b)");
    assert_eq!(state(gate.restart(0).kustomization_is(Applied, "b").run_until(121)), (Phase::Waiting, 1));
    assert_eq!(state(gate.run_until(122)), (Phase::Passed, 1));
    assert_eq!((gate.events.len(), gate.status.source_revision.as_deref()), (events, Some("b")));

    // One run, however many objects it applies.
    gate.run_until(200).kustomization_is(Applying, "c").deploy(0, &web("2")).run_until(205).deploy(0, &web("3"));
    assert_eq!(state(&gate), (Phase::Waiting, 1));
    assert_eq!(gate.kustomization_is(Applied, "c").run_until(210).link(0), (LinkPhase::Waiting, Some(205), None));
    assert_eq!(state(gate.run_until(300)), (Phase::Failed, 2));
    assert_eq!(gate.times_of(EventReason::RunStarted), [0, 205]);
}

#[test]
fn an_apply_that_fails_or_times_out_ends_the_wait_for_it() {
    let mut gate = under_flux(&[(0, READY)]);
    assert_eq!(state(gate.kustomization_is(Applying, "b").kustomization_is(Stopped, "b")), (Phase::Passed, 1));
    assert_eq!(gate.status.source_revision.as_deref(), Some("a"));
    // Some of b may have been applied, so to go back is a deploy too.
    assert_eq!(state(gate.kustomization_is(Applying, "a")), (Phase::Waiting, 1));
    assert_eq!(state(gate.kustomization_is(Stopped, "a")), (Phase::Passed, 1));
    // Its retry may succeed.
    assert_eq!(state(gate.kustomization_is(Applying, "b").run_until(159)), (Phase::Waiting, 1));
    assert_eq!(state(gate.run_until(162)), (Phase::Passed, 1));
    assert_eq!(state(gate.kustomization_is(Applying, "b")), (Phase::Passed, 1));
    assert_eq!(gate.status.source_revision.as_deref(), Some("a"));
    assert_eq!(gate.kustomization_is(Applied, "b").run_until(170).status.source_revision.as_deref(), Some("b"));
}

#[test]
fn a_set_of_pods_is_judged_again_after_each_deploy() {
    let pods = json!({"waitFor": [{"apiVersion": "v1", "kind": "Pod", "all": true}]});
    let mut gate = Simulator::unread(&[pods], &[&[(0, READY)]]);
    gate.desired.has_kustomization = true;
    // The first run may have begun under an earlier commit.
    assert_eq!(state(gate.kustomization_is(Applied, "a").run_until(100)), (Phase::Passed, 2));
    assert_eq!(
        state(gate.kustomization_is(Applying, "a").kustomization_is(Applied, "a").restart(0)),
        (Phase::Passed, 2)
    );

    gate.kustomization_is(Applying, "b").kustomization_is(Applied, "b").run_until(200);
    assert_eq!(gate.status.trigger.as_deref(), Some("a deploy may have replaced the Pods or Jobs of link l0"));
    assert_eq!(state(gate.edit(|spec| spec.source_revision = Some("c".into())).run_until(300)), (Phase::Passed, 4));
    assert_eq!(gate.times_of(EventReason::RunStarted), [0, 4, 102, 202]);
}

#[test]
fn a_run_that_ends_during_an_apply_does_not_pass() {
    let mut gate = under_flux(&[(0, READY), (100, Is::Waiting), (110, READY)]);
    gate.deploy(0, &web("2")).kustomization_is(Applying, "b");
    assert_eq!(state(gate.run_until(120)), (Phase::Waiting, 2));
    assert_eq!(gate.kustomization_is(Applied, "b").run_until(130).times_of(EventReason::GatePassed), [2, 122]);
}

#[test]
fn a_link_that_passed_under_an_earlier_release_takes_what_is_there() {
    let mut gate = gate(&[json!({})], &[&[(0, READY)]]);
    gate.status.links[0].versions = None;
    assert_eq!(state(gate.restart(100).deploy(0, &web("2"))), (Phase::Passed, 1));
    assert_eq!(state(gate.deploy(0, &web("3")).run_until(200)), (Phase::Passed, 2));
}

#[test]
fn versions_that_cannot_be_read_release_no_result() {
    for (why, new_run_at) in [(Why::Forbidden, Some(100)), (Why::Unreadable, Some(132)), (Why::Unreachable, None)] {
        let mut gate = gate(&[json!({})], &[&[(0, READY), (50, Is::Waiting)]]);
        gate.run_until(100).unread = Some(why);
        assert_eq!(gate.deploy(0, &web("1")).verdict().0 == Phase::Passed, why != Why::Forbidden);
        gate.edit(|spec| spec.source_revision = Some("b".into())).run_until(200);
        assert_eq!(gate.verdict().0, Phase::Waiting);
        assert_eq!(gate.times_of(EventReason::RunStarted).get(1).copied(), new_run_at, "{why:?}");
    }
}
