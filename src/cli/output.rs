//! Writing to standard output and standard error, which may be closed or full. All that a command prints passes
//! through here, so that no CI runner takes any of it for a command.

use std::io::{self, Write};

use console::Term;
use serde::Serialize;

use super::{
    Error,
    ci_commands::{self, Syntax},
    render::Style,
};

/// The values of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

/// Writes `text` to standard output. A reader that has gone, such as `head`, is no error: the command goes on, so
/// that its exit code is still its verdict.
pub fn print(text: &str) -> Result<(), Error> {
    match write(io::stdout().lock(), text, Syntax::Text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::BadInput(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes `text` to standard error, where a failure has nowhere to be reported.
pub fn eprint(text: &str) {
    let _ = write(io::stderr(), text, Syntax::Text);
}

/// `text` is whole lines.
pub fn write(mut stream: impl Write, text: &str, syntax: Syntax) -> io::Result<()> {
    stream.write_all(ci_commands::escape(text, syntax).as_bytes())?;
    stream.flush()
}

/// What `terminal` can show. NO_COLOR turns off colour; a pipe or a dumb terminal gets plain text.
pub fn style_of(terminal: &Term) -> Style {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    if !terminal.is_term() || variable("TERM").is_some_and(|name| name == "dumb") {
        return Style::PLAIN;
    }
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default().to_lowercase();
    Style {
        width: Some(terminal.size().1.into()),
        color: variable("NO_COLOR").is_none(),
        unicode: locale.contains("utf-8") || locale.contains("utf8"),
    }
}

/// As JSON if `format` asks for that, else as YAML.
pub fn print_data(format: Format, value: &impl Serialize) -> Result<(), Error> {
    if format == Format::Json { print_as_json(serde_json::to_string_pretty(value)) } else { print_yaml(value) }
}

pub fn print_json_line(value: &impl Serialize) -> Result<(), Error> {
    print_as_json(serde_json::to_string(value))
}

fn print_as_json(json: serde_json::Result<String>) -> Result<(), Error> {
    let json = json.map_err(|error| Error::Failed(format!("cannot write JSON: {error}")))?;
    print(&ci_commands::escape(&(json + "\n"), Syntax::Json))
}

pub fn print_yaml(value: &impl Serialize) -> Result<(), Error> {
    let yaml = serde_saphyr::to_string(value).map_err(|error| Error::Failed(format!("cannot write YAML: {error}")))?;
    // Most YAML strings have no escapes, and JSON is YAML too.
    if ci_commands::has_command(&yaml) { print_as_json(serde_json::to_string_pretty(value)) } else { print(&yaml) }
}
