//! Ends a child process with all that it started.

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;

pub struct KillGroupOnDrop(Option<Pid>);

impl KillGroupOnDrop {
    /// `child` must have been started with `process_group(0)`.
    pub fn led_by(child: &Child) -> Self {
        Self(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)))
    }

    pub fn spare(mut self) {
        self.0 = None;
    }
}

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
