//! How a worker bounds itself. Neither interpreter can be interrupted, so an overrun ends the process.

use std::{fs, process, sync::Arc, thread, time::Duration};

use parking_lot::{Condvar, Mutex};
use rustix::{
    process::{Resource, Rlimit, setrlimit},
    time::{ClockId, clock_gettime},
};

use super::protocol::{EXIT_OUT_OF_MEMORY, EXIT_OUT_OF_TIME, Tier};

const TICK: Duration = Duration::from_millis(10);
const WATCHDOG_STACK_BYTES: usize = 128 * 1024;

pub struct Watchdog {
    tier: Tier,
    /// The processor time at which what is running has had its share.
    deadline: Mutex<Option<Duration>>,
    armed: Condvar,
}

impl Watchdog {
    /// Allows the process the tier's memory on top of what it uses now.
    pub fn start(tier: Tier) -> std::io::Result<Arc<Self>> {
        let watchdog = Arc::new(Self { tier, deadline: Mutex::new(None), armed: Condvar::new() });
        let resident_limit = memory("VmRSS:").map(|bytes| bytes + 2 * tier.memory());
        let watching = Arc::clone(&watchdog);
        thread::Builder::new().stack_size(WATCHDOG_STACK_BYTES).spawn(move || watching.watch(resident_limit))?;
        // A limit that is lower already cannot be raised, and serves as well.
        let restrict = |resource, limit| setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        let _ = restrict(Resource::Core, 0);
        if let Some(bytes) = memory("VmData:") {
            let _ = restrict(Resource::Data, bytes + tier.memory());
        }
        Ok(watchdog)
    }

    /// Starts the clock anew.
    pub fn arm(&self) {
        if self.deadline.lock().replace(processor_time() + self.tier.time()).is_none() {
            self.armed.notify_one();
        }
    }

    pub fn disarm(&self) {
        *self.deadline.lock() = None;
    }

    fn watch(&self, resident_limit: Option<u64>) {
        loop {
            self.armed.wait_while(&mut self.deadline.lock(), |deadline| deadline.is_none());
            thread::sleep(TICK);
            if self.deadline.lock().is_some_and(|deadline| processor_time() > deadline) {
                process::exit(EXIT_OUT_OF_TIME.into());
            }
            // For kernels, such as gVisor's, that accept the limit on data and do not enforce it.
            if resident_limit.zip(memory("VmRSS:")).is_some_and(|(limit, resident)| resident > limit) {
                process::exit(EXIT_OUT_OF_MEMORY.into());
            }
        }
    }
}

pub fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// One of the kernel's figures for this process, in bytes.
fn memory(label: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
