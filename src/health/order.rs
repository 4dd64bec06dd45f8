//! Adds to a judgement what the object waits for, and its own budget.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::{Check, Judgement};
use crate::{
    api::{BUDGET_ANNOTATION, Span, State, limits},
    projects::order::{self, Order},
    readiness::{Fields, Verdict, Warning, WarningKind, Why},
    text,
};

const QUOTED_BYTES: usize = 40;

impl Check<'_> {
    pub(super) fn with_order(&self, object: &Value, mut judgement: Judgement) -> Judgement {
        let (mut order, mut details) = (Order::default(), judgement.details.take().unwrap_or_default());
        if self.target.state() != State::Absent {
            order = Order::of(object);
        }
        if order.is_blocked
            && judgement.verdict != Verdict::Failed
            && matches!(judgement.why, Why::Unhealthy | Why::StaleGeneration)
        {
            judgement.why = Why::Blocked;
        }
        if self.facts.tracking.clocks {
            order.applied = order::applied(object);
            // A Secret's annotations are emptied.
            let written = object.at("metadata.annotations")[BUDGET_ANNOTATION].as_str().filter(|it| !it.is_empty());
            order.budget = written.and_then(|it| Span::from(it.trim()).get()).filter(SignedDuration::is_positive);
            if let Some(written) = written.filter(|_| order.budget.is_none()) {
                let quoted = text::line(written, QUOTED_BYTES);
                let mistake =
                    format!("{BUDGET_ANNOTATION} is ignored, as {quoted:?} is not a duration from 1s to 720h");
                judgement.message = text::line(&format!("{}; {mistake}", judgement.message), limits::MESSAGE_BYTES);
                details.warning.get_or_insert_with(|| Warning::new(WarningKind::PartlyChecked, mistake));
            }
        }
        details.order = (order != Order::default()).then(|| Arc::new(order));
        judgement.with_details(*details)
    }
}
