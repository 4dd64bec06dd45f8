//! The timer of a target that no watch covers.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::concurrency::{Backoff, RateLimiter, Task};

/// Backoff starts afresh after this long without a poll.
const CALM: Duration = Duration::from_secs(30);

/// How often to poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollRate {
    /// Waits grow up to this.
    pub longest_wait: Duration,
    pub shortest_wait: Option<Duration>,
    /// It queues behind other gates' polls.
    pub is_rate_limited: bool,
}

#[derive(Default)]
pub struct PollTimer {
    /// A task, so that it keeps its place in the limiter's queue while the driver does other things.
    waiting: Option<Task<()>>,
    is_due: bool,
    last_poll: Option<Instant>,
    backoff: Backoff,
}

impl PollTimer {
    /// Starts the wait for the next poll, in place of any other.
    pub fn start(&mut self, rate: PollRate, limiter: &Arc<RateLimiter>) {
        if self.is_calm() {
            self.backoff.reset();
        }
        let wait = self.backoff.next_wait(rate.longest_wait, rate.shortest_wait);
        let limiter = rate.is_rate_limited.then(|| limiter.clone());
        self.is_due = false;
        self.waiting = Some(Task::spawn(async move {
            sleep(wait).await;
            if let Some(limiter) = limiter {
                limiter.acquire(1).await;
            }
        }));
    }

    pub fn stop(&mut self) {
        (self.waiting, self.is_due) = (None, false);
    }

    pub fn make_due(&mut self) {
        (self.waiting, self.is_due) = (None, true);
    }

    pub fn is_set(&self) -> bool {
        self.is_due || self.waiting.is_some()
    }

    /// Whether there has been no poll for a while.
    pub fn is_calm(&self) -> bool {
        self.last_poll.is_none_or(|last| last.elapsed() > CALM)
    }

    /// Returns while a poll is due. Cancel-safe.
    pub async fn due(&mut self) {
        if !self.is_due {
            Task::join(&mut self.waiting).await;
            self.is_due = true;
        }
    }

    /// Says whether a poll is due, and if so counts it as made.
    pub fn take_due(&mut self) -> bool {
        let is_due = std::mem::take(&mut self.is_due) || self.waiting.take_if(|task| task.is_finished()).is_some();
        if is_due {
            self.last_poll = Some(Instant::now());
        }
        is_due
    }
}
