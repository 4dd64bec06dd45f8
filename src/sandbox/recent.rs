//! A map that forgets its oldest entries.

use std::{collections::HashMap, mem};

use parking_lot::Mutex;

/// Keeps at least the latest `CAPACITY` of weight, and at most twice that.
pub struct RecentMap<V, const CAPACITY: usize>(Mutex<Generations<V>>);

struct Generations<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    young_weight: usize,
}

impl<V, const CAPACITY: usize> Default for RecentMap<V, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::new(Generations { young: HashMap::new(), old: HashMap::new(), young_weight: 0 }))
    }
}

impl<V: Clone, const CAPACITY: usize> RecentMap<V, CAPACITY> {
    pub fn get(&self, key: u64) -> Option<V> {
        let generations = self.0.lock();
        generations.young.get(&key).or_else(|| generations.old.get(&key)).cloned()
    }

    pub fn insert(&self, key: u64, value: V, weight: usize) {
        let generations = &mut *self.0.lock();
        if generations.young_weight >= CAPACITY {
            (generations.old, generations.young_weight) = (mem::take(&mut generations.young), 0);
        }
        generations.young_weight += weight;
        generations.young.insert(key, value);
    }
}
