//! Serves many simultaneous reads by name, as after a restart, with one list of their namespace.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Api, ApiError, Pages, Query, list::Lanes, object::PartialObject};

const SMALLEST_BATCH: usize = 8;
/// Listing more than this many objects for each read saved costs more than it saves.
const OBJECTS_PER_READ: usize = 25;

type Outcome = Result<(Vec<Arc<Value>>, Option<u64>), ApiError>;
/// The name that is wanted, and where to answer.
type Waiter = (String, oneshot::Sender<Outcome>);

#[derive(Default)]
pub struct Batches {
    waiting: Mutex<HashMap<Query, Vec<Waiter>>>,
}

impl Batches {
    /// The objects called `name` and the list's version, or `None` if the caller should list for itself.
    /// The list always begins after this call, so it is as consistent as the caller's own.
    pub async fn join(self: &Arc<Self>, api: &Api, lanes: &Arc<Lanes>, query: &Query, name: &str) -> Option<Outcome> {
        let (sender, outcome) = oneshot::channel();
        let place = query.widened();
        {
            let mut waiting = self.waiting.lock();
            let batch = waiting.entry(place.clone()).or_default();
            batch.push((name.to_owned(), sender));
            if batch.len() == 1 {
                tokio::spawn(self.clone().serve(api.clone(), lanes.clone(), place));
            }
        }
        outcome.await.ok()
    }

    async fn serve(self: Arc<Self>, api: Api, lanes: Arc<Lanes>, place: Query) {
        // The batch grows for as long as the lane is busy.
        let lane = lanes.enter(&place.resource).await;
        let batch = self.waiting.lock().remove(&place).unwrap_or_default();
        if batch.len() < SMALLEST_BATCH {
            return;
        }
        let mut found: HashMap<_, _> = batch.iter().map(|(name, _)| (name.clone(), Vec::new())).collect();
        let listed = match lane {
            Ok(_place) => {
                Box::pin(fill(Pages::new(api, None, place), &mut found, batch.len() * OBJECTS_PER_READ)).await
            }
            Err(error) => Err(error),
        };
        let version = match listed {
            Ok(Some(pages)) => Ok(pages.version()),
            // The caller's rights may cover single names only, and an object that cannot be decoded is one caller's.
            Ok(None) | Err(ApiError::Refused { code: 403, .. } | ApiError::Malformed(_)) => return,
            Err(error) => Err(error),
        };
        for (name, sender) in batch {
            let _ =
                sender.send(version.clone().map(|version| (found.get(&name).cloned().unwrap_or_default(), version)));
        }
    }
}

/// Gives the finished list, or `None` if it is longer than `most`.
async fn fill(
    mut pages: Pages,
    found: &mut HashMap<String, Vec<Arc<Value>>>,
    most: usize,
) -> Result<Option<Pages>, ApiError> {
    let mut listed = 0;
    while !pages.is_finished() {
        if listed >= most {
            return Ok(None);
        }
        let page = pages.next_where(|raw| {
            listed += 1;
            serde_json::from_str::<PartialObject>(raw.get())
                .map_or(true, |head| found.contains_key(&head.metadata.name))
        });
        for object in page.await?.unwrap_or_default() {
            if let Some(objects) = object["metadata"]["name"].as_str().and_then(|name| found.get_mut(name)) {
                objects.push(object);
            }
        }
    }
    Ok(Some(pages))
}
