//! An install's Jobs that are gone.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::{
    api::{ObjectRef, Status},
    evaluate::install::{JobEvents, Roster, pin_of},
    graph::{Apply, Edge, Relation},
    health::{Details, JobInstance},
};

/// Each Event's Job UID, second and reason.
type Events<'a> = &'a [(&'a str, i64, &'a str)];

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(second)
}

/// The group of Job m0, applied at second 100.
fn group() -> Edge {
    Edge::named(
        Relation::Applied { apply: Some(Apply::at(at(100))), may_skip: false, revision: None },
        ("batch/v1", "Job"),
        "web",
        "m0",
    )
}

fn roster(key: &Edge, status: &Status) -> Roster {
    Roster::new(key, &Target::default(), status).unwrap()
}

/// Shows it Job `a`, created at second 101.
fn show(roster: &mut Roster, verdict: Verdict) {
    let job = Some(Box::new(JobInstance { uid: "a".into(), created_at: Some(at(101)) }));
    let judgement = Judgement::new(verdict, "seen").with_details(Details { job, ..Details::default() });
    let mut members = Members::default();
    members.insert(ObjectKey::new("web", "m0"), "a", "", judgement);
    roster.complete(&mut members, Some("web"), &JobEvents::default(), at(101));
}

/// The verdict once it is gone, and whether there is a warning.
fn gone(roster: &mut Roster, events: Events, now: i64) -> (Verdict, bool) {
    let mut found = JobEvents::of(["m0".into()]);
    for (version, (uid, second, reason)) in events.iter().enumerate() {
        found.add(&json!({
            "metadata": {"resourceVersion": version.to_string()}, "lastTimestamp": at(*second), "reason": reason,
            "involvedObject": {"apiVersion": "batch/v1", "kind": "Job", "name": "m0", "uid": uid},
        }));
    }
    let (mut members, key) = (Members::default(), ObjectKey::new("web", "m0"));
    roster.complete(&mut members, Some("web"), &found, at(now));
    (members.verdict_of(&key).unwrap().0, members.details_of(&key).is_some_and(|it| it.warning.is_some()))
}

fn stored(roster: &Roster) -> Status {
    let mut status = Status::default();
    roster.remember(&mut status.member_jobs);
    serde_json::from_value(json!(status)).unwrap()
}

#[test]
fn what_was_seen_stands_unless_events_say_more_also_after_a_restart() {
    let (completed, failed, created) = ("Completed", "BackoffLimitExceeded", "SuccessfulCreate");
    let cases: &[(Option<Verdict>, Events, Verdict)] = &[
        (None, &[], Progressing),
        (None, &[("a", 101, created), ("a", 105, completed)], Ready),
        (None, &[("a", 105, failed)], Failed),
        (None, &[("a", 105, "DeadlineExceeded")], Failed),
        (None, &[("a", 101, created), ("a", 102, "FailedCreate")], Degraded),
        (None, &[("old", 99, completed)], Progressing),
        (None, &[("old", 99, failed), ("a", 105, completed)], Ready),
        (None, &[("old", 100, completed), ("a", 100, created)], Degraded),
        (Some(Progressing), &[], Degraded),
        (Some(Progressing), &[("a", 105, completed)], Ready),
        (Some(Progressing), &[("a", 105, failed)], Failed),
        (Some(Progressing), &[("old", 101, completed)], Degraded),
        (Some(Progressing), &[("a", 101, created), ("b", 101, completed)], Ready),
        (Some(Ready), &[], Ready),
        (Some(Ready), &[("a", 101, created)], Ready),
        (Some(Ready), &[("a", 105, completed), ("b", 110, failed)], Failed),
        (Some(Ready), &[("b", 110, created)], Degraded),
        (Some(Failed), &[], Failed),
        (Some(Failed), &[("a", 105, failed), ("b", 110, completed)], Ready),
    ];
    for (seen, events, expected) in cases {
        let mut first = roster(&group(), &Status::default());
        if let Some(verdict) = seen {
            show(&mut first, *verdict);
        }
        let mut restarted = roster(&group(), &stored(&first));
        for roster in [&mut first, &mut restarted] {
            assert_eq!(gone(roster, events, 200), (*expected, false), "{seen:?} {events:?}");
            // The Events have expired.
            let later = if *expected == Progressing { (Ready, true) } else { (*expected, false) };
            assert_eq!(gone(roster, &[], 4000), later, "{seen:?} {events:?}");
        }
    }
}

#[test]
fn a_new_apply_forgets_a_success_and_keeps_a_failure() {
    for (seen, expected) in [(Ready, Progressing), (Failed, Failed), (Progressing, Degraded)] {
        let mut first = roster(&group(), &Status::default());
        show(&mut first, seen);
        let mut second = roster(
            &Edge {
                relation: Relation::Applied { apply: Some(Apply::at(at(150))), may_skip: false, revision: None },
                ..group()
            },
            &stored(&first),
        );
        assert_eq!(gone(&mut second, &[], 200), (expected, false));
    }
}

#[test]
fn a_hook_with_no_events_is_a_warning_and_one_that_was_aborted_is_not_ready() {
    let hook = Edge { relation: Relation::Hook { apply: group().relation.apply(), precedes_apply: false }, ..group() };
    assert_eq!(gone(&mut roster(&hook, &Status::default()), &[], 200), (Ready, true));
    assert_eq!(gone(&mut roster(&hook, &Status::default()), &[("a", 101, "SuccessfulCreate")], 200), (Degraded, false));
}

#[test]
fn a_listed_job_counts_events_from_the_start_of_the_run_and_a_pinned_one_only_its_own() {
    let (key, pinned) = (Edge { relation: Relation::APPLIED, ..group() }, Status::default());
    let status = serde_json::from_value(json!({"links": [{"startedAt": "1970-01-01T00:01:40.500000Z"}]})).unwrap();
    assert_eq!(gone(&mut roster(&key, &status), &[("a", 99, "Completed")], 9000), (Progressing, false));
    assert_eq!(gone(&mut roster(&key, &status), &[("a", 100, "Completed")], 9000), (Ready, false));

    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "m0", "uid": "a"}});
    let entry = ObjectRef { pin: pin_of(&job).map(Box::new), ..ObjectRef::new("batch/v1", "Job", "", "m0") };
    let target = Target { objects: Some([entry].into()), ..Target::default() };
    for (uid, expected) in [("a", Ready), ("b", Degraded)] {
        let mut roster = Roster::new(&key, &target, &pinned).unwrap();
        assert_eq!(gone(&mut roster, &[(uid, 5, "Completed")], 9000), (expected, false));
    }
}
