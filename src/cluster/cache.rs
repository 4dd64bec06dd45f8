//! A cache that fetches a value once, however many ask for it at the same time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::ApiError;

/// No caller accepts an answer this old.
const KEPT_FOR: Duration = Duration::from_mins(1);

struct CacheEntry<V> {
    began: Instant,
    ended: Instant,
    result: Result<V, ApiError>,
}

struct CacheSlot<V> {
    entry: Mutex<Option<CacheEntry<V>>>,
    /// Held during a fetch.
    fetching: tokio::sync::Mutex<()>,
}

pub struct SingleFlightCache<K, V> {
    slots: Mutex<HashMap<K, Arc<CacheSlot<V>>>>,
}

impl<K, V> Default for SingleFlightCache<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

/// The moment `age` ago, for `SingleFlightCache::get`.
pub fn ago(age: Duration) -> Instant {
    let now = Instant::now();
    now.checked_sub(age).unwrap_or(now)
}

impl<K: Hash + Eq, V: Clone> SingleFlightCache<K, V> {
    /// An answer whose fetch began at or after `not_before`. An error reaches only those who were already waiting.
    pub async fn get<F>(&self, key: K, not_before: Instant, fetch: impl FnOnce() -> F) -> Result<V, ApiError>
    where
        F: Future<Output = Result<V, ApiError>>,
    {
        let asked = Instant::now();
        let slot = self.slot(key);
        let usable = |entry: &&CacheEntry<V>| {
            if entry.result.is_ok() { entry.began >= not_before } else { entry.ended > asked }
        };
        let cached = || slot.entry.lock().as_ref().filter(usable).map(|entry| entry.result.clone());
        // A caller that the cached answer suits does not wait for another's fetch.
        if let Some(result) = cached() {
            return result;
        }
        let _fetching = slot.fetching.lock().await;
        if let Some(result) = cached() {
            return result;
        }
        let began = Instant::now();
        let result = Box::pin(fetch()).await;
        *slot.entry.lock() = Some(CacheEntry { began, ended: Instant::now(), result: result.clone() });
        result
    }

    /// The last answer, however old, unless it was an error.
    pub fn last(&self, key: &K) -> Option<V> {
        self.slots.lock().get(key)?.entry.lock().as_ref()?.result.clone().ok()
    }

    pub fn forget(&self, key: &K) {
        self.slots.lock().remove(key);
    }

    fn slot(&self, key: K) -> Arc<CacheSlot<V>> {
        let mut slots = self.slots.lock();
        // Sweeping only when the table would grow keeps it bounded at a constant cost for each key.
        if slots.len() == slots.capacity() && !slots.contains_key(&key) {
            let is_recent = |entry: &CacheEntry<V>| entry.ended.elapsed() < KEPT_FOR;
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.entry.lock().as_ref().is_some_and(is_recent));
        }
        let new = || Arc::new(CacheSlot { entry: Mutex::default(), fetching: tokio::sync::Mutex::default() });
        slots.entry(key).or_insert_with(new).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        future::pending,
        pin::pin,
        sync::atomic::{AtomicU32, Ordering},
    };

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_fetch_serves_only_those_for_whom_it_is_new_enough() {
        let (cache, fetches) = (SingleFlightCache::default(), AtomicU32::new(0));
        let fetch = || async {
            tokio::task::yield_now().await;
            Ok(fetches.fetch_add(1, Ordering::Relaxed))
        };
        let start = Instant::now();
        assert_eq!(tokio::join!(cache.get((), start, fetch), cache.get((), start, fetch)), (Ok(0), Ok(0)));
        assert_eq!(cache.get((), Instant::now(), fetch).await, Ok(1));
    }

    #[tokio::test]
    async fn a_fetch_that_hangs_holds_up_only_those_who_need_it() {
        let (cache, start) = (SingleFlightCache::default(), Instant::now());
        assert_eq!(cache.get((), start, || async { Ok(1) }).await, Ok(1));
        let mut newer = pin!(cache.get((), Instant::now(), pending));
        assert!(newer.as_mut().now_or_never().is_none());
        assert_eq!(cache.get((), start, pending).now_or_never(), Some(Ok(1)));
    }

    #[tokio::test]
    async fn an_error_is_not_kept() {
        let (cache, start) = (SingleFlightCache::default(), Instant::now());
        assert_eq!(cache.get((), start, || async { Err(ApiError::Starting) }).await, Err(ApiError::Starting));
        assert_eq!(cache.get((), start, || async { Ok(1) }).await, Ok(1));
    }
}
