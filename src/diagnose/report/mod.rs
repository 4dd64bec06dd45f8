//! Decides what a failure's diagnostics hold, and writes them.

mod reads;
mod rows;
mod size_limit;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::Value;

use super::{
    Event, Evidence, EvidenceQuery, LogQuery, Sample, StuckLink, Subset,
    selection::urgency,
    walk::{Container, WalkResult, find_cause},
};
use crate::{
    api::{CauseReason, Diagnostics, Explanation, LogReport},
    health::Fields,
};

const MOST_PODS: usize = 20;
const MOST_NAMESPACES: usize = 24;
const MOST_LOGGED_CONTAINERS: usize = 3;
/// Cluster-scoped targets whose events are looked for.
const MOST_GLOBAL_SUBJECTS: usize = 4;

/// What a capture needs, given the evidence so far.
pub struct Report<'a> {
    link: &'a StuckLink,
    evidence: &'a Evidence,
    now: Timestamp,
    walked: WalkResult,
    /// The pods and events where the targets are.
    surveys: Vec<EvidenceQuery>,
    logs: Vec<LogQuery>,
}

impl<'a> Report<'a> {
    pub fn new(link: &'a StuckLink, evidence: &'a Evidence, now: Timestamp) -> Self {
        let walked = find_cause(link, evidence, now);
        let surveys = surveys(link, &walked);
        let mut report = Self { link, evidence, now, walked, surveys, logs: Vec::new() };
        if link.settings.log_lines() > 0 {
            report.logs = report.failing_logs();
        }
        report
    }

    pub fn lists(&self) -> impl Iterator<Item = &EvidenceQuery> {
        self.surveys.iter().chain(&self.walked.queries)
    }

    pub fn logs(&self) -> &[LogQuery] {
        &self.logs
    }

    /// None that a failed read puts in doubt, so that it does not replace one that was found earlier.
    pub fn explanation(&self) -> Explanation {
        let mut explanation =
            if self.walked.is_inconclusive { Explanation::default() } else { self.walked.explanation.clone() };
        let wanted = self.walked.log.clone().map(|query| LogQuery { lines: self.link.settings.log_lines(), ..query });
        if let (Some(log), Some(Ok(tail))) =
            (explanation.log_mut(), wanted.and_then(|query| self.evidence.logs.get(&query)))
        {
            *log = tail.excerpt();
        }
        explanation
    }

    pub fn diagnostics(&self, captured_at: Timestamp) -> Diagnostics {
        let mut events: Vec<Event> = self.surveyed("Event").flat_map(Sample::decode).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.last_seen()));
        let mut seen = std::collections::HashSet::new();
        events.retain(|event| seen.insert((event.metadata.namespace.clone(), event.metadata.name.clone())));
        let mut pods = self.walked.pods.clone();
        let same = |one: &Value, other: &Value| {
            ["metadata.namespace", "metadata.name"].iter().all(|it| one.at(it) == other.at(it))
        };
        pods.extend(self.nearby_pods().into_iter().filter(|pod| !self.walked.pods.iter().any(|own| same(own, pod))));

        let mut diagnostics = Diagnostics {
            link: self.link.link.clone(),
            captured_at: Some(MicroTime(captured_at)),
            targets: self.link.targets.clone(),
            pods: pods.iter().take(MOST_PODS).map(rows::pod).collect(),
            events: events.iter().take(self.link.settings.max_events()).map(rows::event).collect(),
            logs: self.logs.iter().filter_map(|query| self.log(query)).collect(),
            reads: Vec::new(),
        };
        size_limit::fit(&mut diagnostics, |kept| reads::all(self, kept));
        diagnostics
    }

    fn surveyed(&self, kind: &str) -> impl Iterator<Item = &Sample> {
        let queries = self.surveys.iter().filter(move |query| query.kind == kind);
        queries.filter_map(|query| self.evidence.lists.get(query)?.as_ref().ok())
    }

    /// The pods where the targets are, whoever they belong to.
    fn nearby_pods(&self) -> Vec<Value> {
        let mut pods: Vec<Value> = self.surveyed("Pod").flat_map(Sample::decode).collect();
        pods.sort_by_cached_key(|pod| urgency(pod, self.now));
        pods
    }

    /// Those of the targets' own containers. Where the walk reaches none, as under a custom resource, those that
    /// crash nearby.
    fn failing_logs(&self) -> Vec<LogQuery> {
        let has_own = !self.walked.pods.is_empty()
            || self.walked.is_pending
            || self
                .walked
                .explanation
                .cause
                .as_ref()
                .is_some_and(|cause| cause.reason != CauseReason::ConditionFailing);
        let nearby_pods = if has_own { Vec::new() } else { self.nearby_pods() };
        let own = self.walked.pods.iter().flat_map(|pod| {
            // Between its crashes a container may read as ready.
            let mut failing: Vec<_> = Container::all(pod).filter(|it| it.has_restarted() || !it.is_ready()).collect();
            failing.sort_by_key(|it| (it.is_ready(), it.last_exit().is_none()));
            failing
        });
        let nearby =
            nearby_pods.iter().flat_map(Container::all).filter(|it| !it.is_ready() && it.last_exit().is_some());
        let failing = own.chain(nearby).filter(|it| !it.is_done() && (it.is_running() || it.last_exit().is_some()));
        let queries = failing.take(MOST_LOGGED_CONTAINERS).flat_map(|container| {
            let instances =
                [(true, container.has_restarted()), (false, !container.status.at("state.waiting").is_object())];
            instances.into_iter().filter(|(_, exists)| *exists).map(move |(previous, _)| LogQuery {
                namespace: container.pod.text("metadata.namespace").into(),
                pod: container.pod.text("metadata.name").into(),
                container: container.name().into(),
                previous,
                lines: self.link.settings.log_lines(),
            })
        });
        queries.collect()
    }

    fn log(&self, query: &LogQuery) -> Option<LogReport> {
        let tail = self.evidence.logs.get(query)?.as_ref().ok().filter(|tail| !tail.text.is_empty())?;
        let LogQuery { namespace, pod, container, previous, .. } = query.clone();
        Some(LogReport { namespace, pod, container, previous, text: tail.text.to_string() })
    }
}

fn surveys(link: &StuckLink, walked: &WalkResult) -> Vec<EvidenceQuery> {
    let of_suspects = link.unmet.iter().filter_map(|target| target.namespace.as_deref());
    // A release's workloads may be somewhere else than the release.
    let reached = walked.queries.iter().filter(|query| {
        (query.kind == "Pod" && !query.subset.is_speculative()) || matches!(query.subset, Subset::Released(_))
    });
    let named = link.namespaces.iter().chain(link.settings.namespaces.iter().flatten()).map(String::as_str);
    let fallback = (link.namespaces.is_empty() && !link.is_outside_cluster).then_some(link.gate_namespace.as_str());
    let mut namespaces = Vec::new();
    for namespace in
        named.chain(of_suspects).chain(fallback).chain(reached.filter_map(|query| query.namespace.as_deref()))
    {
        if !namespace.is_empty() && !namespaces.contains(&namespace) && namespaces.len() < MOST_NAMESPACES {
            namespaces.push(namespace);
        }
    }
    let most_events = link.settings.max_events();
    let mut surveys = Vec::new();
    for namespace in namespaces {
        surveys.push(EvidenceQuery::new("v1", "Pod", namespace, Subset::Survey(MOST_PODS)));
        surveys.push(EvidenceQuery::new("v1", "Event", namespace, Subset::Survey(most_events)));
    }
    // The events of cluster-scoped objects are kept in the default namespace.
    let global = link.unmet.iter().filter(|target| target.namespace.is_none());
    let subjects =
        global.filter_map(|target| Some(Subset::About { kind: target.kind.clone(), name: target.name.clone()? }));
    surveys
        .extend(subjects.take(MOST_GLOBAL_SUBJECTS).map(|subset| EvidenceQuery::new("v1", "Event", "default", subset)));
    surveys.retain(|query| query.kind != "Event" || most_events > 0);
    surveys
}
