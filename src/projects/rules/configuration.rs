//! Other projects' kinds that are only configuration: see `configuration.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::readiness::{Finding, Object, Verdict, generic, glob};

type KindsByGroup = BTreeMap<String, Vec<String>>;

static KINDS: LazyLock<Result<KindsByGroup, String>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("configuration.yaml")).map_err(|error| error.to_string()));

/// An error can only be a mistake in `configuration.yaml`, which the tests catch.
pub fn all() -> Result<&'static KindsByGroup, &'static str> {
    KINDS.as_ref().map_err(String::as_str)
}

pub fn is_listed((group, kind): (&str, &str)) -> bool {
    all().ok().and_then(|kinds| kinds.get(group)).into_iter().flatten().any(|pattern| glob(pattern, '*', kind))
}

/// Ready once it exists, unless its status reports trouble.
pub fn judge(object: Object<'_>) -> Option<Finding> {
    is_listed(object.group_kind()).then(|| match generic::judge(object) {
        trouble if trouble.verdict >= Verdict::Degraded => trouble,
        _ => Finding::ready("exists"),
    })
}
