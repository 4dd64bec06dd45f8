//! The command line.
//!
//! `command` is the grammar, and each command has a module of its name. They share `connection` to reach a cluster,
//! `input` and `manifest` to read gates from files, `remote` and `follow` for a stored gate, and `names` for what a
//! misspelt name may mean. `render` makes text of
//! a gate, which `progress` and `reports` show. All that is printed passes through `output`, and `exit` gives the exit
//! code.

mod ci_commands;
mod command;
mod completion;
mod connection;
mod exit;
mod flags;
mod follow;
mod health;
mod input;
mod lint;
mod logging;
mod manifest;
mod names;
mod operator;
mod output;
mod progress;
mod rbac;
mod remote;
mod render;
mod reports;
mod retry;
mod run;
mod status;
mod wait;
mod why;

use std::process::ExitCode;

use command::{Cli, Command};
use connection::{Connection, DefaultNamespace};
use exit::{Error, Exit};
use output::Format;

use crate::{api, text};

/// Runs the command named by the process's arguments.
#[must_use]
pub fn main() -> ExitCode {
    completion::answer_if_asked();
    let Cli { command, connection } = match Cli::from_arguments() {
        Ok(cli) => cli,
        // It quotes the arguments.
        Err(error) if error.use_stderr() => {
            output::eprint(&text::block(&error.to_string()));
            return Exit::BadInput.into();
        }
        Err(help) => help.exit(),
    };
    let result = match command {
        Command::SandboxWorker => return crate::sandbox::serve(),
        Command::Run(args) => run::run(&args, &connection),
        Command::Wait(args) => wait::run(&args, &connection),
        Command::Why(args) => why::run(&args, &connection),
        Command::Status(args) => status::run(&args, &connection),
        Command::Retry(args) => retry::run(&args, &connection),
        Command::Lint(args) => lint::run(&args, &connection),
        Command::Rbac(args) => rbac::run(&args, &connection),
        Command::Health(args) => health::run(&args),
        Command::Operator(args) => operator::run(&args, &connection),
        Command::Crd => print_crd(),
        Command::Completion { shell } => output::print(&completion::script(shell)).map(|()| Exit::Success),
        Command::Version { output } => print_version(output),
    };
    let exit = result.unwrap_or_else(|error| {
        output::eprint(&format!("error: {}\n", text::line(&error.to_string(), 4096)));
        error.exit()
    });
    exit.into()
}

fn print_version(format: Format) -> Result<Exit, Error> {
    let version = env!("CARGO_PKG_VERSION");
    match format {
        Format::Text => output::print(&format!("installgate {version}\n"))?,
        format => output::print_data(format, &serde_json::json!({"version": version}))?,
    }
    Ok(Exit::Success)
}

fn print_crd() -> Result<Exit, Error> {
    output::print(&api::crd_yaml().map_err(|error| Error::Failed(format!("cannot write the CRD: {error}")))?)?;
    Ok(Exit::Success)
}

/// Runs a command's work on this thread alone, which starts faster and is smaller than a pool.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    result
}
