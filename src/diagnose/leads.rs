//! What could change the answer of a search, so that a pod or a Warning Event can wake the next.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;

use super::{Event, selection::urgency};
use crate::health::Fields;

/// An object's kind and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lead(u64);

impl Lead {
    pub(super) fn new(kind: &str, name: &str) -> Self {
        Self(hash((kind, name)))
    }

    pub(super) fn of(object: &Value) -> Self {
        Self::new(object.text("kind"), object.text("metadata.name"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leads {
    /// Where the search read pods or Events.
    pub namespaces: Vec<String>,
    /// The objects that it looked into.
    pub objects: Vec<Lead>,
    /// Trouble with an object that it has not seen may concern it too.
    pub is_open_ended: bool,
}

/// A change to a pod, or a Warning Event.
#[derive(Debug)]
pub struct Clue {
    /// The object, and a pod's owners.
    about: Vec<Lead>,
    is_trouble: bool,
    /// Equal for the same step of a loop of retries.
    pub fingerprint: u64,
}

impl Clue {
    pub fn of_pod(pod: &Value, is_gone: bool, now: Timestamp) -> Self {
        let owners = pod.items("metadata.ownerReferences").iter().map(|it| Lead::new(it.text("kind"), it.text("name")));
        let conditions: Vec<_> =
            pod.items("status.conditions").iter().map(|it| (&it["type"], &it["status"], &it["reason"])).collect();
        let statuses = pod.items("status.initContainerStatuses").iter().chain(pod.items("status.containerStatuses"));
        let steps = ["ready", "state.waiting.reason", "state.terminated.exitCode", "lastState.terminated.exitCode"];
        let containers: Vec<_> = statuses.map(|status| steps.map(|at| status.at(at))).collect();
        let rest = ["metadata.uid", "metadata.deletionTimestamp", "status.phase"].map(|at| pod.at(at));
        Self {
            about: owners.chain([Lead::of(pod)]).collect(),
            is_trouble: !is_gone && urgency(pod, now) == 0,
            fingerprint: hash((conditions, containers, rest, is_gone)),
        }
    }

    pub fn of_event(event: &Event) -> Option<Self> {
        let (subject, is_warning) = (&event.involved_object, event.severity == "Warning");
        let lead = Lead::new(&subject.kind, &subject.name);
        let fingerprint = hash((lead, &event.reason, &subject.uid));
        (is_warning && !event.is_about_a_gate()).then(|| Self { about: vec![lead], is_trouble: true, fingerprint })
    }
}

impl Leads {
    /// `is_new` says that no clue with its fingerprint has been seen before.
    pub fn are_touched_by(&self, clue: &Clue, is_new: bool) -> bool {
        (self.is_open_ended && clue.is_trouble && is_new) || clue.about.iter().any(|lead| self.objects.contains(lead))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
