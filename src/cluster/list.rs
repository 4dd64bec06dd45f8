//! Consistent lists, a small page at a time.

use std::{collections::HashSet, sync::Arc, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Api, ApiError, Filter, PartialObject, Query, list_queue::ListQueue, object};
use crate::{
    concurrency::{ByteAccount, Charge, FairPermit, GUARANTEED_BYTES},
    object::{ObjectKey, RawObject},
};

const FIRST_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
/// Later pages are sized to about this much JSON.
const PAGE_BYTES: usize = 512 * 1024;
/// A page that grows past this is given up, and asked for again with fewer objects.
const LARGEST_PAGE_BYTES: usize = 4 * 1024 * 1024;
/// For a page that cannot be made smaller.
const LARGEST_ANSWER_BYTES: usize = 16 * 1024 * 1024;

/// Objects that count against their tenant's budget for as long as this, or a clone of it, is held.
#[derive(Clone, Default)]
pub struct Page {
    pub objects: Vec<Arc<RawObject>>,
    pub(super) charges: Vec<Arc<Charge>>,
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

    pub fn resource_version(&self) -> u64 {
        self.resource_version
    }

    /// How many names it keeps for a watch by labels.
    pub fn selected(&self) -> usize {
        self.selected.len()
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
pub(super) struct PageMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    pub next: String,
}

enum Cursor {
    At(String),
    /// Already read on behalf of several callers.
    Read(Page),
    End,
}

/// One list. All its pages show the same moment.
pub struct Pages {
    api: Api,
    /// Who is charged for the pages, and where they queue.
    tenant: Option<(Arc<ByteAccount>, Arc<ListQueue>)>,
    /// The next request has been counted against the queue's rate already.
    is_rate_paid: bool,
    query: Query,
    /// A field selector that only saves bytes: it rules out objects that `query` does not select.
    excluded: Option<String>,
    cursor: Cursor,
    page_size: usize,
    /// How much more a merged list may read.
    bytes_left: Option<usize>,
    began: Instant,
    resource_version: Option<u64>,
    /// `None` once no watch is to go on from this list.
    selected: Option<HashSet<ObjectKey>>,
}

impl Pages {
    /// A list of the process's own, which no tenant is charged for.
    pub(super) fn new(api: Api, query: Query) -> Self {
        // Large enough for the named objects and a few others to come in one page.
        let named = if let Filter::Names(names) = &query.filter { names.len() + FIRST_PAGE } else { 0 };
        Self {
            api,
            tenant: None,
            is_rate_paid: false,
            query,
            excluded: None,
            cursor: Cursor::At(String::new()),
            page_size: named.clamp(FIRST_PAGE, LARGEST_PAGE),
            bytes_left: None,
            began: Instant::now(),
            resource_version: None,
            selected: Some(HashSet::new()),
        }
    }

    pub(super) fn queued(self, account: Arc<ByteAccount>, queue: Arc<ListQueue>) -> Self {
        Self { tenant: Some((account, queue)), ..self }
    }

    pub(super) fn rate_paid(self, is_rate_paid: bool) -> Self {
        Self { is_rate_paid, ..self }
    }

    pub(super) fn excluding(self, excluded: Option<String>) -> Self {
        Self { excluded: excluded.filter(|selector| !selector.is_empty()), ..self }
    }

    pub(super) fn already_read(self, page: Page, resource_version: Option<u64>) -> Self {
        let is_by_labels = matches!(self.query.filter, Filter::Labels(_));
        let selected = page.objects.iter().filter(|_| is_by_labels).map(|object| object.key.clone()).collect();
        Self { cursor: Cursor::Read(page), resource_version, selected: Some(selected), ..self }
    }

    /// A merged list fails with `TooLarge` once it has read this much, or when its tenant has no room.
    pub(super) fn merged(self, bytes: usize) -> Self {
        Self { bytes_left: Some(bytes), ..self }
    }

    pub fn is_merged(&self) -> bool {
        self.bytes_left.is_some()
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The next objects, perhaps none, or `None` after the last page. Drop a page before asking for the next.
    pub async fn next(&mut self) -> Result<Option<Page>, ApiError> {
        self.next_where(|_| true).await
    }

    /// Like `next`, with only the objects whose JSON is `wanted`.
    pub async fn next_where(&mut self, mut wanted: impl FnMut(&RawValue) -> bool) -> Result<Option<Page>, ApiError> {
        let token = match &mut self.cursor {
            Cursor::End => return Ok(None),
            Cursor::At(token) => token.clone(),
            Cursor::Read(page) => {
                let page = std::mem::take(page);
                self.cursor = Cursor::End;
                return Ok(Some(page));
            }
        };
        let (body, mut charge) = self.download(&token).await?;
        self.bytes_left = self.bytes_left.map(|left| left - body.len());
        let page: ListPage = serde_json::from_slice(&body)?;
        let (metadata, items) = (page.metadata.unwrap_or_default(), page.items.unwrap_or_default());
        if !items.is_empty() {
            self.page_size = (items.len() * PAGE_BYTES / body.len()).clamp(1, LARGEST_PAGE);
        }
        let is_named = |raw: &RawValue| match &self.query.filter {
            Filter::Names(names) => {
                serde_json::from_str::<PartialObject>(raw.get()).map_or(true, |it| names.contains(&it.metadata.name))
            }
            _ => true,
        };
        let objects = items
            .into_iter()
            .filter(|raw| is_named(raw) && wanted(raw))
            .map(|raw| object::redact(&self.query.resource, raw));
        let mut objects = objects.collect::<Result<Vec<_>, _>>()?;
        // An aggregated API may ignore selectors.
        objects.retain(|object| self.query.selects(object));
        if let (Filter::Labels(_), Some(selected)) = (&self.query.filter, &mut self.selected) {
            selected.extend(objects.iter().map(|object| object.key.clone()));
        }
        if let Some(charge) = &mut charge {
            charge.try_resize(objects.iter().map(|object| object.size()).sum());
        }
        self.resource_version = self.resource_version.or(metadata.resource_version.parse().ok());
        self.cursor = if metadata.next.is_empty() { Cursor::End } else { Cursor::At(metadata.next) };
        Ok(Some(Page { objects, charges: charge.map(Arc::new).into_iter().collect() }))
    }

    /// One page's JSON. Nothing tells its size beforehand, so one that turns out too large is asked for again: with
    /// fewer objects, or when the tenant has room.
    async fn download(&mut self, token: &str) -> Result<(Bytes, Option<Charge>), ApiError> {
        let is_one = self.query.name().is_some() && (self.query.namespace.is_some() || !self.query.resource.namespaced);
        let mut expected = if is_one || self.is_merged() { 0 } else { PAGE_BYTES };
        loop {
            let _turn = self.wait_for_turn(expected).await?;
            let limit = self.page_size.to_string();
            let excluded = self.excluded.as_deref().unwrap_or_default();
            let mut parameters = vec![("limit", limit.as_str()), ("continue", token), ("fieldSelector", excluded)];
            parameters.retain(|(_, value)| !value.is_empty());
            let request = self.query.request(&parameters)?;
            let can_shrink = self.page_size > 1 && !is_one;
            let largest = if can_shrink { LARGEST_PAGE_BYTES } else { LARGEST_ANSWER_BYTES };
            let (mut charge, mut length) = (self.tenant.as_ref().map(|(account, _)| account.charge()), 0);
            let is_allowed = |bytes| {
                length = bytes;
                bytes <= self.bytes_left.map_or(largest, |left| left.min(largest))
                    && charge.as_mut().is_none_or(|charge| charge.try_resize(bytes))
            };
            match self.api.get_while(request, is_allowed).await {
                Err(ApiError::TooLarge) if length > largest && can_shrink => {
                    self.page_size = self.page_size.div_ceil(8);
                }
                // The connection is too slow for this many.
                Err(ApiError::TimedOut(_)) if length > 0 && can_shrink => self.page_size = self.page_size.div_ceil(8),
                Err(ApiError::TooLarge) if length <= largest && !self.is_merged() => {
                    // Fewer objects too: the room that is kept for light tenants does not hold a large page.
                    self.page_size = self.page_size.div_ceil(4);
                    expected = (length.max(expected) + 2 * GUARANTEED_BYTES).min(largest);
                }
                // A proxy may reject a URL this long.
                Err(ApiError::Refused { code: 400 | 414 | 431, .. })
                    if self.excluded.is_some() && !self.is_merged() =>
                {
                    self.excluded = None;
                }
                result => return result.map(|body| (body, charge)),
            }
        }
    }

    async fn wait_for_turn(&mut self, expected_bytes: usize) -> Result<Option<FairPermit>, ApiError> {
        let Some((account, queue)) = &self.tenant else { return Ok(None) };
        if !std::mem::take(&mut self.is_rate_paid) {
            queue.wait_for_rate(account.tenant()).await;
        }
        queue.wait_for_turn(account, &self.query.resource, expected_bytes).await.map(Some)
    }

    /// The `data.release` of the one record that the list names, encoded as a Secret has it, and its charge.
    pub(super) async fn release_data(mut self) -> Result<Option<(String, Option<Charge>)>, ApiError> {
        let (body, charge) = self.download("").await?;
        let records = serde_json::from_slice::<ListPage>(&body)?.items.unwrap_or_default();
        let Some(record) = records.first() else { return Ok(None) };
        let record: Value = serde_json::from_str(record.get())?;
        let (data, is_secret) =
            (record["data"]["release"].as_str().unwrap_or_default(), self.query.resource.kind == "Secret");
        Ok(Some((if is_secret { data.to_owned() } else { BASE64_STANDARD.encode(data) }, charge)))
    }

    /// Every remaining object, decoded. Only for lists that are known to be small.
    pub async fn collect(mut self) -> Result<Vec<Value>, ApiError> {
        let mut objects = Vec::new();
        while let Some(page) = self.next().await? {
            for object in page.objects {
                objects.push(object.decode()?);
            }
        }
        Ok(objects)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.cursor, Cursor::End)
    }

    pub(super) fn resource_version(&self) -> Option<u64> {
        self.resource_version
    }

    /// How many names it keeps for a watch by labels.
    pub fn selected(&self) -> usize {
        self.selected.as_ref().map_or(0, HashSet::len)
    }

    /// Frees the names that a watch would need, so `into_version` gives `None`.
    pub fn forgo_version(&mut self) {
        self.selected = None;
    }

    /// `None` if the list is unfinished, or no watch can go on from it.
    pub fn into_version(self) -> Option<ListVersion> {
        let resource_version = self.resource_version.filter(|_| self.is_finished() && self.query.resource.watchable)?;
        Some(ListVersion { query: self.query, resource_version, began: self.began, selected: self.selected? })
    }
}
