//! Where an object's fields are in its file.

use std::collections::HashMap;

use serde_saphyr::granit_parser::Event;

use super::yaml;

pub struct Outline {
    lines: HashMap<String, usize>,
    first_line: usize,
    /// The paths of keys that are written twice in one mapping.
    pub repeated: Vec<String>,
}

/// A mapping or sequence that is being read.
struct Open {
    path: String,
    is_mapping: bool,
    children: usize,
    key: String,
}

impl Outline {
    /// The outline of the object at the path `root` in the document `text`.
    pub(super) fn new(text: &str, root: &str, lines_before: usize, first_line: usize) -> Self {
        let mut outline = Self { lines: HashMap::new(), first_line, repeated: Vec::new() };
        let mut stack: Vec<Open> = Vec::new();
        for (event, span) in yaml::parser(text).map_while(Result::ok) {
            if matches!(event, Event::MappingEnd | Event::SequenceEnd) {
                stack.pop();
            }
            if !event.is_node() {
                continue;
            }
            let (path, is_first_mention) = stack.last_mut().map_or((String::new(), true), |open| open.child(&event));
            if let Some(path) = path.strip_prefix(root).filter(|_| is_first_mention) {
                outline.note(path.trim_start_matches('.'), lines_before + span.start.line());
            }
            if matches!(event, Event::MappingStart(..) | Event::SequenceStart(..)) {
                let is_mapping = matches!(event, Event::MappingStart(..));
                stack.push(Open { path, is_mapping, children: 0, key: String::new() });
            }
        }
        outline
    }

    fn note(&mut self, path: &str, line: usize) {
        let is_repeated = self.lines.insert(path.to_owned(), line).is_some() && !path.contains("<<");
        // What is inside a repeated key is repeated only because of it.
        let is_inside = |outer: &String| path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[']));
        if is_repeated && !self.repeated.last().is_some_and(is_inside) {
            self.repeated.push(path.to_owned());
        }
    }

    /// The line of the field at a path such as `spec.links[0].budget`, or else of the nearest one around it.
    pub fn line_of(&self, mut path: &str) -> usize {
        loop {
            match self.lines.get(path) {
                Some(line) => return *line,
                None if path.is_empty() => return self.first_line,
                None => path = &path[..path.rfind(['.', '[']).unwrap_or(0)],
            }
        }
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
