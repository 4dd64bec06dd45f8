//! Follows each target that does not hold down to what is stuck.

mod container;
mod dependency;
mod flux;
mod inputs;
mod inventory;
mod object;
mod pod;
mod probe;
mod serving;
mod volume;
mod workload;

use std::collections::HashMap;

pub(super) use container::Container;
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Event, Evidence, EvidenceError, EvidenceQuery, Sample, StuckLink, Subset,
    candidate::{CandidateCause, deepest, label},
};
use crate::{
    api::{Cause, CauseReason},
    health::Fields,
};

/// Reads for one search.
const MOST_READS: usize = 64;
/// Objects on the way from a target to its cause.
const MOST_DEPTH: usize = 10;
/// Targets that are followed. Those past it can still give a cause that needs no read.
const MOST_TARGETS: usize = 8;

/// What the evidence so far shows.
#[derive(Debug, Default)]
pub struct WalkResult {
    pub cause: Option<Cause>,
    /// Everything that was looked at or should be, in order.
    pub queries: Vec<EvidenceQuery>,
    /// The unhealthy pods of the targets, the one that is the cause first.
    pub pods: Vec<Value>,
    /// A read has yet to answer.
    pub is_pending: bool,
    /// A read failed, and may have hidden what the cause really is.
    pub is_inconclusive: bool,
}

pub fn find_cause(link: &StuckLink, evidence: &Evidence, now: Timestamp) -> WalkResult {
    let mut walk = Walk {
        link,
        evidence,
        now,
        may_read: true,
        queries: Vec::new(),
        unanswered: 0,
        has_failed: false,
        path: Vec::new(),
        visited: HashMap::new(),
        pods: Vec::new(),
    };
    let mut followed = 0;
    let candidate = deepest(link.unmet.iter().filter_map(|target| {
        let before = walk.queries.len();
        walk.may_read = followed < MOST_TARGETS;
        let candidate = walk.target(target);
        followed += usize::from(walk.queries.len() > before);
        candidate
    }));
    let Walk { queries, unanswered, has_failed, mut pods, .. } = walk;
    pods.sort_by_key(|pod| !candidate.as_ref().is_some_and(|candidate| candidate.is_about(pod)));
    let last_resorts = [CauseReason::NotReconciled, CauseReason::DependencyNotReady, CauseReason::VersionNotArrived];
    let is_inconclusive =
        has_failed && candidate.as_ref().is_none_or(|candidate| last_resorts.contains(&candidate.reason));
    WalkResult {
        cause: candidate.map(|candidate| candidate.into_cause(&link.gate_namespace)),
        queries,
        pods,
        is_pending: unanswered > 0,
        is_inconclusive,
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
    may_read: bool,
    queries: Vec<EvidenceQuery>,
    /// Goes up whenever a step meets a read that has yet to answer.
    unanswered: usize,
    has_failed: bool,
    /// The objects that are being followed, from the target down.
    path: Vec<String>,
    /// What each object gave, and whether it met an unanswered read.
    visited: HashMap<String, (Option<CandidateCause>, bool)>,
    pods: Vec<Value>,
}

impl<'a> Walk<'a> {
    fn sample(&mut self, query: &EvidenceQuery) -> Result<&'a Sample, Unreadable> {
        if !self.queries.contains(query) {
            if !self.may_read || self.queries.len() >= MOST_READS {
                return Err(Unreadable::Unknown);
            }
            self.queries.push(query.clone());
        }
        match self.evidence.lists.get(query) {
            Some(Ok(sample)) if sample.whole || !sample.kept.is_empty() => return Ok(sample),
            Some(Err(EvidenceError::Forbidden(_))) => return Err(Unreadable::Forbidden),
            Some(Err(EvidenceError::Unserved)) => {}
            None | Some(Err(EvidenceError::Pending)) => self.unanswered += 1,
            Some(Ok(_) | Err(EvidenceError::TimedOut(_) | EvidenceError::Error(_))) => self.has_failed = true,
        }
        Err(Unreadable::Unknown)
    }

    fn list(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        subset: Subset,
    ) -> Result<Vec<Value>, Unreadable> {
        self.sample(&EvidenceQuery::new(api_version, kind, namespace, subset)).map(Sample::decode)
    }

    /// `Ok(None)` is proof that there is no such object.
    fn get(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, Unreadable> {
        if kind.is_empty() || name.is_empty() {
            return Err(Unreadable::Unknown);
        }
        Ok(self.list(api_version, kind, namespace, Subset::Named(name.into()))?.pop())
    }

    /// The latest first, without those of an earlier object of the same name.
    fn events(&mut self, object: &Value) -> Vec<Event> {
        let subset = Subset::About { kind: object.text("kind").into(), name: object.text("metadata.name").into() };
        let sample = self.sample(&EvidenceQuery::new("v1", "Event", object.text("metadata.namespace"), subset));
        let mut events: Vec<Event> = sample.map(Sample::decode).unwrap_or_default();
        events.retain(|event| ["", object.text("metadata.uid")].contains(&event.involved_object.uid.as_str()));
        events
    }

    /// Tries `second` only once `first` is known to give nothing, so that no read is wasted.
    fn first_of(
        &mut self,
        first: impl FnOnce(&mut Self) -> Option<CandidateCause>,
        second: impl FnOnce(&mut Self) -> Option<CandidateCause>,
    ) -> Option<CandidateCause> {
        let before = self.unanswered;
        first(self).or_else(|| if self.unanswered == before { second(self) } else { None })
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
        let candidate = self.object(object);
        self.path.pop();
        self.visited.insert(key, (candidate.clone(), self.unanswered > before));
        candidate
    }

    fn is_following(&self, object: &Value) -> bool {
        self.path.contains(&key(object))
    }
}

fn key(object: &Value) -> String {
    format!("{} {} {}", object.text("apiVersion"), object.text("metadata.namespace"), label(object))
}
