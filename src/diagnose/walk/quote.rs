//! Where no specific reason fits: what the cluster itself says of an object, in its status or its Warning Events.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Value, json};

use super::{TO_COME_UP, Walk, created};
use crate::{
    api::CauseReason,
    diagnose::{
        Event,
        candidate::{CandidateCause, Stage, because},
    },
    health::{Conditions, Fields, Verdict, Why, group_kind},
    readiness::{failure::names_an_error, finding::with_more},
};

/// Longer than controllers back off between two attempts, so an older Warning is history.
const WARNING_LIFETIME: SignedDuration = SignedDuration::from_mins(20);
const MOST_PART_ERRORS: usize = 3;
/// Warnings that are ignored because the walk checks their subject directly, and the Event may be out of date.
const LOOKED_AT: [&str; 6] =
    ["BackOff", "Failed", "FailedCreate", "FailedMount", "FailedScheduling", "FailedToRetrieveImagePullSecret"];
/// Warnings that block nothing.
pub(super) const HARMLESS: [&str; 5] = [
    "DNSConfigForming",
    "FailedToUpdateEndpoint",
    "FailedToUpdateEndpointSlices",
    "MissingClusterDNS",
    "PolicyViolation",
];

impl Walk<'_> {
    /// An error in its status, else its latest Warning, else the message of its status.
    pub(super) fn quote(&mut self, object: &Value) -> Option<CandidateCause> {
        let judgement = self.judgement(object);
        let words = self.own_explanation(object);
        let words = if judgement.message.contains(&words) { judgement.message } else { words };
        let words =
            ["status.reason", "status.message"].iter().fold(words, |words, field| with_more(words, object.text(field)));
        let words = with_failing_parts(words, object);
        let is_error = judgement.verdict == Verdict::Failed || names_an_error(object);
        // An autoscaler has no metrics until its pods have run for a while.
        let is_autoscaler = group_kind(object).0 == "autoscaling";
        if is_error && !is_autoscaler {
            // A status often leaves out details that an Event has.
            let details = self.latest_warning(object).map(|event| without_ids(&event.message)).unwrap_or_default();
            return Some(CandidateCause::new(CauseReason::ConditionFailing, object, with_more(words, &details)));
        }
        match (judgement.verdict, (!is_autoscaler).then(|| self.warning(object)).flatten()) {
            (_, Some(warning)) => Some(warning),
            _ if judgement.why == Why::StaleGeneration => None,
            (Verdict::Degraded, None) => {
                let failing = CandidateCause::new(CauseReason::ConditionFailing, object, words);
                Some(self.patiently(failing, unready_since(object), TO_COME_UP))
            }
            _ => Some(CandidateCause::slow(Stage::Unknown, object, words)),
        }
    }

    pub(super) fn warning(&mut self, object: &Value) -> Option<CandidateCause> {
        let warning = self.latest_warning(object)?;
        let detail = because(&warning.reason, &without_ids(&warning.message));
        let quoted = CandidateCause::new(CauseReason::WarningEvent, object, detail);
        // This very install may be the one that fixes it.
        let is_earlier = warning.last_seen().is_some_and(|seen| self.link.started.duration_since(seen) > TO_COME_UP);
        Some(if is_earlier { self.patiently(quoted, Some(self.link.started), TO_COME_UP) } else { quoted })
    }

    /// Its latest Warning Event, unless it has moved on since.
    fn latest_warning(&mut self, object: &Value) -> Option<Event> {
        let events = self.events(object);
        let is_built_in = !group_kind(object).0.contains('.');
        let is_telling = |event: &&Event| {
            let reason = event.reason.as_str();
            let is_noise = HARMLESS.contains(&reason) || event.message.contains("the object has been modified");
            let is_looked_at = event.handler.is_some() || is_built_in && LOOKED_AT.contains(&reason);
            event.severity == "Warning" && !is_noise && !is_looked_at
        };
        let warning = events.iter().find(is_telling)?;
        // A step that repeats is the start of another attempt, and no sign that one has worked.
        let is_step_forward = |event: &Event| event.severity == "Normal" && event.times_seen() == 1;
        let has_moved_on = events.iter().any(|event| is_step_forward(event) && event.last_seen() > warning.last_seen());
        let is_old = warning.last_seen().is_some_and(|seen| self.now.duration_since(seen) > WARNING_LIFETIME);
        (!has_moved_on && !is_old).then(|| warning.clone())
    }
}

/// Adds the errors among the conditions of its parts, such as a Gateway's listeners, which a summary leaves out.
pub(super) fn with_failing_parts(words: String, object: &Value) -> String {
    let generation = object.number("metadata.generation");
    let fields = object.at("status").as_object().into_iter().flatten().filter(|(field, _)| *field != "history");
    let parts = fields.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let conditions = parts.flat_map(|part| Conditions::of(part, generation).latest().map(move |it| (part, it)));
    let errors = conditions.filter(|(_, it)| names_an_error(&json!({"status": {"conditions": [it.json]}})));
    errors.take(MOST_PART_ERRORS).fold(words, |words, (part, error)| {
        if words.contains(error.json.text("message")) {
            return words;
        }
        let name = part["name"].as_str().map(|name| format!("{name}: ")).unwrap_or_default();
        format!("{words}; {name}{error}")
    })
}

/// Whether the words name this object, as `Kind name`, `kind "name"` or `Kind/namespace/name`.
pub(super) fn mentions(words: &str, kind: &str, name: &str) -> bool {
    let words: Vec<_> =
        words.split([' ', '[', ']', '(', ')']).map(|it| it.trim_matches(['"', '\'', '.', ',', ':', ';'])).collect();
    let pairs = words.windows(2).map(|pair| (pair[0], pair[1]));
    let mut references = pairs.chain(words.iter().filter_map(|word| word.split_once('/')));
    references.any(|(first, rest)| first.eq_ignore_ascii_case(kind) && rest.rsplit('/').next() == Some(name))
}

/// When one of its conditions last changed, or else when it was made.
pub(super) fn unready_since(object: &Value) -> Option<Timestamp> {
    let changes = object.items("status.conditions").iter().filter_map(|condition| condition.time("lastTransitionTime"));
    changes.chain(created(object)).max()
}

/// The ID of a sandbox or a container is long, says nothing, and is new at each attempt.
pub(super) fn without_ids(message: &str) -> String {
    static ID: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#" ?"[0-9a-f]{64}""#).ok());
    ID.as_ref().map_or(message.into(), |id| id.replace_all(message, "").into_owned())
}
