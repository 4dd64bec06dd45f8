//! The queue between a shared watch and one subscriber.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use super::{
    events::{WatchEvent, WatchEventType},
    position::Position,
};
use crate::{
    cluster::{Filter, ListVersion, Query},
    evaluate::ObjectKey,
};

/// A subscriber this far behind is better off listing again.
const BACKLOG: usize = 2000;

pub struct Change {
    pub object: Arc<Value>,
    /// It was deleted, or is no longer selected.
    pub is_gone: bool,
    /// It happened while the watch was not working.
    pub is_late: bool,
    version: u64,
}

/// Why a subscriber does not have every change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchLoss {
    /// It joined a watch that was already past its list. One more list closes the gap.
    Behind,
    /// The watch has ended: list and subscribe again.
    Expired,
    /// The server will not allow this watch: poll.
    Unwatchable,
}

struct MailboxState {
    changes: VecDeque<Change>,
    position: Position,
    /// Under a label selector, the objects that it selects. A change to any other is of no interest.
    selected: HashSet<ObjectKey>,
    loss: Option<WatchLoss>,
}

pub struct Mailbox {
    query: Query,
    state: Mutex<MailboxState>,
    wake: Notify,
}

impl Mailbox {
    pub fn new(list: &ListVersion) -> Arc<Self> {
        let (position, selected) = (Position::new(list.resource_version), list.selected.clone());
        let state = Mutex::new(MailboxState { changes: VecDeque::new(), position, selected, loss: None });
        Arc::new(Self { query: list.query.clone(), state, wake: Notify::new() })
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn position(&self) -> u64 {
        self.state.lock().position.get()
    }

    pub fn loss(&self) -> Option<WatchLoss> {
        self.state.lock().loss
    }

    pub fn put(&self, event: &WatchEvent, object: &Arc<Value>, is_late: bool) {
        let mut state = self.state.lock();
        if state.loss.is_some_and(|loss| loss != WatchLoss::Behind) || !state.position.advance_to(event.version) {
            return;
        }
        let is_gone = event.kind == WatchEventType::Deleted || !self.query.selects(object);
        if matches!(self.query.filter, Filter::Labels(_)) {
            if !is_gone {
                state.selected.insert(ObjectKey::of(object));
            // A subscriber that is behind does not know all that is selected.
            } else if !state.selected.remove(&ObjectKey::of(object)) && state.loss.is_none() {
                return;
            }
        }
        if state.changes.len() < BACKLOG {
            state.changes.push_back(Change { object: object.clone(), is_gone, is_late, version: event.version });
        } else {
            state.loss = Some(WatchLoss::Expired);
        }
        self.wake.notify_one();
    }

    pub fn lose(&self, loss: WatchLoss) {
        self.state.lock().loss = Some(loss);
        self.wake.notify_one();
    }

    /// Returns while there is a change to take, or a loss. Cancel-safe.
    pub async fn changed(&self) {
        let is_quiet = || {
            let state = self.state.lock();
            state.changes.is_empty() && state.loss.is_none()
        };
        while is_quiet() {
            self.wake.notified().await;
        }
    }

    pub fn take_all(&self) -> Vec<Change> {
        std::mem::take(&mut self.state.lock().changes).into()
    }

    /// Moves on to a newer list, and gives the changes that led up to it.
    pub fn take_up_to(&self, list: &ListVersion) -> Vec<Change> {
        let mut state = self.state.lock();
        if state.position.is_undone_by(list) {
            state.loss = Some(WatchLoss::Expired);
            state.changes.clear();
        }
        state.loss.take_if(|loss| *loss == WatchLoss::Behind);
        state.position.advance_to(list.resource_version);
        state.selected.extend(list.selected.iter().cloned());
        let older = state.changes.partition_point(|change| change.version <= list.resource_version);
        state.changes.drain(..older).collect()
    }
}
