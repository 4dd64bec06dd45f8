//! One object that waits for another.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    TO_BE_APPLIED, TO_BE_PROVIDED, TO_BE_RECONCILED, Walk, created,
    quote::{unready_since, with_failing_parts},
};
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, Grade, because, mention},
    health::Conditions,
};

impl Walk<'_> {
    pub(super) fn missing(&mut self, user: &Value, kind: &str, (namespace, name): (&str, &str)) -> CandidateCause {
        let detail = format!("does not exist, and {} needs it", mention(user));
        let missing =
            CandidateCause::named(CauseReason::DependencyNotReady, format!("{kind}/{name}"), namespace, detail);
        self.patiently(missing, created(user), TO_BE_APPLIED)
    }

    /// The cause below `needed`, or else its own account.
    pub(super) fn needed(&mut self, user: &Value, needed: &Value) -> Option<CandidateCause> {
        if self.is_ready(needed) {
            return None;
        }
        let candidate = |detail| CandidateCause::new(CauseReason::DependencyNotReady, needed, detail);
        if self.is_following(needed) {
            return Some(candidate(format!("waits for itself, through {}", mention(user))));
        }
        let words = with_failing_parts(self.own_explanation(needed), needed);
        let unready = candidate(because(format!("is not ready, and {} needs it", mention(user)), &words));
        let is_own_account = |it: &CandidateCause| {
            it.is_about(needed) && it.reason().is_none_or(|it| *it == CauseReason::ConditionFailing)
        };
        match self.follow(needed) {
            Some(found) if is_own_account(&found) && matches!(found.grade, Grade::Fault(_)) => Some(unready),
            beneath => self.first_of(
                |_| beneath.filter(|found| !is_own_account(found)),
                |walk| Some(walk.patiently(unready, unready_since(needed), patience_with(needed))),
            ),
        }
    }
}

/// A dependency whose controller is at work, with no outcome yet, gets as long as Flux gives an install by default.
fn patience_with(needed: &Value) -> SignedDuration {
    let conditions = Conditions::of(&needed["status"], None);
    let is_at_work = conditions.with("Reconciling", "True").and(conditions.with("Ready", "Unknown")).is_some();
    if is_at_work { TO_BE_PROVIDED } else { TO_BE_RECONCILED }
}
