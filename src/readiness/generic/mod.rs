//! The rule for kinds that have none of their own. It passes only on some sign of readiness and no sign against.
//!
//! `conditions` and `fields` (with `counts`) collect the `Signals` at the top of a status. If those say Ready,
//! `components` and `rollout` may still object. If they say nothing, `components` decides.

mod components;
pub mod conditions;
pub mod counts;
pub mod fields;
pub mod rollout;

use super::{Conditions, Fields, Finding, Object, Verdict, Why, finding::with_more, outdated, words};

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
        return Finding::progressing(format!("no status yet, so {ADVICE}")).with_why(Why::NoRule);
    }
    let mut signals = Signals::default();
    conditions::read(present_conditions(object), &mut signals);
    fields::read(object, &mut signals);
    let finding = match signals.conclude() {
        Ok(finding) => finding,
        Err(Some(unknown)) => {
            return Finding::progressing(format!("{unknown}, from which {ADVICE}")).with_why(Why::NoRule);
        }
        Err(None) => components::verdict(object)
            .or_else(|| components::objection(object))
            .unwrap_or_else(|| Finding::progressing(ADVICE).with_why(Why::NoRule)),
    };
    match finding.verdict {
        Verdict::Ready => objection(object).unwrap_or(finding),
        Verdict::Degraded if fields::has_ended(object) => {
            Finding::failed(finding.message).because(fields::explanation(status))
        }
        _ => with_failing_part(finding.because(fields::explanation(status)), object),
    }
}

/// A summary often leaves the error to the part that has it.
fn with_failing_part(finding: Finding, object: Object<'_>) -> Finding {
    match components::objection(object).filter(|part| part.verdict == Verdict::Degraded) {
        Some(part) => Finding { message: with_more(finding.message, &part.message), ..finding },
        None => finding,
    }
}

/// What can overrule a status that says that the object is ready.
fn objection(object: Object<'_>) -> Option<Finding> {
    components::objection(object)
        .or_else(|| fields::unknown_work(object))
        .or_else(|| rollout::objection(object.at("status")).filter(|_| !object.is_finite()))
        .or_else(|| outdated::objection(object))
}

/// Some controllers log each phase as a condition that stays True. Only the last entry of such a log is about now.
fn present_conditions(object: Object<'_>) -> Conditions<'_> {
    let conditions = object.conditions();
    let last = object.items("status.conditions").last().map_or("", |last| last.text("type"));
    // A real condition's type is capitalised, and some are False.
    let is_log = last.starts_with(char::is_lowercase)
        && fields::PHASES.split(' ').any(|field| object.at("status").text(field) == last)
        && !conditions.latest().any(|condition| condition.is("False"));
    if is_log { conditions.only_last() } else { conditions }
}

/// Whether a field of this name, anywhere in a status, could be a sign of readiness.
pub fn reads_field(name: &str) -> bool {
    let words = words::split(name);
    words.iter().any(|word| word.eq_ignore_ascii_case("conditions") || words::is_in(counts::COUNTS, word))
        || words::is_in(fields::PHASES, words::last(name))
        || [fields::FLAGS, fields::WEAK_FLAGS].iter().any(|flags| words::is_in(flags, name))
}
