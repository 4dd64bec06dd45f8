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
    Case, Event, Evidence, Failure, Sample, Want, Which,
    lead::{Lead, deepest, label},
};
use crate::{
    api::{Cause, CauseReason},
    health::Fields,
};

/// Reads for one inquiry.
const MOST_READS: usize = 64;
/// Objects on the way from a target to its cause.
const MOST_DEPTH: usize = 10;
/// Targets that are followed. Those past it can still give a cause that needs no read.
const MOST_SUSPECTS: usize = 8;

/// What the evidence so far shows.
#[derive(Debug, Default)]
pub struct Inquiry {
    pub cause: Option<Cause>,
    /// Everything that was looked at or should be, in order.
    pub wants: Vec<Want>,
    /// The unhealthy pods of the targets, the one that is the cause first.
    pub pods: Vec<Value>,
    /// A read has yet to answer.
    pub is_open: bool,
    /// A read failed, and may have hidden what the cause really is.
    pub is_doubtful: bool,
}

pub fn inquire(case: &Case, evidence: &Evidence, now: Timestamp) -> Inquiry {
    let mut walk = Walk {
        case,
        evidence,
        now,
        may_read: true,
        wants: Vec::new(),
        unanswered: 0,
        has_failed: false,
        path: Vec::new(),
        visited: HashMap::new(),
        pods: Vec::new(),
    };
    let mut followed = 0;
    let lead = deepest(case.suspects.iter().filter_map(|suspect| {
        let before = walk.wants.len();
        walk.may_read = followed < MOST_SUSPECTS;
        let lead = walk.suspect(suspect);
        followed += usize::from(walk.wants.len() > before);
        lead
    }));
    let Walk { wants, unanswered, has_failed, mut pods, .. } = walk;
    pods.sort_by_key(|pod| !lead.as_ref().is_some_and(|lead| lead.is_about(pod)));
    let last_resorts = [CauseReason::NotReconciled, CauseReason::DependencyNotReady];
    let is_doubtful = has_failed && lead.as_ref().is_none_or(|lead| last_resorts.contains(&lead.reason));
    Inquiry {
        cause: lead.map(|lead| lead.into_cause(&case.gate_namespace)),
        wants,
        pods,
        is_open: unanswered > 0,
        is_doubtful,
    }
}

/// Why the walk cannot tell whether something exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Blind {
    Refused,
    Unknown,
}

struct Walk<'a> {
    case: &'a Case,
    evidence: &'a Evidence,
    now: Timestamp,
    may_read: bool,
    wants: Vec<Want>,
    /// Goes up whenever a step meets a read that has yet to answer.
    unanswered: usize,
    has_failed: bool,
    /// The objects that are being followed, from the target down.
    path: Vec<String>,
    /// What each object gave, and whether it met an unanswered read.
    visited: HashMap<String, (Option<Lead>, bool)>,
    pods: Vec<Value>,
}

impl<'a> Walk<'a> {
    fn sample(&mut self, want: &Want) -> Result<&'a Sample, Blind> {
        if !self.wants.contains(want) {
            if !self.may_read || self.wants.len() >= MOST_READS {
                return Err(Blind::Unknown);
            }
            self.wants.push(want.clone());
        }
        match self.evidence.lists.get(want) {
            Some(Ok(sample)) if sample.whole || !sample.kept.is_empty() => return Ok(sample),
            Some(Err(Failure::Forbidden(_))) => return Err(Blind::Refused),
            Some(Err(Failure::Unserved)) => {}
            None | Some(Err(Failure::Pending)) => self.unanswered += 1,
            Some(Ok(_) | Err(Failure::TimedOut(_) | Failure::Error(_))) => self.has_failed = true,
        }
        Err(Blind::Unknown)
    }

    fn list(&mut self, api_version: &str, kind: &str, namespace: &str, which: Which) -> Result<Vec<Value>, Blind> {
        self.sample(&Want::new(api_version, kind, namespace, which)).map(Sample::decode)
    }

    /// `Ok(None)` is proof that there is no such object.
    fn get(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, Blind> {
        if kind.is_empty() || name.is_empty() {
            return Err(Blind::Unknown);
        }
        Ok(self.list(api_version, kind, namespace, Which::Named(name.into()))?.pop())
    }

    /// The latest first, without those of an earlier object of the same name.
    fn events(&mut self, object: &Value) -> Vec<Event> {
        let which = Which::About { kind: object.text("kind").into(), name: object.text("metadata.name").into() };
        let sample = self.sample(&Want::new("v1", "Event", object.text("metadata.namespace"), which));
        let mut events: Vec<Event> = sample.map(Sample::decode).unwrap_or_default();
        events.retain(|event| ["", object.text("metadata.uid")].contains(&event.involved_object.uid.as_str()));
        events
    }

    /// Tries `second` only once `first` is known to give nothing, so that no read is wasted.
    fn first_of(
        &mut self,
        first: impl FnOnce(&mut Self) -> Option<Lead>,
        second: impl FnOnce(&mut Self) -> Option<Lead>,
    ) -> Option<Lead> {
        let before = self.unanswered;
        first(self).or_else(|| if self.unanswered == before { second(self) } else { None })
    }

    /// Looks into an object once, however many ways lead to it.
    fn follow(&mut self, object: &Value) -> Option<Lead> {
        let key = key(object);
        if let Some((lead, is_open)) = self.visited.get(&key) {
            self.unanswered += usize::from(*is_open);
            return lead.clone();
        }
        if self.is_following(object) || self.path.len() >= MOST_DEPTH {
            return None;
        }
        let before = self.unanswered;
        self.path.push(key.clone());
        let lead = self.object(object);
        self.path.pop();
        self.visited.insert(key, (lead.clone(), self.unanswered > before));
        lead
    }

    fn is_following(&self, object: &Value) -> bool {
        self.path.contains(&key(object))
    }
}

fn key(object: &Value) -> String {
    format!("{} {} {}", object.text("apiVersion"), object.text("metadata.namespace"), label(object))
}
