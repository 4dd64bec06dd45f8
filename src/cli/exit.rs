//! How a command ends.

use std::process::ExitCode;

use futures::future::select_all;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// The end of a command that has said all there is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Passed, or valid.
    Success,
    Failure,
    BadInput,
    Unreachable,
    /// Helm's own exit code, or 128 plus a signal's number, as in a shell.
    Code(u8),
}

/// The end of a command that could not finish. `main` makes the message harmless and prints it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Unreachable(String),
    /// With Helm's exit code.
    #[error("{1}")]
    Helm(u8, String),
    #[error("interrupted before a verdict")]
    Interrupted,
    #[error("terminated before a verdict")]
    Terminated,
}

impl Error {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Failed(_) => Exit::Failure,
            Self::BadInput(_) => Exit::BadInput,
            Self::Unreachable(_) => Exit::Unreachable,
            Self::Helm(code, _) => Exit::Code(*code),
            Self::Interrupted => Exit::Code(130),
            Self::Terminated => Exit::Code(143),
        }
    }

    pub fn of_signal(signal: Signal) -> Self {
        if signal == Signal::INT { Self::Interrupted } else { Self::Terminated }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::BadInput => 2,
            Exit::Unreachable => 3,
            Exit::Code(code) => code,
        })
    }
}

/// The signals that end a command. By default they would end the process before it has ended its children and written
/// its reports.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn listen() -> Result<Self, Error> {
        Self::with([Signal::HUP, Signal::QUIT].into_iter().filter(|signal| !is_ignored(*signal)))
    }

    /// The first process of a container has no default action for SIGINT and SIGTERM.
    fn with(more: impl IntoIterator<Item = Signal>) -> Result<Self, Error> {
        let all = [Signal::INT, Signal::TERM].into_iter().chain(more);
        let streams = all.map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?)));
        let streams = streams.collect::<std::io::Result<_>>();
        streams.map(Self).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")))
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Signal {
        let (_, index, _) = select_all(self.0.iter_mut().map(|(_, stream)| Box::pin(stream.recv()))).await;
        self.0[index].0
    }

    async fn unless<T>(mut self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            signal = self.next() => Err(Error::of_signal(signal)),
            result = work => result,
        }
    }
}

/// Does `work` unless SIGINT, SIGTERM, SIGHUP or SIGQUIT comes first.
pub fn unless_signalled<T>(work: impl Future<Output = Result<T, Error>>) -> impl Future<Output = Result<T, Error>> {
    let work = Box::pin(work);
    async { Signals::listen()?.unless(work).await }
}

/// Does `work` unless SIGINT or SIGTERM comes first.
pub async fn unless_stopped<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    Signals::with([])?.unless(work).await
}

/// As SIGHUP is under `nohup`.
#[allow(unsafe_code)]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
