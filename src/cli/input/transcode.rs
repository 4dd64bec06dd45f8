//! Writes what a YAML deserializer reads as JSON text, with no decoded copy in between.
//!
//! A key that is written twice stays twice, and the last wins when the JSON is decoded. A merge key is replaced by its
//! entries, so it overrides the keys above it, as in kubectl. serde-saphyr's own merging lets those keys win.

use std::fmt;

use serde::{
    Deserializer, Serialize,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// Appends one value to its buffer.
pub struct JsonWriter<'a>(pub &'a mut Vec<u8>);

impl JsonWriter<'_> {
    fn write<E: Error>(&mut self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut *self.0, &value).map_err(E::custom)
    }

    fn write_key<E: Error>(&mut self, key: &str) -> Result<(), E> {
        self.write(key)?;
        self.0.push(b':');
        Ok(())
    }

    /// Ends an array or object, each of whose entries was followed by a comma.
    fn close(self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }

    /// Writes the entries under a `<<` key. Of several sources the first wins, so it goes last.
    fn merge<E: Error>(&mut self, json: &[u8]) -> Result<(), E> {
        let sources = match serde_json::from_slice(json).map_err(E::custom)? {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources.iter().rev() {
            for (key, value) in source.as_object().ok_or_else(|| E::custom("<< takes a mapping or a list of them"))? {
                self.write_key(key)?;
                self.write(value)?;
                self.0.push(b',');
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for JsonWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for JsonWriter<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value that JSON has")
    }

    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.write(())
    }

    fn visit_bool<E: Error>(mut self, value: bool) -> Result<(), E> {
        self.write(value)
    }

    fn visit_i64<E: Error>(mut self, value: i64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_u64<E: Error>(mut self, value: u64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_f64<E: Error>(mut self, value: f64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_str<E: Error>(mut self, value: &str) -> Result<(), E> {
        self.write(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(JsonWriter(self.0))?.is_some() {
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        while let Some(key) = entries.next_key()? {
            match key {
                Value::String(key) if key == "<<" => {
                    let mut sources = Vec::new();
                    entries.next_value_seed(JsonWriter(&mut sources))?;
                    self.merge(&sources)?;
                    continue;
                }
                Value::String(key) => self.write_key(&key)?,
                // `on` gives the key `true`, as in kubectl.
                Value::Bool(_) | Value::Number(_) => self.write_key(&key.to_string())?,
                _ => return Err(A::Error::custom("a key must be text")),
            }
            entries.next_value_seed(JsonWriter(self.0))?;
            self.0.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}
