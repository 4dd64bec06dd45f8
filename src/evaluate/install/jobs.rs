//! How the Jobs of an install ended, once a TTL or a person has deleted them.
//!
//! A Job keeps its last verdict, unless its Events say more: how it ended, or that another Job took its name.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use crate::{
    api::{JobOutcome, MemberJob, Spec, Status, TargetIndex},
    evaluate::Sign,
    graph::{Apply, Edge, Relation},
    health::{Details, Fields, JobInstance, Judgement, Verdict, Warning, WarningKind, Why, offer_except},
    readiness::Finding,
    text,
};

/// How long the API server keeps Events by default.
const EVENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// A controller drops its Events about an object after this many in a burst.
const EVENT_BURST: i64 = 25;
const FAILURE_BYTES: usize = 200;
/// The reasons with which the Job controller reports that a Job has failed for good.
const FAILURES: [&str; 5] =
    ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"];

/// What one Job's Events show.
#[derive(Clone, Debug)]
struct History {
    /// The time and the resource version of its first Event. Times are whole seconds, so the version breaks ties.
    first: (Timestamp, i64),
    last: Timestamp,
    count: i64,
    /// `None` if no Event shows its end.
    end: Option<Result<(), String>>,
}

/// The Events of the Jobs that are gone, by name and then by UID.
#[derive(Debug, Default)]
pub struct JobEvents {
    histories: HashMap<String, HashMap<String, History>>,
    /// When any Job in the namespace was last reported to have failed.
    last_failure: Option<Timestamp>,
    pub are_forbidden: bool,
}

impl JobEvents {
    pub fn of(names: impl IntoIterator<Item = String>) -> Self {
        Self { histories: names.into_iter().map(|name| (name, HashMap::new())).collect(), ..Self::default() }
    }

    /// Ignores an Event about anything else.
    pub fn add(&mut self, event: &Value) {
        let job = &event["involvedObject"];
        let is_job = job.text("kind") == "Job" && ["", "batch/v1"].contains(&job.text("apiVersion"));
        let times = ["lastTimestamp", "eventTime", "metadata.creationTimestamp"];
        let time = times.iter().find_map(|field| event.time(field)).unwrap_or_default();
        if is_job && FAILURES.contains(&event.text("reason")) {
            self.last_failure = self.last_failure.max(Some(time));
        }
        let Some(histories) = self.histories.get_mut(job.text("name")).filter(|_| is_job) else { return };
        let first = (event.time("firstTimestamp").unwrap_or(time), event.count("metadata.resourceVersion"));
        let history =
            histories.entry(job.text("uid").into()).or_insert(History { first, last: time, count: 0, end: None });
        (history.first, history.last) = (history.first.min(first), history.last.max(time));
        history.count = history.count.saturating_add(event.count("count").max(1));
        let reason = event.text("reason");
        if FAILURES.contains(&reason) {
            history.end = Some(Err(format!("{reason}: {}", event.text("message"))));
        } else if reason == "Completed" {
            history.end.get_or_insert(Ok(()));
        }
    }

    /// Events have no labels, so the failure of any Job counts.
    pub fn show_no_failure_since(&self, time: Timestamp) -> bool {
        !self.are_forbidden && self.last_failure.is_none_or(|failure| failure.as_second() < time.as_second())
    }

    /// The Jobs that began after a link had last seen one of their names, for its target at `index`.
    pub fn missed(&self, spec: &Spec, status: &Status, index: TargetIndex) -> Vec<Sign> {
        let (link, target) = (&status.links[index.link], spec.target(index));
        let kept = status.jobs.iter().find(|it| it.is_of(spec, index));
        let seen_until = kept.map(|it| &it.expires_at).or(link.finished_at.as_ref()).map(|time| time.0);
        let missed = |(name, histories): (&String, &HashMap<String, History>)| {
            let (uid, history) = histories.iter().max_by_key(|(_, history)| history.first)?;
            seen_until.filter(|time| *time < history.first.0 && kept.is_none_or(|it| it.uid != *uid))?;
            let mut outcome =
                JobOutcome::succeeded(&link.name, index.target.try_into().ok()?, history.first.0, [].into());
            outcome.uid.clone_from(uid);
            match &history.end {
                Some(Err(failure)) => {
                    (outcome.verdict, outcome.message) =
                        (JobOutcome::FAILED.into(), text::line(failure, FAILURE_BYTES));
                }
                // An expression needs the Job itself.
                end => {
                    outcome.unverified =
                        end.is_none() || target.has_own_check() || target.expressions().next().is_some();
                }
            }
            Some(Sign::MissedJob(name.clone(), target.is_named_job().then(|| Box::new(outcome))))
        };
        self.histories.iter().filter_map(missed).collect()
    }
}

/// The Jobs of one group.
pub(super) struct Jobs {
    namespace: String,
    seen: BTreeMap<String, MemberJob>,
    /// Only the Job that was applied counts for these names.
    pinned: HashSet<String>,
    /// `None` for a plain list of objects.
    apply: Option<Apply>,
    /// Earlier Events are of an earlier deploy.
    since: Timestamp,
    are_hooks: bool,
    /// At the last list, the apply was so old that its Events may have expired.
    is_old: bool,
    are_events_forbidden: bool,
}

impl Jobs {
    /// `pinned` are Jobs as the API server returned them when they were applied.
    pub fn new<'a>(edge: &Edge, status: &Status, pinned: impl Iterator<Item = &'a MemberJob>) -> Self {
        // The deploy that a run starts by itself for came before that run.
        let earlier_run = status.history.first().filter(|_| status.trigger.is_some()).map(|run| &run.started_at);
        let run_started = earlier_run.or(status.links.first().map(|link| &link.started_at));
        let run_started = run_started.and_then(Option::as_ref).map(|time| time.0);
        let (namespace, apply, names) =
            (edge.to.namespace(), edge.relation.apply(), edge.to.subset.names().unwrap_or_default());
        let since = apply.map(|apply| apply.began).or(run_started).unwrap_or_default();
        let since = Timestamp::from_second(since.as_second()).unwrap_or(since);
        let is_named = |job: &&MemberJob| job.namespace == namespace && names.contains(&job.name);
        // The apply may have made a new Job, so an earlier one's success says nothing.
        let is_outdated = |job: &MemberJob| {
            apply.is_some() && job.has_succeeded() && job.created_at.as_ref().is_some_and(|time| time.0 < since)
        };
        let pinned: Vec<_> = pinned.collect();
        let stored = status.member_jobs.iter().filter(is_named).filter(|job| !is_outdated(job));
        let entry = |job: &MemberJob| (job.name.clone(), MemberJob { namespace: namespace.into(), ..job.clone() });
        Self {
            namespace: namespace.into(),
            seen: pinned.iter().copied().chain(stored).map(entry).collect(),
            pinned: pinned.iter().map(|job| job.name.clone()).collect(),
            apply,
            since,
            are_hooks: matches!(edge.relation, Relation::Hook { .. }),
            is_old: false,
            are_events_forbidden: false,
        }
    }

    /// Notes the verdict on a Job that exists.
    pub fn saw(&mut self, name: &str, instance: Option<&JobInstance>, verdict: Verdict, message: &str) {
        self.seen.insert(name.into(), sighting(&self.namespace, name, instance, verdict, message));
    }

    pub fn learn(&mut self, events: &JobEvents, now: Timestamp) {
        self.is_old = self.apply.is_some_and(|apply| now.duration_since(apply.latest) > EVENT_LIFETIME);
        self.are_events_forbidden = events.are_forbidden;
        for (name, histories) in &events.histories {
            let Some((uid, history)) = self.deciding(name, histories) else { continue };
            let (verdict, message) = match &history.end {
                Some(Ok(())) => (Verdict::Ready, ""),
                Some(Err(failure)) => (Verdict::Failed, failure.as_str()),
                // Helm reports that it succeeded, and the Event that would say so was probably dropped.
                None if self.are_hooks && history.count >= EVENT_BURST && !self.seen.contains_key(name) => continue,
                None => (Verdict::Progressing, ""),
            };
            let instance = JobInstance { uid: uid.clone(), created_at: Some(history.first.0) };
            self.saw(name, Some(&instance), verdict, message);
        }
    }

    /// The Job of this name whose Events tell more than what was seen, if there is one.
    fn deciding<'a>(&self, name: &str, histories: &'a HashMap<String, History>) -> Option<(&'a String, &'a History)> {
        let seen = self.seen.get(name);
        let own = seen.and_then(|seen| histories.get_key_value(seen.uid.as_deref()?));
        let is_later = |(uid, history): &(&String, &History)| match (own, seen.and_then(|it| it.created_at.as_ref())) {
            (Some((own_uid, _)), _) => own_uid != *uid,
            (None, Some(created)) => history.first.0 > created.0,
            (None, None) => true,
        };
        let newest = histories.iter().max_by_key(|(_, history)| history.first);
        let successor = newest.filter(|it| !self.pinned.contains(name) && it.1.last >= self.since && is_later(it));
        successor.or(own.filter(|(_, history)| history.end.is_some() && seen.is_some_and(|seen| seen.unfinished)))
    }

    /// The verdict on a Job that does not exist.
    pub fn judge_gone(&self, name: &str) -> Judgement {
        let no_event = |what: &str| {
            if self.are_events_forbidden {
                format!("the gate is forbidden to list events in namespace {}, which would show {what}", self.namespace)
            } else {
                format!("no Event shows {what}")
            }
        };
        // An Event may be written a moment after its Job has gone.
        let waiting = |why, verdict, message: String| Judgement {
            why,
            depends_on_time: true,
            ..Judgement::new(verdict, &offer_except(&message, "Job", name))
        };
        let not_checked = |reason: &str| {
            let warning = Warning::new(WarningKind::NotChecked, format!("not checked, as it is gone and {reason}"));
            Judgement::new(Verdict::Ready, "is gone").with_details(Details::with_warning(warning))
        };
        match self.seen.get(name) {
            Some(MemberJob { failure: Some(failure), .. }) => deleted_after(failure),
            Some(MemberJob { unfinished: true, .. }) => waiting(
                Why::JobDeleted,
                Verdict::Degraded,
                format!("was deleted, and {}", no_event("that it completed")),
            ),
            Some(_) => completed_and_gone(),
            None if self.is_old => not_checked("was applied over an hour ago"),
            // Helm waited for it, and most hooks are deleted as soon as they succeed.
            None if self.are_hooks && !self.are_events_forbidden => not_checked("no Event shows how it ended"),
            None => {
                let since = if self.apply.is_some() { "the apply" } else { "the run began" };
                let unknown = no_event(&format!("how it ended since {since}"));
                waiting(Why::Missing, Verdict::Progressing, format!("does not exist, and {unknown}"))
            }
        }
    }

    /// Replaces what `stored` has of the Jobs with these names.
    pub fn remember(&self, is_named: impl Fn(&str) -> bool, stored: &mut Vec<MemberJob>) {
        stored.retain(|job| job.namespace != self.namespace || !is_named(&job.name));
        stored.extend(self.seen.values().cloned());
    }
}

pub(super) fn completed_and_gone() -> Judgement {
    Judgement::new(Verdict::Ready, "completed, and is gone")
}

pub(super) fn deleted_after(failure: &str) -> Judgement {
    Finding::failed(format!("was deleted after it failed: {failure}")).with_why(Why::JobDeleted).into()
}

pub(super) fn sighting(
    namespace: &str,
    name: &str,
    instance: Option<&JobInstance>,
    verdict: Verdict,
    message: &str,
) -> MemberJob {
    MemberJob {
        namespace: namespace.into(),
        name: name.into(),
        failure: (verdict == Verdict::Failed).then(|| text::line(message, FAILURE_BYTES)),
        unfinished: !matches!(verdict, Verdict::Ready | Verdict::Failed),
        uid: instance.map(|instance| instance.uid.clone()),
        created_at: instance.and_then(|instance| instance.created_at).map(Time),
        set: None,
    }
}
