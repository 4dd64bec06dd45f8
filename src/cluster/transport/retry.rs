//! Decides whether a request that failed is sent again, and when.
//!
//! kube's `RetryPolicy` does not fit. It repeats every 503, which is all that a dead aggregated API ever answers,
//! ignores `Retry-After` on other 5xx, and knows no deadline.

use std::time::Duration;

use crate::{cluster::ApiError, concurrency::Backoff};

/// As in client-go.
const MAX_RETRIES: u8 = 10;
/// A request that has taken this long is not sent again.
const MAX_ELAPSED: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

/// The retries of one request.
pub struct Retries {
    is_read: bool,
    count: u8,
    backoff: Backoff,
    has_retried_failure: bool,
}

impl Retries {
    /// `is_read` is for a get or a list.
    pub fn new(is_read: bool) -> Self {
        Self { is_read, count: 0, backoff: Backoff::default(), has_retried_failure: false }
    }

    /// How long to wait before the next attempt, or `None` to give up. `elapsed` counts from the first attempt.
    pub fn next_wait(&mut self, error: &ApiError, elapsed: Duration) -> Option<Duration> {
        let is_retried = match error {
            // The server did not act, so even a write can be sent again. Gateways send 429 with no `Retry-After`.
            ApiError::Refused { code: 429, .. } | ApiError::Refused { code: 500.., retry_after: Some(_), .. } => true,
            // One bad connection or backend should not fail a read, and an outage should be reported soon.
            ApiError::Unreachable(_) | ApiError::Refused { code: 500 | 502..=504, .. } => {
                self.is_read && !std::mem::replace(&mut self.has_retried_failure, true)
            }
            _ => false,
        };
        self.count += 1;
        (is_retried && self.count <= MAX_RETRIES && elapsed < MAX_ELAPSED)
            .then(|| self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(code: u16, seconds: Option<u64>) -> ApiError {
        ApiError::Refused { code, message: String::new(), retry_after: seconds.map(Duration::from_secs) }
    }

    /// The waits of a request that always fails so.
    fn waits(is_read: bool, error: &ApiError) -> Vec<Duration> {
        let (mut retries, mut waits) = (Retries::new(is_read), Vec::new());
        while let Some(wait) = retries.next_wait(error, waits.iter().sum()) {
            waits.push(wait);
        }
        waits
    }

    #[test]
    fn what_is_retried_for_a_read_and_for_a_write() {
        for (error, expected) in [
            (refused(429, Some(1)), [10, 10]),
            (refused(429, None), [10, 10]),
            (refused(500, Some(0)), [10, 10]),
            (refused(503, Some(1)), [10, 10]),
            (refused(503, None), [1, 0]),
            (ApiError::Unreachable("reset".into()), [1, 0]),
            (ApiError::TimedOut(MAX_ELAPSED), [0, 0]),
            (refused(403, Some(1)), [0, 0]),
        ] {
            assert_eq!([true, false].map(|is_read| waits(is_read, &error).len()), expected, "{error:?}");
        }
    }

    #[test]
    fn retry_after_is_obeyed_for_half_a_minute() {
        assert_eq!(waits(true, &refused(429, Some(8))), [Duration::from_secs(8); 4]);
        assert!(waits(true, &refused(429, Some(0))).iter().all(|wait| !wait.is_zero()));
    }
}
