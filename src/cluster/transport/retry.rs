//! Decides whether a request that failed is sent again, and when.
//!
//! kube's `RetryPolicy` does not fit. It repeats every 503, which is all that a dead aggregated API ever answers,
//! ignores `Retry-After` on other 5xx, and knows no deadline.

use std::{collections::HashSet, time::Duration};

use crate::{cluster::ApiError, concurrency::Backoff};

/// As in client-go.
const MAX_RETRIES: u8 = 10;
/// A request that has taken this long is not sent again.
const MAX_ELAPSED: Duration = Duration::from_secs(30);
/// The same two limits for a failure that the server did not ask to have retried. An outage should be reported soon.
const MAX_UNASKED_RETRIES: u8 = 3;
const MAX_UNASKED_ELAPSED: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
const FAILING_PATHS: usize = 1024;

/// The retries of one request.
pub struct Retries {
    count: u8,
    unasked_left: u8,
    backoff: Backoff,
}

impl Retries {
    /// `retries_failures` is for a request that is safe to repeat even if the server acted on it.
    pub fn new(retries_failures: bool) -> Self {
        Self {
            count: 0,
            unasked_left: if retries_failures { MAX_UNASKED_RETRIES } else { 0 },
            backoff: Backoff::default(),
        }
    }

    /// How long to wait before the next attempt, or `None` to give up. `elapsed` counts from the first attempt.
    pub fn next_wait(&mut self, error: &ApiError, elapsed: Duration) -> Option<Duration> {
        match error {
            // The server did not act, so even a write can be sent again. Gateways send 429 with no `Retry-After`.
            ApiError::Refused { code: 429, .. } | ApiError::Refused { code: 500.., retry_after: Some(_), .. } => {}
            _ if is_failure(error) && elapsed < MAX_UNASKED_ELAPSED => {
                self.unasked_left = self.unasked_left.checked_sub(1)?;
            }
            _ => return None,
        }
        self.count += 1;
        (self.count <= MAX_RETRIES && elapsed < MAX_ELAPSED)
            .then(|| self.backoff.next_wait(LONGEST_BACKOFF, error.retry_after()))
    }
}

/// Whether one bad connection or backend may be to blame.
fn is_failure(error: &ApiError) -> bool {
    matches!(error, ApiError::Unreachable(_) | ApiError::Refused { code: 500 | 502..=504, .. })
}

/// A circuit breaker: the paths whose last read failed in spite of its retries. More would only add to an outage's load.
#[derive(Default)]
pub struct FailingPaths(HashSet<String>);

impl FailingPaths {
    pub fn contains(&self, path: &str) -> bool {
        self.0.contains(path)
    }

    pub fn record(&mut self, path: &str, error: Option<&ApiError>) {
        if !error.is_some_and(is_failure) {
            self.0.remove(path);
            return;
        }
        if self.0.len() == FAILING_PATHS {
            self.0.clear();
        }
        self.0.insert(path.into());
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
            (refused(503, None), [3, 0]),
            (ApiError::Unreachable("reset".into()), [3, 0]),
            (ApiError::TimedOut(MAX_ELAPSED), [0, 0]),
            (refused(403, Some(1)), [0, 0]),
        ] {
            assert_eq!([true, false].map(|is_read| waits(is_read, &error).len()), expected, "{error:?}");
        }
    }

    #[test]
    fn a_path_is_failing_until_it_gets_an_answer() {
        let mut failing = FailingPaths::default();
        failing.record("/a", Some(&refused(502, None)));
        assert!(failing.contains("/a") && !failing.contains("/b"));
        failing.record("/a", Some(&refused(404, None)));
        assert!(!failing.contains("/a"));
    }

    #[test]
    fn retry_after_is_obeyed_for_half_a_minute() {
        assert_eq!(waits(true, &refused(429, Some(8))), [Duration::from_secs(8); 4]);
        assert!(waits(true, &refused(429, Some(0))).iter().all(|wait| !wait.is_zero()));
    }
}
