//! A semaphore for each key.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Gives `PERMITS` permits for each key, first come, first served. A key takes memory only while it is in use.
pub struct KeyedSemaphore<K, const PERMITS: usize>(WeakMap<K, Semaphore>);

/// Released on drop.
pub struct Permit {
    _held: Option<OwnedSemaphorePermit>,
}

impl<K, const PERMITS: usize> Default for KeyedSemaphore<K, PERMITS> {
    fn default() -> Self {
        Self(WeakMap::default())
    }
}

impl<K: Hash + Eq, const PERMITS: usize> KeyedSemaphore<K, PERMITS> {
    pub async fn acquire(&self, key: K) -> Permit {
        self.0.acquire(key, PERMITS).await
    }
}

/// A map whose values last only while someone holds them.
pub struct WeakMap<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> WeakMap<K, V> {
    /// The value of `key` if it is still held and `is_usable`, or else a new one.
    pub fn get_or_insert(&self, key: K, is_usable: impl FnOnce(&Arc<V>) -> bool, new: impl FnOnce() -> V) -> Arc<V> {
        let mut map = self.0.lock();
        if let Some(value) = map.get(&key).and_then(Weak::upgrade).filter(is_usable) {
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
}

impl<K: Hash + Eq> WeakMap<K, Semaphore> {
    pub(super) async fn acquire(&self, key: K, permits: usize) -> Permit {
        let semaphore = self.get_or_insert(key, |_| true, || Semaphore::new(permits));
        // It fails only on a closed semaphore, and none is ever closed.
        Permit { _held: semaphore.acquire_owned().await.ok() }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn each_key_has_its_own_permits() {
        let semaphore = KeyedSemaphore::<_, 2>::default();
        let try_acquire = |key| semaphore.acquire(key).now_or_never();
        let mut held = vec![try_acquire("a").unwrap(), try_acquire("a").unwrap()];
        assert!(try_acquire("a").is_none() && try_acquire("b").is_some());
        held.pop();
        assert!(try_acquire("a").is_some());
    }
}
