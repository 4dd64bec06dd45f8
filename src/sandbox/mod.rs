//! Runs `health` where its time and memory are bounded, and shares both fairly between namespaces.
//!
//! Users' expressions and large objects go to worker processes. The rest is judged here, a little at a time.
//!
//! `judge`, `parse`, `mistakes` and `release` are the four things that can be asked. Each sends its items to the
//! `pool`, which talks to a `worker` in the `protocol`. Inside the worker, `serve` answers under the `limits`.
//! `runaways` remembers what broke a limit, so that it is not run again.

mod judge;
mod limits;
mod mistakes;
mod parse;
mod pool;
mod protocol;
mod recent;
mod release;
mod runaways;
mod scripts;
mod serve;
mod worker;

use std::path::Path;

use judge::RecentVerdicts;
use pool::WorkerPool;
use runaways::Runaways;
use scripts::Scripts;
pub use serve::serve;

use crate::concurrency::KeyedSemaphore;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot read the health scripts: {0}")]
    HealthDir(String),
}

/// Whose work it is. Tenants take turns, and so do the gates of one tenant.
#[derive(Clone, Copy, Hash)]
pub struct Owner<'a> {
    /// The gate's namespace. Nothing that is remembered for one tenant applies to another.
    pub tenant: &'a str,
    pub gate: &'a str,
}

impl Owner<'_> {
    /// For a command that serves no gate.
    pub const COMMAND: Self = Self { tenant: "", gate: "" };
}

#[derive(Default)]
pub struct Sandbox {
    scripts: Scripts,
    pool: WorkerPool,
    runaways: Runaways,
    verdicts: RecentVerdicts,
    /// Makes those who ask the same question at once wait for one answer.
    questions: KeyedSemaphore<u64, 1>,
    /// Lets each tenant have one task at a time that judges in this process.
    tenants: KeyedSemaphore<String, 1>,
}

impl Sandbox {
    /// Starts no process: workers start on first use.
    pub fn new(health_dir: Option<&Path>) -> Result<Self, SandboxError> {
        Ok(Self { scripts: health_dir.map(Scripts::read).transpose()?.unwrap_or_default(), ..Self::default() })
    }
}
