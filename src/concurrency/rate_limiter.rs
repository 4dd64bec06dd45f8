//! A token bucket.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

use super::{KeyedSemaphore, sleep_until};

/// Lets one request start every `interval`. After a quiet time, `burst` more start at once. Tenants take turns.
pub struct RateLimiter {
    interval: Duration,
    burst: u32,
    /// Each tenant has one place in the queue.
    turns: KeyedSemaphore<String, 1>,
    /// When the bucket will be full again. The lock is fair, and so is also the queue.
    full_at: Mutex<Option<Instant>>,
}

impl RateLimiter {
    pub fn new(interval: Duration, burst: u32) -> Self {
        Self { interval, burst, turns: KeyedSemaphore::default(), full_at: Mutex::default() }
    }

    /// Waits until a request may start, and takes tokens for `requests`. A caller that is cancelled takes none.
    pub async fn acquire(&self, tenant: &str, requests: usize) {
        let _turn = self.turns.acquire(tenant.to_owned()).await;
        let mut full_at = self.full_at.lock().await;
        let now = Instant::now();
        let (start, next_full_at) = self.book(full_at.unwrap_or(now), now, requests);
        sleep_until(Some(start)).await;
        *full_at = Some(next_full_at);
    }

    /// When `requests` may start, and when the bucket will then be full again.
    fn book(&self, full_at: Instant, now: Instant, requests: usize) -> (Instant, Instant) {
        let debt = full_at.saturating_duration_since(now);
        let cost = self.interval * u32::try_from(requests).unwrap_or(self.burst);
        (now + debt.saturating_sub(self.interval * self.burst), now + debt + cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many requests start within `seconds` when there is always another waiting.
    fn started(mut full_at: Instant, from: Instant, seconds: u64) -> usize {
        let (limiter, mut now) = (RateLimiter::new(Duration::from_millis(400), 50), from);
        let starts = std::iter::repeat_with(|| {
            (now, full_at) = limiter.book(full_at, now, 1);
            now
        });
        starts.take_while(|start| *start <= from + Duration::from_secs(seconds)).count()
    }

    #[test]
    fn a_burst_is_followed_by_five_requests_in_two_seconds_however_long_the_quiet_was() {
        let start = Instant::now();
        assert_eq!((started(start, start, 0), started(start, start, 100)), (51, 301));
        assert_eq!(started(start, start + Duration::from_hours(1), 100), 301);
    }
}
