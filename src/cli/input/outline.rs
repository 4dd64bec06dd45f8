//! Finds the line of each field of an object, and the keys that are written twice.
//!
//! serde-saphyr's `Spanned` replays aliases, so a key repeated in an anchor would be reported again at each alias.

use std::{collections::HashMap, rc::Rc};

use serde_saphyr::granit_parser::Event;

use super::yaml;
use crate::text;

/// The limit on the length of a recorded path. A gate's are shorter, and longer ones could far outweigh the file.
const PATH_BYTES: usize = 512;

/// The line of each field of one document, by path, and the paths of repeated keys. A List's members share it.
#[derive(Default)]
pub struct FieldLines {
    lines: HashMap<String, usize>,
    repeated: Vec<String>,
}

/// The field lines and repeated keys of one object, by paths that start at the object.
pub struct Outline {
    pub(super) fields: Rc<FieldLines>,
    /// What its fields' paths begin with in the document, such as `items[2].`.
    pub(super) prefix: String,
    /// The document's first line, for a path with no recorded line.
    pub(super) line: usize,
}

/// A mapping or sequence whose end the parser has not reached yet.
struct OpenCollection {
    path: String,
    is_mapping: bool,
    /// How many nodes it has had so far. Keys and values both count.
    children: usize,
    /// The latest key of a mapping.
    key: String,
}

impl FieldLines {
    pub fn new(document: &str, lines_before: usize) -> Self {
        let mut fields = Self::default();
        let mut stack: Vec<OpenCollection> = Vec::new();
        for (event, span) in yaml::parser(document).map_while(Result::ok) {
            if matches!(event, Event::MappingEnd | Event::SequenceEnd) {
                stack.pop();
            }
            if !event.is_node() {
                continue;
            }
            let (path, starts_field) = stack.last_mut().map_or((String::new(), true), |open| open.child(&event));
            if starts_field && path.len() < PATH_BYTES {
                fields.record(&path, lines_before + span.start.line());
            }
            if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
                let (path, is_mapping) =
                    (text::truncate(path, 2 * PATH_BYTES), matches!(event, Event::MappingStart(..)));
                stack.push(OpenCollection { path, is_mapping, children: 0, key: String::new() });
            }
        }
        fields
    }

    fn record(&mut self, path: &str, line: usize) {
        let is_repeated = self.lines.insert(path.to_owned(), line).is_some() && !path.contains("<<");
        // Only the outermost repeated key is reported, because the fields under it repeat with it.
        let is_inside = |outer: &String| path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[']));
        if is_repeated && !self.repeated.last().is_some_and(is_inside) {
            self.repeated.push(path.to_owned());
        }
    }
}

impl Outline {
    /// The paths of keys that are written twice in one mapping.
    pub fn repeated(&self) -> impl Iterator<Item = &str> {
        self.fields.repeated.iter().filter_map(|path| path.strip_prefix(&self.prefix))
    }

    /// The line of the field at a path such as `spec.links[0].budget`, or else of the nearest one around it.
    pub fn line_of(&self, path: &str) -> usize {
        let whole = text::truncate(format!("{}{path}", self.prefix), PATH_BYTES);
        let mut around = std::iter::successors(Some(whole.as_str()), |path| Some(&path[..path.rfind(['.', '['])?]));
        around.find_map(|path| self.fields.lines.get(path)).map_or(self.line, |line| *line)
    }
}

impl OpenCollection {
    /// The path of the next child, and whether the child starts that field: a key or an item does, a value does not.
    fn child(&mut self, event: &Event<'_>) -> (String, bool) {
        let index = self.children;
        self.children += 1;
        if !self.is_mapping {
            return (format!("{}[{index}]", self.path), true);
        }
        let is_key = index.is_multiple_of(2);
        if is_key {
            self.key = event.scalar().map_or_else(|| format!("*{index}"), |(key, _)| key.to_owned());
        }
        (if self.path.is_empty() { self.key.clone() } else { format!("{}.{}", self.path, self.key) }, is_key)
    }
}
