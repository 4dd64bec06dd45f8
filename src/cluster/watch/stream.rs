//! One shared watch: its subscribers, and the task that keeps it open.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    WatchLoss, Watches,
    events::{self, WatchEvent, WatchEventType},
    subscription::Mailbox,
};
use crate::cluster::{ApiError, Backoff, Filter, Query, object};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// After this many failures in a row, with the server up, the subscribers go back to listing, which may still work.
const STRIKES: u32 = 3;
/// What a watch brings this soon after it has recovered is taken to have happened while it was away.
const CATCHING_UP: Duration = Duration::from_secs(5);

struct Subscribers {
    /// By the name that they wait for; sets are under `None`.
    mailboxes: HashMap<Option<String>, Vec<Arc<Mailbox>>>,
    /// Everything up to this version has been delivered.
    position: u64,
    /// The version of the last change, or the one that the watch began at.
    last_change: u64,
}

pub struct SharedWatch {
    query: Query,
    subscribers: Arc<Mutex<Subscribers>>,
    task: AbortHandle,
}

impl SharedWatch {
    pub fn start(watches: &Arc<Watches>, query: Query, version: u64) -> Self {
        let subscribers =
            Arc::new(Mutex::new(Subscribers { mailboxes: HashMap::new(), position: version, last_change: version }));
        let task = tokio::spawn(keep_open(watches.clone(), query.clone(), subscribers.clone())).abort_handle();
        Self { query, subscribers, task }
    }

    pub fn covers(&self, query: &Query) -> bool {
        self.query.filter == Filter::All || self.query.filter == query.filter
    }

    pub fn position(&self) -> u64 {
        self.subscribers.lock().position
    }

    /// Whether a subscriber that has seen up to `version` may have missed something.
    pub fn has_moved_past(&self, version: u64) -> bool {
        self.subscribers.lock().last_change > version
    }

    pub fn add(&mut self, mailbox: Arc<Mailbox>) {
        let peers = &mut self.subscribers.lock().mailboxes;
        peers.entry(key_of(&mailbox)).or_insert_with(|| Vec::with_capacity(1)).push(mailbox);
    }

    pub fn absorb(&mut self, other: &Self) {
        let mailboxes = std::mem::take(&mut other.subscribers.lock().mailboxes);
        mailboxes.into_values().flatten().for_each(|mailbox| self.add(mailbox));
    }

    pub fn holds(&self, mailbox: &Arc<Mailbox>) -> bool {
        let subscribers = self.subscribers.lock();
        subscribers.mailboxes.get(&key_of(mailbox)).into_iter().flatten().any(|held| Arc::ptr_eq(held, mailbox))
    }

    /// Says whether any subscriber is left.
    pub fn remove(&mut self, mailbox: &Arc<Mailbox>) -> bool {
        let (mailboxes, key) = (&mut self.subscribers.lock().mailboxes, key_of(mailbox));
        if let Some(peers) = mailboxes.get_mut(&key) {
            peers.retain(|held| !Arc::ptr_eq(held, mailbox));
            if peers.is_empty() {
                mailboxes.remove(&key);
            }
        }
        !mailboxes.is_empty()
    }
}

impl Drop for SharedWatch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn key_of(mailbox: &Mailbox) -> Option<String> {
    mailbox.query().name().map(str::to_owned)
}

impl Subscribers {
    fn deliver(&mut self, query: &Query, event: &WatchEvent, is_late: bool) -> Result<(), ApiError> {
        if event.kind != WatchEventType::Bookmark {
            let keys = [None, Some(event.name.clone())];
            let mut interested = keys.iter().filter_map(|key| self.mailboxes.get(key)).flatten().peekable();
            if interested.peek().is_some() {
                let object = object::decode_and_redact(&query.resource, event.object)?;
                interested.for_each(|mailbox| mailbox.put(event, &object, is_late));
            }
            self.last_change = self.last_change.max(event.version);
        }
        self.position = self.position.max(event.version);
        Ok(())
    }
}

/// Reconnects from the last version seen, which loses nothing, until the server says that it cannot go on.
async fn keep_open(watches: Arc<Watches>, query: Query, subscribers: Arc<Mutex<Subscribers>>) {
    let (mut backoff, mut strikes, mut was_away) = (Backoff::default(), 0, false);
    let loss = loop {
        let (position, opened) = (subscribers.lock().position, Instant::now());
        let lasting = lifetime(watches.open.load(Ordering::Relaxed));
        let deliver =
            |event: &WatchEvent| subscribers.lock().deliver(&query, event, was_away && opened.elapsed() < CATCHING_UP);
        let error = events::watch(&watches.api, &query, position, lasting, deliver).await.err();
        was_away = error.is_some();
        let has_lasted = opened.elapsed() > LONGEST_BACKOFF && !matches!(error, Some(ApiError::TimedOut(_)));
        if has_lasted || subscribers.lock().position > position {
            (backoff, strikes) = (Backoff::default(), 0);
        }
        if has_lasted && error.is_none() {
            continue;
        }
        tracing::debug!(watch = %query, error = error.as_ref().map(tracing::field::display), "watch ended early");
        let code = error.as_ref().and_then(ApiError::code);
        if matches!(code, Some(404 | 410)) || matches!(error, Some(ApiError::Malformed(_))) {
            break WatchLoss::Expired;
        }
        // While the server is away lists would fail too, and the watch can resume where it was.
        strikes += u32::from(Box::pin(watches.api.answers()).await);
        if strikes == STRIKES {
            break if matches!(code, Some(400 | 403 | 405)) { WatchLoss::Unwatchable } else { WatchLoss::Expired };
        }
        tokio::time::sleep(backoff.next_wait(LONGEST_BACKOFF, error.as_ref().and_then(ApiError::retry_after))).await;
    };
    watches.edit(&query, |streams| {
        subscribers.lock().mailboxes.values().flatten().for_each(|mailbox| mailbox.lose(loss));
        streams.retain(|stream| !Arc::ptr_eq(&stream.subscribers, &subscribers));
    });
}

/// A dead connection is noticed when its watch should have ended, so watches are as short as about one renewal a
/// second allows.
fn lifetime(open_watches: usize) -> Duration {
    let seconds = open_watches.clamp(15, 300) as u64;
    Duration::from_secs(fastrand::u64(seconds..=seconds * 4 / 3))
}
