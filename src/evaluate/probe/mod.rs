//! The decisions of a probe: where it may connect, which pod it asks, when it tries, and what a try shows.
//!
//! `backend` goes from a Service to its pods, `policy` says which pods and addresses the operator may dial, and
//! `schedule` when. Each try ends in an `Outcome`, which becomes the target's state.

mod backend;
mod policy;
mod schedule;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use backend::{PodPort, Route};
pub use policy::{ProbePolicy, permits_pod};
pub use schedule::Schedule;

use super::{Collection, Progress, TargetState, UnreadyObject};
use crate::{
    health::{Verdict, Why},
    object::ObjectKey,
};

/// How far a try got. To get further than any try before it is progress, for `noProgressFor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TryStage {
    #[default]
    Nowhere,
    /// There was something to ask.
    Found,
    Connected,
    Answered,
    /// Only the body is not as wanted.
    RightStatus,
    Succeeded,
}

/// What one try showed. It is never `Failed`, since the next may succeed.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    stage: TryStage,
    why: Why,
    message: String,
    /// The Service from which to search for a cause.
    service: Option<ObjectKey>,
}

impl Outcome {
    pub fn reached(stage: TryStage, message: impl Into<String>) -> Self {
        let why = if stage == TryStage::Succeeded { Why::Ready } else { Why::Unhealthy };
        Self { stage, ..Self::untried(why, message) }
    }

    /// Nothing was sent.
    pub fn untried(why: Why, message: impl Into<String>) -> Self {
        Self { stage: TryStage::Nowhere, why, message: message.into(), service: None }
    }

    /// Nothing was sent, and the Service shows why.
    pub fn of_service(namespace: &str, name: &str, why: Why, message: impl Into<String>) -> Self {
        Self { service: Some(ObjectKey::new(namespace, name)), ..Self::untried(why, message) }
    }

    /// The same, with more said after it.
    pub fn and(self, more: &str) -> Self {
        Self { message: format!("{} ({more})", self.message), ..self }
    }

    /// `furthest` is the stage of the best try so far.
    pub fn into_state(self, furthest: &mut TryStage) -> TargetState {
        *furthest = self.stage.max(*furthest);
        let ready = usize::from(self.stage == TryStage::Succeeded);
        let progress = Progress { existing: 1, ready, advances: *furthest as u64 };
        let unready = |key: ObjectKey| {
            let namespace = key.namespace().map(str::to_owned);
            let collection = Arc::new(Collection { api_version: "v1".into(), kind: "Service".into(), namespace });
            UnreadyObject {
                collection,
                key,
                verdict: Verdict::Progressing,
                why: self.why,
                message: self.message.clone(),
            }
        };
        let unready = self.service.map(unready).into_iter().collect();
        TargetState { progress, unready, ..TargetState::new(self.why, self.message) }
    }
}

/// Whether the API server refused to create `name` only because it exists, which it finds after all admission.
///
/// A webhook chooses the code and the reason of its denial, but the server puts its own words before the message.
pub fn is_already_there(code: u16, message: &str, resource: &str, name: &str) -> bool {
    let message = message.strip_prefix("object is being deleted: ").unwrap_or(message);
    code == 409 && message == format!("{resource} \"{name}\" already exists")
}
