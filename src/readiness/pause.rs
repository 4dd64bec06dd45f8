//! Objects that were told to stand still.

use serde_json::Value;

use super::Fields;

#[derive(Clone, Copy)]
pub struct Pause {
    /// The field that is true.
    pub field: &'static str,
    /// `suspended` or `paused`, as the field has it.
    pub word: &'static str,
}

const FIELDS: [Pause; 5] = [
    Pause { field: "spec.suspend", word: "suspended" },
    Pause { field: "spec.suspended", word: "suspended" },
    Pause { field: "spec.paused", word: "paused" },
    Pause { field: "spec.updateStrategy.paused", word: "paused" },
    Pause { field: "spec.updateStrategy.rollingUpdate.paused", word: "paused" },
];

impl Pause {
    pub fn of(object: &Value) -> Option<Self> {
        FIELDS.into_iter().find(|pause| object.flag(pause.field))
    }
}
