//! The files that `run` and `wait` leave for a CI system.

use std::{
    fs::File,
    io::Seek,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{Error, Exit, ci_commands::Syntax, output, render};
use crate::{api::Gate, text};

#[derive(Clone, Debug, clap::Args)]
pub struct ReportFiles {
    /// Write a JUnit report, with a test case for each link
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Append the timeline, the cause and the evidence as Markdown
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

/// They are opened first, so that a wrong path costs no wait, and no earlier report is left to be taken for this one.
pub struct Reports {
    junit: Option<File>,
    summary: Option<File>,
}

impl Reports {
    pub fn open(files: &ReportFiles) -> Result<Self, Error> {
        let open = |path: &Path, appends: bool| {
            let file = File::options().create(true).write(true).append(appends).truncate(!appends).open(path);
            file.map_err(|error| Error::BadInput(format!("cannot write {}: {error}", path.display())))
        };
        let reports = Self {
            summary: files.summary.as_deref().map(|path| open(path, true)).transpose()?,
            junit: files.junit.as_deref().map(|path| open(path, false)).transpose()?,
        };
        // This is what stays if the process is killed. Only a regular file can be written again.
        if let Some(file) = reports.junit.as_ref().filter(|file| is_regular(file)) {
            write(file, &render::junit(None, Some("killed before a verdict"), Timestamp::now()), Syntax::Xml);
        }
        Ok(reports)
    }

    pub fn write(self, gate: Option<&Gate>, result: &Result<Exit, Error>) {
        let error = match result {
            Err(error) => Some(error.to_string()),
            Ok(Exit::BadInput) if gate.is_none() => Some("the gate is invalid".to_owned()),
            Ok(_) => None,
        };
        let (error, now) = (error.as_deref(), Timestamp::now());
        if let Some(mut file) = self.junit.as_ref() {
            if is_regular(file) {
                let _ = file.set_len(0).and_then(|()| file.rewind());
            }
            write(file, &render::junit(gate, error, now), Syntax::Xml);
        }
        if let Some(file) = &self.summary {
            write(file, &render::markdown(gate, error, now), Syntax::Text);
        }
    }
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

/// A report that cannot be written does not change the verdict. Its file may be `/dev/stdout`.
fn write(file: &File, report: &str, syntax: Syntax) {
    if let Err(error) = output::write(file, report, syntax) {
        output::eprint(&format!("warning: cannot write a report: {}\n", text::line(&error.to_string(), 1024)));
    }
}
