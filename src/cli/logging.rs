//! The log, on standard error. `RUST_LOG` sets its level.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

use super::{ci_commands::Syntax, output};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// For a command, which has no log by default.
pub fn start_if_asked() {
    if level().is_some() {
        start(LogFormat::Text);
    }
}

pub fn start(format: LogFormat) {
    // The client's own logs can quote an answer's body, so no setting turns them on.
    let filter = EnvFilter::new(format!("{},kube_client=off", level().as_deref().unwrap_or("info")));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(move || Stderr(format)).with_target(false);
    match format {
        LogFormat::Text => {
            logs.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).init();
        }
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

/// It is given one whole event at a time.
struct Stderr(LogFormat);

impl io::Write for Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let syntax = match self.0 {
            LogFormat::Text => Syntax::Text,
            LogFormat::Json => Syntax::Json,
        };
        output::write(io::stderr(), &String::from_utf8_lossy(event), syntax).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn level() -> Option<String> {
    std::env::var("RUST_LOG").ok().filter(|level| !level.is_empty())
}
