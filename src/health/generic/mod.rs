//! The rule for kinds that have none of their own. It passes only on some sign of readiness and no sign against.

mod components;
pub mod conditions;
pub mod fields;

use super::{
    finding::Finding,
    object::{Fields, Object},
};

const ADVICE: &str = "no rule can tell whether it is ready: use state: Exists, condition or cel";

/// What one reading of a status found, for and against.
#[derive(Default)]
pub struct Signals {
    /// About the whole object, such as a Ready condition or its phase.
    whole: Vec<Finding>,
    /// About its parts. One that is good counts only if nothing speaks for the whole, and no phase is unknown.
    parts: Vec<Finding>,
    /// A phase that is in no list of words.
    unknown: Option<String>,
}

impl Signals {
    fn conclude(self) -> Result<Finding, Option<String>> {
        let is_spoken_for = !self.whole.is_empty();
        match (Finding::worst(self.whole.into_iter().chain(self.parts)), self.unknown) {
            (Some(finding), unknown) if is_spoken_for || !finding.is_ready() || unknown.is_none() => Ok(finding),
            (_, unknown) => Err(unknown),
        }
    }
}

pub fn judge(object: Object<'_>) -> Finding {
    let status = object.at("status");
    if status.is_null() || status.as_object().is_some_and(serde_json::Map::is_empty) {
        return Finding::progressing(format!("no status yet, so {ADVICE}"));
    }
    let mut signals = Signals::default();
    conditions::read(object.conditions(), &mut signals);
    fields::read(object, &mut signals);
    let finding = match signals.conclude() {
        Ok(finding) => finding,
        Err(Some(unknown)) => return Finding::progressing(format!("{unknown}, from which {ADVICE}")),
        Err(None) => components::verdict(object).unwrap_or_else(|| Finding::progressing(ADVICE)),
    };
    if finding.is_ready() {
        components::objection(object).unwrap_or(finding)
    } else {
        finding.because(object.text("status.message"))
    }
}
