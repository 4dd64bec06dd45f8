//! `installgate status`: a gate's timeline.

use console::Term;
use jiff::Timestamp;

use super::{
    Connection, Error, Exit,
    exit::unless_signalled,
    flags,
    output::{self, Format},
    remote::RemoteGate,
    render,
};

const EXAMPLES: &str = "\
Exits 0 whenever it can show the gate. For the verdict as an exit code, use `wait --timeout 0`.

Examples:
  installgate status storage -n storage
  installgate status storage -o json | jq .status.cause";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The gate's name
    #[arg(value_parser = flags::gate_name)]
    name: String,
    /// With json, the gate is printed as it is stored
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    super::block_on(unless_signalled(async {
        let remote = RemoteGate::open(connection, &args.name, None).await?;
        match args.output {
            Format::Json => output::print_json(&remote.get().await?)?,
            Format::Text => {
                let gate = remote.get().await?;
                output::print(&render::status(&gate, Timestamp::now(), output::style_of(&Term::stdout())))?;
            }
        }
        Ok(Exit::Success)
    }))
}
