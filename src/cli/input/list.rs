//! Takes the members out of a List. Those of a large one stay text until their turn, since a decoded object takes
//! many times the memory.

use std::{collections::BTreeMap, ops::Range};

use serde_json::{Value, value::RawValue};

use super::scalar;

pub const LARGE_DOCUMENT_BYTES: usize = 256 * 1024;

/// A document. If it is large, its `items`, or it itself if it is an array, is left empty in `value`.
pub struct Parsed {
    pub value: Value,
    pub members: Vec<ListMember>,
}

pub enum ListMember {
    Decoded(Value),
    Json(Box<str>),
    /// These bytes of the file's text, which are JSON.
    InFile(Range<usize>),
}

/// The members of a List or a bare array.
pub struct List {
    /// The field that held them.
    pub field: &'static str,
    pub members: Vec<ListMember>,
    /// The API server leaves these off the members of a PodList and the like.
    pub api_version_and_kind: Option<(Value, String)>,
}

impl ListMember {
    pub fn decode(self, file: &str) -> serde_json::Result<Value> {
        match self {
            Self::Decoded(value) => Ok(value),
            Self::Json(json) => decode_json(&json),
            Self::InFile(range) => decode_json(&file[range]),
        }
    }
}

impl Parsed {
    /// `json` is a part of `file`, and its syntax is sound.
    pub fn from_json(json: &str, file: &str) -> serde_json::Result<Self> {
        let set_aside = |array: &str| {
            let items: Vec<&RawValue> =
                serde_json::from_str(array).ok().filter(|_| json.len() > LARGE_DOCUMENT_BYTES)?;
            let start = |item: &RawValue| item.get().as_ptr().addr() - file.as_ptr().addr();
            Some(
                items.into_iter().map(|item| ListMember::InFile(start(item)..start(item) + item.get().len())).collect(),
            )
        };
        if let Some(members) = set_aside(json) {
            return Ok(Self { value: Value::Array(Vec::new()), members });
        }
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        let Some(members) = fields.remove("items").and_then(|items| set_aside(items.get())) else {
            return Ok(Self { value: decode_json(json)?, members: Vec::new() });
        };
        let mut value = decode_json(&serde_json::to_string(&fields)?)?;
        value["items"] = Value::Array(Vec::new());
        Ok(Self { value, members })
    }

    /// Leaves it as it is unless it is a list.
    pub fn take_list(&mut self) -> Option<List> {
        let member_kind = self.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
        let (field, decoded) = match &mut self.value {
            Value::Array(items) => ("", std::mem::take(items)),
            list => match list.get_mut("items").filter(|_| member_kind.is_some())? {
                Value::Array(items) => ("items", std::mem::take(items)),
                Value::Null => ("items", Vec::new()),
                _ => return None,
            },
        };
        let members = decoded.into_iter().map(ListMember::Decoded).chain(std::mem::take(&mut self.members)).collect();
        let member_kind = member_kind.filter(|kind| !kind.is_empty());
        Some(List {
            field,
            members,
            api_version_and_kind: member_kind.map(|kind| (self.value["apiVersion"].clone(), kind)),
        })
    }

    /// The whole value, for an object that has `items` and is no list.
    pub fn into_value(mut self, file: &str) -> serde_json::Result<Value> {
        if !self.members.is_empty() {
            self.value["items"] = self.members.into_iter().map(|it| it.decode(file)).collect::<Result<_, _>>()?;
        }
        Ok(self.value)
    }
}

fn decode_json(json: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(json)?;
    drop_empty_fractions(&mut value);
    Ok(value)
}

/// Turns whole floats such as `3.0` into integers, as kubectl does.
fn drop_empty_fractions(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = number.as_f64().and_then(scalar::from_float).into(),
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_empty_fractions),
        _ => {}
    }
}
