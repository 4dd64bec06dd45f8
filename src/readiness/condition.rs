//! Status conditions. Those that describe an earlier generation are ignored.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use super::{Fields, Finding, Verdict, WordClass, words};

#[derive(Clone, Copy)]
pub struct Condition<'a> {
    pub json: &'a Value,
    pub kind: &'a str,
    pub status: &'a str,
}

impl<'a> Condition<'a> {
    fn new(json: &'a Value) -> Option<Self> {
        let status = match &json["status"] {
            Value::Bool(true) => "True",
            Value::Bool(false) => "False",
            other => other.as_str().unwrap_or_default(),
        };
        Some(Self { json, kind: json["type"].as_str()?, status })
    }

    pub fn is(self, status: &str) -> bool {
        self.status.eq_ignore_ascii_case(status)
    }

    pub fn reason(self) -> &'a str {
        self.json.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.json.text("message")
    }

    /// For a condition that ought to be True. False is trouble, unless its reason says that work is under way.
    pub fn finding_when_untrue(self) -> Finding {
        let is_expected = matches!(words::classify(self.reason()), WordClass::Busy | WordClass::Held);
        let is_trouble = self.is("False") && !is_expected || words::classify(self.status) == WordClass::Bad;
        self.gives(if is_trouble { Verdict::Degraded } else { Verdict::Progressing })
    }

    pub fn gives(self, verdict: Verdict) -> Finding {
        Finding::new(verdict, self.to_string())
    }
}

/// `Ready is False (InstallFailed): no such chart`.
impl fmt::Display for Condition<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} is {}", self.kind, if self.status.is_empty() { "listed" } else { self.status })?;
        let (reason, message) = (self.reason(), self.message());
        if !reason.is_empty() && reason != self.kind {
            write!(out, " ({reason})")?;
        }
        if !message.is_empty() && message != reason {
            write!(out, ": {message}")?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    list: &'a [Value],
    generation: Option<i64>,
}

impl<'a> Conditions<'a> {
    /// The `conditions` of a status, or of a part of one.
    pub fn of(status: &'a Value, generation: Option<i64>) -> Self {
        Self { list: status.items("conditions"), generation }
    }

    /// The latest current condition of each type, ordered by type.
    pub fn latest(self) -> impl Iterator<Item = Condition<'a>> {
        let mut by_kind = BTreeMap::new();
        for next in self.current() {
            by_kind.entry(next.kind).and_modify(|kept| *kept = later(*kept, next)).or_insert(next);
        }
        by_kind.into_values()
    }

    pub fn only_last(self) -> Self {
        Self { list: &self.list[self.list.len().saturating_sub(1)..], ..self }
    }

    /// Those of an earlier generation.
    pub fn stale(self) -> impl Iterator<Item = Condition<'a>> {
        self.all().filter(move |condition| self.earlier_generation(*condition).is_some())
    }

    pub fn get(self, kind: &str) -> Option<Condition<'a>> {
        self.current().filter(|condition| condition.kind.eq_ignore_ascii_case(kind)).reduce(later)
    }

    pub fn with(self, kind: &str, status: &str) -> Option<Condition<'a>> {
        self.get(kind).filter(|condition| condition.is(status))
    }

    /// Describes the condition of this type, or says that it is stale or missing.
    pub fn describe(self, kind: &str) -> String {
        if let Some(condition) = self.get(kind) {
            return condition.to_string();
        }
        let stale = self.all().filter(|condition| condition.kind.eq_ignore_ascii_case(kind)).find_map(|condition| {
            let (seen, generation) = (self.earlier_generation(condition)?, self.generation?);
            Some(format!(
                "{} describes generation {seen}, and the object is at generation {generation}",
                condition.kind
            ))
        });
        stale.unwrap_or_else(|| format!("no {kind} condition yet"))
    }

    /// Ready if this condition is True, Degraded if it is False, else Progressing.
    pub fn decide_by(self, kind: &str) -> Finding {
        let verdict = match self.get(kind) {
            Some(condition) if condition.is("True") => Verdict::Ready,
            Some(condition) if condition.is("False") => Verdict::Degraded,
            _ => Verdict::Progressing,
        };
        Finding::new(verdict, self.describe(kind))
    }

    fn current(self) -> impl Iterator<Item = Condition<'a>> {
        self.all().filter(move |condition| self.earlier_generation(*condition).is_none())
    }

    fn all(self) -> impl Iterator<Item = Condition<'a>> {
        self.list.iter().filter_map(Condition::new)
    }

    /// A later generation is not stale: some controllers write that of the object which theirs is made from.
    fn earlier_generation(self, condition: Condition<'_>) -> Option<i64> {
        let generation = self.generation?;
        condition.json.number("observedGeneration").filter(|seen| *seen < generation)
    }
}

/// Some controllers append to a history of one type.
fn later<'a>(first: Condition<'a>, second: Condition<'a>) -> Condition<'a> {
    let changed = |condition: Condition<'_>| condition.json.time("lastTransitionTime");
    if changed(first) > changed(second) { first } else { second }
}
