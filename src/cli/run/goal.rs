//! kubectl's `--for` and `--field-selector`, as the fields of a target.

use super::json_path::{self, literal};
use crate::api::{ConditionCheck, State, Target};

/// One `--for`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Create,
    Delete,
    Condition(String),
    /// From a JSONPath. One that `is_about_deletion` is met only by an object that no other check would look at.
    Cel {
        source: String,
        is_about_deletion: bool,
    },
}

impl Goal {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            None if text.eq_ignore_ascii_case("create") => Ok(Self::Create),
            None if text.eq_ignore_ascii_case("delete") => Ok(Self::Delete),
            Some(("condition", wanted)) if ConditionCheck::parse(wanted).is_some() => {
                Ok(Self::Condition(wanted.into()))
            }
            Some(("jsonpath", path)) => Ok(Self::Cel {
                source: json_path::to_cel(path)?,
                is_about_deletion: path.contains(".deletionTimestamp") || path.ends_with("=Terminating"),
            }),
            _ => Err("write create, delete, condition=TYPE[=STATUS] or jsonpath={PATH}[=VALUE]".into()),
        }
    }

    pub fn applied_to(&self, target: Target) -> Target {
        match self {
            Self::Create => Target { state: Some(State::Exists), ..target },
            Self::Delete => Target { state: Some(State::Absent), ..target },
            Self::Condition(wanted) => Target { condition: Some(wanted.clone()), ..target },
            Self::Cel { source, is_about_deletion: false } => Target { cel: Some(source.as_str().into()), ..target },
            Self::Cel { source, .. } => {
                Target { state: Some(State::Exists), require: Some(source.as_str().into()), ..target }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldSelector {
    pub written: String,
    terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    field: String,
    is_equal: bool,
    value: String,
}

impl FieldSelector {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let term = |text: &str| {
            let (field, value) = text.split_once('=')?;
            let (name, value) = (field.trim_end_matches('!'), value.strip_prefix('=').unwrap_or(value));
            let is_field = name.split('.').all(json_path::is_identifier);
            (is_field && !value.contains(['\\', '='])).then(|| Term {
                field: name.into(),
                is_equal: name == field,
                value: value.into(),
            })
        };
        let terms = text.split(',').map(term).collect::<Option<_>>();
        Ok(Self { written: text.into(), terms: terms.ok_or("write FIELD=VALUE or FIELD!=VALUE, with commas between")? })
    }

    /// A `where` that selects the same objects of this kind.
    pub fn to_cel(&self, kind: &str) -> String {
        let term = |Term { field, is_equal, value }: &Term| {
            // The API server's names for these are not their paths, and it gives them a value when they are not set.
            let (path, unset) = match (kind, field.as_str()) {
                ("Job", "status.successful") => ("status.succeeded", "0"),
                ("ReplicaSet" | "ReplicationController", "status.replicas") => ("status.replicas", "0"),
                ("Node", path @ "spec.unschedulable") | ("Pod", path @ "spec.hostNetwork") => (path, "false"),
                ("Pod", "spec.host") => ("spec.nodeName", "''"),
                ("Namespace", "name") => ("metadata.name", "''"),
                ("Event", "source") => ("source.component", "''"),
                (_, path) => (path, "''"),
            };
            let operator = if *is_equal { "==" } else { "!=" };
            format!("string(self.?{}.orValue({unset})) {operator} {}", path.replace('.', ".?"), literal(value))
        };
        self.terms.iter().map(term).collect::<Vec<_>>().join(" && ")
    }
}
