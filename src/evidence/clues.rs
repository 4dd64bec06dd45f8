//! Wakes a gate's search when a pod changes or a Warning Event comes.
//!
//! The gates that wait in a namespace share one watch of its pods and one of its Warnings. What those bring only sets
//! the time of a search, which then reads with the gate's own permissions.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    chain::Priority,
    cluster::{ApiError, Change, Filter, Query, ReadError, Reader, Resource, WatchLoss},
    concurrency::{Backoff, WeakMap, task},
    diagnose::{Clue, Leads},
    observe::Observers,
};

/// How much of a pod is looked at.
const POD_BYTES: usize = 64 * 1024;
const MOST_FINGERPRINTS: usize = 4096;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ClueWatches(WeakMap<String, NamespaceWatch>);

/// Ends with its last subscription.
struct NamespaceWatch {
    subscribers: Arc<Mutex<Subscribers>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

#[derive(Default)]
struct Subscribers {
    /// By their addresses.
    inboxes: HashMap<usize, Arc<Inbox>>,
    seen: HashSet<u64>,
}

struct Inbox {
    leads: Leads,
    /// The highest priority among the clues since the last search.
    pending: Mutex<Option<Priority>>,
    wake: Notify,
}

/// One gate's interest in the leads of its last search.
pub struct ClueSubscription {
    inbox: Arc<Inbox>,
    watches: Vec<Arc<NamespaceWatch>>,
}

impl ClueWatches {
    pub fn subscribe(&self, observers: &Observers, mut leads: Leads) -> Option<ClueSubscription> {
        let watch = |namespace: String| {
            self.0.get_or_insert(
                namespace.clone(),
                |_| true,
                || NamespaceWatch::start(&observers.own_reader(&namespace)),
            )
        };
        let watches: Vec<_> = std::mem::take(&mut leads.namespaces).into_iter().map(watch).collect();
        let inbox = Arc::new(Inbox { leads, pending: Mutex::default(), wake: Notify::new() });
        for watch in &watches {
            watch.subscribers.lock().inboxes.insert(Arc::as_ptr(&inbox).addr(), inbox.clone());
        }
        (!watches.is_empty()).then(|| ClueSubscription { inbox, watches })
    }
}

impl ClueSubscription {
    /// `Prompt` for something new, and `Routine` for another round of a loop. Cancel-safe.
    pub async fn next(&self) -> Priority {
        loop {
            if let Some(priority) = self.inbox.pending.lock().take() {
                return priority;
            }
            self.inbox.wake.notified().await;
        }
    }
}

impl Drop for ClueSubscription {
    fn drop(&mut self) {
        for watch in &self.watches {
            watch.subscribers.lock().inboxes.remove(&Arc::as_ptr(&self.inbox).addr());
        }
    }
}

impl NamespaceWatch {
    /// Watches the namespace of the reader's tenant.
    fn start(reader: &Reader) -> Self {
        let (subscribers, namespace) = (Arc::<Mutex<Subscribers>>::default(), Some(reader.tenant()));
        let follow = |query| task::spawn(follow(reader.clone(), query, subscribers.clone()));
        let warnings = Filter::Fields(vec![("type", "Warning".into())]);
        let tasks = [
            follow(Query::new(Resource::of::<v1::Pod>(), namespace, Filter::All)),
            follow(Query::new(Resource::of::<v1::Event>(), namespace, warnings)),
        ];
        Self { subscribers, _tasks: tasks }
    }
}

/// Ends if the watch is not allowed. Searches then go by their timers alone.
async fn follow(reader: Reader, query: Query, subscribers: Arc<Mutex<Subscribers>>) {
    let mut backoff = Backoff::default();
    loop {
        match reader.subscribe_from_now(&query).await {
            Ok(Some(mut subscription)) => {
                while subscription.loss().is_none() {
                    subscription.changed().await;
                    for change in reader.take_changes(&mut subscription, None).await.unwrap_or_default() {
                        if let Some(clue) = clue_in(&query, &change) {
                            subscribers.lock().deliver(&clue);
                        }
                        backoff.reset();
                        tokio::task::yield_now().await;
                    }
                }
                if subscription.loss() == Some(WatchLoss::Unwatchable) {
                    return;
                }
            }
            Ok(None) | Err(ReadError::Forbidden(_)) => return,
            Err(ReadError::Api(ApiError::Refused { code: 403, .. })) => sleep(LONGEST_BACKOFF).await,
            Err(ReadError::Api(_)) => {}
        }
        sleep(backoff.next_wait(LONGEST_BACKOFF, None)).await;
    }
}

fn clue_in(query: &Query, Change { object, is_gone, .. }: &Change) -> Option<Clue> {
    match query.resource.kind.as_str() {
        "Pod" => Some(Clue::of_pod(&object.decode_pruned(POD_BYTES), *is_gone, Timestamp::now())),
        _ => Clue::of_event(&object.decode().ok().filter(|_| !is_gone)?),
    }
}

impl Subscribers {
    fn deliver(&mut self, clue: &Clue) {
        if self.seen.len() == MOST_FINGERPRINTS {
            self.seen.clear();
        }
        let is_new = self.seen.insert(clue.fingerprint);
        for inbox in self.inboxes.values().filter(|inbox| inbox.leads.are_touched_by(clue, is_new)) {
            let pending = &mut *inbox.pending.lock();
            *pending = (*pending).max(Some(if is_new { Priority::Prompt } else { Priority::Routine }));
            inbox.wake.notify_one();
        }
    }
}
