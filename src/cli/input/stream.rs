//! Splits a file into documents, and documents into objects.
//!
//! serde-saphyr's own splitting rejects JSON lines, and a byte-order mark where two files were joined.

use std::{
    cell::{Cell, OnceCell},
    ops::Range,
    rc::Rc,
    sync::Arc,
};

use bytes::Bytes;
use serde_json::{Value, value::RawValue};

use super::{
    Error, MAX_DEPTH, Outline,
    encoding::{self, BOM, DecodedText},
    list::List,
    outline::FieldLines,
    yaml::{self, Allowance},
};

/// A file's name and text, shared by the objects read from it.
struct InputFile {
    name: String,
    text: DecodedText,
}

/// Lets a JSON document be a slice of its file, and not a copy.
struct SharedText(Arc<InputFile>);

impl AsRef<[u8]> for SharedText {
    fn as_ref(&self) -> &[u8] {
        self.0.text.content.as_bytes()
    }
}

/// One object, and where it came from.
pub struct Document {
    /// Always a JSON object.
    pub value: Value,
    location: DocumentLocation,
}

/// Where an object is: its file, its document in the file, and its path in the document.
#[derive(Clone)]
struct DocumentLocation {
    file: Arc<InputFile>,
    /// The bytes of the file's text that make up the whole document.
    range: Range<usize>,
    lines_before: usize,
    /// Filled by the first call of [`Document::outline`], because most objects never need it.
    fields: Rc<OnceCell<Rc<FieldLines>>>,
    /// The line of the file on which the document's content starts.
    line: usize,
    /// The object's path in the document, such as `items[2]`. Empty unless it is in a list.
    path: String,
}

impl Document {
    pub fn file(&self) -> &str {
        &self.location.file.name
    }

    /// `FILE:LINE`, and for a member of a list its path.
    pub fn position(&self) -> String {
        self.location.position()
    }

    /// The line on which its document's content starts.
    pub fn line(&self) -> usize {
        self.location.line
    }

    /// The line of each field. The first call for a document parses it again.
    pub fn outline(&self) -> Outline {
        let DocumentLocation { file, range, lines_before, fields, line, path } = &self.location;
        let fields = fields.get_or_init(|| Rc::new(FieldLines::new(&file.text.content[range.clone()], *lines_before)));
        let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
        Outline { fields: Rc::clone(fields), prefix, line: *line }
    }
}

impl DocumentLocation {
    fn position(&self) -> String {
        let separator = if self.path.is_empty() { "" } else { ": " };
        format!("{}:{}{separator}{}", self.file.name, self.line, self.path)
    }

    fn error(&self, message: &str) -> Error {
        Error::BadInput(format!("{}: {message}", self.position()))
    }
}

/// An iterator over the objects of one file. It parses one document at a time, and ends after an error.
pub struct DocumentStream {
    file: Arc<InputFile>,
    /// How far the text has been parsed, in bytes and in lines.
    offset: usize,
    lines: usize,
    allowance: Rc<Cell<Allowance>>,
    /// The members of lists that have not been returned yet, the next one last.
    pending: Vec<Undecoded>,
}

/// A document, or a member of a list.
struct Undecoded {
    json: Bytes,
    location: DocumentLocation,
    api_version_and_kind: Option<Rc<(Value, String)>>,
}

impl DocumentStream {
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self, Error> {
        let text = encoding::decode(bytes).map_err(|why| Error::BadInput(format!("cannot read {name}: {why}")))?;
        let allowance = Rc::new(Cell::new(Allowance::for_file(text.content.len())));
        Ok(Self { file: Arc::new(InputFile { name, text }), offset: 0, lines: 0, allowance, pending: Vec::new() })
    }

    fn next_object(&mut self) -> Result<Option<Document>, Error> {
        loop {
            let next = match self.pending.pop() {
                Some(member) => member,
                None if self.offset == self.file.text.content.len() => return Ok(None),
                None => match self.parse_document()? {
                    Some(document) => document,
                    None => continue,
                },
            };
            let Some(List { field, members, api_version_and_kind }) = List::of(&next.json) else {
                return next.decode().map(Some);
            };
            let location = next.location;
            if location.path.matches('[').count() == MAX_DEPTH {
                return Err(location.error(&format!("nested more than {MAX_DEPTH} levels deep")));
            }
            let dot = if location.path.is_empty() || field.is_empty() { "" } else { "." };
            let api_version_and_kind = api_version_and_kind.map(Rc::new);
            self.pending.extend(members.into_iter().enumerate().rev().map(|(index, json)| Undecoded {
                json,
                location: DocumentLocation {
                    path: format!("{}{dot}{field}[{index}]", location.path),
                    ..location.clone()
                },
                api_version_and_kind: api_version_and_kind.clone(),
            }));
        }
    }

    /// `None` for an empty document.
    fn parse_document(&mut self) -> Result<Option<Undecoded>, Error> {
        let file = Arc::clone(&self.file);
        // Files that were joined with `cat` may each start with a byte-order mark.
        let rest = file.text.content[self.offset..].trim_start_matches(BOM);
        let start = file.text.content.len() - rest.len();
        let (length, parsed) = if let Some(json) = leading_json(rest) {
            let text = Bytes::from_owner(SharedText(file.clone())).slice(start + json.start..start + json.end);
            (json.end, Ok(Some((text, 1 + count_lines(&rest[..json.start])))))
        } else {
            let length = yaml_length(rest);
            let parsed = yaml::to_json(&rest[..length], &self.allowance);
            (length, parsed.map(|document| document.map(|(json, line)| (json.into(), line))))
        };
        let (range, lines_before) = (start..start + length, self.lines);
        (self.offset, self.lines) = (range.end, lines_before + count_lines(&rest[..length]));
        let location = |line| DocumentLocation {
            file,
            range,
            lines_before,
            fields: Rc::default(),
            line: lines_before + line,
            path: String::new(),
        };
        match parsed {
            Ok(None) => Ok(None),
            Ok(Some((json, line))) => {
                Ok(Some(Undecoded { json, location: location(line), api_version_and_kind: None }))
            }
            Err(error) => Err(location(error.line).error(&error.message)),
        }
    }
}

impl Undecoded {
    fn decode(self) -> Result<Document, Error> {
        let Self { json, location, api_version_and_kind } = self;
        let mut value = serde_json::from_slice(&json).map_err(|error| location.error(&error.to_string()))?;
        drop_empty_fractions(&mut value);
        let Some(fields) = value.as_object_mut() else {
            return Err(location.error("this is not a Kubernetes object: expected fields such as apiVersion and kind"));
        };
        if let Some((api_version, kind)) = api_version_and_kind.as_deref() {
            fields.entry("kind").or_insert_with(|| kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| api_version.clone());
        }
        if location.file.text.has_invalid_utf8 && value.to_string().contains(char::REPLACEMENT_CHARACTER) {
            return Err(location.error("this object has bytes that are not UTF-8: save the file as UTF-8"));
        }
        Ok(Document { value, location })
    }
}

/// Turns whole floats such as `3.0` into integers, as kubectl does.
fn drop_empty_fractions(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *number = whole.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_empty_fractions),
        _ => {}
    }
}

impl Iterator for DocumentStream {
    type Item = Result<Document, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_object();
        if next.is_err() {
            self.offset = self.file.text.content.len();
            self.pending.clear();
        }
        next.transpose()
    }
}

fn count_lines(text: &str) -> usize {
    text.matches('\n').count()
}

/// Where the JSON object or array is that `text` starts with. What is not JSON may still be YAML.
fn leading_json(text: &str) -> Option<Range<usize>> {
    let json = text.trim_start();
    let json = json.strip_prefix("---\n").unwrap_or(json).trim_start();
    if !json.starts_with(['{', '[']) {
        return None;
    }
    let raw = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>().next()?.ok()?.get();
    let start = text.len() - json.len();
    Some(start..start + raw.len())
}

/// The length of the first YAML document: up to the first `---` that follows anything but directives and comments.
fn yaml_length(text: &str) -> usize {
    let (mut length, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        let after_marker = line.trim_start_matches(BOM).strip_prefix("---");
        if has_begun && after_marker.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n'])) {
            break;
        }
        has_begun =
            has_begun || !(line.starts_with('%') || line.trim_start().starts_with('#') || line.trim().is_empty());
        length += line.len();
    }
    length
}
