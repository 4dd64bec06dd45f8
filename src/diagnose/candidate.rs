//! A possible cause, and the choice between several.

use serde_json::Value;

use crate::{
    api::{Cause, CauseReason, limits},
    health::Fields,
    text,
};

#[derive(Clone, Debug, PartialEq)]
pub struct CandidateCause {
    pub reason: CauseReason,
    /// `Pod/web-0`.
    pub object: String,
    /// Empty for an object that is in none.
    pub namespace: String,
    pub detail: String,
}

impl CandidateCause {
    pub fn new(reason: CauseReason, object: &Value, detail: impl Into<String>) -> Self {
        let namespace = object.text("metadata.namespace").to_owned();
        Self { reason, object: label(object), namespace, detail: detail.into() }
    }

    pub fn is_about(&self, object: &Value) -> bool {
        self.object == label(object) && self.namespace == object.text("metadata.namespace")
    }

    pub fn into_cause(self, gate_namespace: &str) -> Cause {
        let is_elsewhere = !self.namespace.is_empty() && self.namespace != gate_namespace;
        let place = if is_elsewhere { format!(" (in namespace {})", self.namespace) } else { String::new() };
        let place = text::line(&place, 2 * limits::LABEL_CHARS);
        let object = text::line(&self.object, limits::LABEL_CHARS + 1 + limits::NAME_CHARS);
        let sentence = text::line(&format!("{object}: {}", self.detail), limits::MESSAGE_BYTES - place.len() - 1);
        Cause { reason: self.reason, object, message: format!("{sentence} {place}").trim_end().to_owned() }
    }
}

/// Of equally deep candidates, the first.
pub fn deepest(candidates: impl IntoIterator<Item = CandidateCause>) -> Option<CandidateCause> {
    candidates.into_iter().min_by_key(|candidate| rank(&candidate.reason))
}

/// Lowest is deepest. What keeps a pod from starting comes before a crash, and a crash before a failing probe, since
/// a program often crashes or stays unready for want of another that has not started.
fn rank(reason: &CauseReason) -> u8 {
    match reason {
        CauseReason::WaitsOnItself => 0,
        CauseReason::NodeNotReady => 1,
        CauseReason::MissingSecret => 2,
        CauseReason::MissingConfigMap => 3,
        CauseReason::VolumeNotReady => 4,
        CauseReason::ImagePullFailed => 5,
        CauseReason::Unschedulable => 6,
        CauseReason::PodsRefused => 7,
        CauseReason::OutOfMemory => 8,
        CauseReason::InitContainerCrashing => 9,
        CauseReason::ContainerCrashing => 10,
        CauseReason::ProbeFailing => 11,
        CauseReason::FinalizerPending => 12,
        CauseReason::Suspended => 13,
        CauseReason::DependencyNotReady => 14,
        CauseReason::KindNotServed => 15,
        CauseReason::Forbidden => 16,
        CauseReason::EarlierLinkRegressed => 17,
        CauseReason::NotFound => 18,
        CauseReason::NotReconciled => 19,
        CauseReason::VersionNotArrived => 20,
        CauseReason::Other(_) => 21,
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
