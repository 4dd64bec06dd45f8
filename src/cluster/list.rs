//! Consistent lists, a small page at a time.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Api, ApiError, Filter, Query, Resource, api::within, object};
use crate::{
    concurrency::{KeyedSemaphore, Permit},
    evaluate::ObjectKey,
};

const FIRST_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
/// Later pages are sized to about this much JSON, which takes several times as much once decoded.
const PAGE_BYTES: usize = 512 * 1024;
const LONGEST_QUEUE: Duration = Duration::from_secs(30);

/// Bounds the lists in flight for each resource, so that one that hangs holds up no other.
#[derive(Default)]
pub struct ListLimit(KeyedSemaphore<Arc<Resource>, 4>);

impl ListLimit {
    pub async fn acquire(&self, resource: &Arc<Resource>) -> Result<Permit, ApiError> {
        within(LONGEST_QUEUE, async { Ok(self.0.acquire(resource.clone()).await) }).await
    }
}

/// The moment that a whole list shows, from which a watch can go on. Outside this module, one can be had only from a
/// list that `Reader` allowed.
pub struct ListVersion {
    pub(super) query: Query,
    pub(super) resource_version: u64,
    pub(super) began: Instant,
    /// The objects that a label selector selected. Empty for other filters.
    pub(super) selected: HashSet<ObjectKey>,
}

impl ListVersion {
    pub fn query(&self) -> &Query {
        &self.query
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
    limit: Option<Arc<ListLimit>>,
    query: Query,
    cursor: Cursor,
    page_size: usize,
    /// How much more may be read.
    bytes_left: usize,
    began: Instant,
    resource_version: Option<u64>,
    selected: HashSet<ObjectKey>,
}

impl Pages {
    pub(super) fn new(api: Api, limit: Option<Arc<ListLimit>>, query: Query) -> Self {
        Self {
            api,
            limit,
            query,
            cursor: Cursor::At(String::new()),
            page_size: FIRST_PAGE,
            bytes_left: usize::MAX,
            began: Instant::now(),
            resource_version: None,
            selected: HashSet::new(),
        }
    }

    pub(super) fn already_read(self, objects: Vec<Arc<Value>>, resource_version: Option<u64>) -> Self {
        Self { cursor: Cursor::Read(objects), resource_version, ..self }
    }

    /// Makes the list fail with `TooLarge` once it has read this much.
    pub(super) fn at_most(self, bytes: usize) -> Self {
        Self { bytes_left: bytes, ..self }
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
        let _permit = match &self.limit {
            Some(limit) => Some(limit.acquire(&self.query.resource).await?),
            None => None,
        };
        let limit = self.page_size.to_string();
        let parameters = [("limit", limit.as_str()), ("continue", token.as_str())];
        let path = self.query.path(&parameters[..if token.is_empty() { 1 } else { 2 }]);
        let body = self.api.get_at_most(&path, self.bytes_left).await?;
        self.bytes_left -= body.len();
        let page: ListPage = serde_json::from_slice(&body)?;
        let (metadata, items) = (page.metadata.unwrap_or_default(), page.items.unwrap_or_default());
        self.page_size = (items.len() * PAGE_BYTES / body.len()).clamp(FIRST_PAGE / 4, LARGEST_PAGE);
        let objects =
            items.into_iter().filter(|raw| wanted(raw)).map(|raw| object::decode_and_redact(&self.query.resource, raw));
        let mut objects = objects.collect::<Result<Vec<_>, _>>()?;
        // An aggregated API may ignore selectors.
        objects.retain(|object| self.query.selects(object));
        if matches!(self.query.filter, Filter::Labels(_)) {
            self.selected.extend(objects.iter().map(|object| ObjectKey::of(object)));
        }
        self.resource_version = self.resource_version.or(metadata.resource_version.parse().ok());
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

    pub(super) fn resource_version(&self) -> Option<u64> {
        self.resource_version
    }

    /// `None` if the list is unfinished, or no watch can go on from it.
    pub fn into_version(self) -> Option<ListVersion> {
        let resource_version = self.resource_version.filter(|_| self.is_finished() && self.query.resource.watchable)?;
        Some(ListVersion { query: self.query, resource_version, began: self.began, selected: self.selected })
    }
}
