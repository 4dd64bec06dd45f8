//! Waiting on conditions.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// Long enough for a machine that is badly overloaded. Only a failing test spends it.
pub const PATIENCE: Duration = Duration::from_mins(2);

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < limit, "gave up after {limit:?} waiting for {what}");
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, probe)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Asserts that something stays true: the way to show that nothing happens.
#[track_caller]
pub fn holds_for(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        assert!(holds(), "after {:?} it was no longer true that {what}", start.elapsed());
        if start.elapsed() >= Duration::from_secs(seconds) {
            return;
        }
        sleep(LONGEST_PAUSE);
    }
}
