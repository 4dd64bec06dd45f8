//! A possible cause, and the choice between several.

use serde_json::Value;

use crate::{
    api::{Cause, CauseReason, limits},
    health::Fields,
    text,
};

/// From the deepest to the shallowest. What keeps a pod from starting comes before a crash, and a crash before a
/// failing probe, since a program often crashes or stays unready for want of another that has not started.
const DEEPEST_FIRST: [CauseReason; 19] = [
    CauseReason::WaitsOnItself,
    CauseReason::NodeNotReady,
    CauseReason::MissingSecret,
    CauseReason::MissingConfigMap,
    CauseReason::VolumeNotReady,
    CauseReason::ImagePullFailed,
    CauseReason::Unschedulable,
    CauseReason::PodsRefused,
    CauseReason::OutOfMemory,
    CauseReason::InitContainerCrashing,
    CauseReason::ContainerCrashing,
    CauseReason::ProbeFailing,
    CauseReason::FinalizerPending,
    CauseReason::Suspended,
    CauseReason::DependencyNotReady,
    CauseReason::KindNotServed,
    CauseReason::Forbidden,
    CauseReason::NotFound,
    CauseReason::NotReconciled,
];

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

/// Of equally deep leads, the first.
pub fn deepest(candidates: impl IntoIterator<Item = CandidateCause>) -> Option<CandidateCause> {
    candidates.into_iter().min_by_key(|candidate| DEEPEST_FIRST.iter().position(|reason| *reason == candidate.reason))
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
