//! The timer of a target that no watch covers.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::concurrency::{Backoff, RateLimiter, task};

/// Backoff starts afresh after this long without a poll.
const CALM: Duration = Duration::from_secs(30);

/// Between the routine polls of all gates, so that many refused ones cannot flood the API server.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The rate that all gates' polls share.
pub fn poll_limiter() -> Arc<RateLimiter> {
    Arc::new(RateLimiter::new(POLL_INTERVAL, 0))
}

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
    waiting: Option<AbortOnDropHandle<()>>,
    is_due: bool,
    last_poll: Option<Instant>,
    backoff: Backoff,
}

impl PollTimer {
    /// Starts the wait for the next poll, in place of any other.
    pub fn start(&mut self, rate: PollRate, limiter: &Arc<RateLimiter>, tenant: &str) {
        if self.is_calm() {
            self.backoff.reset();
        }
        let wait = self.backoff.next_wait(rate.longest_wait, rate.shortest_wait);
        let limiter = rate.is_rate_limited.then(|| (limiter.clone(), tenant.to_owned()));
        self.is_due = false;
        self.waiting = Some(task::spawn(async move {
            sleep(wait).await;
            if let Some((limiter, tenant)) = limiter {
                limiter.acquire(&tenant, 1).await;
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
            task::join(&mut self.waiting).await;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_tenant_with_thousands_of_polls_delays_another_by_one() {
        let (limiter, began) = (poll_limiter(), Instant::now());
        let started = |tenant| {
            let mut timer = PollTimer::default();
            timer.start(
                PollRate { longest_wait: Duration::ZERO, shortest_wait: None, is_rate_limited: true },
                &limiter,
                tenant,
            );
            timer
        };
        let mut crowd: Vec<_> = (0..2000).map(|_| started("crowded")).collect();
        sleep(Duration::from_secs(1)).await;
        started("quiet").due().await;
        assert!(began.elapsed() <= Duration::from_secs(1) + 2 * POLL_INTERVAL);
        assert!(crowd.iter_mut().filter_map(|timer| timer.take_due().then_some(())).count() <= 23);
    }
}
