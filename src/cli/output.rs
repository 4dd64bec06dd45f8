//! Writing to standard output and standard error, which may be closed or full.

use std::io::{self, Write};

use super::Error;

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
