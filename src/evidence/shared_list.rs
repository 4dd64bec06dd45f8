//! Streams one list through the selections of all who asked for it, holding one page at a time.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::value::RawValue;
use tokio::sync::watch;

use crate::{
    cluster::{PartialObject, Query, ReadError, Reader, merge},
    concurrency::RateLimiter,
    diagnose::{Event, EvidenceError, ReadResult, Sample, Selection, Subset, slim},
};

/// How much of an object is looked at. Every gate that waits for it decodes that much at each step of its search.
const OBJECT_BYTES: usize = 128 * 1024;

/// What one caller wants of a list, and where to send it.
pub type Waiter = (Subset, watch::Sender<ReadResult<Sample>>);

pub struct SharedList<'a> {
    pub reader: &'a Reader,
    pub query: Query,
    pub rate: Option<&'a RateLimiter>,
    /// Its first page has been counted against the rate already.
    pub is_counted: bool,
    pub most_pages: usize,
}

impl SharedList<'_> {
    /// Gives the waiters what there is after each page, or the failure if there is nothing.
    pub async fn answer(self, waiters: Vec<Waiter>) {
        if let Err(error) = self.run(&waiters.iter().collect::<Vec<_>>(), None).await {
            fail(&waiters, &error.into());
        }
    }

    /// Lists in place of `reads` narrower lists. False, with nothing sent, if those would do better.
    pub async fn answer_merged(self, waiters: Vec<&Waiter>, reads: usize) -> bool {
        match self.run(&waiters, Some(reads)).await {
            Ok(is_whole) => is_whole,
            Err(ReadError::Forbidden(_)) => false,
            Err(ReadError::Api(error)) if merge::should_split(&error) => false,
            Err(error) => {
                fail(waiters, &error.into());
                true
            }
        }
    }

    /// Says whether the list was read to its end.
    async fn run(&self, waiters: &[&Waiter], merged_reads: Option<usize>) -> Result<bool, ReadError> {
        let resource = &self.query.resource;
        let is_events = (resource.group(), resource.kind.as_str()) == ("", "Event");
        let mut by_subset: HashMap<_, Vec<_>> = HashMap::new();
        for (subset, sender) in waiters {
            by_subset.entry(subset).or_default().push(sender);
        }
        let (mut selections, senders): (Vec<_>, Vec<_>) =
            by_subset.into_iter().map(|(subset, senders)| (Selection::new(subset.clone()), senders)).unzip();
        let mut pages = self.reader.list_for_evidence(&self.query).await?;
        if let Some(reads) = merged_reads {
            pages = merge::in_place_of(reads, pages);
        }
        for page in 0..self.most_pages {
            if waiters.iter().all(|(_, sender)| sender.is_closed()) {
                break;
            }
            if let Some(rate) = self.rate.filter(|_| page > 0 || !self.is_counted) {
                rate.acquire(1).await;
            }
            let read = pages.next_where(|raw| sift(&mut selections, raw, is_events)).await?;
            let now = Timestamp::now();
            for object in read.iter().flat_map(|page| &page.objects).map(|it| slim(it.decode_pruned(OBJECT_BYTES))) {
                for selection in &mut selections {
                    selection.offer(&object, now);
                }
            }
            let is_whole = pages.is_finished();
            for (selection, senders) in selections.iter().zip(&senders).filter(|_| is_whole || merged_reads.is_none()) {
                let sample = selection.sample(is_whole, resource.has_status_subresource);
                for sender in senders {
                    drop(sender.send_replace(Ok(sample.clone())));
                }
            }
            if is_whole {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether an object is worth decoding. Events come by the ten thousand, and are taken straight from their JSON.
fn sift(selections: &mut [Selection], raw: &RawValue, is_event: bool) -> bool {
    if is_event {
        if let Ok(event) = serde_json::from_str::<Event>(raw.get()) {
            for selection in selections {
                selection.offer_event(&event);
            }
        }
        return false;
    }
    let Ok(head) = serde_json::from_str::<PartialObject>(raw.get()) else { return true };
    selections.iter().any(|selection| selection.subset().may_match(&head.metadata.name, raw.get()))
}

/// Those who have part of the list keep it.
fn fail<'a>(waiters: impl IntoIterator<Item = &'a Waiter>, failure: &EvidenceError) {
    for (_, sender) in waiters {
        sender.send_modify(|answer| {
            if answer.is_err() {
                *answer = Err(failure.clone());
            }
        });
    }
}
