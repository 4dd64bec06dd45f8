//! A possible cause, and the choice between several.

use serde_json::Value;

use super::ContainerLog;
use crate::{
    api::{Cause, CauseReason, limits},
    health::Fields,
    text,
};

const MOST_OTHERS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct CandidateCause {
    pub grade: Grade,
    /// `Pod/web-0`.
    pub object: String,
    /// Empty for an object that is in none.
    pub namespace: String,
    /// Empty if it is not known.
    pub api_version: String,
    pub detail: String,
    /// What has to be fixed: the object, the owner of a pod, or what the pod lacks. See `culprit_of`.
    pub culprit: String,
    /// The objects on the way to it, from the top.
    pub path: Vec<String>,
    /// It is a release that another depends on, and does not exist.
    pub is_missing_release: bool,
    /// It is a pod that fits no node, and a node is being added for it.
    pub is_scaling_up: bool,
    /// Independent causes that were found on the way.
    pub others: Vec<Self>,
    /// The container in question, if it has run.
    pub log: Option<ContainerLog>,
}

/// How sure it is that something has gone wrong.
#[derive(Clone, Debug, PartialEq)]
pub enum Grade {
    Fault(CauseReason),
    /// Healthy installs pass through it, but it has lasted too long.
    Lasting(CauseReason),
    /// It becomes `Lasting` in time, or when the link fails.
    Suspect(CauseReason),
    /// Nothing is wrong.
    Slow(Stage),
}

/// How far something that is only slow has got, least advanced first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Unscheduled,
    Creating,
    Initializing,
    Running,
    Terminating,
    /// Only its own status says.
    Unknown,
}

impl CandidateCause {
    pub fn new(reason: CauseReason, object: &Value, detail: impl Into<String>) -> Self {
        Self { grade: Grade::Fault(reason), ..Self::slow(Stage::Unknown, object, detail) }
    }

    /// For an object that was not read, or does not exist.
    pub fn named(grade: Grade, api_version: &str, object: String, namespace: &str, detail: impl Into<String>) -> Self {
        Self {
            grade,
            culprit: culprit_of(namespace, &object),
            object,
            namespace: namespace.into(),
            api_version: api_version.into(),
            detail: detail.into(),
            path: Vec::new(),
            is_missing_release: false,
            is_scaling_up: false,
            others: Vec::new(),
            log: None,
        }
    }

    pub fn slow(stage: Stage, object: &Value, detail: impl Into<String>) -> Self {
        let namespace = object.text("metadata.namespace");
        let own = Self::named(Grade::Slow(stage), object.text("apiVersion"), label(object), namespace, detail);
        match object.items("metadata.ownerReferences").first().filter(|_| own.is_of_pod()) {
            Some(owner) => own.blaming(namespace, owner.text("kind"), owner.text("name")),
            None => own,
        }
    }

    /// The same, with this object as its culprit.
    pub fn blaming(self, namespace: &str, kind: &str, name: &str) -> Self {
        Self { culprit: culprit_of(namespace, &format!("{kind}/{name}")), ..self }
    }

    /// The same, reached through `object`.
    pub fn beneath(mut self, object: &Value) -> Self {
        self.path.insert(0, label(object));
        Self { others: self.others.into_iter().map(|other| other.beneath(object)).collect(), ..self }
    }

    /// The same, together with those of `others` that are causes.
    pub fn beside(mut self, others: impl IntoIterator<Item = Self>) -> Self {
        for other in others.into_iter().flat_map(Self::flatten).filter(Self::is_cause) {
            if self.others.len() < MOST_OTHERS
                && ![&self].into_iter().chain(&self.others).any(|it| it.is_same_root(&other))
            {
                self.others.push(other);
            }
        }
        self
    }

    /// Itself, and then its `others`.
    pub fn flatten(mut self) -> impl Iterator<Item = Self> {
        let others = std::mem::take(&mut self.others);
        [self].into_iter().chain(others)
    }

    /// Whether one fix would do for both. The pods of one owner may have different faults.
    pub fn is_same_root(&self, other: &Self) -> bool {
        let differ = self.is_of_pod() && other.is_of_pod() && self.reason() != other.reason();
        (&self.object, &self.namespace) == (&other.object, &other.namespace)
            || (self.culprit == other.culprit && !differ)
    }

    pub fn is_of_pod(&self) -> bool {
        self.object.starts_with("Pod/")
    }

    pub fn is_about(&self, object: &Value) -> bool {
        self.object == label(object) && self.namespace == object.text("metadata.namespace")
    }

    pub fn reason(&self) -> Option<&CauseReason> {
        match &self.grade {
            Grade::Fault(reason) | Grade::Lasting(reason) | Grade::Suspect(reason) => Some(reason),
            Grade::Slow(_) => None,
        }
    }

    pub fn is_cause(&self) -> bool {
        matches!(self.grade, Grade::Fault(_) | Grade::Lasting(_))
    }

    /// The same, with more said after it.
    pub fn and(self, more: &str) -> Self {
        Self { detail: format!("{}; {more}", self.detail.trim_end_matches('.')), ..self }
    }

    /// One sentence that begins with the object. `blocks` is how many members wait for it.
    pub fn message(&self, gate_namespace: &str, blocks: usize) -> String {
        let mut end = if blocks > 0 { format!("; blocks {blocks}") } else { String::new() };
        if !self.namespace.is_empty() && self.namespace != gate_namespace {
            end += &in_namespace(&self.namespace);
        }
        text::line(&format!("{}: {}", self.label(), self.detail), limits::MESSAGE_BYTES - end.len() - 1) + &end
    }

    /// The object, made harmless.
    pub fn label(&self) -> String {
        text::line(&self.object, limits::LABEL_CHARS + 1 + limits::NAME_CHARS)
    }

    /// `None` unless it is a cause.
    pub fn to_cause(&self, gate_namespace: &str, blocks: usize) -> Option<Cause> {
        let reason = self.reason().filter(|_| self.is_cause())?.clone();
        let known = |text: &str| Some(text::line(text, limits::NAME_CHARS)).filter(|text| !text.is_empty());
        let cause = Cause::new(reason, self.label(), self.message(gate_namespace, blocks));
        Some(Cause { api_version: known(&self.api_version), namespace: known(&self.namespace), ..cause })
    }

    /// What is wrong comes before what may be, and that before what is slow. Lowest is deepest.
    pub fn depth(&self) -> (u8, u8, u8) {
        match &self.grade {
            // A status that names no error says less than an object that is missing.
            Grade::Lasting(CauseReason::ConditionFailing) => (0, rank(&CauseReason::NotFound), 1),
            Grade::Fault(reason) | Grade::Lasting(reason) => (0, rank(reason), 0),
            Grade::Suspect(reason) => (1, rank(reason), 0),
            Grade::Slow(stage) => (2, *stage as u8, 0),
        }
    }
}

/// For explanations of one thing. Of equally deep candidates, the first.
pub fn deepest(candidates: impl IntoIterator<Item = CandidateCause>) -> Option<CandidateCause> {
    candidates.into_iter().min_by_key(CandidateCause::depth)
}

/// For candidates of different objects: the deepest, with the other causes beside it.
pub fn deepest_and_others(candidates: impl IntoIterator<Item = CandidateCause>) -> Option<CandidateCause> {
    let mut candidates: Vec<_> = candidates.into_iter().collect();
    candidates.sort_by_key(CandidateCause::depth);
    let mut candidates = candidates.into_iter();
    Some(candidates.next()?.beside(candidates))
}

/// Equal for the same object.
pub fn culprit_of(namespace: &str, label: &str) -> String {
    format!("{namespace}/{label}")
}

/// What a message ends with if its object is not in the gate's namespace.
pub fn in_namespace(namespace: &str) -> String {
    format!(" (in namespace {})", text::line(namespace, limits::LABEL_CHARS))
}

/// Lowest is deepest. What keeps a pod from starting comes before a crash, and a crash before a failing probe, since
/// a program often crashes or stays unready because another has not started.
fn rank(reason: &CauseReason) -> u8 {
    match reason {
        CauseReason::WaitsOnItself => 0,
        CauseReason::NodeNotReady => 1,
        CauseReason::OutdatedPod => 2,
        CauseReason::MissingSecret => 3,
        CauseReason::MissingConfigMap => 4,
        CauseReason::VolumeNotReady => 5,
        CauseReason::ImagePullFailed => 6,
        CauseReason::Unschedulable => 7,
        CauseReason::PodsRefused => 8,
        CauseReason::OutOfMemory => 9,
        CauseReason::InitContainerCrashing => 10,
        CauseReason::ContainerCrashing => 11,
        CauseReason::ProbeFailing => 12,
        CauseReason::ControllerDown => 13,
        CauseReason::FinalizerPending => 14,
        CauseReason::Suspended => 15,
        CauseReason::WarningEvent => 16,
        CauseReason::DependencyNotReady => 17,
        CauseReason::KindNotServed => 18,
        CauseReason::Forbidden => 19,
        CauseReason::EarlierLinkRegressed => 20,
        CauseReason::NoEndpoints => 21,
        CauseReason::ConditionFailing => 22,
        CauseReason::NotFound => 23,
        CauseReason::NotReconciled => 24,
        CauseReason::VersionNotArrived => 25,
        CauseReason::Other(_) => 26,
    }
}

/// `Pod/web-0`, as a message begins.
pub fn label(object: &Value) -> String {
    format!("{}/{}", object.text("kind"), object.text("metadata.name"))
}

/// `Pod web-0`, within a sentence.
pub fn mention(object: &Value) -> String {
    format!("{} {}", object.text("kind"), object.text("metadata.name"))
}

/// Adds someone else's words, if there are any.
pub fn because(statement: impl Into<String>, words: &str) -> String {
    let statement = statement.into();
    if words.trim().is_empty() { statement } else { format!("{statement}: {}", words.trim()) }
}
