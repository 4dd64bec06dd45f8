//! Remembers what ran away, so that it is not run again.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    mem,
};

use parking_lot::Mutex;

use super::worker::Failure;

/// At least this many of the latest are remembered, and at most twice as many.
const GENERATION: usize = 4096;

#[derive(Default)]
pub struct Runaways {
    /// Randomly keyed, so that nobody can craft an input that is taken for another's.
    hasher: RandomState,
    generations: Mutex<[HashMap<u64, Failure>; 2]>,
}

impl Runaways {
    pub fn is_empty(&self) -> bool {
        self.generations.lock().iter().all(HashMap::is_empty)
    }

    pub fn key(&self, input: impl Hash) -> u64 {
        self.hasher.hash_one(input)
    }

    pub fn get(&self, key: u64) -> Option<Failure> {
        self.generations.lock().iter().find_map(|generation| generation.get(&key)).cloned()
    }

    /// Keeps `failure` only if it would happen again.
    pub fn note(&self, key: u64, failure: &Failure) {
        if matches!(failure, Failure::Runaway { .. }) {
            let [young, old] = &mut *self.generations.lock();
            if young.len() >= GENERATION {
                *old = mem::take(young);
            }
            young.insert(key, failure.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_runaways_are_kept() {
        let runaways = Runaways::default();
        runaways.note(0, &Failure::Unavailable("no process".into()));
        assert!(runaways.is_empty());

        let failure = Failure::Runaway { field: "cel".into(), what: "too long".into() };
        let count = 2 * GENERATION as u64 + 1;
        (0..count).for_each(|key| runaways.note(key, &failure));
        assert_eq!(runaways.get(0), None);
        assert!((count - GENERATION as u64..count).all(|key| runaways.get(key).is_some()));
    }
}
