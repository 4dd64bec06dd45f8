//! A rule's test: terms joined by `and`, and those joined by `or`.

use std::fmt;

use serde::Deserialize;

use super::term::{RuleInput, Term};
use crate::readiness::Finding;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Predicate {
    source: String,
    alternatives: Vec<Vec<Term>>,
}

impl TryFrom<String> for Predicate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let terms = |alternative: &str| alternative.split(" and ").map(str::parse).collect();
        let alternatives = source.split(" or ").map(terms).collect::<Result<_, String>>();
        Ok(Self { alternatives: alternatives.map_err(|error| format!("in {source:?}: {error}"))?, source })
    }
}

impl Predicate {
    /// Ready if the test is met. If it is not, the alternative that came furthest says why.
    pub fn apply(&self, subject: RuleInput<'_>) -> Finding {
        let mut furthest: Option<(usize, Finding)> = None;
        for terms in &self.alternatives {
            let mut findings: Vec<_> = terms.iter().map(|term| term.apply(subject)).collect();
            let Some(met) = findings.iter().position(|finding| !finding.is_ready()) else {
                return Finding::ready(findings.into_iter().map(|found| found.message).collect::<Vec<_>>().join(", "));
            };
            if furthest.as_ref().is_none_or(|(most, found)| (met, findings[met].verdict) > (*most, found.verdict)) {
                furthest = Some((met, findings.swap_remove(met)));
            }
        }
        furthest.map_or_else(|| Finding::progressing("the test is empty"), |(_, finding)| finding)
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.source)
    }
}
