//! The command line's grammar and help.

use std::path::Path;

use clap::{Args, CommandFactory, FromArgMatches, error::ErrorKind};
use clap_complete::Shell;

use super::{Connection, health, lint, operator, output::Format, rbac, retry, run, status, wait, why};

const AFTER_HELP: &str = "\
Examples:
  installgate run -- helm install cm ./chart   Run Helm, and wait for all its release
  installgate wait deploy/web --timeout 5m     Wait as kubectl does, and learn why not
  installgate why -n shop                      Name the root of all that is not ready
  installgate lint -f gate.yaml                Check a gate and print its worst case
  installgate run -f gate.yaml                 Run it from here
  installgate wait storage                     Wait for a gate that the operator runs
  installgate status storage                   See where its time went

Exit codes:
  0  passed, or valid
  1  failed
  2  bad input or usage
  3  the cluster could not be reached";

/// Wait for the links of a Kubernetes install, each on its own budget, and say why one is stuck
#[derive(clap::Parser)]
#[command(name = "installgate", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Wait for objects, a Helm release or a gate in a file, with nothing installed in the cluster
    Run(Box<run::Args>),
    /// Wait for a gate in the cluster, or for objects with the arguments of `kubectl wait`
    Wait(Box<wait::Args>),
    /// Say why a namespace, some objects or a gate are not ready, with nothing installed in the cluster
    Why(Box<why::Args>),
    /// Show a gate's timeline, its cause and its evidence, or list the gates
    Status(status::Args),
    /// Give a gate's failed link a fresh budget
    Retry(retry::Args),
    /// Check gates offline, and print each one's chain and worst case
    Lint(lint::Args),
    /// Print the ServiceAccount and the roles that a gate needs
    Rbac(rbac::Args),
    /// Print the verdict on each object in a file, offline
    Health(health::Args),
    /// Run the controller
    Operator(operator::Args),
    /// Print the CustomResourceDefinition
    #[command(after_help = "Example:\n  installgate crd | kubectl apply --server-side -f -")]
    Crd,
    /// Print a shell's completion script
    #[command(alias = "completions", after_help = "Example:\n  source <(installgate completion bash)")]
    Completion { shell: Shell },
    /// Print the version
    Version {
        #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
        output: Format,
    },
    #[command(hide = true)]
    SandboxWorker,
}

impl Cli {
    /// A request for help or the version is an error too.
    pub fn from_arguments() -> Result<Self, clap::Error> {
        let program = std::env::args_os().next().unwrap_or_default();
        let is_plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-installgate");
        let grammar = Self::command().bin_name(if is_plugin { "kubectl installgate" } else { "installgate" });
        let matches = grammar.try_get_matches()?;
        let cli = Self::from_arg_matches(&matches)?;
        let has_then = matches.subcommand().is_some_and(|(_, it)| it.try_contains_id("then").unwrap_or_default());
        if has_then && drops_leading_namespace(&cli.connection) {
            let advice = "-n is given both before and after the command: write each in its own link\n";
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, advice));
        }
        let has_links = matches!(cli.command, Command::Run(_) | Command::Wait(_) | Command::Why(_));
        if cli.connection.namespaces.len() > 1 && !has_links {
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, "-n is given twice\n"));
        }
        Ok(cli)
    }
}

/// clap lets a global flag after the command replace the same flag before it.
fn drops_leading_namespace(parsed: &Connection) -> bool {
    let before_command = Connection::augment_args(clap::Command::new("installgate")).allow_external_subcommands(true);
    let leading = before_command.try_get_matches().and_then(|matches| Connection::from_arg_matches(&matches));
    leading.is_ok_and(|leading| !leading.namespaces.is_empty() && leading.namespaces != parsed.namespaces)
}
