//! One target's share of a watch: every change after its last list, in order, or word that some were lost.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::{
    Watches,
    events::{self, WatchEvent, WatchEventType},
};
use crate::cluster::{ApiError, Query, object};

/// A gate this far behind is better off listing again.
const BACKLOG: usize = 2000;
/// The shortest watch that the server offers.
const REPLAY: Duration = Duration::from_secs(1);

pub struct Change {
    pub object: Arc<Value>,
    /// It was deleted, or is not selected.
    pub gone: bool,
    /// It happened while the watch was not working.
    pub is_late: bool,
    version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchLoss {
    /// Changes were missed: list and subscribe again.
    Expired,
    /// The server will not allow this watch: poll.
    Unwatchable,
}

struct Contents {
    changes: VecDeque<Change>,
    position: u64,
    loss: Option<WatchLoss>,
}

pub struct Mailbox {
    query: Query,
    contents: Mutex<Contents>,
    bell: Arc<Notify>,
}

impl Mailbox {
    pub fn new(query: Query, position: u64, bell: Arc<Notify>) -> Arc<Self> {
        Arc::new(Self {
            query,
            contents: Mutex::new(Contents { changes: VecDeque::new(), position, loss: None }),
            bell,
        })
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn put(&self, event: &WatchEvent, object: &Arc<Value>, is_late: bool) {
        let mut contents = self.contents.lock();
        if event.version <= contents.position || contents.loss.is_some() {
            return;
        }
        contents.position = event.version;
        if contents.changes.len() < BACKLOG {
            let gone = event.kind == WatchEventType::Deleted || !self.query.selects(object);
            contents.changes.push_back(Change { object: object.clone(), gone, is_late, version: event.version });
        } else {
            contents.loss = Some(WatchLoss::Expired);
        }
        self.bell.notify_one();
    }

    pub fn lose(&self, loss: WatchLoss) {
        self.contents.lock().loss = Some(loss);
        self.bell.notify_one();
    }
}

/// The watch closes when its last subscription is dropped.
pub struct Subscription {
    watches: Arc<Watches>,
    mailbox: Arc<Mailbox>,
    behind: bool,
}

impl Subscription {
    pub(super) fn new(watches: Arc<Watches>, mailbox: Arc<Mailbox>, behind: bool) -> Self {
        Self { watches, mailbox, behind }
    }

    pub fn query(&self) -> &Query {
        self.mailbox.query()
    }

    /// It joined a watch that was already past its list, and needs one more list to close the gap.
    pub fn is_behind(&self) -> bool {
        self.behind
    }

    pub fn loss(&self) -> Option<WatchLoss> {
        self.mailbox.contents.lock().loss
    }

    pub fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.mailbox.contents.lock().changes).into()
    }

    /// Moves on to a newer list, and gives the changes that led up to it.
    pub fn advance_to(&mut self, version: u64) -> Vec<Change> {
        self.behind = false;
        let mut contents = self.mailbox.contents.lock();
        contents.position = contents.position.max(version);
        let older = contents.changes.partition_point(|change| change.version <= version);
        contents.changes.drain(..older).collect()
    }

    /// Proves that no change until now was missed. A watch that has silently died looks like a quiet one, and a list
    /// cannot show what came and went, so this replays the recent past over a new connection.
    pub async fn catch_up(&self) -> Result<(), ApiError> {
        let shared = self.watches.position_of(&self.mailbox).unwrap_or_default();
        let (position, opened) = (shared.max(self.mailbox.contents.lock().position), Instant::now());
        let deliver = |event: &WatchEvent| {
            if event.kind != WatchEventType::Bookmark && self.query().name().is_none_or(|name| name == event.name) {
                self.mailbox.put(event, &object::decode_and_redact(&self.query().resource, event.object)?, true);
            }
            Ok(())
        };
        events::watch(&self.watches.api, self.query(), position, REPLAY, deliver).await?;
        if opened.elapsed() < REPLAY / 2 {
            return Err(ApiError::Unreachable("the watch was closed early".into()));
        }
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watches.unsubscribe(&self.mailbox);
    }
}
