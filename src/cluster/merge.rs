//! Serves many narrow reads of one kind and namespace with one list, as after a restart.
//!
//! Reads gather in a batch while they wait for their turn. The list begins after each of them asked, so it is as
//! consistent as their own would be. Reads for verdicts and for evidence both merge by these rules.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Api, ApiError, Pages, PartialObject, Query, list::ListLimit};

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

/// The objects of one name, and the resource version of the list.
type NamedResult = Result<(Vec<Arc<Value>>, Option<u64>), ApiError>;

/// Merges the reads by name that verdicts need.
#[derive(Default)]
pub(super) struct NamedReads(Batches<Query, (String, oneshot::Sender<NamedResult>)>);

impl NamedReads {
    /// `None` if the caller should list for itself.
    pub async fn read(
        self: &Arc<Self>,
        api: &Api,
        limit: &Arc<ListLimit>,
        query: &Query,
        name: &str,
    ) -> Option<NamedResult> {
        let (sender, result) = oneshot::channel();
        if self.0.join(query.widened(), (name.to_owned(), sender)) {
            tokio::spawn(self.clone().serve(api.clone(), limit.clone(), query.widened()));
        }
        result.await.ok()
    }

    async fn serve(self: Arc<Self>, api: Api, limit: Arc<ListLimit>, unfiltered: Query) {
        let permit = limit.acquire(&unfiltered.resource).await;
        let batch = self.0.take(&unfiltered);
        if !is_worthwhile(batch.len()) {
            return;
        }
        let mut found: HashMap<_, _> = batch.iter().map(|(name, _)| (name.clone(), Vec::new())).collect();
        let listed = match permit {
            Ok(_permit) => {
                Box::pin(fill(&mut found, in_place_of(batch.len(), Pages::new(api, None, unfiltered)))).await
            }
            Err(error) => Err(error),
        };
        if listed.as_ref().is_err_and(should_split) {
            return;
        }
        for (name, sender) in batch {
            let objects = found.get(&name).cloned().unwrap_or_default();
            let _ = sender.send(listed.clone().map(|resource_version| (objects, resource_version)));
        }
    }
}

/// Files the list's objects under the names in `found`, and gives its resource version.
async fn fill(found: &mut HashMap<String, Vec<Arc<Value>>>, mut pages: Pages) -> Result<Option<u64>, ApiError> {
    while !pages.is_finished() {
        let page = pages.next_where(|raw| {
            serde_json::from_str::<PartialObject>(raw.get()).map_or(true, |it| found.contains_key(&it.metadata.name))
        });
        for object in page.await?.unwrap_or_default() {
            if let Some(objects) = object["metadata"]["name"].as_str().and_then(|name| found.get_mut(name)) {
                objects.push(object);
            }
        }
    }
    Ok(pages.resource_version())
}
