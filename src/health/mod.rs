//! Judges one object against one target.
//!
//! A `Check` applies the target's own checks (`cel`, `lua`), or else the `standard` rule from `projects` or `readiness`.
//! `member` adapts the result for a member of an install. `details` adds what the link needs beside the verdict: the
//! edges that the verdict rests on, a hold, `milestones` and its place in the `order`. An object at the end of such an edge is judged by its
//! relation, in `serving` and `pod_template`.

mod cel;
mod check;
mod details;
mod gate;
mod lua;
mod member;
mod milestones;
mod order;
mod pod_template;
mod serving;
mod standard;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

pub use cel::{CelMistake, find_mistake as find_cel_mistake, parse as parse_cel};
pub use check::{Check, uses_kind_rule};
pub use details::{Details, Tracking, counts_for_verdict};
use jiff::Timestamp;
pub use lua::parse as parse_lua;
pub use member::{JobInstance, NoContents, has_nothing_to_check, offer_except};
pub use milestones::Milestone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::limits,
    graph::{Relation, Subset},
    projects::rules,
    readiness::{Finding, Object},
    text,
};
pub use crate::{
    projects::kubernetes::{
        StatusSchema, built_in_kind, is_built_in, misspelt_kind, post_start_output, uptime::Hold, waiting_message,
    },
    readiness::{Condition, Conditions, Fields, Pause, Verdict, Warning, WarningKind, Why, glob, group_kind},
};

/// What a judgement needs to know beside the object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Whether the object's kind can have a status, if the cluster has said.
    pub kind_has_status: Option<bool>,
    /// Whether its schema has room for anything that a rule reads. True when in doubt.
    pub has_readable_status: bool,
    pub revision: String,
    pub captured: BTreeMap<String, String>,
    /// The Application that applied the gate, as Argo CD names it.
    pub argo_cd_application: Option<String>,
    pub now: Timestamp,
    pub tracking: Tracking,
    /// Set if the object is at the end of an edge.
    pub relation: Option<Relation>,
    /// Set if the edge leads only to some of the objects that were listed.
    pub subset: Option<Subset>,
}

impl Facts {
    /// What is known with no cluster and no gate.
    pub fn at(now: Timestamp) -> Self {
        Self {
            kind_has_status: None,
            revision: String::new(),
            captured: BTreeMap::new(),
            argo_cd_application: None,
            now,
            tracking: Tracking::default(),
            relation: None,
            subset: None,
            has_readable_status: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    /// For `state: Absent` every counted object is Progressing.
    pub verdict: Verdict,
    pub why: Why,
    /// What was seen, without the object's name: "2 of 3 replicas updated". One harmless line, with no running clock.
    pub message: String,
    /// The target's captures, when the verdict is Ready.
    pub captured: BTreeMap<String, String>,
    /// The verdict may change with time alone, with no change to the object.
    pub depends_on_time: bool,
    /// The verdict may change once earlier links have captured their values.
    pub depends_on_captures: bool,
    /// The status that a Lua script returned, if one applies.
    pub lua_status: Option<String>,
    pub details: Option<Box<Details>>,
}

impl Judgement {
    pub fn new(verdict: Verdict, message: &str) -> Self {
        Finding::new(verdict, message).into()
    }

    /// For an expression that gave no answer.
    pub fn error(field: &str, error: &str) -> Self {
        Finding::error(field, error).into()
    }

    /// Ready, for an object that need only exist.
    fn exists(details: Details) -> Self {
        Self::new(Verdict::Ready, "exists").with_details(details)
    }

    pub fn with_details(self, details: Details) -> Self {
        Self { details: (details != Details::default()).then(|| Box::new(details)), ..self }
    }
}

impl From<Finding> for Judgement {
    fn from(finding: Finding) -> Self {
        Self {
            verdict: finding.verdict,
            why: finding.why,
            message: text::line(&finding.message, limits::MESSAGE_BYTES),
            captured: BTreeMap::new(),
            depends_on_time: false,
            depends_on_captures: false,
            lua_status: None,
            details: None,
        }
    }
}

/// An object's part in its target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Membership {
    /// Left out of the set, by `where` or as a terminating pod.
    Excluded,
    /// Left out of the set, as a pod that has ended.
    Finished { has_failed: bool },
    /// A member. One whose `where` errors is Progressing, so it blocks the target.
    Member(Judgement),
}

impl From<Finding> for Membership {
    fn from(finding: Finding) -> Self {
        Self::Member(finding.into())
    }
}

impl Membership {
    pub fn hold_mut(&mut self) -> Option<&mut Hold> {
        let Self::Member(judgement) = self else { return None };
        judgement.details.as_mut()?.hold.as_mut()
    }
}

/// Has no random key, so that the worker processes and their parent agree.
pub fn stable_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Builds what is otherwise built on first use, so that it does not count against an expression's time limit.
pub fn warm_up() {
    load_rules();
    let _ = parse_cel("has(a.b) && a.b.exists(c, c.d == 'e')");
}

/// Parses the rules of other projects' kinds now, and not on first use.
pub fn load_rules() {
    let _ = (rules::all(), rules::configuration::all());
}

/// The verdict on an object that is named with no check of its own.
pub fn standard(object: &Value, now: Timestamp) -> Judgement {
    let object = Object::new(object, now);
    standard::not_yet_judgeable(object).unwrap_or_else(|| standard::rule(object, None)).into()
}
