//! How a command ends.

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

/// The end of a command that has said all there is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Passed, or valid.
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Unreachable = 3,
    /// 128 plus the signal's number, as in a shell.
    Interrupted = 130,
    Terminated = 143,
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
            Self::Interrupted => Exit::Interrupted,
            Self::Terminated => Exit::Terminated,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Does `work` unless SIGINT, SIGTERM, SIGHUP or SIGQUIT comes first. By default they would end the process before it
/// has ended its children and written its reports.
pub fn unless_signalled<T>(work: impl Future<Output = Result<T, Error>>) -> impl Future<Output = Result<T, Error>> {
    let work = Box::pin(unless_stopped(work));
    async {
        tokio::select! {
            biased;
            () = hung_up() => Err(Error::Terminated),
            result = work => result,
        }
    }
}

/// Does `work` unless SIGINT or SIGTERM comes first. The first process of a container has no default action for them.
pub async fn unless_stopped<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let listen = |kind| signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        biased;
        _ = interrupt.recv() => Err(Error::Interrupted),
        _ = terminate.recv() => Err(Error::Terminated),
        result = work => result,
    }
}

/// Returns on SIGHUP or SIGQUIT.
async fn hung_up() {
    let received = |kind: SignalKind| async move {
        match (!is_ignored(kind)).then(|| signal(kind)) {
            Some(Ok(mut signals)) => signals.recv().await,
            _ => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = received(SignalKind::hangup()) => {}
        _ = received(SignalKind::quit()) => {}
    }
}

/// As SIGHUP is under `nohup`.
#[allow(unsafe_code)]
fn is_ignored(kind: SignalKind) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(kind.as_raw_value(), std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
