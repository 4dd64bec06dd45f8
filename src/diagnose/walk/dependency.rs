//! One object that waits for another.

use serde_json::Value;

use super::Walk;
use crate::{
    api::CauseReason,
    diagnose::lead::{Lead, because, mention},
};

impl Walk<'_> {
    /// What holds up the object at `(namespace, name)`, which `user` needs.
    pub(super) fn dependency(&mut self, user: &Value, api_version: &str, kind: &str, at: (&str, &str)) -> Option<Lead> {
        let (namespace, name) = at;
        match self.get(api_version, kind, namespace, name).ok()? {
            Some(found) => self.needed(user, &found),
            None => Some(Lead {
                reason: CauseReason::DependencyNotReady,
                object: format!("{kind}/{name}"),
                namespace: namespace.into(),
                detail: format!("does not exist, and {} needs it", mention(user)),
            }),
        }
    }

    /// The cause below `needed`, or else its own account.
    pub(super) fn needed(&mut self, user: &Value, needed: &Value) -> Option<Lead> {
        if self.is_ready(needed) {
            return None;
        }
        let lead = |detail| Some(Lead::new(CauseReason::DependencyNotReady, needed, detail));
        if self.is_following(needed) {
            return lead(format!("waits for itself, through {}", mention(user)));
        }
        self.first_of(
            |walk| walk.follow(needed),
            |walk| lead(because(format!("is not ready, and {} needs it", mention(user)), &walk.account(needed))),
        )
    }
}
