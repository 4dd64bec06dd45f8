//! Commands and rendering.

use std::process::ExitCode;

/// Runs the command named by the process's arguments.
#[must_use]
pub fn main() -> ExitCode {
    match crate::api::crd_yaml() {
        Ok(yaml) => print!("{yaml}"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::SUCCESS
}
