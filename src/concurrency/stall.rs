//! Notices when this process was not running, as when it was stopped, throttled or suspended.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::task;

const TICK: Duration = Duration::from_millis(250);
/// A longer time between two ticks is a stall.
const STALL: SignedDuration = SignedDuration::from_millis(750);
/// What arrives this soon after a stall may have been sent during it.
const CATCHING_UP: SignedDuration = SignedDuration::from_secs(3);

/// Wall-clock times, since the monotonic clock stands still while a machine is suspended.
struct Ticks {
    last: Timestamp,
    stall_ended: Option<Timestamp>,
}

impl Ticks {
    fn tick(&mut self, now: Timestamp) {
        if now.duration_since(std::mem::replace(&mut self.last, now)) > STALL {
            self.stall_ended = Some(now);
        }
    }

    fn is_catching_up(&self, now: Timestamp) -> bool {
        now.duration_since(self.last) > STALL
            || self.stall_ended.is_some_and(|end| now.duration_since(end) < CATCHING_UP)
    }
}

pub struct StallDetector {
    ticks: Arc<Mutex<Ticks>>,
    _task: AbortOnDropHandle<()>,
}

impl StallDetector {
    pub fn start() -> Self {
        let ticks = Arc::new(Mutex::new(Ticks { last: Timestamp::now(), stall_ended: None }));
        let shared = ticks.clone();
        let task = task::spawn(async move {
            loop {
                tokio::time::sleep(TICK).await;
                shared.lock().tick(Timestamp::now());
            }
        });
        Self { ticks, _task: task }
    }

    /// Whether a change that arrives now may have happened during a stall.
    pub fn is_catching_up(&self) -> bool {
        self.ticks.lock().is_catching_up(Timestamp::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_shows_before_the_next_tick_and_for_a_while_after_it() {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        let mut ticks = Ticks { last: at(0), stall_ended: None };
        assert!(!ticks.is_catching_up(at(300)) && ticks.is_catching_up(at(6000)));
        for millis in (6000..12_000).step_by(250) {
            ticks.tick(at(millis));
            assert_eq!(ticks.is_catching_up(at(millis)), millis < 9000);
        }
    }
}
