//! Remembers what ran away, so that it is not run again.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{recent::RecentMap, worker::WorkerFailure};

/// At least this many of the latest are remembered, and at most twice as many.
const GENERATION: usize = 4096;
/// How long a runaway answers for the rest of its set, which may come a page or a change at a time. Shorter than the
/// wait before such a set is read again, so that a set whose culprit has gone is then judged.
const BLOCK: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Runaways {
    /// Randomly keyed, so that nobody can craft an input that is taken for another's.
    hasher: RandomState,
    failures: RecentMap<WorkerFailure, GENERATION>,
    blocked_sets: Mutex<HashMap<u64, (Instant, WorkerFailure)>>,
}

impl Runaways {
    pub fn key(&self, input: impl Hash) -> u64 {
        self.hasher.hash_one(input)
    }

    pub fn get(&self, key: u64) -> Option<WorkerFailure> {
        self.failures.get(key)
    }

    pub fn block_set(&self, key: u64, failure: &WorkerFailure, now: Instant) {
        let mut blocked = self.blocked_sets.lock();
        blocked.retain(|_, (until, _)| now < *until);
        blocked.insert(key, (now + BLOCK, failure.clone()));
    }

    pub fn blocking_set(&self, key: u64, now: Instant) -> Option<WorkerFailure> {
        self.blocked_sets.lock().get(&key).filter(|(until, _)| now < *until).map(|(_, failure)| failure.clone())
    }

    /// Keeps `failure` only if it would happen again.
    pub fn note(&self, key: u64, failure: &WorkerFailure) {
        if matches!(failure, WorkerFailure::Runaway { .. }) {
            self.failures.insert(key, failure.clone(), 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_runaways_are_kept() {
        let runaways = Runaways::default();
        runaways.note(0, &WorkerFailure::Unavailable("no process".into()));
        assert_eq!(runaways.get(0), None);

        let failure = WorkerFailure::Runaway { field: "cel".into(), what: "too long".into() };
        let count = 2 * GENERATION as u64 + 1;
        (0..count).for_each(|key| runaways.note(key, &failure));
        assert_eq!(runaways.get(0), None);
        assert!((count - GENERATION as u64..count).all(|key| runaways.get(key).is_some()));
    }

    #[test]
    fn a_set_is_blocked_only_for_a_while() {
        let (runaways, start) = (Runaways::default(), Instant::now());
        let failure = WorkerFailure::Runaway { field: "cel".into(), what: "too long".into() };
        runaways.block_set(1, &failure, start);
        assert_eq!(runaways.blocking_set(1, start + BLOCK / 2), Some(failure));
        assert_eq!(runaways.blocking_set(1, start + BLOCK), None);
        assert_eq!(runaways.blocking_set(2, start), None);
    }
}
