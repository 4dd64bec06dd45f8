//! Serves many reads of one kind and namespace with one list, as after a restart.
//!
//! A tenant's reads gather in a batch while they wait for a turn in the `ListQueue`. Their list begins after each of
//! them asked, so it is as consistent as their own would be. Equal reads always share a list. `shape` decides which
//! others can, and `exclusions` keeps a list by names from fetching other objects. A `Waiter` then takes its objects
//! from the list: `verdict` is the one for verdicts, and `evidence` has another.

mod exclusions;
mod shape;
mod verdict;

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use parking_lot::Mutex;

pub(super) use self::verdict::VerdictWaiter;
use self::{exclusions::Exclusions, shape::Shape};
use super::{ApiError, Filter, Pages, Query, ReadError, Reader, list_queue::ListQueue};
use crate::concurrency::{KeyedSemaphore, RateLimiter};

/// What a request is taken to cost. A merged list is given up once it has cost as much as the reads that it replaces.
const BYTES_PER_READ: usize = 64 * 1024;

/// Where the result of one read goes.
pub trait Waiter: Sized + Send + Sync + 'static {
    /// Gives each read its own objects from `list`. If that fails, the reads that are left are tried again or failed.
    fn answer(reads: &mut Vec<(Query, Self)>, list: Pages) -> impl Future<Output = Result<(), ApiError>> + Send;

    fn fail(self, error: ApiError);
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct BatchKey {
    tenant: String,
    unfiltered: Query,
    shape: Shape,
}

pub struct Merger<W> {
    queue: Arc<ListQueue>,
    batches: Mutex<HashMap<BatchKey, Vec<(Query, W)>>>,
    /// An unfiltered list can take many turns, so later reads gather until one of two has ended.
    unfiltered_lists: KeyedSemaphore<BatchKey, 2>,
    exclusions: Exclusions,
}

impl<W: Waiter> Merger<W> {
    /// Every request that it makes counts against `rate`.
    pub fn new(rate: Option<Arc<RateLimiter>>) -> Arc<Self> {
        Arc::new(Self {
            queue: ListQueue::new(rate),
            batches: Mutex::default(),
            unfiltered_lists: KeyedSemaphore::default(),
            exclusions: Exclusions::default(),
        })
    }

    /// Checks the gate's access, and adds its read to a batch.
    pub async fn submit(self: &Arc<Self>, reader: &Reader, query: &Query, waiter: W) -> Result<(), ReadError> {
        reader.authorize(query).await?;
        let key = BatchKey { tenant: reader.tenant().into(), unfiltered: query.widened(), shape: Shape::of(query) };
        let mut batches = self.batches.lock();
        let batch = batches.entry(key.clone()).or_default();
        if batch.is_empty() {
            tokio::spawn(self.clone().serve(reader.clone(), key));
        }
        batch.push((query.clone(), waiter));
        Ok(())
    }

    /// A list of `query` alone. The caller must have checked the gate's access.
    pub(super) async fn unmerged(&self, reader: &Reader, query: &Query) -> Result<Pages, ApiError> {
        let list = self.pages(reader, query.clone());
        if !query.resource.is_often_large() {
            return Ok(list);
        }
        Ok(list.excluding(Box::pin(self.exclusions.selector(reader, &self.queue, query)).await?))
    }

    pub(super) fn pages(&self, reader: &Reader, query: Query) -> Pages {
        Pages::new(reader.api().clone(), query).queued(reader.page_account().clone(), self.queue.clone())
    }

    /// `reader` is that of any gate in the batch. Only its tenant matters.
    async fn serve(self: Arc<Self>, reader: Reader, key: BatchKey) {
        let _permit = match key.shape {
            Shape::Unfiltered => Some(self.unfiltered_lists.acquire(key.clone()).await),
            _ => None,
        };
        // The batch grows for as long as its first request would have to wait.
        self.queue.wait_for_rate(&key.tenant).await;
        let turn = self.queue.wait_for_turn(reader.page_account(), &key.unfiltered.resource, 0).await.map(drop);
        let mut reads = self.batches.lock().remove(&key).unwrap_or_default();
        if let Err(error) = turn {
            return fail_all(reads, &error);
        }
        let merged = key.shape.merge(reads.iter().map(|(query, _)| &query.filter));
        let mut is_rate_paid = true;
        if let Some((filter, replaced)) = merged {
            is_rate_paid = false;
            match self.answer_merged(&reader, Query { filter, ..key.unfiltered }, replaced, &mut reads).await {
                Ok(()) => return,
                Err(error) if should_split(&error) => {}
                Err(error) => return fail_all(reads, &error),
            }
        }
        let mut by_query: HashMap<_, Vec<_>> = HashMap::new();
        for (query, waiter) in reads {
            by_query.entry(query.clone()).or_default().push((query, waiter));
        }
        let lists = by_query
            .into_iter()
            .map(|(query, reads)| self.answer_equal(&reader, query, reads, std::mem::take(&mut is_rate_paid)));
        join_all(lists).await;
    }

    async fn answer_merged(
        &self,
        reader: &Reader,
        query: Query,
        replaced: usize,
        reads: &mut Vec<(Query, W)>,
    ) -> Result<(), ApiError> {
        let excluded = self.exclusions.selector(reader, &self.queue, &query).await?;
        // With nothing ruled out the server sends the whole namespace, which is worth a try only for small kinds.
        if excluded.is_none() && matches!(query.filter, Filter::Names(_)) && query.resource.is_often_large() {
            return Err(ApiError::TooLarge);
        }
        let list = self.pages(reader, query).excluding(excluded).merged(replaced * BYTES_PER_READ);
        W::answer(reads, list.rate_paid(true)).await
    }

    async fn answer_equal(&self, reader: &Reader, query: Query, mut reads: Vec<(Query, W)>, is_rate_paid: bool) {
        let answer =
            async { W::answer(&mut reads, self.unmerged(reader, &query).await?.rate_paid(is_rate_paid)).await };
        if let Err(error) = answer.await {
            fail_all(reads, &error);
        }
    }
}

fn fail_all<W: Waiter>(reads: Vec<(Query, W)>, error: &ApiError) {
    for (_, waiter) in reads {
        waiter.fail(error.clone());
    }
}

/// Whether separate reads may succeed where a wider one failed so. The objects may be too large, a Role may cover
/// single names only, the server or a proxy may reject the request's form or length, and an object that cannot be
/// decoded concerns only one read.
fn should_split(error: &ApiError) -> bool {
    matches!(error, ApiError::TooLarge | ApiError::Malformed(_))
        || matches!(error.code(), Some(400 | 403 | 406 | 414 | 431))
}
