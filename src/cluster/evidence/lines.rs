//! A queue for each key, which exists only while someone is in it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Lets `WIDTH` in at a time for each key, in the order in which they came.
pub struct Lines<K, const WIDTH: usize>(Mutex<HashMap<K, Weak<Semaphore>>>);

/// Held for as long as one is in.
pub type Place = Option<OwnedSemaphorePermit>;

impl<K, const WIDTH: usize> Default for Lines<K, WIDTH> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, const WIDTH: usize> Lines<K, WIDTH> {
    pub async fn enter(&self, key: K) -> Place {
        let line = living(&mut self.0.lock(), key, |_| true, || Semaphore::new(WIDTH));
        line.acquire_owned().await.ok()
    }
}

/// The value of `key` if anyone still holds it and it `suits`, or else a new one.
pub fn living<K: Hash + Eq, V>(
    map: &mut HashMap<K, Weak<V>>,
    key: K,
    suits: impl FnOnce(&Arc<V>) -> bool,
    new: impl FnOnce() -> V,
) -> Arc<V> {
    if let Some(value) = map.get(&key).and_then(Weak::upgrade).filter(suits) {
        return value;
    }
    // Sweeping only when the table would grow keeps it bounded at a constant cost for each key.
    if map.len() == map.capacity() {
        map.retain(|_, value| value.strong_count() > 0);
    }
    let value = Arc::new(new());
    map.insert(key, Arc::downgrade(&value));
    value
}
