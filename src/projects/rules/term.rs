//! The terms that rules are written in. docs/architecture.md gives their grammar.

use std::str::FromStr;

use serde_json::Value;

use super::path::{FieldPath, plain};
use crate::readiness::{
    Condition, Conditions, Finding, Verdict, generation, generic::counts, glob, whole_number, words,
};

/// An object, or an entry in its status.
#[derive(Clone, Copy)]
pub struct RuleInput<'a> {
    pub json: &'a Value,
    pub conditions: Conditions<'a>,
    /// The object's, unless the target ignores it.
    pub generation: Option<i64>,
}

pub enum Term {
    Exists,
    Condition(String, Choice),
    Reason(String, Choice),
    NoCondition(String),
    Set(FieldPath),
    Unset(FieldPath),
    Field(FieldPath, Choice),
    Same(FieldPath, FieldPath),
    /// The same, or one of them is absent.
    Follows(FieldPath, FieldPath),
    /// A generation, alone or as in `2-hash`, that is not behind the object's.
    Current(FieldPath),
    /// The wanted count is the first of the paths that is set, else the number.
    AtLeast(FieldPath, Vec<FieldPath>, i64),
    /// A count written as `2/3`.
    Full(FieldPath),
}

/// `= A|B` or `!= A|B`.
pub struct Choice {
    words: Vec<String>,
    is_negated: bool,
}

impl Choice {
    fn new(words: &str, is_negated: bool) -> Self {
        Self { words: words.split('|').map(str::to_owned).collect(), is_negated }
    }

    fn admits(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.words.iter().any(|word| glob(&word.to_ascii_lowercase(), '*', &text)) != self.is_negated
    }
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let kind = |name: &str| {
            let is_type = name.starts_with(|first: char| first.is_ascii_alphabetic());
            is_type.then(|| name.to_owned()).ok_or_else(|| format!("{name:?} is not a condition's type"))
        };
        let is_path = |word: &str| word.starts_with('.');
        Ok(match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["exists"] => Self::Exists,
            [path] if is_path(path) => Self::Set(path.parse()?),
            [name] => Self::Condition(kind(name)?, Choice::new("True", false)),
            ["no", path] if is_path(path) => Self::Unset(path.parse()?),
            ["no", name] => Self::NoCondition(kind(name)?),
            [path, "is", "full"] => Self::Full(path.parse()?),
            [path, "is", "current"] => Self::Current(path.parse()?),
            [path, "follows", other] => Self::Follows(path.parse()?, other.parse()?),
            [path, "=", other] if is_path(other) => Self::Same(path.parse()?, other.parse()?),
            [path, ">=", wanted] => {
                let mut paths: Vec<_> = wanted.split('|').collect();
                let number = paths.pop_if(|last| !is_path(last)).map_or(Ok(0), str::parse);
                let number = number.map_err(|_| format!("{wanted:?} is not paths and then a number"))?;
                Self::AtLeast(path.parse()?, paths.into_iter().map(str::parse).collect::<Result<_, _>>()?, number)
            }
            [subject, operator @ ("=" | "!="), words] if !is_path(words) => {
                let choice = Choice::new(words, operator == "!=");
                match subject.strip_suffix(".reason") {
                    _ if is_path(subject) => Self::Field(subject.parse()?, choice),
                    Some(name) => Self::Reason(kind(name)?, choice),
                    None => Self::Condition(kind(subject)?, choice),
                }
            }
            _ => return Err(format!("{text:?} is not a term")),
        })
    }
}

impl Term {
    /// Ready if the term is met. Either way the message says what was seen.
    pub fn apply(&self, RuleInput { json, conditions, generation }: RuleInput<'_>) -> Finding {
        let of_condition = |kind: &str, is_met: &dyn Fn(Condition<'_>) -> bool| match conditions.get(kind) {
            Some(condition) if is_met(condition) => condition.gives(Verdict::Ready),
            Some(condition) => condition.finding_when_untrue(),
            None => Finding::progressing(conditions.describe(kind)),
        };
        match self {
            Self::Exists => Finding::ready("exists"),
            Self::Condition(kind, choice) => of_condition(kind, &|condition| choice.admits(condition.status)),
            Self::Reason(kind, choice) => of_condition(kind, &|condition| choice.admits(condition.reason())),
            Self::NoCondition(kind) => {
                let is_stale = conditions.stale().any(|stale| stale.kind.eq_ignore_ascii_case(kind));
                Finding::ready_if(conditions.get(kind).is_none() && !is_stale, conditions.describe(kind))
            }
            Self::Set(path) | Self::Unset(path) => {
                let values = path.values(json);
                let set = values.iter().copied().find(|value| is_set(value));
                let seen = path.describe(set.or(values.into_iter().find(|value| value.is_boolean())));
                Finding::ready_if(set.is_some() == matches!(self, Self::Set(_)), seen)
            }
            Self::Field(path, choice) => field(path, choice, json),
            Self::Same(path, other) | Self::Follows(path, other) => {
                let [left, right] = [path, other].map(|path| path.first(json));
                let seen = format!("{}, and {}", path.describe(left), other.describe(right));
                let is_unknown = [left, right].iter().any(|value| value.is_none_or(|value| value == ""));
                Finding::ready_if(
                    left.map(plain) == right.map(plain) || is_unknown && matches!(self, Self::Follows(..)),
                    seen,
                )
            }
            Self::Current(path) => {
                let value = path.first(json);
                let seen = value.and_then(|value| plain(value).split('-').next()?.parse().ok());
                let behind = seen.and_then(|seen| generation::behind(&path.to_string(), seen, generation?));
                behind.unwrap_or_else(|| Finding::ready(path.describe(value)))
            }
            Self::AtLeast(path, wanted, otherwise) => {
                let have = path.number(json).unwrap_or(0);
                let wanted = wanted.iter().find_map(|path| path.number(json)).unwrap_or(*otherwise);
                let what = words::split(path.last_field()).join(" ").to_lowercase();
                Finding::ready_if(have >= wanted, format!("{have} of {wanted} {what}"))
            }
            Self::Full(path) => {
                let is_full =
                    counts::fraction(path.text(json)).is_some_and(|(have, wanted)| have >= wanted && wanted > 0);
                Finding::ready_if(is_full, path.describe(path.first(json)))
            }
        }
    }
}

/// Met if any value at the path is admitted, so never for a path that is not set.
fn field(path: &FieldPath, choice: &Choice, json: &Value) -> Finding {
    let values = path.values(json);
    if let Some(admitted) = values.iter().find(|value| choice.admits(&plain(value))) {
        return Finding::ready(path.describe(Some(admitted)));
    }
    let value = values.first().copied();
    let (text, seen) = (value.map(plain).unwrap_or_default(), path.describe(value));
    let has_goal = !text.is_empty() && !choice.is_negated;
    let message = if has_goal { format!("{seen}, not {}", choice.words.join(" or ")) } else { seen };
    Finding::new(words::classify(&text).verdict_when_unready(), message)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(true) | Value::Number(_) => whole_number(value) != Some(0),
    }
}
