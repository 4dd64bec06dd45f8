//! Splits a file into documents, and documents into objects.
//!
//! serde-saphyr's own splitting rejects JSON lines, and a byte-order mark where two files were joined.

use std::{cell::OnceCell, ops::Range, rc::Rc};

use serde_json::{Value, value::RawValue};

use super::{
    Error, Outline,
    encoding::{self, BOM, DecodedText},
    list::{List, ListMember, Parsed},
    outline::FieldLines,
    yaml,
};

/// How many bytes the aliases of any file may expand to. Four times the file's size is added.
const COPY_ALLOWANCE: usize = 16 * 1024 * 1024;

/// A file's name and text, shared by the objects read from it.
struct InputFile {
    name: String,
    text: DecodedText,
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
    file: Rc<InputFile>,
    /// The bytes of the file's text that hold the whole document.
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
    file: Rc<InputFile>,
    /// How far the text has been parsed, in bytes and in lines.
    offset: usize,
    lines: usize,
    /// How many more bytes aliases may expand to. It spans the file, so many small documents cannot evade it.
    copy_allowance: usize,
    /// The next one last.
    pending: Vec<PendingMember>,
}

/// A member of a list that has not been returned yet.
struct PendingMember {
    member: ListMember,
    location: DocumentLocation,
    api_version_and_kind: Option<Rc<(Value, String)>>,
}

impl DocumentStream {
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self, Error> {
        let text = encoding::decode(bytes).map_err(|why| Error::BadInput(format!("cannot read {name}: {why}")))?;
        let copy_allowance = COPY_ALLOWANCE + 4 * text.content.len();
        Ok(Self { file: Rc::new(InputFile { name, text }), offset: 0, lines: 0, copy_allowance, pending: Vec::new() })
    }

    fn next_object(&mut self) -> Result<Option<Document>, Error> {
        loop {
            let (mut parsed, location) = match self.pending.pop() {
                Some(member) => self.decode(member)?,
                None if self.offset == self.file.text.content.len() => return Ok(None),
                None => match self.parse_document()? {
                    Some(document) => document,
                    None => continue,
                },
            };
            if let Some(List { field, members, api_version_and_kind }) = parsed.take_list() {
                let dot = if location.path.is_empty() || field.is_empty() { "" } else { "." };
                let api_version_and_kind = api_version_and_kind.map(Rc::new);
                self.pending.extend(members.into_iter().enumerate().rev().map(|(index, member)| PendingMember {
                    member,
                    location: DocumentLocation {
                        path: format!("{}{dot}{field}[{index}]", location.path),
                        ..location.clone()
                    },
                    api_version_and_kind: api_version_and_kind.clone(),
                }));
                continue;
            }
            let value =
                parsed.into_value(&self.file.text.content).map_err(|error| location.error(&error.to_string()))?;
            if !value.is_object() {
                return Err(
                    location.error("this is not a Kubernetes object: expected fields such as apiVersion and kind")
                );
            }
            if self.file.text.has_invalid_utf8 && value.to_string().contains(char::REPLACEMENT_CHARACTER) {
                return Err(location.error("this object holds bytes that are not UTF-8: save the file as UTF-8"));
            }
            return Ok(Some(Document { value, location }));
        }
    }

    fn decode(&self, pending: PendingMember) -> Result<(Parsed, DocumentLocation), Error> {
        let PendingMember { member, location, api_version_and_kind } = pending;
        let mut value = member.decode(&self.file.text.content).map_err(|error| location.error(&error.to_string()))?;
        if let (Some(fields), Some((api_version, kind))) = (value.as_object_mut(), api_version_and_kind.as_deref()) {
            fields.entry("kind").or_insert_with(|| kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| api_version.clone());
        }
        Ok((Parsed { value, members: Vec::new() }, location))
    }

    /// `None` for an empty document.
    fn parse_document(&mut self) -> Result<Option<(Parsed, DocumentLocation)>, Error> {
        let file = Rc::clone(&self.file);
        // Files that were joined with `cat` may each start with a byte-order mark.
        let rest = file.text.content[self.offset..].trim_start_matches(BOM);
        let start = file.text.content.len() - rest.len();
        let (length, parsed) = if let Some((value, json)) = leading_json(rest, &file.text.content) {
            (json.end, Ok(Some((value, 1 + count_lines(&rest[..json.start])))))
        } else {
            let length = yaml_length(rest);
            (length, yaml::parse(&rest[..length], &mut self.copy_allowance))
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
            Ok(found) => Ok(found.map(|(parsed, line)| (parsed, location(line)))),
            Err(error) => Err(location(error.line).error(&error.message)),
        }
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

/// The JSON object or array that `text`, which is the end of `file`, starts with, and where it is in `text`. What is
/// not JSON may still be YAML.
fn leading_json(text: &str, file: &str) -> Option<(Parsed, Range<usize>)> {
    let json = text.trim_start();
    let json = json.strip_prefix("---\n").unwrap_or(json).trim_start();
    if !json.starts_with(['{', '[']) {
        return None;
    }
    let raw = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>().next()?.ok()?.get();
    let start = text.len() - json.len();
    Some((Parsed::from_json(raw, file).ok()?, start..start + raw.len()))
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
