//! Where an object's fields are in its file.

use std::{collections::HashMap, rc::Rc};

use serde_saphyr::granit_parser::Event;

use super::yaml;
use crate::text;

/// No field of a gate has a longer path, and keeping longer ones could take far more memory than the file.
const PATH_BYTES: usize = 512;

/// The fields of one document, which the members of a List share.
#[derive(Default)]
pub struct Fields {
    lines: HashMap<String, usize>,
    repeated: Vec<String>,
}

/// The fields of one object.
pub struct Outline {
    pub(super) fields: Rc<Fields>,
    /// What its fields' paths begin with in the document, such as `items[2].`.
    pub(super) prefix: String,
    /// Where the document begins.
    pub(super) line: usize,
}

/// A mapping or sequence that is being read.
struct Open {
    path: String,
    is_mapping: bool,
    children: usize,
    key: String,
}

impl Fields {
    pub fn new(document: &str, lines_before: usize) -> Self {
        let mut fields = Self::default();
        let mut stack: Vec<Open> = Vec::new();
        for (event, span) in yaml::parser(document).map_while(Result::ok) {
            if matches!(event, Event::MappingEnd | Event::SequenceEnd) {
                stack.pop();
            }
            if !event.is_node() {
                continue;
            }
            let (path, is_first_mention) = stack.last_mut().map_or((String::new(), true), |open| open.child(&event));
            if is_first_mention && path.len() < PATH_BYTES {
                fields.note(&path, lines_before + span.start.line());
            }
            if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
                let (path, is_mapping) =
                    (text::truncate(path, 2 * PATH_BYTES), matches!(event, Event::MappingStart(..)));
                stack.push(Open { path, is_mapping, children: 0, key: String::new() });
            }
        }
        fields
    }

    fn note(&mut self, path: &str, line: usize) {
        let is_repeated = self.lines.insert(path.to_owned(), line).is_some() && !path.contains("<<");
        // What is inside a repeated key is repeated only because of it.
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

impl Open {
    /// The path of the next child, and whether this is its first mention: a value was mentioned by its key.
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
