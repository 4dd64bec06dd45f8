//! Builds a JSON value from one YAML document.
//!
//! This works on the parser's events because a deserializer would apply YAML 1.2, and kubectl does not.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Span, StrInput, Tag};

use super::scalar;

/// As deep as JSON may be.
const MAX_DEPTH: usize = 127;
/// What a value weighs beside its text.
const NODE_BYTES: usize = 64;

/// A mistake, and its line in the parsed text, from 1.
pub struct Mistake {
    pub line: usize,
    pub message: String,
}

fn mistake(span: Span, message: impl Into<String>) -> Mistake {
    Mistake { line: span.start.line(), message: message.into() }
}

pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false };
    Parser::new_from_str_with_options(text, options)
}

/// The document in `text` and the line that it starts on, unless it is empty. The copies that anchors and aliases
/// make are taken out of `copy_allowance`, in bytes.
pub fn parse(text: &str, copy_allowance: &mut usize) -> Result<Option<(Value, usize)>, Mistake> {
    build(text, copy_allowance).map_err(|mistake| likely_origin(text, mistake))
}

/// The parser stumbles some way after what was pasted from a web page or left unrendered, and in words of its own.
fn likely_origin(text: &str, mistake: Mistake) -> Mistake {
    let lines = text.lines().zip(1..=mistake.line).skip(mistake.line.saturating_sub(3));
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
        Some(Mistake { line, message: format!("{}: {hint}", mistake.message) })
    });
    origins.next().unwrap_or(mistake)
}

pub fn is_odd_space(character: char) -> bool {
    !character.is_ascii() && (character.is_whitespace() || character == '\u{200b}')
}

fn build(text: &str, copy_allowance: &mut usize) -> Result<Option<(Value, usize)>, Mistake> {
    let mut builder = Builder { parser: parser(text), anchors: HashMap::new(), copy_allowance };
    let mut found = None;
    loop {
        match builder.event()? {
            (Event::StreamEnd, _) => return Ok(found),
            (event, span) if event.is_node() => {
                let value = builder.node(event, span, 0)?.value;
                if value.is_null() {
                    continue;
                }
                if found.replace((value, span.start.line())).is_some() {
                    return Err(mistake(span, "write --- on a line of its own between documents"));
                }
            }
            _ => {}
        }
    }
}

#[derive(Clone)]
struct Node {
    value: Value,
    bytes: usize,
    height: usize,
}

impl Node {
    fn new(value: Value) -> Self {
        Self { bytes: NODE_BYTES + value.as_str().map_or(0, str::len), value, height: 0 }
    }

    fn adopt(&mut self, child: Self) -> Value {
        self.bytes += child.bytes;
        self.height = self.height.max(child.height + 1);
        child.value
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copy_allowance: &'a mut usize,
}

impl<'a> Builder<'a> {
    fn event(&mut self) -> Result<(Event<'a>, Span), Mistake> {
        let event = self.parser.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| Mistake { line: error.marker().line(), message: error.info() })
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Mistake> {
        let too_deep = || mistake(span, format!("nested more than {MAX_DEPTH} levels deep"));
        let anchor = event.anchor_id();
        let node = match event {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Event::Scalar(text, style, _, tag) => Node::new(scalar_value(&text, style, tag.as_deref(), span)?),
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let node = self.anchors.get(&id).ok_or_else(|| mistake(span, "an anchor holds an alias of itself"))?;
                if depth + node.height > MAX_DEPTH {
                    return Err(too_deep());
                }
                copy(node, self.copy_allowance, span)?
            }
            _ => return Err(mistake(span, "the document ends too early")),
        };
        if let Some(id) = anchor {
            self.anchors.insert(id, copy(&node, self.copy_allowance, span)?);
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Mistake> {
        let (mut node, mut items) = (Node::new(Value::Null), Vec::new());
        loop {
            match self.event()? {
                (Event::SequenceEnd, _) => return Ok(Node { value: items.into(), ..node }),
                (event, span) => items.push(node.adopt(self.node(event, span, depth + 1)?)),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Mistake> {
        let (mut node, mut fields) = (Node::new(Value::Null), Map::new());
        loop {
            let (event, key_span) = self.event()?;
            if event == Event::MappingEnd {
                return Ok(Node { value: fields.into(), ..node });
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = node.adopt(self.node(event, key_span, depth + 1)?);
            let (event, span) = self.event()?;
            let value = node.adopt(self.node(event, span, depth + 1)?);
            if is_merge {
                merge(&mut fields, value, span)?;
            } else {
                fields.insert(key_text(key, key_span)?, value);
            }
        }
    }
}

fn copy(node: &Node, allowance: &mut usize, span: Span) -> Result<Node, Mistake> {
    let left = allowance.checked_sub(node.bytes);
    *allowance = left.ok_or_else(|| mistake(span, "its aliases expand to too much: write the values out"))?;
    Ok(node.clone())
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Result<Value, Mistake> {
    let is_text = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
        None => style != ScalarStyle::Plain,
    };
    if is_text {
        return Ok(text.into());
    }
    scalar::resolve(text).ok_or_else(|| mistake(span, format!("{text} is no JSON number: put it in quotes")))
}

fn key_text(key: Value, span: Span) -> Result<String, Mistake> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        _ => Err(mistake(span, "a key must be text")),
    }
}

/// As in kubectl, `<<` overrides the keys above it, and of several sources the first wins.
fn merge(fields: &mut Map<String, Value>, sources: Value, span: Span) -> Result<(), Mistake> {
    let sources = if let Value::Array(sources) = sources { sources } else { vec![sources] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(mistake(span, "<< takes a mapping or a list of them")) };
        fields.extend(source);
    }
    Ok(())
}
