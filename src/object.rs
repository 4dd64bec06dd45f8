//! A Kubernetes object that is kept as JSON text. Decoded, it would take 10 to 80 times the memory.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{LazyLock, OnceLock},
};

use serde::Deserialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

/// What one decoded label is taken to cost, in bytes.
const LABEL_BYTES: usize = 160;
/// How many levels `decode_pruned` goes down to find the part that is too large.
const PRUNED_DEPTH: usize = 4;

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(Box<str>);

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }
}

/// The fields of a JSON object, each still as text.
type RawFields<'a> = BTreeMap<String, Cow<'a, RawValue>>;

fn raw_fields(json: &str) -> serde_json::Result<RawFields<'_>> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    Ok(fields.into_iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect())
}

/// The fields of `json`, each still as text. None if it is not an object.
pub fn fields_of(json: &str) -> BTreeMap<String, &str> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    fields.into_iter().map(|(name, value)| (name, value.get())).collect()
}

/// An object's top-level fields and its metadata, to be edited without decoding the rest.
pub struct ObjectFields<'a> {
    top: RawFields<'a>,
    metadata: RawFields<'a>,
}

impl<'a> ObjectFields<'a> {
    /// It works at any depth of nesting.
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        let top = raw_fields(json)?;
        let metadata = match top.get("metadata") {
            Some(&Cow::Borrowed(metadata)) => raw_fields(metadata.get()).unwrap_or_default(),
            _ => RawFields::new(),
        };
        Ok(Self { top, metadata })
    }

    pub fn set(&mut self, field: &str, text: &str) -> serde_json::Result<()> {
        self.top.insert(field.into(), Cow::Owned(to_raw_value(text)?));
        Ok(())
    }

    pub fn remove_metadata(&mut self, field: &str) {
        self.metadata.remove(field);
    }

    /// Keeps of `managedFields` only the time of each entry that has this field, such as `f:containerStatuses`.
    pub fn keep_write_times_of(&mut self, field: &str) -> serde_json::Result<()> {
        let Some(managed) = self.metadata.get_mut("managedFields") else { return Ok(()) };
        let entries: Vec<BTreeMap<&str, &RawValue>> = serde_json::from_str(managed.get()).unwrap_or_default();
        let writers =
            entries.into_iter().filter(|it| it.get("fieldsV1").is_some_and(|owned| owned.get().contains(field)));
        let times: Vec<_> = writers.filter_map(|entry| Some(BTreeMap::from([("time", *entry.get("time")?)]))).collect();
        *managed = Cow::Owned(to_raw_value(&times)?);
        Ok(())
    }

    /// Empties the values of `data`, `stringData` and the annotations, and keeps their keys.
    pub fn blank_values(&mut self) -> serde_json::Result<()> {
        let data = self.top.iter_mut().filter(|(field, _)| ["data", "stringData"].contains(&field.as_str()));
        for map in data.map(|(_, map)| map).chain(self.metadata.get_mut("annotations")) {
            let keys = raw_fields(map.get()).unwrap_or_default().into_keys();
            *map = Cow::Owned(to_raw_value(&keys.map(|key| (key, "")).collect::<BTreeMap<_, _>>())?);
        }
        Ok(())
    }

    pub fn into_object(mut self) -> serde_json::Result<RawObject> {
        if let Some(metadata) = self.top.get_mut("metadata") {
            *metadata = Cow::Owned(to_raw_value(&self.metadata)?);
        }
        let json = serde_json::to_string(&self.top)?;
        let field = |name| self.metadata.get(name).and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
        let text = |name| field(name).as_ref().and_then(Value::as_str).map(Box::<str>::from).unwrap_or_default();
        let is_filled = |raw: &str| raw.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        Ok(RawObject {
            // In JSON a line break can only be white space.
            json: if json.contains('\n') { json.replace('\n', " ") } else { json }.into(),
            key: ObjectKey::new(&text("namespace"), &text("name")),
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            labels: field("labels").unwrap_or_default(),
            has_status: self.top.get("status").is_some_and(|status| is_filled(status.get())),
            digest: OnceLock::new(),
        })
    }
}

#[derive(Debug)]
pub struct RawObject {
    /// One line.
    json: Box<str>,
    pub key: ObjectKey,
    pub uid: Box<str>,
    pub resource_version: Box<str>,
    pub labels: Value,
    /// Its status has at least one field.
    pub has_status: bool,
    digest: OnceLock<u64>,
}

impl RawObject {
    pub fn from_value(value: &Value) -> serde_json::Result<Self> {
        ObjectFields::parse(&value.to_string())?.into_object()
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// The memory that it takes, roughly.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.json.len() + self.labels.as_object().map_or(0, Map::len) * LABEL_BYTES
    }

    /// Equal for equal objects. It is randomly keyed, so that nobody can craft an object that is taken for another.
    pub fn digest(&self) -> u64 {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        *self.digest.get_or_init(|| HASHER.hash_one(&self.json))
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }

    /// Decodes about `max_bytes` of it. Large lists lose their ends, and other parts that are too large or too deep
    /// become null. Keys are kept.
    pub fn decode_pruned(&self, mut max_bytes: usize) -> Value {
        prune(&self.json, &mut max_bytes, PRUNED_DEPTH)
    }
}

/// Takes what it decodes out of `bytes_left`.
fn prune(json: &str, bytes_left: &mut usize, depth: usize) -> Value {
    if json.len() <= *bytes_left
        && let Ok(value) = serde_json::from_str(json)
    {
        *bytes_left -= json.len();
        return value;
    }
    if depth == 0 {
        return Value::Null;
    }
    if let Ok(fields) = raw_fields(json) {
        let mut smallest_first: Vec<_> = fields.into_iter().collect();
        smallest_first.sort_by_key(|(_, value)| value.get().len());
        let pruned = smallest_first.into_iter().map(|(name, value)| (name, prune(value.get(), bytes_left, depth - 1)));
        return Value::Object(pruned.collect());
    }
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) else { return Value::Null };
    items
        .into_iter()
        .map_while(|item| (item.get().len() <= *bytes_left).then(|| prune(item.get(), bytes_left, 0)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_of_any_depth_or_layout_becomes_one_line() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let json = r#"{"metadata": {"name": "a", "labels": {"b": "c"}}, "status": {BREAK}, "spec": DEEP}"#;
        let json = json.replace("BREAK", "\r\n").replace("DEEP", &deep);
        let object = ObjectFields::parse(&json).unwrap().into_object().unwrap();
        assert_eq!((object.key.name(), &object.labels, object.has_status), ("a", &json!({"b": "c"}), false));
        assert_eq!(object.json().lines().count(), 1);
        assert!(object.decode::<Value>().is_err());
        assert_eq!(object.decode_pruned(1 << 20)["metadata"]["name"], "a");
    }

    #[test]
    fn pruning_gives_up_the_largest_parts_and_keeps_their_keys() {
        let status = json!({"phase": "Ready", "entries": vec!["x".repeat(98); 100]});
        let object = json!({"metadata": {"name": "a"}, "data": {"big": "x".repeat(50_000)}, "status": status});
        let pruned = RawObject::from_value(&object).unwrap().decode_pruned(1000);
        assert_eq!((&pruned["status"]["phase"], &pruned["data"]), (&json!("Ready"), &json!({"big": null})));
        assert_eq!(pruned["status"]["entries"].as_array().unwrap().len(), 9);
    }
}
