//! Watches that gates share.
//!
//! Each watch is a connection. A kind has up to two in a namespace, each filtered by a name or by labels. A third
//! filter replaces them with one unfiltered watch. If the server refuses that one, as it does under a Role with
//! `resourceNames`, each filter gets its own watch after all.
//!
//! `Watches` decides which `SharedWatch` serves a new `Subscription`. The watch's task decodes `events`, and puts each
//! change in the `Mailbox` of every subscription that selects it. Both keep a `Position`, so that a watch can be
//! replaced without losing or repeating a change. `replay` fills a mailbox from a short watch of its own.

pub(super) mod events;
mod mailbox;
mod position;
mod replay;
mod shared;
mod subscription;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use mailbox::Mailbox;
pub use mailbox::{Change, WatchLoss};
use parking_lot::Mutex;
use prometheus::IntGauge;
pub(super) use replay::changes_between;
use shared::SharedWatch;
pub use subscription::Subscription;

use super::{Api, Filter, ListVersion, Query};
use crate::concurrency::ByteAccount;

const FILTERED_WATCHES: usize = 2;

#[derive(Clone)]
pub struct WatchGauges {
    pub open: IntGauge,
    pub subscriptions: IntGauge,
}

/// The watches of one kind in one namespace.
#[derive(Default)]
struct WatchGroup {
    watches: Vec<SharedWatch>,
    /// The server refused the unfiltered watch.
    must_filter: bool,
}

pub struct Watches {
    api: Api,
    /// By their unfiltered query.
    groups: Mutex<HashMap<Query, WatchGroup>>,
    open: AtomicUsize,
    gauges: Option<WatchGauges>,
}

impl Watches {
    pub fn new(api: Api, gauges: Option<WatchGauges>) -> Arc<Self> {
        Arc::new(Self { api, groups: Mutex::default(), open: AtomicUsize::new(0), gauges })
    }

    pub(super) fn subscribe(
        self: &Arc<Self>,
        list: &ListVersion,
        account: Arc<ByteAccount>,
        is_for_target: bool,
    ) -> Subscription {
        let (query, version) = (&list.query, list.resource_version);
        let mailbox = Mailbox::new(list, version, account);
        self.expire_undone(list);
        self.edit(query, |WatchGroup { watches, must_filter }| {
            let covers = |watch: &&mut SharedWatch| {
                watch.filter() == &query.filter || (watch.filter() == &Filter::All && !*must_filter)
            };
            if let Some(watch) = watches.iter_mut().find(covers) {
                return watch.join(mailbox.clone(), version);
            }
            let is_narrow = !matches!(query.filter, Filter::All | Filter::Names(_));
            let watch = if *must_filter || (watches.len() < FILTERED_WATCHES && is_narrow) {
                SharedWatch::start(self, query.clone(), version, vec![mailbox.clone()], false)
            } else {
                // Starting from the oldest position loses nothing, and mailboxes drop what they already have.
                let oldest = watches.iter().map(SharedWatch::position).fold(version, u64::min);
                let mailboxes = watches.drain(..).flat_map(|watch| watch.take_mailboxes()).chain([mailbox.clone()]);
                SharedWatch::start(self, query.widened(), oldest, mailboxes.collect(), false)
            };
            watches.push(watch);
        });
        self.count_targets(is_for_target.into());
        Subscription::new(self.clone(), mailbox, is_for_target)
    }

    fn unsubscribe(&self, mailbox: &Arc<Mailbox>, is_for_target: bool) {
        self.edit(mailbox.query(), |group| group.watches.retain_mut(|watch| watch.leave(mailbox)));
        self.count_targets(-i64::from(is_for_target));
    }

    /// Ends the watches that wait for a history which an etcd restore has undone. They would stay silent.
    fn expire_undone(&self, list: &ListVersion) {
        self.edit(&list.query, |group| {
            for watch in group.watches.extract_if(.., |watch| watch.is_undone_by(list)) {
                watch.take_mailboxes().iter().for_each(|mailbox| mailbox.lose(WatchLoss::Expired));
            }
        });
    }

    /// Gives the subscribers of a refused, unfiltered watch one watch for each of their filters, from where it was.
    fn split(self: &Arc<Self>, group: &mut WatchGroup, refused: &SharedWatch) {
        let mut by_query: HashMap<Query, Vec<Arc<Mailbox>>> = HashMap::new();
        for mailbox in refused.take_mailboxes() {
            by_query.entry(mailbox.query().clone()).or_default().push(mailbox);
        }
        let start = |(query, mailboxes)| SharedWatch::start(self, query, refused.position(), mailboxes, true);
        group.watches.extend(by_query.into_iter().map(start));
        group.must_filter = true;
    }

    fn count_targets(&self, change: i64) {
        if let Some(gauges) = &self.gauges {
            gauges.subscriptions.add(change);
        }
    }

    /// The version up to which the shared watch has delivered everything to this mailbox.
    fn position_of(&self, mailbox: &Arc<Mailbox>) -> Option<u64> {
        let find = |group: &mut WatchGroup| group.watches.iter().find(|it| it.has(mailbox)).map(SharedWatch::position);
        self.edit(mailbox.query(), find)
    }

    /// Edits the group of `query` under the lock, and keeps the count of open watches.
    fn edit<T>(&self, query: &Query, edit: impl FnOnce(&mut WatchGroup) -> T) -> T {
        let (mut groups, key) = (self.groups.lock(), query.widened());
        let mut group = groups.remove(&key).unwrap_or_default();
        let others = self.open.load(Ordering::Relaxed) - group.watches.len();
        let result = edit(&mut group);
        let open = others + group.watches.len();
        self.open.store(open, Ordering::Relaxed);
        if let Some(gauges) = &self.gauges {
            gauges.open.set(open.try_into().unwrap_or(i64::MAX));
        }
        if !group.watches.is_empty() {
            groups.insert(key, group);
        }
        result
    }
}
