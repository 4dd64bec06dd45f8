//! `command`: a program that exits with 0. Its output goes nowhere, since it may contain secrets.

use std::{io::ErrorKind, os::unix::process::ExitStatusExt, process::Stdio, time::Duration};

use futures::future::BoxFuture;
use tokio::{process::Command, time::timeout};

use super::{Prober, Slot};
use crate::{
    concurrency::KillGroupOnDrop,
    evaluate::probe::{Outcome, TryStage},
};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CommandProber(pub Vec<String>);

impl CommandProber {
    async fn run(&self) -> Outcome {
        let mut command = Command::new(self.0.first().map_or("", String::as_str));
        command.args(self.0.iter().skip(1)).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = match command.process_group(0).kill_on_drop(true).spawn() {
            Ok(child) => child,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Outcome::reached(
                    TryStage::Nowhere,
                    "the program was not found; there is no shell, so write each word apart",
                );
            }
            Err(error) => return Outcome::reached(TryStage::Nowhere, format!("cannot be started: {error}")),
        };
        let _group = KillGroupOnDrop::led_by(&child);
        let failure = match timeout(COMMAND_TIMEOUT, child.wait()).await {
            Ok(Ok(status)) if status.success() => return Outcome::reached(TryStage::Succeeded, "exited with 0"),
            Ok(Ok(status)) if let Some(code) = status.code() => format!("exited with {code}"),
            Ok(Ok(status)) => format!("was ended by signal {}", status.signal().unwrap_or_default()),
            Ok(Err(error)) => format!("cannot be waited for: {error}"),
            Err(_) => format!("did not end within {}s", COMMAND_TIMEOUT.as_secs()),
        };
        Outcome::reached(TryStage::Found, failure)
    }
}

impl Prober for CommandProber {
    fn try_once<'a>(&'a mut self, _: &'a Slot) -> BoxFuture<'a, Outcome> {
        Box::pin(self.run())
    }
}
