//! Where in an object a rule looks.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::object::fields_of;
use crate::readiness::whole_number;

/// `.status.phase`, `.status.nodes.*.state`, `.status.history.0.digest` or `.metadata.annotations[example.io/key]`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct FieldPath(Vec<String>);

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (dotted, key) = text.strip_suffix(']').and_then(|text| text.split_once('[')).unzip();
        let fields = dotted.unwrap_or(text).strip_prefix('.').map(|fields| fields.split('.').chain(key));
        let fields: Vec<_> = fields.into_iter().flatten().map(str::to_owned).collect();
        let is_path = !fields.is_empty() && fields.iter().all(|field| !field.is_empty() && !field.contains([' ', '[']));
        if is_path { Ok(Self(fields)) } else { Err(format!("{text:?} is not a path such as .status.phase")) }
    }
}

impl FieldPath {
    /// Every value at the path, but null.
    pub fn values<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.iter().fold(vec![root], |values, field| {
            let step = |value: &'a Value| match value {
                Value::Array(items) if field == "*" => items.iter().collect(),
                Value::Object(fields) if field == "*" => fields.values().collect(),
                Value::Array(items) => {
                    field.parse().ok().and_then(|index: usize| items.get(index)).into_iter().collect()
                }
                _ => vec![&value[field]],
            };
            values.into_iter().flat_map(step).filter(|value| !value.is_null()).collect()
        })
    }

    /// The same values as JSON text, found without decoding the rest.
    pub fn raw_values<'a>(&self, root: &'a str) -> Vec<&'a str> {
        self.0.iter().fold(vec![root], |values, field| {
            let step = |json: &'a str| match serde_json::from_str::<Vec<&RawValue>>(json) {
                Ok(items) => {
                    let wanted =
                        items.into_iter().enumerate().filter(|(at, _)| field == "*" || *field == at.to_string());
                    wanted.map(|(_, item)| item.get()).collect()
                }
                Err(_) => Vec::from_iter(fields_of(json).remove(field)),
            };
            values.into_iter().flat_map(step).filter(|json| *json != "null").collect()
        })
    }

    pub fn first<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.values(root).first().copied()
    }

    pub fn text<'a>(&self, root: &'a Value) -> &'a str {
        self.values(root).into_iter().find_map(Value::as_str).unwrap_or_default()
    }

    pub fn last_field(&self) -> &str {
        self.0.iter().rfind(|field| *field != "*").map_or("", String::as_str)
    }

    /// `listener` for `.status.listeners.*`.
    pub fn noun(&self) -> &str {
        let plural = self.last_field();
        plural.strip_suffix('s').filter(|singular| !singular.ends_with('s')).unwrap_or(plural)
    }

    /// The sum of the numbers at the path, if there are any.
    pub fn number(&self, root: &Value) -> Option<i64> {
        self.values(root).into_iter().filter_map(whole_number).reduce(i64::saturating_add)
    }

    pub fn describe(&self, value: Option<&Value>) -> String {
        match value {
            Some(Value::Array(_) | Value::Object(_)) => format!("{self} is set"),
            Some(value) if value != "" => format!("{self} is {}", plain(value)),
            _ => format!("no {self} yet"),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("."))
    }
}

/// A string without its quotes, or any other value as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
