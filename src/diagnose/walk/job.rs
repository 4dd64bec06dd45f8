//! A Job that is queued or tries again, one that has deleted its pods, and one that a container waits for.

use std::{collections::BTreeSet, sync::LazyLock};

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Value, json};

use super::{
    Container, TO_COME_UP, Walk, created,
    object::{condition, condition_is},
    pull::PULL_FAILURES,
    quote::{HARMLESS, without_ids},
};
use crate::{
    api::CauseReason,
    diagnose::{
        Event, Subset,
        candidate::{CandidateCause, Grade, because, deepest, mention},
    },
    graph::Edge,
    health::{Condition, Fields},
    projects::kubernetes::JOB,
};

const MOST_NAMES: usize = 16;
const DEFAULT_RETRIES: i64 = 6;
const FORGIVEN_FAILURES: i64 = 2;
/// Events that show that a pod has got past an earlier Warning.
const STEPS: [&str; 3] = ["Scheduled", "Pulled", "Started"];

impl Walk<'_> {
    /// A Job that fails deletes the pods that have not ended. Only their Events are left to say what blocked them.
    pub(super) fn deleted_pod(&mut self, job: &Value) -> Option<CandidateCause> {
        let failed = ["Failed", "FailureTarget"].iter().find_map(|it| condition(job, it).filter(|it| it.is("True")))?;
        let events = self.events(job);
        // The pod is named only in the message: "Deleted pod: migrate-x7k2p".
        let name = events.iter().find(|it| it.reason == "SuccessfulDelete")?.message.rsplit(' ').next()?;
        let fault = |reason, words: &str| Some(CandidateCause::new(reason, job, failed.to_string()).and(words));
        if failed.reason() == "BackoffLimitExceeded" && job.text("spec.template.spec.restartPolicy") == "OnFailure" {
            let words = format!(
                "a container of its pod {name} kept exiting, and the log was deleted with the pod; \
                 restartPolicy: Never would keep it"
            );
            return fault(CauseReason::ContainerCrashing, &words);
        }
        let pod = json!({"kind": "Pod", "metadata": {"name": name, "namespace": job.text("metadata.namespace")}});
        let (reason, words) = last_complaint(&self.events(&pod))?;
        fault(reason, &because(format!("it deleted its pod {name}, which last reported"), &words))
    }

    /// Kueue suspends each Job until it has room, and says why not in the Job's Workload.
    pub(super) fn queued(&mut self, job: &Value, admission: &Edge) -> CandidateCause {
        let workload = self.sample(&admission.to).ok().and_then(|sample| sample.decode::<Value>().pop());
        let words = workload.as_ref().and_then(|it| condition(it, "QuotaReserved")).map_or("", Condition::message);
        let detail = because("is suspended until Kueue admits it", words);
        self.patiently(CandidateCause::new(CauseReason::Suspended, job, detail), created(job), TO_COME_UP)
    }

    /// A Job is made to be tried again, so its first failures are no cause yet.
    pub(super) fn unless_retried(&self, found: CandidateCause, job: &Value, pods: &[Value]) -> CandidateCause {
        let Grade::Fault(reason @ (CauseReason::ContainerCrashing | CauseReason::InitContainerCrashing)) = &found.grade
        else {
            return found;
        };
        let Some(pod) = pods.iter().find(|pod| found.is_about(pod)) else { return found };
        let restarts = Container::all(pod).map(|it| it.status.count("restartCount")).sum::<i64>();
        let failures = job.count("status.failed").max(restarts + 1);
        let has_retries = failures <= job.number("spec.backoffLimit").unwrap_or(DEFAULT_RETRIES).min(FORGIVEN_FAILURES);
        let has_failed = ["Failed", "FailureTarget"].iter().any(|it| condition_is(job, it, "True"));
        // One that has no log could not be started, and will not be next time either.
        if !has_retries || has_failed || self.has_failed || self.link.is_exhaustive || found.log.is_none() {
            return found;
        }
        CandidateCause { grade: Grade::Suspect(reason.clone()), ..found.clone() }.and("the Job tries again")
    }

    /// What is wrong with a Job that a container's arguments name, as those of `kubectl wait` do.
    pub(super) fn job_it_awaits(&mut self, container: Container<'_>) -> Option<CandidateCause> {
        let (pod, names) = (container.pod, jobs_named(container.spec));
        let jobs = (!names.is_empty())
            .then(|| self.list(JOB, pod.text("metadata.namespace"), Subset::Mentioned(names)))?
            .ok()?;
        deepest(jobs.iter().filter_map(|job| {
            let fault = self.follow(job).filter(CandidateCause::is_cause)?;
            Some(fault.and(&format!("{} names {}", mention(pod), mention(job))))
        }))
    }
}

/// The Warning that a pod never got past. `events` has the latest first.
fn last_complaint(events: &[Event]) -> Option<(CauseReason, String)> {
    let last_step = events.iter().find(|it| STEPS.contains(&it.reason.as_str())).and_then(Event::last_seen);
    let is_standing = |event: &&Event| {
        let reason = event.reason.as_str();
        // To the second, since the scheduler's times are finer than the kubelet's.
        let is_past = last_step.map(Timestamp::as_second) > event.last_seen().map(Timestamp::as_second);
        event.severity == "Warning" && !is_past && event.handler.is_none() && !HARMLESS.contains(&reason)
    };
    let latest = events.iter().find(is_standing)?;
    let alike = || events.iter().filter(is_standing).filter(|it| it.reason == latest.reason);
    let reason = match latest.reason.as_str() {
        "FailedScheduling" if last_step.is_some() => return None,
        "FailedScheduling" => CauseReason::Unschedulable,
        "FailedMount" | "FailedAttachVolume" => CauseReason::VolumeNotReady,
        "BackOff" => CauseReason::ContainerCrashing,
        _ if alike().any(|it| PULL_FAILURES.contains(&it.message.trim_start_matches("Error: "))) => {
            CauseReason::ImagePullFailed
        }
        _ => CauseReason::WarningEvent,
    };
    // The kubelet reports a failure in full, and then by its name alone.
    Some((reason, without_ids(&alike().max_by_key(|it| it.message.len())?.message)))
}

/// What follows `job/` or `job `.
fn jobs_named(container: &Value) -> BTreeSet<String> {
    static NAME: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\bjobs?(?:\.batch|-wr)?[ /]["']?([a-z0-9][a-z0-9.-]*)"#).ok());
    let words = container.items("command").iter().chain(container.items("args")).filter_map(Value::as_str);
    let line = words.collect::<Vec<_>>().join(" ");
    let found = NAME.iter().flat_map(|job| job.captures_iter(&line));
    found.filter_map(|found| Some(found.get(1)?.as_str().to_owned())).take(MOST_NAMES).collect()
}
