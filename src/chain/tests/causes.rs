//! When the cause is looked for, and how it is reported.

use jiff::SignedDuration;
use serde_json::json;

use super::simulator::{Is, READY, Simulator, at};
use crate::{
    api::{Cause, CauseReason, EventReason, Phase, WaitingOn},
    chain::{Observation, Priority, differs_only_in_messages},
    evaluate::LinkState,
    health::{Hold, Verdict, Why},
};

fn missing_secret() -> Cause {
    Cause {
        api_version: None,
        namespace: None,
        reason: CauseReason::MissingSecret,
        object: "Pod/p".into(),
        message: "Pod/p: Secret tls does not exist".into(),
        log: None,
        log_withheld: None,
    }
}

#[test]
fn the_first_search_is_after_three_seconds_or_half_the_budget_or_at_once_when_degraded() {
    for (budget, timeline, first) in
        [("15m", &[][..], 3), ("4s", &[], 2), ("15m", &[(2, Is::Degraded)], 2), ("15m", &[(0, Is::Failed)], 0)]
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
    assert_eq!((gate.verdict().0, gate.times_of(EventReason::CauseFound)), (Phase::Waiting, vec![3]));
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

#[test]
fn only_a_first_search_and_one_that_news_has_woken_are_prompt() {
    let mut gate = Simulator::new(&[json!({"budget": "1h"})], &[]);
    gate.run_until(400).clue(Priority::Routine).run_until(500);
    assert_eq!(gate.prompt_searches, [3, 400], "with no cause yet, any clue may be the one");

    gate.cause = Some(missing_secret());
    gate.clue(Priority::Prompt).run_until(2000).clue(Priority::Routine);
    assert_eq!(gate.searches.last(), Some(&2000));
    gate.restart(5).run_until(3000);
    assert!(gate.searches.contains(&500));
    assert_eq!(gate.prompt_searches, [3, 400, 501], "a second after the routine one");
}

#[test]
fn a_search_is_made_when_time_alone_may_change_the_answer() {
    let mut gate = Simulator::new(&[json!({"budget": "1h"})], &[]);
    gate.run_until(1000).recheck_at = Some(at(1030));
    assert_eq!(gate.clue(Priority::Prompt).run_until(2000).prompt_searches, [3, 1000, 1030]);
}

#[test]
fn what_is_only_slow_is_shown_with_no_event_and_gives_way_to_a_cause() {
    let mut gate = Simulator::new(&[json!({})], &[&[(200, READY)]]);
    assert_eq!(gate.status.waiting_on.as_ref().map(|it| it.object.as_str()), Some("Pod/p0"));
    gate.waiting_on = Some(WaitingOn {
        object: "Pod/q".into(),
        message: "Pod/q: slow".into(),
        log: Some("step 1".into()),
        log_withheld: None,
    });
    assert_eq!(gate.run_until(10).status.summary.as_deref(), Some("Pod/q: slow"));
    assert!(gate.status.condition("Ready").unwrap().message.ends_with("Waiting; waiting on Pod/q: slow"));
    assert!(gate.times_of(EventReason::CauseFound).is_empty());

    (gate.cause, gate.waiting_on) = (Some(missing_secret()), None);
    assert_eq!((gate.run_until(50).status.waiting_on.is_some(), gate.status.cause.is_some()), (false, true));
    assert_eq!((gate.run_until(200).status.waiting_on.is_some(), gate.status.cause.is_some()), (false, false));
}

#[test]
fn what_is_waited_on_is_named_by_the_state_and_not_read_from_its_message() {
    let mut gate = Simulator::new(&[json!({})], &[]);
    let waited_on = |gate: &Simulator| gate.status.waiting_on.as_ref().map(|it| it.object.clone());
    let (subject, message) = (Some("command[echo a: b]".to_owned()), "command[echo a: b]: exit code 1".to_owned());
    let unready = LinkState { subject: subject.clone(), message, ..gate.link_state(0) };
    gate.feed(Some((gate.step.attempt.unwrap(), Observation::Change(unready.clone()))));
    assert_eq!(waited_on(&gate), subject);

    let hold = Hold {
        until: at(60),
        length: SignedDuration::from_secs(60),
        message: "young".into(),
        follows_crash: false,
        pod: None,
    };
    let young = LinkState {
        verdict: Verdict::Ready,
        why: Why::Ready,
        hold: Some(Box::new(hold.about("Pod/q"))),
        ..unready.clone()
    };
    gate.feed(Some((gate.step.attempt.unwrap(), Observation::Change(young))));
    assert_eq!(waited_on(&gate).as_deref(), Some("Pod/q"));
    gate.feed(Some((gate.step.attempt.unwrap(), Observation::Change(unready))));
    assert_eq!(waited_on(&gate), subject);
}

#[test]
fn a_log_stays_out_of_events_conditions_and_history() {
    let mut gate = Simulator::new(&[json!({"budget": "10s"})], &[]);
    gate.cause = Some(Cause { log: Some("hunter2".into()), ..missing_secret() });
    let told = |gate: &Simulator| {
        format!("{:?} {:?} {:?} {:?}", gate.events, gate.status.conditions, gate.status.summary, gate.status.history)
    };
    gate.run_until(20);
    assert_eq!(gate.status.cause, gate.cause);
    assert!(!told(&gate).contains("hunter2"));
    assert!(!told(gate.edit(|spec| spec.revision = Some("2".into()))).contains("hunter2"));
}

#[test]
fn a_quote_that_differs_only_in_an_address_is_not_written_again() {
    let quote =
        |words: &str| Some(Cause { reason: CauseReason::WarningEvent, message: words.into(), ..missing_secret() });
    let mut gate = Simulator::new(&[json!({})], &[]);
    gate.cause = quote("Pod/p: dial 10.0.0.1:4711 refused");
    gate.run_until(10).cause = quote("Pod/p: dial 10.0.0.2:815 refused");
    assert_eq!(gate.run_until(50).status.cause, quote("Pod/p: dial 10.0.0.1:4711 refused"));
    gate.cause = quote("Pod/p: no address left");
    assert_eq!(gate.run_until(100).status.cause, quote("Pod/p: no address left"));
}

#[test]
fn a_quote_is_written_again_for_a_new_error_and_not_for_a_new_attempt() {
    for (first, second, is_news) in [
        ("status code 403", "status code 500", true),
        ("no chart app-1.2.3", "no chart app-1.2.4", true),
        ("RequestID: 7HJ2K9, denied", "RequestID: 0PLM11, denied", false),
        ("/tmp/kustomization-919678597/web.yaml is missing", "/tmp/kustomization-32928/web.yaml is missing", false),
        ("4be0643f-1d98-573b-97cd-ca98a65347dd failed", "0b1c2d3e-aaaa-573b-97cd-ca98a6534700 failed", false),
        ("at 2026-01-02T03:04:05Z, after 1m2.5s", "at 2026-01-02T03:09:15Z, after 40s", false),
    ] {
        let quote = |words: &str| Some(Cause { message: format!("Pod/p: {words}"), ..missing_secret() });
        let mut gate = Simulator::new(&[json!({})], &[]);
        gate.cause = quote(first);
        gate.run_until(10).cause = quote(second);
        assert_eq!(gate.run_until(100).status.cause, quote(if is_news { second } else { first }));
    }
}

#[test]
fn a_rollback_of_the_targets_does_not_take_the_cause_out_of_history() {
    let changed = |reason| Some(Cause { reason, object: "Deployment/web".into(), ..missing_secret() });
    for found in [None, changed(CauseReason::VersionNotArrived), changed(CauseReason::NotReconciled)] {
        let mut gate = Simulator::new(&[json!({"budget": "10s"})], &[]);
        gate.cause = Some(missing_secret());
        gate.run_until(20).cause = found;
        gate.run_until(100).edit(|spec| spec.revision = Some("2".into()));
        assert_eq!(gate.status.history[0].cause, Some(missing_secret()));
    }
}

#[test]
fn a_link_that_fails_between_two_crashes_keeps_its_cause() {
    let looping = [(1, Is::Held(20, 0)), (3, Is::Degraded), (15, Is::Held(40, 1))];
    let mut gate = Simulator::new(&[json!({"budget": "2s", "onFailure": "Stop"})], &[&looping]);
    gate.cause = Some(missing_secret());
    gate.run_until(14).cause = None;
    assert_eq!((gate.run_until(99).verdict().0, &gate.status.cause), (Phase::Failed, &Some(missing_secret())));
}
