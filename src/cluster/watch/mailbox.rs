//! The queue between a shared watch and one subscriber.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    events::{WatchEvent, WatchEventType},
    position::Position,
};
use crate::{
    cluster::{ApiError, Filter, ListVersion, Query, object},
    concurrency::{ByteAccount, Charge},
    object::{ObjectKey, RawObject},
};

/// A subscriber this far behind is better off listing again.
const BACKLOG: usize = 2000;

pub struct Change {
    pub object: Arc<RawObject>,
    /// It was deleted, or is no longer selected.
    pub is_gone: bool,
    /// It happened while the watch was not working.
    pub is_late: bool,
    pub received: Instant,
    pub version: u64,
    _charge: Arc<Charge>,
}

/// One event on its way to the mailboxes. Its object is shared, so each tenant is charged for it once.
pub struct Delivery {
    object: Arc<RawObject>,
    is_deleted: bool,
    is_late: bool,
    version: u64,
    /// `None` for a tenant that has no room.
    charges: HashMap<String, Option<Arc<Charge>>>,
}

impl Delivery {
    pub fn new(query: &Query, event: &WatchEvent, is_late: bool) -> Result<Self, ApiError> {
        let (object, is_deleted) =
            (object::redact(&query.resource, event.object)?, event.kind == WatchEventType::Deleted);
        Ok(Self { object, is_deleted, is_late, version: event.version, charges: HashMap::new() })
    }

    fn charge(&mut self, account: &Arc<ByteAccount>) -> Option<Arc<Charge>> {
        let new = || {
            let mut charge = account.charge();
            charge.try_resize(self.object.size()).then(|| Arc::new(charge))
        };
        self.charges.entry(account.tenant().to_owned()).or_insert_with(new).clone()
    }
}

/// Why a subscriber has missed changes.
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
    account: Arc<ByteAccount>,
    state: Mutex<MailboxState>,
    wake: Notify,
}

impl Mailbox {
    /// For the changes after `since` to the objects of `list`.
    pub fn new(list: &ListVersion, since: u64, account: Arc<ByteAccount>) -> Arc<Self> {
        let (position, selected) = (Position::new(since), list.selected.clone());
        let state = Mutex::new(MailboxState { changes: VecDeque::new(), position, selected, loss: None });
        Arc::new(Self { query: list.query.clone(), account, state, wake: Notify::new() })
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn position(&self) -> u64 {
        self.state.lock().position.get()
    }

    pub fn selected(&self) -> usize {
        self.state.lock().selected.len()
    }

    pub fn loss(&self) -> Option<WatchLoss> {
        self.state.lock().loss
    }

    pub fn put(&self, delivery: &mut Delivery) {
        let (mut state, object, version) = (self.state.lock(), delivery.object.clone(), delivery.version);
        if state.loss.is_some_and(|loss| loss != WatchLoss::Behind) || !state.position.advance_to(version) {
            return;
        }
        if matches!(self.query.filter, Filter::Names(_)) && !self.query.selects(&object) {
            return;
        }
        let is_gone = delivery.is_deleted || !self.query.selects(&object);
        if matches!(self.query.filter, Filter::Labels(_)) {
            if !is_gone {
                state.selected.insert(object.key.clone());
            // A subscriber that is behind does not know all that is selected.
            } else if !state.selected.remove(&object.key) && state.loss.is_none() {
                return;
            }
        }
        if let Some(charge) = delivery.charge(&self.account).filter(|_| state.changes.len() < BACKLOG) {
            let (is_late, received) = (delivery.is_late, Instant::now());
            state.changes.push_back(Change { object, is_gone, is_late, received, version, _charge: charge });
        } else {
            // A watch cannot wait for one subscriber, and a list can.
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
