//! `installgate retry`: a fresh budget for the failed link.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Connection, Error, Exit,
    exit::unless_signalled,
    flags,
    follow::{Timeouts, WaitState, follow},
    output::{self, Format},
    remote::RemoteGate,
    render,
};
use crate::{
    api::{Gate, Phase},
    text,
};

const EXAMPLES: &str = "\
Returns once the operator has acted, not once the link has passed.

Example:
  installgate retry storage && installgate wait storage";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The gate's name
    #[arg(value_parser = flags::gate_name)]
    name: String,
    /// How long the operator has to act
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "1m")]
    timeout: Duration,
    /// With json or yaml, the gate is printed as it is stored once the retry is handled
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    super::block_on(unless_signalled(async {
        let remote = RemoteGate::open(connection, &args.name, Some(args.timeout)).await?;
        let asked = remote.request_retry(&format!("{:.9}", Timestamp::now())).await?;
        let timeouts = Timeouts { timeout: Some(args.timeout), appear_within: Duration::ZERO };
        follow(&remote, timeouts, None, None, |gate| judge(&asked, gate)).await?;
        match args.output {
            Format::Text => output::print(&(text::line(&report(&asked), 1024) + "\n"))?,
            format => output::print_data(format, &remote.get::<serde_json::Value>().await?)?,
        }
        Ok(Exit::Success)
    }))
}

/// `gate` was read after `asked`, so any other value of the annotation is a later retry, which serves as well.
fn judge(asked: &Gate, gate: &Gate) -> Result<WaitState, Error> {
    let handled = &gate.status.last_handled_retry;
    if gate.uid != asked.uid {
        Err(Error::Failed("the gate was deleted and created again before the retry was handled".into()))
    } else if *handled == asked.retry || (gate.retry.is_some() && !gate.has_pending_retry()) {
        Ok(WaitState::Done(Exit::Success))
    } else if gate.retry.is_none() {
        Err(Error::Failed("the retry annotation was removed before it was handled".into()))
    } else {
        Ok(WaitState::NotYet("no operator has handled the retry, which stays requested".into()))
    }
}

fn report(asked: &Gate) -> String {
    let name = render::full_name(asked);
    match (&asked.status.phase, &asked.status.current_link) {
        (Some(Phase::Failed), Some(link)) => format!("Link {link} of gate {name} has a fresh budget."),
        (Some(Phase::Invalid), _) => format!("Gate {name} is Invalid, which only an edit to its spec can fix."),
        _ => format!("Gate {name} had no failed link to retry. To start a new run, change spec.revision."),
    }
}
