//! Helm as a child process. It stays in this process group, so that it can use the terminal.

use std::{ffi::OsString, io, os::unix::process::ExitStatusExt, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::cli::{Error, exit::Signals, output::Format};

pub struct Helm {
    child: Child,
    signals: Signals,
    /// The first that this process got.
    signal: Option<Signal>,
}

/// How Helm ended.
#[derive(Clone, Copy)]
pub struct HelmEnd {
    /// As a shell gives it.
    pub code: u8,
    pub signal: Option<Signal>,
}

impl Helm {
    /// Standard output is kept for the gate if `format` asks for that.
    pub fn start(words: &[OsString], format: Format) -> Result<Self, Error> {
        let signals = Signals::listen()?;
        let stdout = if format == Format::Text { Stdio::inherit() } else { io::stderr().into() };
        let child = Command::new(&words[0]).args(&words[1..]).stdout(stdout).spawn();
        let child = child.map_err(|error| Error::BadInput(format!("cannot run {}: {error}", words[0].display())))?;
        Ok(Self { child, signals, signal: None })
    }

    /// Passes signals on, and lets Helm finish what it does about them. Cancel-safe.
    pub async fn wait(&mut self) -> Result<HelmEnd, Error> {
        loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => {
                    self.signal.get_or_insert(signal);
                    self.send(signal);
                }
                status = self.child.wait() => {
                    let status = status.map_err(|error| Error::Failed(format!("cannot wait for Helm: {error}")))?;
                    let code = status.code().or(status.signal().map(|number| 128 + number));
                    let code = code.and_then(|code| code.try_into().ok()).unwrap_or(1);
                    return Ok(HelmEnd { code, signal: self.signal });
                }
            }
        }
    }

    pub fn is_signalled(&self) -> bool {
        self.signal.is_some()
    }

    pub fn send(&self, signal: Signal) {
        if let Some(id) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(id, signal);
        }
    }
}

impl HelmEnd {
    /// `None` if Helm succeeded and no signal came.
    pub fn error(self) -> Option<Error> {
        let failed =
            || (self.code != 0).then(|| Error::Helm(self.code, format!("Helm failed with exit code {}", self.code)));
        self.signal.map(Error::of_signal).or_else(failed)
    }
}
