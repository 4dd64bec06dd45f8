//! Go durations, such as `90s` and `1h30m`.

use std::{borrow::Cow, fmt::Write};

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{limits, rules};

/// A duration as its author wrote it. Anything decodes, so that validation can say what to write instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Span(Box<Value>);

impl Span {
    /// `None` unless it is a duration within the limit.
    pub fn get(&self) -> Option<SignedDuration> {
        let text = self.0.as_str().filter(|text| text.chars().count() <= limits::DURATION_CHARS)?;
        parse_duration(text).filter(|duration| *duration <= limits::DURATION)
    }

    /// Whether a field of the CRD is a duration.
    pub fn is_schema(field: &Value) -> bool {
        field["x-kubernetes-validations"][0]["message"] == rules::DURATION_MESSAGE
    }
}

impl From<&str> for Span {
    fn from(text: &str) -> Self {
        Self(Box::new(text.into()))
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    // Not int-or-string: servers before 1.34 ignore `maxLength` there, and find the rule too costly.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": limits::DURATION_CHARS,
            "x-kubernetes-validations": [{"rule": rules::duration_rule(), "message": rules::DURATION_MESSAGE}],
        })
    }
}

/// Parses one or more unsigned numbers, each with a unit, or a bare `0`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    // kube's parser accepts more than the CRD does, such as a sign or empty text.
    let duration: kube::core::Duration = text.parse().ok().filter(|_| rules::is_duration(text))?;
    // Go's durations end at about 292 years, which keeps a deadline from overflowing.
    std::time::Duration::from(duration).as_nanos().try_into().ok().map(SignedDuration::from_nanos)
}

/// The shortest Go form, to the millisecond: `40m`, `1h30m`, `2.5s`, `250ms`.
pub fn format_duration(duration: SignedDuration) -> String {
    let total = duration.as_millis().max(0);
    if (1..1000).contains(&total) {
        return format!("{total}ms");
    }
    let mut text = String::new();
    for (count, unit) in [(total / 3_600_000, 'h'), (total / 60_000 % 60, 'm')] {
        if count > 0 {
            let _ = write!(text, "{count}{unit}");
        }
    }
    let millis = total % 60_000;
    if millis > 0 || text.is_empty() {
        let seconds = format!("{}.{:03}", millis / 1000, millis % 1000);
        let _ = write!(text, "{}s", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_and_writes_go_forms() {
        for (text, millis, shortest) in [
            ("90s", 90_000, "1m30s"),
            ("1.5h", 5_400_000, "1h30m"),
            ("0s", 0, "0s"),
            ("0", 0, "0s"),
            (".25s", 250, "250ms"),
            ("10s500ms", 10_500, "10.5s"),
            ("2400s", 2_400_000, "40m"),
        ] {
            let duration = parse_duration(text).unwrap();
            assert_eq!((duration.as_millis(), format_duration(duration).as_str()), (millis, shortest));
        }
    }

    #[test]
    fn refuses_what_is_not_a_budget() {
        for text in
            ["", "900", "-5m", "+5m", "5 m", "1d", "m", ".s", "1.2.3s", "5m3", "720h1s", "99999999999999999999h"]
        {
            assert_eq!(Span::from(text).get(), None, "{text}");
        }
        assert_eq!(Span::from("720h").get(), Some(limits::DURATION));
    }

    proptest! {
        #[test]
        fn what_is_written_reads_back(millis in 0..limits::DURATION.as_secs() * 1000) {
            let duration = SignedDuration::from_millis(millis);
            prop_assert_eq!(parse_duration(&format_duration(duration)), Some(duration));
        }

        #[test]
        fn agrees_with_the_schema_pattern(text in "([0-9]{0,2}\\.?[0-9]?(ns|µs|ms|s|m|h|d|-| )?){0,2}") {
            let pattern = regex::Regex::new(rules::DURATION_PATTERN).unwrap();
            prop_assert_eq!(parse_duration(&text).is_some(), pattern.is_match(&text));
        }
    }
}
