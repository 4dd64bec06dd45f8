//! Writing to standard output and standard error, which may be closed or full.

use std::io::{self, Write};

use console::Term;
use serde_json::Value;

use super::{Error, render::Style};

/// The values of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes `text` to standard output. A reader that has gone, such as `head`, is no error: the command goes on, so
/// that its exit code is still its verdict.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::BadInput(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes `text` to standard error, where a failure has nowhere to be reported.
pub fn eprint(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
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

pub fn print_json(value: &Value) -> Result<(), Error> {
    print(&format!("{value:#}\n"))
}

pub fn print_yaml(value: &impl serde::Serialize) -> Result<(), Error> {
    print(&serde_saphyr::to_string(value).map_err(|error| Error::Failed(format!("cannot write YAML: {error}")))?)
}
