//! A possible cause, and the choice between several.

use serde_json::Value;

use super::ContainerLog;
use crate::{
    api::{Cause, CauseReason, Explanation, WaitingOn, limits},
    health::Fields,
    text,
};

#[derive(Clone, Debug, PartialEq)]
pub struct CandidateCause {
    pub grade: Grade,
    /// `Pod/web-0`.
    pub object: String,
    /// Empty for an object that is in none.
    pub namespace: String,
    pub detail: String,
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
        Self::named(reason, label(object), object.text("metadata.namespace"), detail)
    }

    /// For an object that was not read, or does not exist.
    pub fn named(reason: CauseReason, object: String, namespace: &str, detail: impl Into<String>) -> Self {
        Self { grade: Grade::Fault(reason), object, namespace: namespace.into(), detail: detail.into(), log: None }
    }

    pub fn slow(stage: Stage, object: &Value, detail: impl Into<String>) -> Self {
        let namespace = object.text("metadata.namespace").to_owned();
        Self { grade: Grade::Slow(stage), object: label(object), namespace, detail: detail.into(), log: None }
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

    pub fn into_explanation(self, gate_namespace: &str) -> Explanation {
        let is_elsewhere = !self.namespace.is_empty() && self.namespace != gate_namespace;
        let place = if is_elsewhere { format!(" (in namespace {})", self.namespace) } else { String::new() };
        let place = text::line(&place, 2 * limits::LABEL_CHARS);
        let object = text::line(&self.object, limits::LABEL_CHARS + 1 + limits::NAME_CHARS);
        let sentence = text::line(&format!("{object}: {}", self.detail), limits::MESSAGE_BYTES - place.len() - 1);
        let message = format!("{sentence} {place}").trim_end().to_owned();
        match self.grade {
            Grade::Fault(reason) | Grade::Lasting(reason) => {
                Cause { reason, object, message, log: None, log_withheld: None }.into()
            }
            _ => Explanation {
                cause: None,
                waiting_on: Some(WaitingOn { object, message, log: None, log_withheld: None }),
            },
        }
    }
}

/// What is wrong before what may be, and that before what is slow. Of equally deep candidates, the first.
pub fn deepest(candidates: impl IntoIterator<Item = CandidateCause>) -> Option<CandidateCause> {
    candidates.into_iter().min_by_key(|candidate| match &candidate.grade {
        // A status that names no error says less than an object that is missing.
        Grade::Lasting(CauseReason::ConditionFailing) => (0, rank(&CauseReason::NotFound), 1),
        Grade::Fault(reason) | Grade::Lasting(reason) => (0, rank(reason), 0),
        Grade::Suspect(reason) => (1, rank(reason), 0),
        Grade::Slow(stage) => (2, *stage as u8, 0),
    })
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
