//! Judges every stored status against what really happened to the targets.
//!
//! It goes by the recorded times and not the planned ones, so a slow machine cannot make it raise a false alarm.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    player::{Change, Life, Record},
    timeline::Terms,
    witness::Statuses,
};
use crate::support::{Value, items, text, timestamp};

/// A busy API server may take this long to send a change, which the operator cannot tell from a later change.
const SLOW_WATCH: SignedDuration = SignedDuration::from_secs(2);

/// From when the API server was stopped until it was back, without its history.
pub type Restart = std::ops::Range<Timestamp>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wrong {
    FalsePass,
    /// Before its deadline, or though its target was ready.
    FailedWithinBudget,
    MovedDeadline,
    NoVerdict,
    OldResult,
}

pub fn check(record: &Record, statuses: &Statuses, restart: &Restart) -> BTreeSet<Wrong> {
    let mut wrongs = BTreeSet::new();
    for life in &record.lives {
        let statuses = statuses.get(&life.uid).map_or(&[][..], Vec::as_slice);
        wrongs.extend(statuses.iter().flat_map(|status| check_status(record, life, status, restart)));
        wrongs.extend(statuses.windows(2).any(|pair| has_moved(&pair[0], &pair[1])).then_some(Wrong::MovedDeadline));
    }
    wrongs.extend((!has_verdict(record, statuses)).then_some(Wrong::NoVerdict));
    wrongs
}

pub fn last_status<'a>(record: &Record, statuses: &'a Statuses) -> &'a Value {
    record.lives.last().and_then(|life| statuses.get(&life.uid)?.last()).unwrap_or(&Value::Null)
}

/// A failure that the gate is bound to recover from is not its verdict yet.
pub fn has_verdict(record: &Record, statuses: &Statuses) -> bool {
    let status = last_status(record, statuses);
    let Some(failed) = items(&status["links"]).iter().position(|link| link["phase"] == "Failed") else {
        return status["phase"] == "Passed";
    };
    let will_recover = record.timeline.recovers && record.targets[failed].last().is_some_and(|change| change.ready);
    status["phase"] == "Failed" && !will_recover
}

fn has_moved(before: &Value, after: &Value) -> bool {
    let mut started = items(&before["links"]).iter().enumerate().filter(|(_, link)| link["phase"] != "Pending");
    started.any(|(at, link)| ["startedAt", "deadline"].iter().any(|field| link[field] != after["links"][at][field]))
}

fn check_status(record: &Record, life: &Life, status: &Value, restart: &Restart) -> Vec<Wrong> {
    let (links, mut wrongs) = (items(&status["links"]), Vec::new());
    if status["phase"] == "Passed" && links.iter().filter(|link| link["phase"] == "Passed").count() != 2 {
        wrongs.push(Wrong::FalsePass);
    }
    for (at, link) in links.iter().enumerate().filter(|(_, link)| link["phase"] != "Pending") {
        if timestamp(&link["startedAt"]).as_microsecond() < life.not_before.as_microsecond() || status["run"] != 1 {
            wrongs.push(Wrong::OldResult);
        }
        if at > 0 && (links[at - 1]["phase"] != "Passed" || links[at - 1]["finishedAt"] != link["startedAt"]) {
            wrongs.push(Wrong::MovedDeadline);
        }
        if at == 0 || !has_lost_its_job(record, status, restart) {
            wrongs.extend(check_link(link, record.timeline.links[at], &record.targets[at]));
        }
    }
    wrongs
}

/// Whether it failed at its deadline for a Job whose end nobody could know: one that was gone before an operator first
/// looked, or whose history went with the API server.
pub fn has_lost_its_job(record: &Record, status: &Value, restart: &Restart) -> bool {
    let link = &status["links"][1];
    if !record.timeline.has_job
        || link["phase"] != "Failed"
        || timestamp(&link["finishedAt"]) < timestamp(&link["deadline"])
    {
        return false;
    }
    let spans_restart = record.lives[0].not_before < restart.end && restart.start < timestamp(&link["finishedAt"]);
    let came_late = text(&status["jobsWatchedFrom"]).parse::<u64>().is_ok_and(|from| from >= record.job_ended_at);
    let says = |part| text(&link["message"]).contains(part);
    (says("cannot be replayed") && spans_restart) || (says("does not exist") && (spans_restart || came_late))
}

fn check_link(link: &Value, terms: Terms, changes: &[Change]) -> Option<Wrong> {
    let (start, deadline) = (timestamp(&link["startedAt"]), timestamp(&link["deadline"]));
    if deadline.duration_since(start) != SignedDuration::from_secs(terms.budget) {
        return Some(Wrong::MovedDeadline);
    }
    if link["phase"] == "Waiting" {
        return None;
    }
    let (end, window) = (timestamp(&link["finishedAt"]), SignedDuration::from_secs(terms.stable_for));
    if link["phase"] == "Passed" {
        let mut maybe_ready = ready_spans(changes, |rise| rise.sent, |fall| fall.confirmed);
        let may_have_held = maybe_ready.any(|(from, to)| to.min(end).duration_since(from.max(start)) >= window);
        return (!may_have_held).then_some(Wrong::FalsePass);
    }
    let needed_from = if window.is_zero() { deadline } else { deadline - window - SLOW_WATCH };
    let mut surely_ready = ready_spans(changes, |rise| rise.confirmed, |fall| fall.sent);
    let held = surely_ready.any(|(from, to)| from <= needed_from && end <= to);
    (end < deadline || held).then_some(Wrong::FailedWithinBudget)
}

fn ready_spans(
    changes: &[Change],
    from: fn(&Change) -> Timestamp,
    to: fn(&Change) -> Timestamp,
) -> impl Iterator<Item = (Timestamp, Timestamp)> {
    let rises = changes.iter().enumerate().filter(|(_, change)| change.ready);
    rises.map(move |(at, rise)| (from(rise), changes[at..].iter().find(|it| !it.ready).map_or(Timestamp::MAX, to)))
}

mod tests {
    use super::{super::timeline::Timeline, *};
    use crate::support::json;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// A gate made at second 100, whose first link has 10 s and went through `stages` of phase, start and end.
    fn wrongs(stable_for: i64, changes: &[(i64, bool)], stages: &[(&str, i64, i64)]) -> Vec<Wrong> {
        let change = |&(second, ready): &(i64, bool)| Change { sent: at(second), confirmed: at(second), ready };
        let links = [Terms { budget: 10, stable_for }; 2];
        let record = Record {
            timeline: Timeline {
                name: "g".into(),
                links,
                recovers: false,
                has_job: false,
                has_expression: false,
                acts: vec![],
            },
            targets: [changes.iter().map(change).collect(), vec![]],
            lives: vec![Life { uid: "uid".into(), not_before: at(100) }],
            job_ended_at: 0,
        };
        let link = |phase: &str, start: i64, end: i64| json!({"phase": phase, "startedAt": at(start), "deadline": at(start + 10), "finishedAt": at(end)});
        let status = |&(phase, start, end): &(&str, i64, i64)| match phase {
            "Passed" => {
                json!({"run": 1, "phase": "Failed", "links": [link(phase, start, end), link("Failed", end, 200)]})
            }
            _ => json!({"run": 1, "phase": phase, "links": [link(phase, start, end)]}),
        };
        check(&record, &[("uid".into(), stages.iter().map(status).collect())].into(), &(at(0)..at(1)))
            .into_iter()
            .collect()
    }

    #[test]
    fn it_accepts_what_is_right_and_names_each_wrong() {
        let blinking = [(101, true), (104, false), (104, true)];
        assert_eq!(wrongs(0, &[(103, true)], &[("Waiting", 100, 0), ("Passed", 100, 104)]), []);
        assert_eq!(wrongs(0, &[(115, true)], &[("Failed", 100, 111)]), []);
        assert_eq!(wrongs(5, &blinking, &[("Passed", 100, 109)]), []);

        assert_eq!(wrongs(5, &blinking, &[("Passed", 100, 108)]), [Wrong::FalsePass]);
        assert_eq!(wrongs(0, &[(90, true), (99, false)], &[("Passed", 100, 104)]), [Wrong::FalsePass]);
        assert_eq!(wrongs(0, &[], &[("Failed", 100, 109)]), [Wrong::FailedWithinBudget]);
        assert_eq!(wrongs(0, &[(109, true)], &[("Failed", 100, 111)]), [Wrong::FailedWithinBudget]);
        assert_eq!(wrongs(5, &[(102, true)], &[("Failed", 100, 111)]), [Wrong::FailedWithinBudget]);
        assert_eq!(wrongs(0, &[], &[("Waiting", 100, 0), ("Failed", 105, 115)]), [Wrong::MovedDeadline]);
        assert_eq!(wrongs(0, &[], &[("Waiting", 100, 0)]), [Wrong::NoVerdict]);
        assert_eq!(wrongs(0, &[], &[("Failed", 80, 90)]), [Wrong::OldResult]);
    }
}
