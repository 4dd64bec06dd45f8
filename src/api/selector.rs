//! Label selectors.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{
    limits,
    name::{is_label_key, is_label_word},
};

/// Picks a set of objects by their labels. All terms must match.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    /// Labels that a member has, with these values.
    #[schemars(extend("maxProperties" = limits::SELECTOR_TERMS))]
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Further terms, with an operator each.
    #[schemars(length(max = limits::SELECTOR_TERMS))]
    pub match_expressions: Option<Vec<Requirement>>,
}

/// One term of a selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: SelectorOperator,
    /// At least one value for In and NotIn, none for the other operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = limits::SELECTOR_TERMS))]
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum SelectorOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    /// What is malformed ends up in the key or a value, where `Selector::mistake` finds it.
    fn parse(term: &str) -> Self {
        let listed = term.strip_suffix(')').and_then(|term| term.split_once('('));
        let listed = listed.and_then(|(head, values)| Some((head.trim_end().rsplit_once(' ')?, values)));
        let (key, operator, values) = match listed {
            Some(((key, "in"), values)) => (key, SelectorOperator::In, Some(values)),
            Some(((key, "notin"), values)) => (key, SelectorOperator::NotIn, Some(values)),
            _ if let Some((key, value)) = term.split_once("!=") => (key, SelectorOperator::NotIn, Some(value)),
            _ if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) => {
                (key, SelectorOperator::In, Some(value))
            }
            _ if let Some(key) = term.strip_prefix('!') => (key, SelectorOperator::DoesNotExist, None),
            _ => (term, SelectorOperator::Exists, None),
        };
        let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
        Self { key: key.trim().into(), operator, values }
    }
}

impl Selector {
    /// Reads kubectl's `-l`, such as `app=web,tier in (a,b),!canary`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut selector, mut is_in_list) = (Self::default(), false);
        let is_separator = |character| {
            is_in_list = (is_in_list || character == '(') && character != ')';
            character == ',' && !is_in_list
        };
        for term in text.split(is_separator).map(str::trim) {
            let Requirement { key, operator, values } = Requirement::parse(term);
            let is_taken = selector.match_labels.as_ref().is_some_and(|labels| labels.contains_key(&key));
            match (operator, values.as_deref()) {
                (SelectorOperator::In, Some([value])) if !is_taken => {
                    selector.match_labels.get_or_insert_default().insert(key, value.clone());
                }
                _ => selector.match_expressions.get_or_insert_default().push(Requirement { key, operator, values }),
            }
        }
        selector.mistake().map_or(Ok(selector), Err)
    }

    fn labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.match_labels.iter().flatten()
    }

    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.match_expressions.iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.labels().next().is_none() && self.requirements().next().is_none()
    }

    /// Whether an object with this `metadata.labels` is selected.
    pub fn matches(&self, labels: &Value) -> bool {
        self.labels().all(|(key, value)| labels[key].as_str() == Some(value))
            && self.requirements().all(|term| {
                let found = labels[&term.key].as_str();
                let listed = term.values.iter().flatten().any(|value| Some(value.as_str()) == found);
                match term.operator {
                    SelectorOperator::In => listed,
                    SelectorOperator::NotIn => !listed,
                    SelectorOperator::Exists => found.is_some(),
                    SelectorOperator::DoesNotExist => found.is_none(),
                }
            })
    }

    /// The `labelSelector` query. That syntax has no escapes, so it is only sound when `mistake` finds none.
    pub fn query(&self) -> String {
        let labels = self.labels().map(|(key, value)| format!("{key}={value}"));
        let requirements = self.requirements().map(|Requirement { key, operator, values }| {
            let values = values.as_deref().unwrap_or_default().join(",");
            match operator {
                SelectorOperator::In => format!("{key} in ({values})"),
                SelectorOperator::NotIn => format!("{key} notin ({values})"),
                SelectorOperator::Exists => key.clone(),
                SelectorOperator::DoesNotExist => format!("!{key}"),
            }
        });
        labels.chain(requirements).collect::<Vec<_>>().join(",")
    }

    /// The first thing that keeps this from being a selector.
    pub fn mistake(&self) -> Option<String> {
        let longest = self.requirements().map(|term| term.values.as_ref().map_or(0, Vec::len));
        if longest.chain([self.labels().count(), self.requirements().count()]).any(|n| n > limits::SELECTOR_TERMS) {
            return Some(format!("has more than {} labels, terms or values in a term", limits::SELECTOR_TERMS));
        }
        let mut keys = self.labels().map(|(key, _)| key).chain(self.requirements().map(|term| &term.key));
        if let Some(key) = keys.find(|key| !is_label_key(key)) {
            return Some(format!("{key:?} is not a label key: write one like app or app.kubernetes.io/name"));
        }
        let listed = self.requirements().flat_map(|term| term.values.iter().flatten());
        let mut values = self.labels().map(|(_, value)| value).chain(listed);
        if let Some(value) = values.find(|value| !value.is_empty() && !is_label_word(value)) {
            return Some(format!("{value:?} is not a label value: use up to 63 letters, digits, '-', '_' and '.'"));
        }
        self.requirements().find_map(|term| {
            let takes_values = matches!(term.operator, SelectorOperator::In | SelectorOperator::NotIn);
            let wanted = if takes_values { "at least one value" } else { "no values" };
            (takes_values == term.values.as_ref().is_none_or(Vec::is_empty))
                .then(|| format!("{:?} on {} takes {wanted}", term.operator, term.key))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn selector(value: Value) -> Selector {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn every_operator_matches_and_prints() {
        let selector = selector(json!({"matchLabels": {"app": "db"}, "matchExpressions": [
            {"key": "tier", "operator": "In", "values": ["a", "b"]},
            {"key": "zone", "operator": "NotIn", "values": ["x"]},
            {"key": "example.com/on", "operator": "Exists"},
            {"key": "off", "operator": "DoesNotExist"},
        ]}));
        assert_eq!(selector.mistake(), None);
        assert_eq!(selector.query(), "app=db,tier in (a,b),zone notin (x),example.com/on,!off");
        let labels = json!({"app": "db", "tier": "b", "example.com/on": ""});
        assert!(selector.matches(&labels));
        for (key, value) in [("app", "web"), ("tier", "c"), ("zone", "x"), ("off", "")] {
            let mut other = labels.clone();
            other[key] = value.into();
            assert!(!selector.matches(&other), "{key}");
        }
        assert!(!selector.matches(&Value::Null));
    }

    #[test]
    fn kubectls_syntax_is_read() {
        let parsed = Selector::parse("app=db, tier in (a, b),zone!=x,example.com/on,!off,app==web").unwrap();
        assert_eq!(parsed.query(), "app=db,tier in (a,b),zone notin (x),example.com/on,!off,app in (web)");
        for malformed in ["", "a=b,", "a in (b", "a b", "a=b=c", "a>1"] {
            assert!(Selector::parse(malformed).is_err(), "{malformed}");
        }
    }

    proptest! {
        #[test]
        fn accepted_text_cannot_add_a_term(key in "[a-c/.,=!() ]{0,5}", value in "[a-c.,=!() ]{0,4}") {
            let selector = selector(json!({"matchLabels": {&key: &value}}));
            if selector.mistake().is_none() {
                let query = selector.query();
                prop_assert!(!query.contains([',', '!', '(', ')', ' ']));
                prop_assert_eq!(query.split('=').collect::<Vec<_>>(), [key, value]);
            }
        }
    }
}
