//! Consistent lists, a small page at a time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Api, ApiError, Query, Resource, api::within, object};

const FIRST_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
/// Later pages are sized to about this much JSON, which takes several times as much once decoded.
const PAGE_BYTES: usize = 512 * 1024;
const LANE_WIDTH: usize = 4;
const LONGEST_QUEUE: Duration = Duration::from_secs(30);

/// Bounds the lists in flight for each resource, so that one that hangs holds up no other.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Arc<Resource>, Arc<Semaphore>>>);

impl Lanes {
    pub async fn enter(&self, resource: &Arc<Resource>) -> Result<OwnedSemaphorePermit, ApiError> {
        let lane =
            self.0.lock().entry(resource.clone()).or_insert_with(|| Arc::new(Semaphore::new(LANE_WIDTH))).clone();
        within(LONGEST_QUEUE, async { lane.acquire_owned().await.map_err(|_| ApiError::TimedOut(LONGEST_QUEUE)) }).await
    }
}

#[derive(Deserialize)]
struct ListPage<'a> {
    metadata: Option<PageMetadata>,
    // Required, though it may be null: an answer that is not a list must not read as an empty one.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct PageMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next: String,
}

enum Cursor {
    At(String),
    /// Already read on behalf of several callers.
    Read(Vec<Arc<Value>>),
    End,
}

/// One list. All its pages show the same moment.
pub struct Pages {
    api: Api,
    lanes: Option<Arc<Lanes>>,
    query: Query,
    cursor: Cursor,
    page_size: usize,
    version: Option<u64>,
}

impl Pages {
    pub(super) fn new(api: Api, lanes: Option<Arc<Lanes>>, query: Query) -> Self {
        Self { api, lanes, query, cursor: Cursor::At(String::new()), page_size: FIRST_PAGE, version: None }
    }

    pub(super) fn already_read(mut self, objects: Vec<Arc<Value>>, version: Option<u64>) -> Self {
        (self.cursor, self.version) = (Cursor::Read(objects), version);
        self
    }

    /// The next objects, perhaps none, or `None` after the last page.
    pub async fn next(&mut self) -> Result<Option<Vec<Arc<Value>>>, ApiError> {
        self.next_where(|_| true).await
    }

    /// Like `next`, decoding only the objects whose JSON is `wanted`.
    pub async fn next_where(
        &mut self,
        mut wanted: impl FnMut(&RawValue) -> bool,
    ) -> Result<Option<Vec<Arc<Value>>>, ApiError> {
        let token = match &mut self.cursor {
            Cursor::End => return Ok(None),
            Cursor::At(token) => token.clone(),
            Cursor::Read(objects) => {
                let objects = std::mem::take(objects);
                self.cursor = Cursor::End;
                return Ok(Some(objects));
            }
        };
        let _place = match &self.lanes {
            Some(lanes) => Some(lanes.enter(&self.query.resource).await?),
            None => None,
        };
        let limit = self.page_size.to_string();
        let parameters = [("limit", limit.as_str()), ("continue", token.as_str())];
        let body = self.api.get(&self.query.path(&parameters[..if token.is_empty() { 1 } else { 2 }])).await?;
        let page: ListPage = serde_json::from_slice(&body)?;
        let (metadata, items) = (page.metadata.unwrap_or_default(), page.items.unwrap_or_default());
        self.page_size = (items.len() * PAGE_BYTES / body.len()).clamp(FIRST_PAGE / 4, LARGEST_PAGE);
        let objects =
            items.into_iter().filter(|raw| wanted(raw)).map(|raw| object::decode_and_redact(&self.query.resource, raw));
        let mut objects = objects.collect::<Result<Vec<_>, _>>()?;
        // An aggregated API may ignore selectors.
        objects.retain(|object| self.query.selects(object));
        self.version = self.version.or(metadata.resource_version.parse().ok());
        self.cursor = if metadata.next.is_empty() { Cursor::End } else { Cursor::At(metadata.next) };
        Ok(Some(objects))
    }

    /// Every remaining object. Only for lists that are known to be small.
    pub async fn collect(mut self) -> Result<Vec<Arc<Value>>, ApiError> {
        let mut objects = Vec::new();
        while let Some(page) = self.next().await? {
            objects.extend(page);
        }
        Ok(objects)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.cursor, Cursor::End)
    }

    /// The resource version that the list shows, if a watch can start from it.
    pub fn version(&self) -> Option<u64> {
        self.version
    }
}
