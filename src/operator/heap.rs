//! Gives freed memory back to the system, so that a relist or a wave of failures does not set the size for good.

use std::time::Duration;

const EVERY: Duration = Duration::from_secs(5);

pub async fn trim_regularly() {
    loop {
        tokio::time::sleep(EVERY).await;
        trim();
    }
}

/// By itself glibc returns only what lies above the highest allocation that is still in use.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn trim() {
    // SAFETY: it takes no pointer, locks each arena itself, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn trim() {}
