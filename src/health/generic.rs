//! The rule for kinds that have none of their own.

use super::{
    finding::Finding,
    object::{Fields, Object},
};

pub fn judge(object: Object<'_>) -> Finding {
    let conditions = object.conditions();
    for kind in ["Ready", "Available", "Healthy"] {
        if conditions.get(kind).is_some() || conditions.stale().any(|condition| condition.kind == kind) {
            return conditions.decide_by(kind);
        }
    }
    match object.text("status.phase") {
        phase @ ("Ready" | "Healthy" | "Succeeded") => Finding::ready(format!("phase is {phase}")),
        _ => Finding::progressing("no rule can tell whether it is ready: use state: Exists, condition or cel"),
    }
}
