//! Applies a target's checks to one object, in their order.

use serde_json::Value;

use super::{Facts, Standing, Verdict, finding::Finding, gate, kubernetes, object::Object, standard};
use crate::api::{self, ConditionCheck, State, Target};

pub fn judge(target: &Target, facts: &Facts, object: &Value) -> Standing {
    let mut object = Object::new(object, facts.now);
    if target.ignore_generation == Some(true) {
        object.generation = None;
    }
    let finding = match target.state() {
        _ if target.lua.is_some() || target.expressions().next().is_some() => {
            Finding::progressing("expressions are not supported yet")
        }
        State::Absent if object.is_terminating() => standard::terminating(object),
        State::Absent => Finding::progressing("still exists"),
        State::Exists => Finding::ready("exists"),
        State::Ready if target.is_set() && !target.has_own_check() && kubernetes::is_spent_pod(object) => {
            return Standing::Excluded;
        }
        State::Ready => standard::unsettled(object).unwrap_or_else(|| {
            let rule = standard::rule(object, facts.kind_has_status);
            match target.condition.as_deref().map(|wanted| condition(object, wanted)) {
                Some(own) if own.is_ready() || rule.verdict != Verdict::Failed => own,
                _ => rule,
            }
        }),
    };
    Standing::Counted(finding.into())
}

fn condition(object: Object<'_>, wanted: &str) -> Finding {
    let Some(wanted) = ConditionCheck::parse(wanted) else {
        return Finding::progressing(format!("{wanted:?} is not a condition"));
    };
    let conditions = object.conditions();
    let holds = conditions.with(wanted.kind, wanted.status).is_some();
    let is_gate = object.group_kind() == (api::GROUP, api::KIND);
    let message = if is_gate { gate::describe(object) } else { conditions.describe(wanted.kind) };
    Finding::new(if holds { Verdict::Ready } else { Verdict::Progressing }, message)
}
