//! Builds a JSON value from one YAML document.
//!
//! It uses serde-saphyr's parser but not its deserializer, which differs from kubectl in scalars, keys and merges.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Span, StrInput, Tag};

use super::{
    list::{LARGE_DOCUMENT_BYTES, ListMember, Parsed},
    scalar,
};

/// The deepest nesting that is read. The parser's own limits count block and flow separately, and ignore aliases.
const MAX_DEPTH: usize = 127;
/// The bytes that each value counts for in the alias limit, on top of its text.
const NODE_BYTES: usize = 64;

/// Why a YAML document cannot be read, and on which of its lines, counted from 1.
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

fn error_at(span: Span, message: impl Into<String>) -> SyntaxError {
    SyntaxError { line: span.start.line(), message: message.into() }
}

/// A parser over `text` that skips comments.
pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false };
    Parser::new_from_str_with_options(text, options)
}

/// The document in `text` and the line that it starts on, unless it is empty. The copies that anchors and aliases
/// make are taken out of `copy_allowance`, in bytes.
pub fn parse(text: &str, copy_allowance: &mut usize) -> Result<Option<(Parsed, usize)>, SyntaxError> {
    build(text, copy_allowance).map_err(|error| with_hint(text, error))
}

/// Adds a hint to an error on or just after pasted or unrendered text, and moves the error to that line.
/// The parser often fails a line or two later, with a message that does not name the cause.
fn with_hint(text: &str, error: SyntaxError) -> SyntaxError {
    let lines = text.lines().zip(1..=error.line).skip(error.line.saturating_sub(3));
    let mut origins = lines.filter_map(|(content, line)| {
        let hint = if content.starts_with("```") {
            "remove the Markdown code fence"
        } else if content.trim_start().starts_with("//") {
            "// starts no comment in JSON or YAML: write #"
        } else if content.contains(is_odd_space) {
            "this line has a no-break or other Unicode space: write plain spaces"
        } else if content.contains("{{") {
            "if {{ }} is a template, render it first"
        } else {
            return None;
        };
        Some(SyntaxError { line, message: format!("{}: {hint}", error.message) })
    });
    origins.next().unwrap_or(error)
}

/// Whether this is a non-ASCII space, such as a no-break or zero-width one, which YAML takes for text.
pub fn is_odd_space(character: char) -> bool {
    !character.is_ascii() && (character.is_whitespace() || character == '\u{200b}')
}

fn build(text: &str, copy_allowance: &mut usize) -> Result<Option<(Parsed, usize)>, SyntaxError> {
    let is_large = text.len() > LARGE_DOCUMENT_BYTES;
    let mut builder =
        ValueBuilder { parser: parser(text), anchors: HashMap::new(), copy_allowance, is_large, members: Vec::new() };
    let mut found = None;
    loop {
        match builder.event()? {
            (Event::StreamEnd, _) => return Ok(found),
            (event, span) if event.is_node() => {
                let value = builder.node(event, span, 0)?.value;
                if value.is_null() {
                    continue;
                }
                let parsed = Parsed { value, members: std::mem::take(&mut builder.members) };
                if found.replace((parsed, span.start.line())).is_some() {
                    return Err(error_at(span, "write --- on a line of its own between documents"));
                }
            }
            _ => {}
        }
    }
}

/// A value with its size and height, so that an alias of it is checked against the limits before it is copied.
#[derive(Clone)]
struct MeasuredValue {
    value: Value,
    bytes: usize,
    /// The levels of nesting below it: 0 for a scalar.
    height: usize,
}

impl MeasuredValue {
    fn new(value: Value) -> Self {
        Self { bytes: NODE_BYTES + value.as_str().map_or(0, str::len), value, height: 0 }
    }

    /// Counts `child` in this value's size and height, and returns the child's value.
    fn adopt(&mut self, child: Self) -> Value {
        self.bytes += child.bytes;
        self.height = self.height.max(child.height + 1);
        child.value
    }
}

/// Turns the parser's events into JSON values, expanding aliases.
struct ValueBuilder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, MeasuredValue>,
    copy_allowance: &'a mut usize,
    is_large: bool,
    /// The items of a large document, which are left out of its value.
    members: Vec<ListMember>,
}

impl<'a> ValueBuilder<'a> {
    fn event(&mut self) -> Result<(Event<'a>, Span), SyntaxError> {
        let event = self.parser.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| SyntaxError { line: error.marker().line(), message: error.info() })
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<MeasuredValue, SyntaxError> {
        let too_deep = || error_at(span, format!("nested more than {MAX_DEPTH} levels deep"));
        let anchor = event.anchor_id();
        let node = match event {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Event::Scalar(text, style, _, tag) => MeasuredValue::new(scalar_value(&text, style, tag.as_deref(), span)?),
            Event::SequenceStart(..) if depth == 0 && self.is_large => self.set_aside(depth)?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let node = self.anchors.get(&id).ok_or_else(|| error_at(span, "an anchor holds an alias of itself"))?;
                if depth + node.height > MAX_DEPTH {
                    return Err(too_deep());
                }
                copy(node, self.copy_allowance, span)?
            }
            _ => return Err(error_at(span, "the document ends too early")),
        };
        if let Some(id) = anchor {
            self.anchors.insert(id, copy(&node, self.copy_allowance, span)?);
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<MeasuredValue, SyntaxError> {
        let (mut node, mut items) = (MeasuredValue::new(Value::Null), Vec::new());
        loop {
            match self.event()? {
                (Event::SequenceEnd, _) => return Ok(MeasuredValue { value: items.into(), ..node }),
                (event, span) => items.push(node.adopt(self.node(event, span, depth + 1)?)),
            }
        }
    }

    /// Reads a sequence into `members`, and gives an empty one.
    fn set_aside(&mut self, depth: usize) -> Result<MeasuredValue, SyntaxError> {
        self.members.clear();
        loop {
            match self.event()? {
                (Event::SequenceEnd, _) => return Ok(MeasuredValue::new(Value::Array(Vec::new()))),
                (event, span) => {
                    let json = self.node(event, span, depth + 1)?.value.to_string();
                    self.members.push(ListMember::Json(json.into()));
                }
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<MeasuredValue, SyntaxError> {
        let (mut node, mut fields) = (MeasuredValue::new(Value::Null), Map::new());
        loop {
            let (event, key_span) = self.event()?;
            if event == Event::MappingEnd {
                return Ok(MeasuredValue { value: fields.into(), ..node });
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = node.adopt(self.node(event, key_span, depth + 1)?);
            let (event, span) = self.event()?;
            let is_items = depth == 0 && key == "items" && matches!(event, Event::SequenceStart(..));
            let value = if is_items && self.is_large && event.anchor_id().is_none() {
                self.set_aside(depth + 1)?
            } else {
                self.node(event, span, depth + 1)?
            };
            let value = node.adopt(value);
            if is_merge {
                merge(&mut fields, value, span)?;
            } else {
                fields.insert(key_text(key, key_span)?, value);
            }
        }
    }
}

/// Clones `node` and takes its size out of `allowance`.
/// serde-saphyr's limits count events, or all text whether copied or not, and start anew with each call.
fn copy(node: &MeasuredValue, allowance: &mut usize, span: Span) -> Result<MeasuredValue, SyntaxError> {
    let left = allowance.checked_sub(node.bytes);
    *allowance = left.ok_or_else(|| error_at(span, "its aliases expand to too much: write the values out"))?;
    Ok(node.clone())
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Result<Value, SyntaxError> {
    let is_text = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
        None => style != ScalarStyle::Plain,
    };
    if is_text {
        return Ok(text.into());
    }
    scalar::resolve(text).ok_or_else(|| error_at(span, format!("{text} is no JSON number: put it in quotes")))
}

/// The JSON key for a resolved YAML key: `on` gives `true`, as in kubectl. serde-saphyr keeps it as `on`.
fn key_text(key: Value, span: Span) -> Result<String, SyntaxError> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        _ => Err(error_at(span, "a key must be text")),
    }
}

/// Applies a `<<` key as kubectl does: it overrides the keys above it, and of several sources the first wins.
/// In serde-saphyr the keys above it win.
fn merge(fields: &mut Map<String, Value>, sources: Value, span: Span) -> Result<(), SyntaxError> {
    let sources = if let Value::Array(sources) = sources { sources } else { vec![sources] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(error_at(span, "<< takes a mapping or a list of them")) };
        fields.extend(source);
    }
    Ok(())
}
