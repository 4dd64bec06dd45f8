//! Growing waits between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u8,
}

impl Backoff {
    /// Doubles up to `longest`. It is jittered so that callers who failed together do not return together, and is
    /// never shorter than what the server asked for.
    pub fn next_wait(&mut self, longest: Duration, retry_after: Option<Duration>) -> Duration {
        let ceiling = FIRST.saturating_mul(1 << self.failures.min(16)).min(longest);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(0.5 + fastrand::f64() / 2.0).max(retry_after.unwrap_or_default())
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_to_its_limit_and_obeys_the_server() {
        let (mut backoff, longest) = (Backoff::default(), Duration::from_secs(8));
        let waits: Vec<_> = (0..300).map(|_| backoff.next_wait(longest, None)).collect();
        assert!(waits[0] <= FIRST && waits[..6].is_sorted());
        assert!(waits[5..].iter().all(|wait| (longest / 2..=longest).contains(wait)));
        assert!(waits[5..].iter().any(|wait| *wait != waits[5]), "no jitter");
        assert_eq!(backoff.next_wait(longest, Some(longest * 2)), longest * 2);
        backoff.reset();
        assert!(backoff.next_wait(longest, None) <= FIRST);
    }
}
