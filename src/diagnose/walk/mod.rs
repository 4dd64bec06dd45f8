//! Follows each target that is not ready down to what is stuck.
//!
//! `Walk` `reads`, remembers where it has been, and grades what it finds. `object` is where it enters any object. For
//! other projects' kinds, `edges` takes the steps that `projects` gives, by way of `members` and `inputs`. For
//! Kubernetes' own kinds it goes from a `workload` or a `service` to a `pod`, and from there to a `volume` or a
//! `container`. Another `gate` has a cause of its own. Where nothing deeper shows, `quote` gives the cluster's own words,
//! and `circle` adds what a pod may be waiting for in vain.

mod circle;
mod container;
mod deletion;
mod edges;
mod gate;
mod hosts;
mod inputs;
mod job;
mod members;
mod object;
mod operator;
mod pod;
mod probe;
mod pull;
mod quote;
mod reads;
mod service;
mod serving;
mod volume;
mod webhook;
mod workload;

use std::collections::HashMap;

pub(super) use container::Container;
use jiff::{SignedDuration, Timestamp};
use reads::Reads;
use serde_json::Value;

use super::{
    ContainerLog, Event, Evidence, EvidenceError, Lead, Leads, ObjectQuery, Root, Sample, StuckLink, Subset,
    candidate::{CandidateCause, Grade, label},
    distinct, roots,
};
use crate::{
    api::{CauseReason, Explanation},
    health::{self, Fields, Judgement, Verdict},
    projects::kubernetes::{POD, pod_selector},
};

/// Objects on the way from a target to its cause.
const MOST_DEPTH: usize = 24;

/// The namespaces whose pods and Events can wake the next search.
const MOST_WATCHED_NAMESPACES: usize = 4;

// Healthy installs also pass through some bad states. Such a state is a cause only after one of these times.
/// For an object that is applied along with the one that needs it.
const TO_BE_APPLIED: SignedDuration = SignedDuration::from_secs(10);
/// For a controller to act.
const TO_BE_RECONCILED: SignedDuration = SignedDuration::from_secs(20);
/// For a program to start, a volume to be provisioned, or a finalizer to clean up.
const TO_COME_UP: SignedDuration = SignedDuration::from_secs(60);
/// For a cloud to provide a node or a load balancer, or for a release to be installed.
const TO_BE_PROVIDED: SignedDuration = SignedDuration::from_mins(5);

/// What the evidence so far shows.
#[derive(Debug, Default)]
pub struct WalkResult {
    pub explanation: Explanation,
    /// The one that the explanation is about comes first.
    pub roots: Vec<Root>,
    /// The container that the explanation is about.
    pub log: Option<ContainerLog>,
    /// When time alone may change the explanation.
    pub recheck_at: Option<Timestamp>,
    pub leads: Leads,
    /// Everything that was looked at or should be, in order.
    pub queries: Vec<ObjectQuery>,
    /// The unhealthy pods of the targets, the one that is the cause first.
    pub pods: Vec<Value>,
    /// The pod that is the cause, if only its name ties it to the targets.
    pub guessed_pod: Option<Value>,
    /// A read failed, and may have hidden what the cause really is.
    pub is_inconclusive: bool,
}

pub fn find_cause(link: &StuckLink, evidence: &Evidence, now: Timestamp) -> WalkResult {
    let mut walk = Walk {
        link,
        evidence,
        now,
        has_failed: false,
        is_doubtful: false,
        reads: Reads::for_link(link),
        unanswered: 0,
        has_failed_read: false,
        recheck_at: None,
        leads: Vec::new(),
        path: Vec::new(),
        visited: HashMap::new(),
        judgements: HashMap::new(),
        pods: Vec::new(),
        guessed_pods: Vec::new(),
    };
    let has_overdue = link.unmet.iter().any(|target| target.is_overdue);
    let found = link.unmet.iter().map(|target| {
        // Members that have time left are not blamed for being slow.
        walk.has_failed = link.has_failed && (target.is_overdue || !has_overdue);
        walk.is_doubtful = target.is_doubtful;
        walk.reads.begin_target();
        walk.target(target)
    });
    let mut roots = roots::roots(link, found.collect());
    let Walk { reads, has_failed_read, recheck_at, leads, mut pods, guessed_pods, .. } = walk;
    for Root { candidate, .. } in &mut roots {
        let has_it = |pods: &[Value]| pods.iter().any(|pod| candidate.is_about(pod));
        let is_guess = has_it(&guessed_pods) && !has_it(&pods);
        candidate.log = candidate.log.take().map(|mut log| {
            log.is_guess |= is_guess;
            log.with_events(evidence)
        });
    }
    let first = roots.first().map(|root| &root.candidate);
    let is_named = |pod: &Value| first.is_some_and(|candidate| candidate.is_about(pod));
    pods.sort_by_key(|pod| !is_named(pod));
    let last_resorts = [
        CauseReason::NotReconciled,
        CauseReason::DependencyNotReady,
        CauseReason::VersionNotArrived,
        CauseReason::ConditionFailing,
    ];
    let is_certain =
        |it: &CandidateCause| it.is_cause() && it.reason().is_some_and(|reason| !last_resorts.contains(reason));
    let unready_pods = pods.iter().filter(|pod| !object::is_terminating(pod)).map(label).collect();
    let queries = reads.into_queries();
    WalkResult {
        is_inconclusive: has_failed_read && !first.is_some_and(is_certain),
        log: first.and_then(|candidate| candidate.log.clone()),
        explanation: roots::explanation(link, &roots, unready_pods),
        guessed_pod: guessed_pods.into_iter().find(is_named).filter(|_| !pods.iter().any(is_named)),
        recheck_at,
        leads: leads_of(leads, &queries, evidence),
        queries,
        pods,
        roots,
    }
}

/// Why the walk cannot tell whether something exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unreadable {
    Forbidden,
    Unknown,
}

struct Walk<'a> {
    link: &'a StuckLink,
    evidence: &'a Evidence,
    now: Timestamp,
    /// The target that is being followed has run out of time, so whatever may be wrong with it is the cause.
    has_failed: bool,
    is_doubtful: bool,
    reads: Reads,
    /// Goes up whenever a step meets a read that has yet to answer.
    unanswered: usize,
    has_failed_read: bool,
    recheck_at: Option<Timestamp>,
    leads: Vec<Lead>,
    /// The objects that are being followed, from the target down.
    path: Vec<String>,
    /// What each object gave, and whether it met an unanswered read.
    visited: HashMap<String, (Option<CandidateCause>, bool)>,
    /// The judgements that came with the evidence, by object.
    judgements: HashMap<String, Judgement>,
    pods: Vec<Value>,
    guessed_pods: Vec<Value>,
}

impl<'a> Walk<'a> {
    fn sample(&mut self, query: &ObjectQuery) -> Result<&'a Sample, Unreadable> {
        if !self.reads.allows(query) {
            return Err(Unreadable::Unknown);
        }
        match self.evidence.lists.get(query) {
            Some(Ok(sample)) if sample.whole || !sample.kept.is_empty() => {
                if !sample.judgements.is_empty() {
                    for (object, judgement) in sample.decode().iter().zip(&sample.judgements) {
                        self.judgements.entry(key(object)).or_insert_with(|| judgement.clone());
                    }
                }
                return Ok(sample);
            }
            Some(Err(EvidenceError::Forbidden(_))) => return Err(Unreadable::Forbidden),
            Some(Err(EvidenceError::Unserved)) => {}
            None | Some(Err(EvidenceError::Pending)) => self.unanswered += 1,
            Some(Ok(_) | Err(EvidenceError::TimedOut(_) | EvidenceError::Error(_))) => {
                self.has_failed_read |= !query.subset.is_speculative();
            }
        }
        Err(Unreadable::Unknown)
    }

    fn list(&mut self, kind: (&str, &str), namespace: &str, subset: Subset) -> Result<Vec<Value>, Unreadable> {
        self.sample(&ObjectQuery::new(kind.0, kind.1, namespace, subset)).map(Sample::decode)
    }

    /// `Ok(None)` is proof that there is no such object.
    fn get(&mut self, kind: (&str, &str), namespace: &str, name: &str) -> Result<Option<Value>, Unreadable> {
        if kind.1.is_empty() || name.is_empty() {
            return Err(Unreadable::Unknown);
        }
        Ok(self.list(kind, namespace, Subset::Named(name.into()))?.pop())
    }

    /// The pods that an object's selector matches, whoever owns them.
    fn selected_pods(&mut self, object: &Value) -> Result<Vec<Value>, Unreadable> {
        let subset = Subset::Labelled(pod_selector(object).ok_or(Unreadable::Unknown)?, None);
        self.list(POD, object.text("metadata.namespace"), subset)
    }

    /// The judgement that the object would get as a target.
    fn judgement(&self, object: &Value) -> Judgement {
        self.judgements.get(&key(object)).cloned().unwrap_or_else(|| health::standard(object, self.now))
    }

    fn verdict(&self, object: &Value) -> Verdict {
        self.judgement(object).verdict
    }

    fn is_ready(&self, object: &Value) -> bool {
        self.verdict(object) == Verdict::Ready
    }

    /// The latest first, without those of an earlier object of the same name.
    fn events(&mut self, object: &Value) -> Vec<Event> {
        let subset = Subset::About { kind: object.text("kind").into(), name: object.text("metadata.name").into() };
        // Those of a cluster-scoped object are kept in the default namespace.
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let sample = self.sample(&ObjectQuery::new("v1", "Event", namespace, subset));
        let mut events: Vec<Event> = sample.map(Sample::decode).unwrap_or_default();
        // The UID of an object that is gone is not known.
        if let Some(uid) = object["metadata"]["uid"].as_str() {
            events.retain(|event| ["", uid].contains(&event.involved_object.uid.as_str()));
        }
        events
    }

    /// Prefers the deeper answer, unless the shallower one is more certain. To save reads, `shallower` runs only once
    /// `deeper` has all its answers and has found no cause.
    fn first_of(
        &mut self,
        deeper: impl FnOnce(&mut Self) -> Option<CandidateCause>,
        shallower: impl FnOnce(&mut Self) -> Option<CandidateCause>,
    ) -> Option<CandidateCause> {
        let before = self.unanswered;
        let deep = deeper(self);
        if self.unanswered > before || deep.as_ref().is_some_and(CandidateCause::is_cause) {
            return deep;
        }
        let shallow = shallower(self);
        let is_surer = |it: &CandidateCause| matches!(it.grade, Grade::Fault(_)) || (it.is_cause() && self.has_failed);
        if shallow.as_ref().is_some_and(is_surer) { shallow } else { deep.or(shallow) }
    }

    /// Grades a fault that healthy installs pass through too. It has gone on `since` then, if that is known.
    fn patiently(
        &mut self,
        candidate: CandidateCause,
        since: Option<Timestamp>,
        patience: SignedDuration,
    ) -> CandidateCause {
        let is_this = |(reason, object): &(_, _)| (Some(reason), object) == (candidate.reason(), &candidate.object);
        let is_known = self.link.known_causes.iter().any(is_this);
        self.within(candidate, since.filter(|_| !is_known), patience)
    }

    /// Like `patiently`, even if it is already the reported cause. For a fault that is visibly being fixed.
    fn within(
        &mut self,
        candidate: CandidateCause,
        since: Option<Timestamp>,
        patience: SignedDuration,
    ) -> CandidateCause {
        let Some(reason) = candidate.reason().cloned() else { return candidate };
        let until = since.and_then(|since| since.checked_add(patience).ok());
        let grade = match until.filter(|until| *until > self.now && !self.has_failed) {
            Some(until) => {
                self.recheck_at(until);
                Grade::Suspect(reason)
            }
            None => Grade::Lasting(reason),
        };
        CandidateCause { grade, ..candidate }
    }

    fn recheck_at(&mut self, time: Timestamp) {
        self.recheck_at = Some(self.recheck_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Looks into an object once, however many ways lead to it.
    fn follow(&mut self, object: &Value) -> Option<CandidateCause> {
        let key = key(object);
        if let Some((candidate, is_pending)) = self.visited.get(&key) {
            self.unanswered += usize::from(*is_pending);
            return candidate.clone();
        }
        if self.is_following(object) || self.path.len() >= MOST_DEPTH {
            return None;
        }
        let before = self.unanswered;
        self.path.push(key.clone());
        self.leads.push(Lead::of(object));
        let candidate = self.object(object).map(|found| found.beneath(object));
        self.path.pop();
        self.visited.insert(key, (candidate.clone(), self.unanswered > before));
        candidate
    }

    /// Looks into an object that no target leads to. Its pods are kept apart, so that their logs are not taken.
    fn follow_guess(&mut self, object: &Value) -> Option<CandidateCause> {
        let (visited, known) = (std::mem::take(&mut self.visited), self.pods.len());
        let candidate = self.follow(object);
        self.visited = visited;
        self.guessed_pods.extend(self.pods.drain(known..));
        candidate
    }

    fn is_following(&self, object: &Value) -> bool {
        self.path.contains(&key(object))
    }
}

fn leads_of(objects: Vec<Lead>, queries: &[ObjectQuery], evidence: &Evidence) -> Leads {
    let read =
        queries.iter().filter(|it| ["Pod", "Event"].contains(&it.kind.as_str()) && evidence.sample(it).is_some());
    let namespaces = distinct(read.filter_map(|query| query.namespace.clone())).take(MOST_WATCHED_NAMESPACES).collect();
    Leads { namespaces, objects, is_open_ended: queries.iter().any(|query| query.subset.is_open_ended()) }
}

fn key(object: &Value) -> String {
    format!("{} {} {}", object.text("apiVersion"), object.text("metadata.namespace"), label(object))
}

fn created(object: &Value) -> Option<Timestamp> {
    object.time("metadata.creationTimestamp")
}
