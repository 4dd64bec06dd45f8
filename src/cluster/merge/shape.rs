//! Decides which reads can be merged, and into what filter.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use crate::{
    api::{Requirement, Selector, SelectorOperator},
    cluster::{Filter, Query},
};

const FEWEST_MERGED: usize = 5;
/// A merge by names takes two requests, and for each the server goes through the whole namespace.
const FEWEST_MERGED_NAMES: usize = 10;

/// Reads of one shape can be merged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Unfiltered,
    Name,
    /// Selectors that ask for one value of each of these label keys, and nothing else.
    Labels(Vec<String>),
    /// The Events of single objects.
    Fields,
    /// Only equal reads share a list.
    Other,
}

impl Shape {
    pub fn of(query: &Query) -> Self {
        match &query.filter {
            Filter::All => Self::Unfiltered,
            Filter::Name(_) => Self::Name,
            Filter::Labels(Selector { match_labels: Some(labels), match_expressions })
                if match_expressions.as_ref().is_none_or(Vec::is_empty) =>
            {
                Self::Labels(labels.keys().cloned().collect())
            }
            Filter::Fields(_) => Self::Fields,
            Filter::Labels(_) | Filter::Names(_) => Self::Other,
        }
    }

    /// A filter that covers all of `filters`, and how many lists it replaces. `None` if that is not worthwhile.
    pub fn merge<'a>(&self, filters: impl Iterator<Item = &'a Filter>) -> Option<(Filter, usize)> {
        let filters: HashSet<_> = filters.collect();
        let values_of = |key: &str| filters.iter().filter_map(|it| value_in(it, key)).cloned().collect::<BTreeSet<_>>();
        let merged = match self {
            Self::Name if filters.len() >= FEWEST_MERGED_NAMES => Filter::Names(Arc::new(values_of(""))),
            Self::Labels(keys) if filters.len() >= FEWEST_MERGED => {
                let any_of = |key: &String| Requirement {
                    key: key.clone(),
                    operator: SelectorOperator::In,
                    values: Some(values_of(key).into_iter().collect()),
                };
                Filter::Labels(Selector {
                    match_labels: None,
                    match_expressions: Some(keys.iter().map(any_of).collect()),
                })
            }
            // A field selector has no `in`, and Events are small.
            Self::Fields if filters.len() >= FEWEST_MERGED => Filter::All,
            _ => return None,
        };
        Some((merged, filters.len()))
    }
}

/// The name that a filter asks for, or its value for the label `key`.
fn value_in<'a>(filter: &'a Filter, key: &str) -> Option<&'a String> {
    match filter {
        Filter::Name(name) => Some(name),
        Filter::Labels(selector) => selector.match_labels.as_ref()?.get(key),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;

    use super::*;
    use crate::cluster::Resource;

    fn shape(filter: &Filter) -> Shape {
        Shape::of(&Query::new(Resource::of::<Pod>(), Some("web"), filter.clone()))
    }

    fn labels(text: &str) -> Filter {
        Filter::Labels(Selector::parse(text).unwrap())
    }

    #[test]
    fn only_distinct_names_count_towards_a_merge() {
        let names = |count: usize| (0..40).map(|it| Filter::Name((it % count).to_string())).collect::<Vec<_>>();
        assert_eq!(Shape::Name.merge(names(9).iter()), None);
        let all = Filter::Names(Arc::new((0..10).map(|it| it.to_string()).collect()));
        assert_eq!(Shape::Name.merge(names(10).iter()), Some((all, 10)));
    }

    #[test]
    fn selectors_on_the_same_keys_merge_into_one_that_lists_their_values() {
        let filters: Vec<_> = (0..5).map(|number| labels(&format!("app=a{number},tier=web"))).collect();
        let Some((Filter::Labels(merged), 5)) = shape(&filters[0]).merge(filters.iter()) else { panic!("not merged") };
        assert_eq!(merged.query(), "app in (a0,a1,a2,a3,a4),tier in (web)");
        assert_ne!(shape(&filters[0]), shape(&labels("app=a0")));
        assert_eq!(shape(&labels("app=a0,tier=web,!canary")), Shape::Other);
        assert_eq!(Shape::Other.merge(filters.iter()), None);
    }
}
