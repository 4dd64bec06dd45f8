//! One shared watch: its subscribers, and the task that keeps it open.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    Mailbox, WatchLoss, Watches,
    events::{self, WatchEvent, WatchEventType},
    mailbox::Delivery,
    position::Position,
};
use crate::{
    cluster::{ApiError, Filter, ListVersion, Query},
    concurrency::Backoff,
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// After this many failures in a row, with the server up, the subscribers go back to listing, which may still work.
const MOST_FAILURES: u32 = 3;
/// What a watch brings this soon after it has recovered is taken to have happened while it was away.
const CATCHING_UP: Duration = Duration::from_secs(5);
/// A watch that took longer to open, as when it was throttled, was away meanwhile.
const SLOW_TO_OPEN: Duration = Duration::from_millis(500);

struct Subscribers {
    /// By the name that they wait for; sets are under `None`.
    mailboxes: HashMap<Option<String>, Vec<Arc<Mailbox>>>,
    /// Everything up to here has been delivered.
    position: Position,
    /// The version of the last change, or the one that the watch began at.
    last_change: u64,
}

pub struct SharedWatch {
    filter: Filter,
    subscribers: Arc<Mutex<Subscribers>>,
    task: AbortHandle,
}

impl SharedWatch {
    /// `is_late` says that the subscribers have been without a working watch.
    pub fn start(
        watches: &Arc<Watches>,
        query: Query,
        version: u64,
        mailboxes: Vec<Arc<Mailbox>>,
        is_late: bool,
    ) -> Self {
        let mut subscribers =
            Subscribers { mailboxes: HashMap::new(), position: Position::new(version), last_change: version };
        for mailbox in mailboxes {
            subscribers.add(mailbox);
        }
        let (filter, subscribers) = (query.filter.clone(), Arc::new(Mutex::new(subscribers)));
        let task = tokio::spawn(run(watches.clone(), query, subscribers.clone(), is_late)).abort_handle();
        Self { filter, subscribers, task }
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    pub fn position(&self) -> u64 {
        self.subscribers.lock().position.get()
    }

    pub fn is_undone_by(&self, list: &ListVersion) -> bool {
        self.subscribers.lock().position.is_undone_by(list)
    }

    /// Adds a subscriber that has seen everything up to `version`.
    pub fn join(&mut self, mailbox: Arc<Mailbox>, version: u64) {
        let mut subscribers = self.subscribers.lock();
        if subscribers.last_change > version {
            mailbox.lose(WatchLoss::Behind);
        }
        subscribers.add(mailbox);
    }

    /// Says whether any subscriber is left.
    pub fn leave(&mut self, mailbox: &Arc<Mailbox>) -> bool {
        let (mailboxes, key) = (&mut self.subscribers.lock().mailboxes, key_of(mailbox));
        if let Some(peers) = mailboxes.get_mut(&key) {
            peers.retain(|peer| !Arc::ptr_eq(peer, mailbox));
            if peers.is_empty() {
                mailboxes.remove(&key);
            }
        }
        !mailboxes.is_empty()
    }

    pub fn has(&self, mailbox: &Arc<Mailbox>) -> bool {
        let subscribers = self.subscribers.lock();
        subscribers.mailboxes.get(&key_of(mailbox)).into_iter().flatten().any(|peer| Arc::ptr_eq(peer, mailbox))
    }

    pub fn take_mailboxes(&self) -> Vec<Arc<Mailbox>> {
        std::mem::take(&mut self.subscribers.lock().mailboxes).into_values().flatten().collect()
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
    fn add(&mut self, mailbox: Arc<Mailbox>) {
        self.mailboxes.entry(key_of(&mailbox)).or_default().push(mailbox);
    }

    fn deliver(&mut self, query: &Query, event: &WatchEvent, is_late: bool) -> Result<(), ApiError> {
        if event.kind != WatchEventType::Bookmark {
            let keys = [None, Some(event.name.clone())];
            let mut interested = keys.iter().filter_map(|key| self.mailboxes.get(key)).flatten().peekable();
            if interested.peek().is_some() {
                let mut delivery = Delivery::new(query, event, is_late)?;
                interested.for_each(|mailbox| mailbox.put(&mut delivery));
            }
            self.last_change = self.last_change.max(event.version);
        }
        self.position.advance_to(event.version);
        Ok(())
    }
}

/// Keeps the watch open for as long as it can be, and then tells its subscribers, or hands them on.
async fn run(watches: Arc<Watches>, query: Query, subscribers: Arc<Mutex<Subscribers>>, is_late: bool) {
    let error = keep_open(&watches, &query, &subscribers, is_late).await;
    let code = error.as_ref().and_then(ApiError::code);
    let may_split = code == Some(403) && query.filter == Filter::All && watches.api.ensure_started().await.is_ok();
    let loss = if matches!(code, Some(400 | 403 | 405)) { WatchLoss::Unwatchable } else { WatchLoss::Expired };
    watches.edit(&query, |group| {
        let Some(index) = group.watches.iter().position(|it| Arc::ptr_eq(&it.subscribers, &subscribers)) else {
            return;
        };
        let ended = group.watches.swap_remove(index);
        // RBAC can allow a watch of one name, and knows nothing of labels.
        let has_names = subscribers.lock().mailboxes.keys().any(Option::is_some);
        if may_split && has_names {
            watches.split(group, &ended);
        } else {
            ended.take_mailboxes().iter().for_each(|mailbox| mailbox.lose(loss));
        }
    });
}

/// Reconnects from the last version seen, which loses nothing. Returns the error after which it cannot go on.
async fn keep_open(
    watches: &Watches,
    query: &Query,
    subscribers: &Mutex<Subscribers>,
    mut was_away: bool,
) -> Option<ApiError> {
    let (mut backoff, mut failures) = (Backoff::default(), 0);
    loop {
        let (position, asked) = (subscribers.lock().position.get(), Instant::now());
        let lasting = lifetime(watches.open.load(Ordering::Relaxed));
        let (watch, opened) = (events::open(&watches.api, query, position, lasting).await, Instant::now());
        was_away |= opened - asked > SLOW_TO_OPEN;
        let deliver =
            |event: &WatchEvent| subscribers.lock().deliver(query, event, was_away && opened.elapsed() < CATCHING_UP);
        let error = async { events::follow(watch?, deliver).await }.await.err();
        was_away = error.is_some();
        let has_lasted = opened.elapsed() > LONGEST_BACKOFF && !matches!(error, Some(ApiError::TimedOut(_)));
        if has_lasted || subscribers.lock().position.get() > position {
            (backoff, failures) = (Backoff::default(), 0);
        }
        if has_lasted && error.is_none() {
            continue;
        }
        tracing::debug!(watch = %query, error = error.as_ref().map(tracing::field::display), "watch ended early");
        if matches!(error, Some(ApiError::Refused { code: 404 | 410, .. } | ApiError::Malformed(_))) {
            return error;
        }
        // While the server is away lists would fail too, and the watch can resume where it was.
        failures += u32::from(watches.api.is_reachable().await);
        if failures == MOST_FAILURES {
            return error;
        }
        tokio::time::sleep(backoff.next_wait(LONGEST_BACKOFF, error.as_ref().and_then(ApiError::retry_after))).await;
    }
}

/// A dead connection is noticed when its watch should have ended, so watches are as short as about one renewal a
/// second allows.
fn lifetime(open_watches: usize) -> Duration {
    let seconds = open_watches.clamp(15, 300) as u64;
    Duration::from_secs(fastrand::u64(seconds..=seconds * 4 / 3))
}
