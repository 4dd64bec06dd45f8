//! Takes the members out of a List. They stay JSON text until their turn, since a decoded object takes many times the
//! memory.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, value::RawValue};

/// The members of a List or a bare array.
pub struct List {
    /// The field that they were in.
    pub field: &'static str,
    pub members: Vec<Bytes>,
    /// The API server leaves these off the members of a PodList and the like.
    pub api_version_and_kind: Option<(Value, String)>,
}

impl List {
    /// `None` unless `json` is a list.
    pub fn of(json: &Bytes) -> Option<Self> {
        let slices = |items: Vec<&RawValue>| items.iter().map(|item| json.slice_ref(item.get().as_bytes())).collect();
        if let Ok(items) = serde_json::from_slice(json) {
            return Some(Self { field: "", members: slices(items), api_version_and_kind: None });
        }
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(json).ok()?;
        let decoded = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let member_kind = decoded("kind")?.as_str()?.strip_suffix("List")?.to_owned();
        let items: Option<Vec<&RawValue>> = serde_json::from_str(fields.get("items")?.get()).ok()?;
        Some(Self {
            field: "items",
            members: slices(items.unwrap_or_default()),
            api_version_and_kind: (!member_kind.is_empty())
                .then(|| (decoded("apiVersion").unwrap_or_default(), member_kind)),
        })
    }
}
