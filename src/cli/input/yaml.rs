//! Turns one YAML document into JSON, with serde-saphyr set up to read YAML 1.1 as kubectl and Helm do.

use std::{cell::Cell, rc::Rc};

use serde::de::DeserializeSeed;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, MergeKeyPolicy, MessageFormatter, Options, UserMessageFormatter,
    budget::BudgetBreach,
    granit_parser::{self, Event, Parser, ScalarStyle, StrInput},
};

use super::{MAX_DEPTH, transcode::JsonWriter};

/// Why a YAML document cannot be read, and on which of its lines, counted from 1.
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

/// How many more values and bytes of text a file may expand to. It spans the file, so that many small documents with
/// aliases cannot evade it.
#[derive(Clone, Copy)]
pub struct Allowance {
    values: usize,
    bytes: usize,
}

impl Allowance {
    /// More than any file of this size needs without aliases.
    pub fn for_file(bytes: usize) -> Self {
        Self { values: 250_000 + bytes, bytes: 16 * 1024 * 1024 + 4 * bytes }
    }
}

/// A parser over `text` that skips comments.
pub fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: false };
    Parser::new_from_str_with_options(text, options)
}

/// The document in `text` as JSON and the line that it starts on, unless it is empty.
pub fn to_json(text: &str, allowance: &Rc<Cell<Allowance>>) -> Result<Option<(Vec<u8>, usize)>, SyntaxError> {
    let transcode = |text: &str| {
        let mut json = Vec::new();
        serde_saphyr::with_deserializer_from_str_with_options(text, options(Rc::clone(allowance)), |document| {
            JsonWriter(&mut json).deserialize(document)
        })?;
        Ok(json)
    };
    let json = match transcode(text) {
        Err(Error::NonFiniteFloat { .. }) => transcode(&with_huge_numbers_quoted(text)),
        other => other,
    };
    let json = json.map_err(|error| {
        let line = error.location().and_then(|location| location.line().try_into().ok()).unwrap_or(1);
        with_hint(text, SyntaxError { line, message: describe(&error) })
    })?;
    let first_node = parser(text).map_while(Result::ok).find(|(event, _)| event.is_node());
    Ok(first_node.filter(|_| json != b"null").map(|(_, span)| (json, span.start.line())))
}

/// kubectl reads what is too large for a number as text, and about one short commit hash in a hundred looks like that.
fn with_huge_numbers_quoted(text: &str) -> String {
    let is_huge = |it: &str| it.ends_with(|last: char| last.is_ascii_digit()) && it.parse().is_ok_and(f64::is_infinite);
    let (mut quoted, mut done) = (String::new(), 0);
    for range in parser(text)
        .map_while(Result::ok)
        .filter(|(event, _)| matches!(event, Event::Scalar(_, ScalarStyle::Plain, ..)))
        .filter_map(|(_, span)| span.byte_range())
    {
        if range.start >= done && is_huge(&text[range.clone()]) {
            quoted.extend([&text[done..range.start], "'", &text[range.clone()], "'"]);
            done = range.end;
        }
    }
    quoted + &text[done..]
}

fn options(allowance: Rc<Cell<Allowance>>) -> Options {
    let Allowance { values, bytes } = allowance.get();
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        // `JsonWriter` deals with both.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        emit_comments: false,
        with_snippet: false,
        // The default limits suit a small configuration file, and would refuse a large List.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: values,
            max_total_scalar_bytes: bytes,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.with_budget_report(move |used| {
        let (values, bytes) = (values.saturating_sub(used.nodes), bytes.saturating_sub(used.total_scalar_bytes));
        allowance.set(Allowance { values, bytes });
    })
}

/// Says what to change, where the library would name one of its own settings.
fn describe(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => describe(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => format!("nested more than {MAX_DEPTH} levels deep"),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "its aliases expand to too much: write the values out".into()
        }
        Error::RecursiveReferencesRequireWeakTypes { .. } => "an anchor contains an alias of itself".into(),
        Error::NonFiniteFloat { value, .. } => format!("{value} is no JSON number: put it in quotes"),
        Error::MultipleDocuments { .. } => "write --- on a line of its own between documents".into(),
        other => UserMessageFormatter.format_message(other).into_owned(),
    }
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
