//! The one way in for objects from lists and watches.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{ApiError, Resource};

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

/// Decodes an object, gives it the type that list items lack, and removes what no gate may see or needs.
pub fn decode_and_redact(resource: &Resource, raw: &RawValue) -> Result<Arc<Value>, ApiError> {
    let mut object: serde_json::Map<String, Value> = serde_json::from_str(raw.get())?;
    object.insert("apiVersion".into(), resource.api_version.as_str().into());
    object.insert("kind".into(), resource.kind.as_str().into());
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    let mut object = Value::Object(object);
    if resource.kind == "Secret" && resource.group().is_empty() {
        // Annotations too: kubectl keeps a copy of the applied data in one.
        for path in ["/data", "/stringData", "/metadata/annotations"] {
            let values = object.pointer_mut(path).and_then(Value::as_object_mut);
            values.into_iter().flatten().for_each(|(_, value)| *value = "".into());
        }
    }
    Ok(Arc::new(object))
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
        let admitted =
            decode_and_redact(&Resource::of::<Secret>(), &serde_json::value::to_raw_value(&stored).unwrap()).unwrap();
        let metadata = json!({"name": "s", "annotations": {"applied": ""}});
        assert_eq!(
            *admitted,
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": ""}})
        );
    }
}
