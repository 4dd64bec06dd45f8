//! Reads a YAML document as Helm does, and keeps only the fields that identify objects.
//!
//! Helm's go-yaml is a port of libyaml, and so is the parser here. A YAML 1.2 parser refuses much that charts contain,
//! such as `'x'#comment` or a closing bracket that is not indented. Scalars stay text, so no number is out of range.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, BufReader, Read},
    rc::Rc,
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use libyaml_safer::{EventData, Parser, ScalarStyle};
use regex::Regex;
use serde_json::Value;

const KEPT_KEYS: [&str; 7] = ["apiVersion", "kind", "metadata", "items", "name", "namespace", "generateName"];
const BYTES_PER_STEP: usize = 64 * 1024;

/// A clone shares its contents, so an alias is never expanded.
#[derive(Clone)]
pub enum Node {
    Null,
    /// The key `<<`.
    Merge,
    Text(Rc<str>),
    Sequence(Rc<[Node]>),
    Mapping(Rc<Entries>),
}

type Entries = BTreeMap<&'static str, Node>;

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Mapping(entries) = self { entries.get(key) } else { None }
    }

    pub fn text(&self, key: &str) -> &str {
        if let Some(Self::Text(text)) = self.get(key) { text } else { "" }
    }

    pub fn elements(&self) -> &[Self] {
        if let Self::Sequence(elements) = self { elements } else { &[] }
    }
}

/// The document's root, or several if it is a stream of JSON objects, as a post-renderer may print.
pub fn parse(document: &str, step: &dyn Fn()) -> Option<Vec<Node>> {
    if document.trim_start().starts_with('{')
        && let Ok(roots) = serde_json::Deserializer::from_str(document).into_iter().map(|it| it.map(of_json)).collect()
    {
        return Some(roots);
    }
    first_root(document, step).or_else(|| first_root(&without_go_extensions(document)?, step)).map(|root| vec![root])
}

fn of_json(value: Value) -> Node {
    match value {
        Value::String(text) => Node::Text(text.into()),
        Value::Array(elements) => Node::Sequence(elements.into_iter().map(of_json).collect()),
        Value::Object(mut fields) => {
            let kept = KEPT_KEYS.into_iter().filter_map(|key| Some((key, of_json(fields.remove(key)?))));
            Node::Mapping(Rc::new(kept.collect()))
        }
        _ => Node::Null,
    }
}

/// Blanks out what only go-yaml accepts: the escape `\'`, and a colon that ends a plain scalar, as in `[http:]`.
fn without_go_extensions(document: &str) -> Option<String> {
    static COLON: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"([^"]):([,\]}])"#).ok());
    Some(COLON.as_ref()?.replace_all(document, "${1}_$2").replace(r"\'", "_'"))
}

struct SteppingReader<'a, R> {
    input: R,
    step: &'a dyn Fn(),
}

impl<R: Read> Read for SteppingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.step)();
        self.input.read(buffer)
    }
}

/// A sequence or mapping whose end has not been read yet.
enum Open {
    Sequence(Vec<Node>),
    Mapping { entries: Entries, key: Option<Node> },
}

/// Like Helm, it ignores whatever follows the root.
fn first_root(document: &str, step: &dyn Fn()) -> Option<Node> {
    let (mut parser, mut open, mut anchors) = (Parser::new(), Vec::new(), HashMap::new());
    // The parser needs a line break after a block scalar.
    let input = SteppingReader { input: document.as_bytes().chain(&b"\n"[..]), step };
    parser.set_input(BufReader::with_capacity(BYTES_PER_STEP, input));
    loop {
        let (anchor, node) = match parser.parse().ok()?.data {
            EventData::StreamEnd => return Some(Node::Null),
            EventData::SequenceStart { anchor, .. } => {
                open.push((anchor, Open::Sequence(Vec::new())));
                continue;
            }
            EventData::MappingStart { anchor, .. } => {
                open.push((anchor, Open::Mapping { entries: Entries::new(), key: None }));
                continue;
            }
            EventData::SequenceEnd | EventData::MappingEnd => match open.pop()? {
                (anchor, Open::Sequence(elements)) => (anchor, Node::Sequence(elements.into())),
                (anchor, Open::Mapping { entries, .. }) => (anchor, Node::Mapping(entries.into())),
            },
            EventData::Scalar { anchor, tag, value, style, .. } => (anchor, scalar(value, style, tag.as_deref())),
            EventData::Alias { anchor } => (None, anchors.get(&anchor).cloned()?),
            _ => continue,
        };
        anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
        match open.last_mut() {
            None => return Some(node),
            // Only mappings can be the items of a list, or be merged.
            Some((_, Open::Sequence(elements))) => elements.extend(matches!(node, Node::Mapping(_)).then_some(node)),
            Some((_, Open::Mapping { entries, key })) => match key.take() {
                None => *key = Some(node),
                Some(key) => insert(entries, &key, node),
            },
        }
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&str>) -> Node {
    let is_plain = style == ScalarStyle::Plain && tag.is_none();
    match (tag.and_then(|tag| tag.strip_prefix("tag:yaml.org,2002:")), text.as_str()) {
        (Some("null"), _) => Node::Null,
        (Some("merge"), "<<") => Node::Merge,
        (Some("binary"), _) => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).unwrap_or_default();
            Node::Text(String::from_utf8_lossy(&bytes).into())
        }
        (_, "" | "~" | "null" | "Null" | "NULL") if is_plain => Node::Null,
        (_, "<<") if is_plain => Node::Merge,
        _ => Node::Text(text.into()),
    }
}

/// The last of two equal keys wins. `<<` overrides the keys above it, and of its sources the first wins.
fn insert(entries: &mut Entries, key: &Node, value: Node) {
    match key {
        Node::Text(key) => entries.extend(KEPT_KEYS.into_iter().find(|kept| *kept == &**key).map(|key| (key, value))),
        Node::Merge => {
            for source in value.elements().iter().rev().chain([&value]) {
                if let Node::Mapping(source) = source {
                    entries.extend(Entries::clone(source));
                }
            }
        }
        _ => {}
    }
}
