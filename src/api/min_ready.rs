//! How many members of a set must be ready.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits;

const PERCENTAGE_PATTERN: &str = "^(100|[1-9][0-9]?)%$";

/// `minReady` as its author wrote it. Anything decodes, so that validation can say what to write instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MinReady(Box<Value>);

/// The members of a set that must be ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quorum {
    #[default]
    All,
    Count(usize),
    Percent(usize),
}

impl MinReady {
    /// `None` unless it is a count or a percentage within the limits.
    pub fn get(&self) -> Option<Quorum> {
        if let Some(text) = self.0.as_str() {
            let digits = text.strip_suffix('%').filter(|digits| !digits.starts_with(['0', '+']))?;
            return digits.parse().ok().filter(|percent| *percent <= 100).map(Quorum::Percent);
        }
        let count = usize::try_from(self.0.as_u64()?).ok()?;
        (1..=limits::SET_MEMBERS).contains(&count).then_some(Quorum::Count(count))
    }
}

impl Quorum {
    /// How many of `members` must be ready.
    pub fn of(self, members: usize) -> usize {
        match self {
            Self::All => members,
            Self::Count(count) => count,
            Self::Percent(percent) => (members * percent).div_ceil(100),
        }
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => out.write_str("all"),
            Self::Count(count) => write!(out, "{count} of them"),
            Self::Percent(percent) => write!(out, "{percent}% of them"),
        }
    }
}

impl JsonSchema for MinReady {
    fn schema_name() -> Cow<'static, str> {
        "MinReady".into()
    }

    // No CEL rule: servers before 1.34 find any rule on an int-or-string too costly.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 1,
            "maximum": limits::SET_MEMBERS,
            "pattern": PERCENTAGE_PATTERN,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_percentage_is_rounded_up() {
        assert_eq!([0, 1, 3, 4, 5].map(|members| Quorum::Percent(75).of(members)), [0, 1, 3, 3, 4]);
    }

    proptest! {
        #[test]
        fn parsing_agrees_with_the_schema(text in "[+0159 ]{0,3}%?") {
            let pattern = regex::Regex::new(PERCENTAGE_PATTERN).unwrap();
            prop_assert_eq!(MinReady(Box::new(text.as_str().into())).get().is_some(), pattern.is_match(&text));
        }
    }
}
