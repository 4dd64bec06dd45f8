//! Converts between JSON and CEL.

use std::collections::HashMap;

use cel::{Value, objects::OptionalValue};
use jiff::SignedDuration;
use serde_json::Value as Json;

/// The crate's own conversion makes whole numbers unsigned, with which `replicas - 1` is an error.
pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.iter().map(|(name, field)| (name.clone(), from_json(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

pub fn to_json(value: &Value) -> Result<Json, String> {
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::Bytes(bytes) => str::from_utf8(bytes).map_err(|_| "the result is bytes that are not text")?.into(),
        Value::Timestamp(time) => time.to_utc().to_rfc3339().replace("+00:00", "Z").into(),
        Value::Duration(span) => {
            format!("{}s", SignedDuration::new(span.num_seconds(), span.subsec_nanos()).as_secs_f64()).into()
        }
        Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        Value::Map(map) => {
            let mut fields = serde_json::Map::new();
            for (key, field) in map.map.iter() {
                let key = to_json(&key.into())?;
                fields.insert(key.as_str().map_or_else(|| key.to_string(), str::to_owned), to_json(field)?);
            }
            fields.sort_keys();
            fields.into()
        }
        other => {
            let optional = <&OptionalValue>::try_from(other);
            let optional = optional.map_err(|_| format!("a result of type {} has no text", type_name(other)))?;
            optional.value().map_or(Ok(Json::Null), to_json)?
        }
    })
}

pub fn type_name(value: &Value) -> String {
    match value {
        Value::Opaque(opaque) => opaque.runtime_type_name().to_owned(),
        other => other.type_of().to_string(),
    }
}
