//! Watches shared between gates. Each is a connection, so a kind has at most two in a namespace.

mod events;
mod stream;
mod subscription;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use prometheus::IntGauge;
use stream::SharedWatch;
use subscription::Mailbox;
pub use subscription::{Change, Subscription, WatchLoss};
use tokio::sync::Notify;

use super::{Api, Filter, Query};

/// Beyond this many selections, one watch of the whole namespace replaces them.
const NARROW_WATCHES: usize = 2;

#[derive(Clone)]
pub struct WatchGauges {
    pub open: IntGauge,
    pub subscriptions: IntGauge,
}

pub struct Watches {
    api: Api,
    /// Keyed by the widened query.
    places: Mutex<HashMap<Query, Vec<SharedWatch>>>,
    open: AtomicUsize,
    gauges: Option<WatchGauges>,
}

impl Watches {
    pub fn new(api: Api, gauges: Option<WatchGauges>) -> Arc<Self> {
        Arc::new(Self { api, places: Mutex::default(), open: AtomicUsize::new(0), gauges })
    }

    pub fn subscribe(self: &Arc<Self>, query: &Query, version: u64, bell: &Arc<Notify>) -> Subscription {
        let mailbox = Mailbox::new(query.clone(), version, bell.clone());
        let behind = self.edit(query, |streams| {
            if let Some(stream) = streams.iter_mut().find(|stream| stream.covers(query)) {
                stream.add(mailbox.clone());
                return stream.has_moved_past(version);
            }
            let mut stream = if streams.len() < NARROW_WATCHES && query.filter != Filter::All {
                SharedWatch::start(self, query.clone(), version)
            } else {
                // Starting from the oldest position loses nothing, and mailboxes drop what they already have.
                let oldest = streams.iter().map(SharedWatch::position).fold(version, u64::min);
                let mut wide = SharedWatch::start(self, query.widened(), oldest);
                streams.drain(..).for_each(|narrow| wide.absorb(&narrow));
                wide
            };
            stream.add(mailbox.clone());
            streams.push(stream);
            false
        });
        self.count_subscriptions(1);
        Subscription::new(self.clone(), mailbox, behind)
    }

    fn unsubscribe(&self, mailbox: &Arc<Mailbox>) {
        self.edit(mailbox.query(), |streams| streams.retain_mut(|stream| stream.remove(mailbox)));
        self.count_subscriptions(-1);
    }

    fn count_subscriptions(&self, change: i64) {
        if let Some(gauges) = &self.gauges {
            gauges.subscriptions.add(change);
        }
    }

    /// The version up to which the shared watch has delivered everything to this mailbox.
    fn position_of(&self, mailbox: &Arc<Mailbox>) -> Option<u64> {
        self.edit(mailbox.query(), |streams| {
            streams.iter().find(|stream| stream.holds(mailbox)).map(SharedWatch::position)
        })
    }

    fn edit<T>(&self, query: &Query, edit: impl FnOnce(&mut Vec<SharedWatch>) -> T) -> T {
        let (mut places, place) = (self.places.lock(), query.widened());
        let mut streams = places.remove(&place).unwrap_or_default();
        let others = self.open.load(Ordering::Relaxed) - streams.len();
        let result = edit(&mut streams);
        self.open.store(others + streams.len(), Ordering::Relaxed);
        if let Some(gauges) = &self.gauges {
            gauges.open.set((others + streams.len()).try_into().unwrap_or(i64::MAX));
        }
        if !streams.is_empty() {
            places.insert(place, streams);
        }
        result
    }
}
