//! The rules for other projects' kinds, which are data: see `rules.yaml`.
//!
//! A `Rule` lists a `predicate` for each way to reach a verdict. A predicate joins `term`s, which read conditions or
//! the fields at a `path`. `configuration` lists the kinds that need no rule, since they are ready once they exist.
//! `revision` reads what an applier or a source has deployed.

pub mod configuration;
mod path;
mod predicate;
mod revision;
mod term;

use std::sync::LazyLock;

use path::FieldPath;
pub use predicate::Predicate;
pub use revision::{Arrival, RevisionFields, is_revision};
use serde::Deserialize;
use serde_json::Value;
use term::RuleInput;

use crate::{
    graph::{Edge, Relation},
    readiness::{
        Conditions, Fields, Finding, Object, Verdict, failure, generic::fields::explanation, glob, group_kind, outdated,
    },
};

static RULES: LazyLock<Result<Vec<Rule>, String>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("rules.yaml")).map_err(|error| error.to_string()));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub groups: Vec<String>,
    pub kinds: Vec<String>,
    /// Failures that the object cannot recover from.
    #[serde(default)]
    pub failed: Vec<Predicate>,
    #[serde(default)]
    pub degraded: Vec<Predicate>,
    #[serde(default)]
    pub waiting: Vec<Predicate>,
    #[serde(default)]
    pub ready: Vec<Predicate>,
    pub parts: Option<Parts>,
    #[serde(rename = "standsFor")]
    pub stands_for: Option<StandIn>,
    /// Where its status names what it deploys.
    pub revision: Option<RevisionFields>,
    /// Conditions that may report an error on an object that is ready.
    #[serde(default)]
    pub advisory: Vec<String>,
    /// Where the controller explains itself, if not in `.status.message` or another usual field.
    #[serde(default)]
    message: Vec<FieldPath>,
}

/// An object in the same namespace that must be ready too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StandIn {
    pub api_version: String,
    pub kind: String,
    /// The parts of its name, which are joined by `-` and put in lower case.
    pub name: Vec<FieldPath>,
}

/// Tests for each entry of a list in the status. An entry's paths and conditions are its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    pub at: FieldPath,
    /// What messages call an entry.
    name: Option<FieldPath>,
    /// The names that must each have an entry. Entries of an earlier generation are then left-overs, and are ignored.
    #[serde(rename = "for")]
    pub wanted: Option<FieldPath>,
    #[serde(default)]
    pub degraded: Vec<Predicate>,
    #[serde(default)]
    pub waiting: Vec<Predicate>,
    #[serde(default)]
    pub ready: Vec<Predicate>,
}

/// An error can only be a mistake in `rules.yaml`, which the tests catch.
pub fn all() -> Result<&'static [Rule], &'static str> {
    RULES.as_deref().map_err(String::as_str)
}

/// None for a kind that has no rule.
pub fn judge(object: Object<'_>) -> Option<Finding> {
    if let Err(error) = all() {
        return Some(Finding::error("the built-in rules", error));
    }
    configuration::judge(object).or_else(|| Some(find(object.group_kind())?.judge(object)))
}

pub fn has_rule(group_kind: (&str, &str)) -> bool {
    configuration::is_listed(group_kind) || find(group_kind).is_some()
}

/// What the object stands for, if its rule says so.
pub fn stand_in(object: &Value) -> Option<Edge> {
    let StandIn { api_version, kind, name } = find(group_kind(object))?.stands_for.as_ref()?;
    let parts: Vec<_> = name.iter().map(|path| path.text(object)).collect();
    let name = if parts.contains(&"") { String::new() } else { parts.join("-").to_lowercase() };
    Some(Edge::named(Relation::StandsFor, (api_version, kind), object.text("metadata.namespace"), &name))
}

pub fn revision_fields(group_kind: (&str, &str)) -> Option<&'static RevisionFields> {
    find(group_kind)?.revision.as_ref()
}

fn find(group_kind: (&str, &str)) -> Option<&'static Rule> {
    all().ok()?.iter().find(|rule| rule.covers(group_kind))
}

impl Rule {
    pub fn covers(&self, (group, kind): (&str, &str)) -> bool {
        let any = |patterns: &[String], name| patterns.iter().any(|pattern| glob(pattern, '*', name));
        any(&self.groups, group) && any(&self.kinds, kind)
    }

    fn judge(&self, object: Object<'_>) -> Finding {
        let subject = RuleInput { json: object.json, conditions: object.conditions(), generation: object.generation };
        let failed = first_met(subject, &self.failed, Verdict::Failed);
        let own = apply(subject, &self.degraded, &self.waiting, &self.ready);
        let parts = self.parts.as_ref().and_then(|parts| parts.judge(object));
        let finding = Finding::worst([failed, own, parts].into_iter().flatten());
        let finding = finding.unwrap_or_else(|| Finding::progressing("no controller has reported on it yet"));
        if finding.is_ready() {
            return self.reported_error(object).or_else(|| outdated::objection(object)).unwrap_or(finding);
        }
        let mut messages = self.message.iter().map(|path| path.text(object.json));
        let message = messages.find(|text| !text.is_empty()).unwrap_or(explanation(object.at("status")));
        finding.because(message)
    }

    fn reported_error(&self, object: Object<'_>) -> Option<Finding> {
        let matters = |kind| !self.advisory.iter().any(|advisory| advisory == kind);
        object.conditions().latest().filter(|condition| matters(condition.kind)).find_map(failure::objection)
    }
}

impl Parts {
    fn judge(&self, object: Object<'_>) -> Option<Finding> {
        let name = |entry| self.name.as_ref().map_or("", |name| name.text(entry));
        let generation = object.generation;
        let subject = |json| RuleInput { json, conditions: Conditions::of(json, generation), generation };
        let mut entries: Vec<_> = self.at.values(object.json).into_iter().map(subject).collect();
        if self.wanted.is_some() {
            entries.retain(|entry| {
                entry.conditions.stale().next().is_none() || entry.conditions.latest().next().is_some()
            });
        }
        let judged = entries.iter().filter_map(|entry| {
            let finding = apply(*entry, &self.degraded, &self.waiting, &self.ready)?;
            Some(finding.prefixed(format!("{} {}", self.at.noun(), name(entry.json)).trim_end()))
        });
        let mut unmatched: Vec<_> = entries.iter().map(|entry| name(entry.json)).collect();
        let wanted = self.wanted.iter().flat_map(|path| path.values(object.json)).filter_map(Value::as_str);
        let missing = wanted.filter_map(|wanted| {
            let matched = unmatched.iter().position(|name| *name == wanted).map(|at| unmatched.swap_remove(at));
            let message = || format!("{} {wanted}: no status for this generation yet", self.at.noun());
            matched.is_none().then(|| Finding::progressing(message()))
        });
        Finding::worst(judged.chain(missing))
    }
}

/// None if nothing is wrong and there is no test of readiness.
fn apply(
    subject: RuleInput<'_>,
    degraded: &[Predicate],
    waiting: &[Predicate],
    ready: &[Predicate],
) -> Option<Finding> {
    let readiness = Finding::worst(ready.iter().map(|test| test.apply(subject)));
    let degraded = first_met(subject, degraded, Verdict::Degraded);
    let waiting = first_met(subject, waiting, Verdict::Progressing);
    Finding::worst([degraded, waiting, readiness].into_iter().flatten())
}

fn first_met(subject: RuleInput<'_>, tests: &[Predicate], verdict: Verdict) -> Option<Finding> {
    let met = tests.iter().map(|test| test.apply(subject)).find(Finding::is_ready)?;
    Some(Finding::new(verdict, met.message))
}
