//! Decides what a failure's diagnostics hold, and writes them.

mod reads;
mod room;
mod rows;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::Value;

use super::{
    Case, Event, Evidence, LogWant, Sample, Want, Which,
    selection::urgency,
    walk::{Container, Inquiry, inquire},
};
use crate::{
    api::{Cause, Diagnostics, LogReport},
    health::Fields,
};

const MOST_PODS: usize = 20;
const MOST_NAMESPACES: usize = 24;
const MOST_LOGGED_CONTAINERS: usize = 3;
/// Cluster-scoped targets whose events are looked for.
const MOST_GLOBAL_SUBJECTS: usize = 4;

/// What a capture needs, given the evidence so far.
pub struct Dossier<'a> {
    case: &'a Case,
    evidence: &'a Evidence,
    now: Timestamp,
    inquiry: Inquiry,
    /// The pods and events where the targets are.
    surveys: Vec<Want>,
    logs: Vec<LogWant>,
}

impl<'a> Dossier<'a> {
    pub fn new(case: &'a Case, evidence: &'a Evidence, now: Timestamp) -> Self {
        let inquiry = inquire(case, evidence, now);
        let surveys = surveys(case, &inquiry);
        let mut dossier = Self { case, evidence, now, inquiry, surveys, logs: Vec::new() };
        if case.settings.log_lines() > 0 {
            dossier.logs = dossier.failing_logs();
        }
        dossier
    }

    pub fn lists(&self) -> impl Iterator<Item = &Want> {
        self.surveys.iter().chain(&self.inquiry.wants)
    }

    pub fn logs(&self) -> &[LogWant] {
        &self.logs
    }

    /// None that a failed read puts in doubt, so that it does not replace one that was found earlier.
    pub fn cause(&self) -> Option<Cause> {
        self.inquiry.cause.clone().filter(|_| !self.inquiry.is_doubtful)
    }

    pub fn diagnostics(&self, captured_at: Timestamp) -> Diagnostics {
        let mut events: Vec<Event> = self.surveyed("Event").flat_map(Sample::decode).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.last_seen()));
        let mut seen = std::collections::HashSet::new();
        events.retain(|event| seen.insert((event.metadata.namespace.clone(), event.metadata.name.clone())));
        let mut pods = self.inquiry.pods.clone();
        let same = |one: &Value, other: &Value| {
            ["metadata.namespace", "metadata.name"].iter().all(|it| one.at(it) == other.at(it))
        };
        pods.extend(self.bystanders().into_iter().filter(|pod| !self.inquiry.pods.iter().any(|own| same(own, pod))));

        let mut diagnostics = Diagnostics {
            link: self.case.link.clone(),
            captured_at: Some(MicroTime(captured_at)),
            targets: self.case.targets.clone(),
            pods: pods.iter().take(MOST_PODS).map(rows::pod).collect(),
            events: events.iter().take(self.case.settings.max_events()).map(rows::event).collect(),
            logs: self.logs.iter().filter_map(|want| self.log(want)).collect(),
            reads: Vec::new(),
        };
        room::fit(&mut diagnostics, |kept| reads::all(self, kept));
        diagnostics
    }

    fn surveyed(&self, kind: &str) -> impl Iterator<Item = &Sample> {
        let wants = self.surveys.iter().filter(move |want| want.kind == kind);
        wants.filter_map(|want| self.evidence.lists.get(want)?.as_ref().ok())
    }

    /// The pods where the targets are, whoever they belong to.
    fn bystanders(&self) -> Vec<Value> {
        let mut pods: Vec<Value> = self.surveyed("Pod").flat_map(Sample::decode).collect();
        pods.sort_by_cached_key(|pod| urgency(pod, self.now));
        pods
    }

    /// Those of the targets' own containers. Where the walk reaches none, as under a custom resource, those that
    /// crash nearby.
    fn failing_logs(&self) -> Vec<LogWant> {
        let has_own = !self.inquiry.pods.is_empty() || self.inquiry.is_open || self.inquiry.cause.is_some();
        let bystanders = if has_own { Vec::new() } else { self.bystanders() };
        let own = self.inquiry.pods.iter().flat_map(|pod| {
            // Between its crashes a container may read as ready.
            let mut failing: Vec<_> = Container::all(pod).filter(|it| it.has_restarted() || !it.is_ready()).collect();
            failing.sort_by_key(|it| (it.is_ready(), it.last_exit().is_none()));
            failing
        });
        let nearby = bystanders.iter().flat_map(Container::all).filter(|it| !it.is_ready() && it.last_exit().is_some());
        let failing = own.chain(nearby).filter(|it| !it.is_done() && (it.is_running() || it.last_exit().is_some()));
        let wants = failing.take(MOST_LOGGED_CONTAINERS).flat_map(|container| {
            let instances =
                [(true, container.has_restarted()), (false, !container.status.at("state.waiting").is_object())];
            instances.into_iter().filter(|(_, exists)| *exists).map(move |(previous, _)| LogWant {
                namespace: container.pod.text("metadata.namespace").into(),
                pod: container.pod.text("metadata.name").into(),
                container: container.name().into(),
                previous,
                lines: self.case.settings.log_lines(),
            })
        });
        wants.collect()
    }

    fn log(&self, want: &LogWant) -> Option<LogReport> {
        let tail = self.evidence.logs.get(want)?.as_ref().ok().filter(|tail| !tail.text.is_empty())?;
        let LogWant { namespace, pod, container, previous, .. } = want.clone();
        Some(LogReport { namespace, pod, container, previous, text: tail.text.to_string() })
    }
}

fn surveys(case: &Case, inquiry: &Inquiry) -> Vec<Want> {
    let of_suspects = case.suspects.iter().filter_map(|suspect| suspect.namespace.as_deref());
    // A release's workloads may be somewhere else than the release.
    let reached = inquiry.wants.iter().filter(|want| want.kind == "Pod" || matches!(want.which, Which::Released(_)));
    let named = case.namespaces.iter().chain(case.settings.namespaces.iter().flatten()).map(String::as_str);
    let fallback = case.namespaces.is_empty().then_some(case.gate_namespace.as_str());
    let mut namespaces = Vec::new();
    for namespace in
        named.chain(of_suspects).chain(fallback).chain(reached.filter_map(|want| want.namespace.as_deref()))
    {
        if !namespace.is_empty() && !namespaces.contains(&namespace) && namespaces.len() < MOST_NAMESPACES {
            namespaces.push(namespace);
        }
    }
    let most_events = case.settings.max_events();
    let mut surveys = Vec::new();
    for namespace in namespaces {
        surveys.push(Want::new("v1", "Pod", namespace, Which::Survey(MOST_PODS)));
        surveys.push(Want::new("v1", "Event", namespace, Which::Survey(most_events)));
    }
    // The events of cluster-scoped objects are kept in the default namespace.
    let global = case.suspects.iter().filter(|suspect| suspect.namespace.is_none());
    let subjects =
        global.filter_map(|suspect| Some(Which::About { kind: suspect.kind.clone(), name: suspect.name.clone()? }));
    surveys.extend(subjects.take(MOST_GLOBAL_SUBJECTS).map(|which| Want::new("v1", "Event", "default", which)));
    surveys.retain(|want| want.kind != "Event" || most_events > 0);
    surveys
}
