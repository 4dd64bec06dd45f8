//! One object that waits for another.

use serde_json::Value;

use super::Walk;
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, because, mention},
};

impl Walk<'_> {
    /// What holds up the object at `(namespace, name)`, which `user` needs.
    pub(super) fn dependency(
        &mut self,
        user: &Value,
        api_version: &str,
        kind: &str,
        at: (&str, &str),
    ) -> Option<CandidateCause> {
        let (namespace, name) = at;
        match self.get(api_version, kind, namespace, name).ok()? {
            Some(found) => self.needed(user, &found),
            None => Some(CandidateCause {
                reason: CauseReason::DependencyNotReady,
                object: format!("{kind}/{name}"),
                namespace: namespace.into(),
                detail: format!("does not exist, and {} needs it", mention(user)),
            }),
        }
    }

    /// The cause below `needed`, or else its own account.
    pub(super) fn needed(&mut self, user: &Value, needed: &Value) -> Option<CandidateCause> {
        if self.is_ready(needed) {
            return None;
        }
        let candidate = |detail| Some(CandidateCause::new(CauseReason::DependencyNotReady, needed, detail));
        if self.is_following(needed) {
            return candidate(format!("waits for itself, through {}", mention(user)));
        }
        self.first_of(
            |walk| walk.follow(needed),
            |walk| {
                candidate(because(
                    format!("is not ready, and {} needs it", mention(user)),
                    &walk.own_explanation(needed),
                ))
            },
        )
    }
}
