//! The files that `run` and `wait` leave for a CI system.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{Error, Exit, output, render};
use crate::{api::Gate, text};

#[derive(Debug, clap::Args)]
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
        Ok(Self {
            summary: files.summary.as_deref().map(|path| open(path, true)).transpose()?,
            junit: files.junit.as_deref().map(|path| open(path, false)).transpose()?,
        })
    }

    /// A report that cannot be written does not change the verdict.
    pub fn write(self, gate: Option<&Gate>, result: &Result<Exit, Error>) {
        let error = match result {
            Err(error) => Some(error.to_string()),
            Ok(Exit::BadInput) if gate.is_none() => Some("the gate is invalid".to_owned()),
            Ok(_) => None,
        };
        for (file, render) in [self.junit, self.summary].into_iter().zip([render::junit, render::markdown]) {
            let written =
                file.map(|mut file| file.write_all(render(gate, error.as_deref(), Timestamp::now()).as_bytes()));
            if let Some(Err(error)) = written {
                output::eprint(&format!("warning: cannot write a report: {}\n", text::line(&error.to_string(), 1024)));
            }
        }
    }
}
