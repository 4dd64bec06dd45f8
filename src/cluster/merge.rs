//! Serves many narrow reads of one kind and namespace with one list, as after a restart.
//!
//! Reads gather in a batch while they wait for their turn. The list begins after each of them asked, so it is as
//! consistent as their own would be. Reads for verdicts and for evidence both merge by these rules.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{Api, ApiError, Page, Pages, PartialObject, Query, list_queue::ListQueue};
use crate::concurrency::ByteAccount;

const SMALLEST_MERGE: usize = 5;
/// What a request is taken to cost, in bytes listed.
const BYTES_PER_READ: usize = 64 * 1024;

/// The reads that wait, by what could serve them together.
pub struct Batches<K, R>(Mutex<HashMap<K, Vec<R>>>);

impl<K, R> Default for Batches<K, R> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, R> Batches<K, R> {
    /// Says whether `read` is the first of its batch, in which case the caller must start a task that takes it.
    pub fn join(&self, key: K, read: R) -> bool {
        let mut batches = self.0.lock();
        let batch = batches.entry(key).or_default();
        batch.push(read);
        batch.len() == 1
    }

    pub fn take(&self, key: &K) -> Vec<R> {
        self.0.lock().remove(key).unwrap_or_default()
    }
}

pub fn is_worthwhile(reads: usize) -> bool {
    reads >= SMALLEST_MERGE
}

/// Makes an unfiltered list give up once it has cost as much as the `reads` that it replaces.
pub fn in_place_of(reads: usize, list: Pages) -> Pages {
    list.at_most(reads * BYTES_PER_READ)
}

/// Whether reads should be made one by one after their merged list failed so. The namespace may hold too much, the
/// rights may cover single names only, and an object that cannot be decoded concerns one read.
pub fn should_split(error: &ApiError) -> bool {
    matches!(error, ApiError::TooLarge | ApiError::Refused { code: 403, .. } | ApiError::Malformed(_))
}

/// The objects of one filter, and the resource version of the list.
type MergedResult = Result<(Page, Option<u64>), ApiError>;
type Waiters = HashMap<Query, Vec<oneshot::Sender<MergedResult>>>;

/// Merges the reads by name or by labels that one tenant's verdicts need.
pub(super) struct MergedReads {
    api: Api,
    queue: Arc<ListQueue>,
    batches: Batches<(String, Query), (Query, oneshot::Sender<MergedResult>)>,
}

impl MergedReads {
    pub fn new(api: Api, queue: Arc<ListQueue>) -> Arc<Self> {
        Arc::new(Self { api, queue, batches: Batches::default() })
    }

    /// `None` if the caller should list for itself.
    pub async fn read(self: &Arc<Self>, account: &Arc<ByteAccount>, query: &Query) -> Option<MergedResult> {
        let (sender, result) = oneshot::channel();
        if self.batches.join((account.tenant().to_owned(), query.widened()), (query.clone(), sender)) {
            tokio::spawn(self.clone().serve(account.clone(), query.widened()));
        }
        result.await.ok()
    }

    async fn serve(self: Arc<Self>, account: Arc<ByteAccount>, unfiltered: Query) {
        let permits = self.queue.acquire(&account, &unfiltered.resource, 0).await;
        let mut waiters = Waiters::new();
        for (query, sender) in self.batches.take(&(account.tenant().to_owned(), unfiltered.clone())) {
            waiters.entry(query).or_default().push(sender);
        }
        let pages = |query| Pages::new(self.api.clone(), query).charged_to(account.clone());
        if is_worthwhile(waiters.len()) {
            let listed = match &permits {
                Ok(_) => Box::pin(pick(&waiters, in_place_of(waiters.len(), pages(unfiltered)))).await,
                Err(error) => Err(error.clone()),
            };
            if !listed.as_ref().is_err_and(should_split) {
                return answer(waiters, &listed);
            }
        }
        // Those who want the same object still share one read of it.
        for (query, senders) in
            waiters.into_iter().filter(|(query, senders)| query.name().is_some() && senders.len() > 1)
        {
            let mut pages = pages(query.clone()).queueing_in(self.queue.clone());
            tokio::spawn(async move {
                let read = pages.next().await.map(|page| (page.unwrap_or_default(), pages.resource_version()));
                if read.is_err() || pages.is_finished() {
                    answer([(query, senders)].into(), &read);
                }
            });
        }
    }
}

/// The objects of a list that someone may wait for, and its resource version.
async fn pick(waiters: &Waiters, mut pages: Pages) -> MergedResult {
    let names: Option<HashSet<_>> = waiters.keys().map(Query::name).collect();
    let is_wanted = |raw: &RawValue| {
        let Some(names) = &names else { return true };
        serde_json::from_str::<PartialObject>(raw.get()).map_or(true, |it| names.contains(it.metadata.name.as_str()))
    };
    let mut picked = Page::default();
    while let Some(page) = pages.next_where(is_wanted).await? {
        picked.objects.extend(page.objects);
        picked.charges.extend(page.charges);
    }
    Ok((picked, pages.resource_version()))
}

fn answer(waiters: Waiters, listed: &MergedResult) {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for object in listed.iter().flat_map(|(page, _)| &page.objects) {
        by_name.entry(object.key.name()).or_default().push(object.clone());
    }
    for (query, senders) in waiters {
        let own = listed.as_ref().map_err(Clone::clone).map(|(page, resource_version)| {
            let objects = match query.name() {
                Some(name) => by_name.get(name).cloned().unwrap_or_default(),
                None => page.objects.iter().filter(|object| query.selects(object)).cloned().collect(),
            };
            (Page { objects, charges: page.charges.clone() }, *resource_version)
        });
        for sender in senders {
            let _ = sender.send(own.clone());
        }
    }
}
