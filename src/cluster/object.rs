//! The one way in for objects from lists and watches.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ApiError, Resource};
use crate::object::{ObjectFields, RawObject};

/// Enough of an object to tell whether anyone wants the rest.
#[derive(Deserialize)]
pub struct PartialObject {
    #[serde(default)]
    pub metadata: PartialMetadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PartialMetadata {
    pub name: String,
    pub resource_version: String,
}

/// Gives an object the type that list items lack, and removes what no gate may see or needs.
pub fn redact(resource: &Resource, raw: &RawValue) -> Result<Arc<RawObject>, ApiError> {
    let mut fields = ObjectFields::parse(raw.get())?;
    fields.set("apiVersion", &resource.api_version)?;
    fields.set("kind", &resource.kind)?;
    match (resource.group(), resource.kind.as_str()) {
        // By the API server's clock, unlike the times in the status.
        ("", "Pod") => fields.keep_write_times_of("f:containerStatuses")?,
        ("", "Service") | ("networking.k8s.io", "Ingress") => fields.keep_write_times_of("f:spec")?,
        _ => fields.remove_metadata("managedFields"),
    }
    if resource.kind == "Secret" && resource.group().is_empty() {
        // Annotations too: kubectl keeps a copy of the applied data in one.
        fields.blank_values()?;
    }
    Ok(Arc::new(fields.into_object()?))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_keeps_its_keys_and_loses_its_values() {
        let stored = json!({
            "metadata": {"name": "s", "annotations": {"applied": "hunter2"}, "managedFields": [{}]},
            "data": {"password": "aHVudGVyMg=="},
        });
        let admitted = redact(&Resource::of::<Secret>(), &serde_json::value::to_raw_value(&stored).unwrap()).unwrap();
        let metadata = json!({"name": "s", "annotations": {"applied": ""}});
        assert_eq!(
            admitted.decode::<serde_json::Value>().unwrap(),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": ""}})
        );
    }
}
