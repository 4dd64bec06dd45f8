//! Decides what goes into a failure's diagnostics, and writes them.
//!
//! `Report` adds surveys of the targets' namespaces to what the walk read. `logs` chooses the containers whose logs are
//! kept, `rows` formats pods and events, `reads` says how each read went, and `size_limit` cuts the result to fit.

mod logs;
mod reads;
mod rows;
mod size_limit;

use std::{cmp::Reverse, collections::HashSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::Value;

use self::logs::FailingLogs;
use super::{
    Event, Evidence, Lead, LogQuery, LogStep, ObjectQuery, Sample, StuckLink, Subset, distinct,
    selection::urgency,
    walk::{WalkResult, find_cause},
};
use crate::{
    api::{Diagnostics, EventReport, Explanation},
    health::Fields,
};

const MOST_PODS: usize = 20;
const MOST_NAMESPACES: usize = 24;
/// Cluster-scoped targets whose events are looked for.
const MOST_GLOBAL_SUBJECTS: usize = 4;

/// What a capture needs, given the evidence so far.
pub struct Report<'a> {
    link: &'a StuckLink,
    evidence: &'a Evidence,
    now: Timestamp,
    walked: WalkResult,
    /// The pods and events where the targets are.
    surveys: Vec<ObjectQuery>,
    logs: FailingLogs,
}

impl<'a> Report<'a> {
    pub fn new(link: &'a StuckLink, evidence: &'a Evidence, now: Timestamp) -> Self {
        let walked = find_cause(link, evidence, now);
        let surveys = surveys(link, &walked);
        let logs = FailingLogs::of(link, &walked, evidence);
        Self { link, evidence, now, walked, surveys, logs }
    }

    pub fn lists(&self) -> impl Iterator<Item = &ObjectQuery> {
        self.surveys.iter().chain(&self.walked.queries)
    }

    pub fn logs(&self) -> impl Iterator<Item = &LogQuery> {
        self.logs.wanted.iter().map(|log| &log.query)
    }

    /// Empty if a failed read puts it in doubt, so that it does not replace a cause that was found earlier.
    pub fn explanation(&self) -> Explanation {
        let mut explanation =
            if self.walked.is_inconclusive { Explanation::default() } else { self.walked.explanation.clone() };
        match LogStep::of(self.link, &self.walked, self.now) {
            Some(LogStep::Read(log)) if let Some(read) = self.evidence.logs.get(&log.query) => {
                explanation.set_log(log.excerpt(read, self.link.settings.log_lines()));
            }
            Some(LogStep::Withhold(why)) => explanation.set_log(Err(why)),
            _ => {}
        }
        explanation
    }

    pub fn diagnostics(&self, captured_at: Timestamp) -> Diagnostics {
        let mut pods: Vec<_> = self.walked.guessed_pod.iter().chain(&self.walked.pods).cloned().collect();
        let same = |one: &Value, other: &Value| {
            ["metadata.namespace", "metadata.name"].iter().all(|it| one.at(it) == other.at(it))
        };
        // The other pods where the targets are, whoever they belong to.
        let mut nearby: Vec<Value> = self.surveyed("Pod").flat_map(Sample::decode).collect();
        nearby.sort_by_cached_key(|pod| urgency(pod, self.now));
        nearby.retain(|pod| !pods.iter().any(|own| same(own, pod)));
        pods.extend(nearby);

        let mut diagnostics = Diagnostics {
            link: self.link.link.clone(),
            captured_at: Some(MicroTime(captured_at)),
            targets: self.link.targets.clone(),
            pods: pods.iter().take(MOST_PODS).map(rows::pod).collect(),
            events: self.events(),
            logs: self.logs.reports(self.evidence, self.link.settings.log_lines()),
            reads: Vec::new(),
        };
        size_limit::fit(&mut diagnostics, |kept| reads::all(self, kept));
        diagnostics
    }

    /// The latest first. Where not all fit, the warnings about what the targets lead to are kept.
    fn events(&self) -> Vec<EventReport> {
        let is_related = |event: &Event| {
            let (kind, name) = (&event.involved_object.kind, &event.involved_object.name);
            self.walked.leads.objects.contains(&Lead::new(kind, name))
                || self.link.unmet.iter().any(|it| it.kind == *kind && it.name.as_ref() == Some(name))
        };
        let is_telling = |event: &Event| event.severity == "Warning" && is_related(event);
        let walked = self.walked.queries.iter().filter(|query| query.kind == "Event");
        let walked = walked.filter_map(|query| self.evidence.sample(query)).flat_map(Sample::decode);
        let mut events: Vec<Event> =
            self.surveyed("Event").flat_map(Sample::decode).chain(walked.filter(is_telling)).collect();
        let mut seen = HashSet::new();
        events.retain(|event| seen.insert((event.metadata.namespace.clone(), event.metadata.name.clone())));
        events.sort_by_key(|event| Reverse((is_telling(event), event.last_seen())));
        events.truncate(self.link.settings.max_events());
        events.sort_by_key(|event| Reverse(event.last_seen()));
        events.iter().map(|event| rows::event(event, is_related(event))).collect()
    }

    fn surveyed(&self, kind: &str) -> impl Iterator<Item = &Sample> {
        let queries = self.surveys.iter().filter(move |query| query.kind == kind);
        queries.filter_map(|query| self.evidence.sample(query))
    }
}

fn surveys(link: &StuckLink, walked: &WalkResult) -> Vec<ObjectQuery> {
    let of_suspects = link.unmet.iter().filter_map(|target| target.namespace.as_deref());
    // A release's workloads may be somewhere else than the release.
    let reached = walked.queries.iter().filter(|query| {
        (query.kind == "Pod" && !query.subset.is_speculative()) || matches!(query.subset, Subset::AppliedBy(_))
    });
    let named = link.namespaces.iter().chain(link.settings.namespaces.iter().flatten()).map(String::as_str);
    let fallback = (link.namespaces.is_empty() && !link.is_outside_cluster).then_some(link.gate_namespace.as_str());
    let reached = reached.filter_map(|query| query.namespace.as_deref());
    let namespaces = named.chain(of_suspects).chain(fallback).chain(reached).filter(|it| !it.is_empty());
    let most_events = link.settings.max_events();
    let mut surveys = Vec::new();
    for namespace in distinct(namespaces).take(MOST_NAMESPACES) {
        surveys.push(ObjectQuery::new("v1", "Pod", namespace, Subset::Survey(MOST_PODS)));
        surveys.push(ObjectQuery::new("v1", "Event", namespace, Subset::Survey(most_events)));
    }
    // The events of cluster-scoped objects are kept in the default namespace.
    let global = link.unmet.iter().filter(|target| target.namespace.is_none());
    let subjects =
        global.filter_map(|target| Some(Subset::About { kind: target.kind.clone(), name: target.name.clone()? }));
    surveys
        .extend(subjects.take(MOST_GLOBAL_SUBJECTS).map(|subset| ObjectQuery::new("v1", "Event", "default", subset)));
    surveys.retain(|query| query.kind != "Event" || most_events > 0);
    surveys
}
