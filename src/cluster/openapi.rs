//! A kind's schema from the OpenAPI document of its group, which anyone who can log in may read.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError, Resource, api::get_request, query::api_root};
use crate::health::StatusSchema;

const LARGEST_BYTES: usize = 16 * 1024 * 1024;

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    components: Components<'a>,
}

#[derive(Deserialize)]
struct Components<'a> {
    #[serde(borrow)]
    schemas: HashMap<String, &'a RawValue>,
}

/// `None` if it is not published.
pub async fn status_schema(api: &Api, resource: &Resource) -> Result<Option<StatusSchema>, ApiError> {
    let request = get_request(&format!("/openapi/v3{}", api_root(&resource.api_version)))?;
    let body = match api.get_while(request, |bytes| bytes <= LARGEST_BYTES).await {
        Err(ApiError::Refused { code: 403 | 404, .. } | ApiError::TooLarge) => return Ok(None),
        body => body?,
    };
    // A CRD's schema is named after its group, backwards.
    let group: Vec<_> = resource.group().rsplit('.').collect();
    let name = format!("{}.{}.{}", group.join("."), resource.version(), resource.kind);
    let document = serde_json::from_slice::<Document<'_>>(&body).ok();
    let schema = document.and_then(|it| serde_json::from_str(it.components.schemas.get(&name)?.get()).ok());
    Ok(schema.map(|schema| StatusSchema::of_schema(&schema, resource.has_status_subresource)))
}
