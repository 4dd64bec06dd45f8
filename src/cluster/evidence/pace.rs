//! The request rate that all searches share.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

const INTERVAL: Duration = Duration::from_millis(400);
/// Requests that can be saved up, so that a handful of gates need not wait at all.
const BURST: u32 = 50;

#[derive(Default)]
pub struct Pace {
    /// When all that was taken will have been earned. The lock is fair, and so is also the queue.
    paid_until: Mutex<Option<Instant>>,
    aside: Mutex<()>,
}

impl Pace {
    pub async fn take(&self, requests: usize) {
        let mut paid_until = self.paid_until.lock().await;
        let now = Instant::now();
        let (start, paid) = book(paid_until.unwrap_or(now), now, requests);
        if start > now {
            sleep_until(start).await;
        }
        *paid_until = Some(paid);
    }

    /// For callers that come in thousands. Together they hold one place in the queue.
    pub async fn take_aside(&self, requests: usize) {
        let _place = self.aside.lock().await;
        self.take(requests).await;
    }
}

/// When `requests` may start, and when they will have been earned.
fn book(paid_until: Instant, now: Instant, requests: usize) -> (Instant, Instant) {
    let debt = paid_until.saturating_duration_since(now);
    (now + debt.saturating_sub(INTERVAL * BURST), now + debt + INTERVAL * u32::try_from(requests).unwrap_or(BURST))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many requests start within `seconds` when there is always another waiting.
    fn started(mut paid_until: Instant, from: Instant, seconds: u64) -> usize {
        let mut now = from;
        let starts = std::iter::repeat_with(|| {
            (now, paid_until) = book(paid_until, now, 1);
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
