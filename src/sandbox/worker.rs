//! A worker process, seen from outside.

use std::{env, io, os::unix::process::ExitStatusExt, path::PathBuf, process::Stdio, time::Duration};

use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use super::protocol::{EXIT_OUT_OF_MEMORY, EXIT_OUT_OF_TIME, ItemResult, MIB, Tier, WorkerReply};

/// For a worker that gets no processor time at all, which its own clock cannot notice.
const SILENCE: Duration = Duration::from_secs(30);
/// Enough for the largest inventory.
const REPLY_BYTES: u64 = 16 * MIB;
const LAST_WORDS_BYTES: u64 = 4096;

/// Why an item has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerFailure {
    /// The item caused it, so it would happen again.
    Runaway { field: String, what: String },
    /// The machine caused it, so a later try may work.
    Unavailable(String),
}

pub struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    tier: Tier,
    running: String,
}

impl Worker {
    pub fn start(tier: Tier) -> Result<Self, WorkerFailure> {
        let start = || {
            let mut command = Command::new(own_binary()?);
            command.arg("sandbox-worker").env_clear().current_dir("/").kill_on_drop(true);
            let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok(Self { process, input, output: BufReader::new(output), tier, running: String::new() })
        };
        start().map_err(|error| WorkerFailure::Unavailable(format!("cannot start a worker process: {error}")))
    }

    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// Appends the answers as they come. After a failure, which concerns the next item, the worker is of no more use.
    pub async fn ask(&mut self, request: &[u8], answers: &mut Vec<ItemResult>) -> Result<(), WorkerFailure> {
        let silent = |_| WorkerFailure::Unavailable(format!("a worker process was silent for {} s", SILENCE.as_secs()));
        // A worker that stops reading has died, and how is found out below.
        let _ = timeout(SILENCE, self.input.write_all(request)).await.map_err(silent)?;
        loop {
            match timeout(SILENCE, self.reply()).await.map_err(silent)? {
                Some(WorkerReply::Running(field)) => self.running = field,
                Some(WorkerReply::ItemResult(answer)) => answers.push(answer),
                Some(WorkerReply::End) => return Ok(()),
                None => return Err(timeout(SILENCE, self.cause_of_death()).await.map_err(silent)?),
            }
        }
    }

    async fn reply(&mut self) -> Option<WorkerReply> {
        let mut line = Vec::new();
        (&mut self.output).take(REPLY_BYTES).read_until(b'\n', &mut line).await.ok()?;
        serde_json::from_slice(&line).ok()
    }

    async fn cause_of_death(&mut self) -> WorkerFailure {
        let mut last_words = Vec::new();
        if let Some(errors) = self.process.stderr.take() {
            let _ = errors.take(LAST_WORDS_BYTES).read_to_end(&mut last_words).await;
        }
        let last_words = String::from_utf8_lossy(&last_words);
        let status = match self.process.wait().await {
            Ok(status) => status,
            Err(error) => return WorkerFailure::Unavailable(format!("a worker process was lost: {error}")),
        };
        let crashes = [Signal::ABORT, Signal::SEGV, Signal::BUS, Signal::ILL].map(|signal| Some(signal.as_raw()));
        let what = if status.code() == Some(EXIT_OUT_OF_TIME.into()) {
            format!("it ran past the time limit of {} s and was stopped", self.tier.time().as_secs())
        } else if status.code() == Some(EXIT_OUT_OF_MEMORY.into()) || last_words.contains("memory allocation") {
            format!("it ran past the memory limit of {} MiB and was stopped", self.tier.memory() / MIB)
        } else if last_words.contains("overflowed its stack") {
            "it nests too deeply".to_owned()
        } else if crashes.contains(&status.signal()) || last_words.contains("panicked") {
            "it crashed the interpreter".to_owned()
        } else {
            return WorkerFailure::Unavailable(format!("a worker process ended ({status})"));
        };
        WorkerFailure::Runaway { field: std::mem::take(&mut self.running), what }
    }
}

/// On Linux the program can still be started after an upgrade has replaced its file.
fn own_binary() -> io::Result<PathBuf> {
    env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}
