//! Conditions whose reason is an error. They may stand beside a good summary, or explain a bad one.

use serde_json::Value;

use super::{Condition, Conditions, Fields, Finding, Verdict, WordClass, words};

/// Words in the type of a condition that is about the past, or about what could be done next.
pub const ADVISORY: &str = "backup backups deprecated last migratable updates upgradeable warning warnings";
/// Last words of types that are False on an object that is idle or has finished.
pub const ACTIVITIES: &str = "active running";
/// Bad words that healthy objects also show on their way up.
const SYMPTOMS: &str = "critical degraded disconnected missing offline red unavailable unhealthy unreachable unready";
/// How many errors a message may gain.
const MOST_ERRORS: usize = 3;

/// Degraded if the condition reports an error that matters to readiness.
pub fn objection(condition: Condition<'_>) -> Option<Finding> {
    (reports_error(condition) && !is_advisory(condition)).then(|| condition.gives(Verdict::Degraded))
}

pub fn is_advisory(condition: Condition<'_>) -> bool {
    condition.json.text("severity") == "Info"
        || words::is_in(ACTIVITIES, words::last(condition.kind))
        || words::split(condition.kind).iter().any(|word| words::is_in(ADVISORY, word))
}

/// Adds the error behind an unready verdict, as a summary often says only that the controller gave up.
pub fn explain(mut finding: Finding, conditions: Conditions<'_>) -> Finding {
    if finding.is_ready() {
        return finding;
    }
    let is_error = |it: Condition<'_>| reports_error(it) || it.is("True") && words::classify(it.kind) == WordClass::Bad;
    let errors = conditions.latest().filter(|condition| is_error(*condition) && !is_advisory(*condition));
    let given_up = conditions.with("Stalled", "True").and(conditions.with("Ready", "False"));
    for condition in errors.take(MOST_ERRORS).chain(given_up) {
        if !finding.message.contains(condition.message()) {
            finding.message = format!("{}; {condition}", finding.message);
        }
    }
    let mut worded = conditions.latest().filter(|condition| !condition.message().is_empty());
    let is_bare = !worded.any(|condition| finding.message.contains(condition.message()));
    if let Some(complaint) = complaint(conditions).filter(|_| is_bare && finding.verdict >= Verdict::Degraded) {
        finding.message = format!("{}; {complaint}", finding.message);
    }
    // Contour's conditions list their errors.
    let listed = conditions.latest().flat_map(|condition| condition.json.items("errors"));
    listed.take(MOST_ERRORS).fold(finding, |finding, error| finding.because(error.text("message")))
}

/// Adds the last error to a stale status. Many controllers update `observedGeneration` only when they succeed.
pub fn with_last_complaint(mut behind: Finding, conditions: Conditions<'_>) -> Finding {
    if let Some(complaint) = complaint(conditions) {
        behind.message = format!("{}; it last said {complaint}", behind.message);
    }
    behind
}

/// A condition that reports a problem and has a message. Ready comes first.
fn complaint(conditions: Conditions<'_>) -> Option<Condition<'_>> {
    conditions.get("Ready").into_iter().chain(conditions.latest()).find(|condition| {
        let is_against = match words::classify(condition.kind) {
            WordClass::Good => condition.is("False"),
            WordClass::Bad | WordClass::Negated => condition.is("True"),
            _ => false,
        };
        is_against && !is_advisory(*condition) && !condition.message().is_empty()
    })
}

/// Whether an unready object's conditions or phase name an error, and not only that it is not up yet.
pub fn names_an_error(object: &Value) -> bool {
    let is_error = |text: &str| {
        let is_fault = |word: &&str| words::is_in(words::BAD, word) && !words::is_in(SYMPTOMS, word);
        words::classify(text) == WordClass::Bad && words::split(text).iter().any(is_fault)
    };
    let conditions = Conditions::of(object.at("status"), object.number("metadata.generation")).latest();
    let mut conditions = conditions.filter(|condition| !is_advisory(*condition));
    // Argo CD's conditions have no status, and are true for as long as they are listed.
    let is_true = |it: Condition<'_>| it.is("True") || it.json.at("status").is_null();
    conditions.any(|it| is_true(it) && is_error(it.kind) || reports_error(it) && is_error(it.reason()))
        || ["status.phase", "status.state", "status.status"].iter().any(|field| is_error(object.text(field)))
}

/// `Configured=False` and `Pending=True` do, for the reason `Error`. `Degraded=False` is good news, whatever its reason.
fn reports_error(condition: Condition<'_>) -> bool {
    let is_good_when_false = matches!(words::classify(condition.kind), WordClass::Bad | WordClass::Held)
        || words::split(condition.kind).into_iter().any(words::is_negation);
    let is_unmet = (condition.is("False") || condition.is("Unknown")) && !is_good_when_false;
    (is_unmet || condition.is("True") && words::classify(condition.kind) == WordClass::Busy)
        && words::classify(condition.reason()) == WordClass::Bad
        && !condition.reason().ends_with("Succeeded") // Such as RollbackSucceeded.
        && !words::is_unwanted(condition.reason())
}
