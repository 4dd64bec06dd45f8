//! Streams one list through the selections of all who asked for it, holding one page at a time.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::pace::Pace;
use crate::{
    cluster::{Query, Reader, object::PartialObject},
    diagnose::{Event, EvidenceError, ReadResult, Sample, Selection, Subset, slim},
};

pub type Asker = (Subset, watch::Sender<ReadResult<Sample>>);

pub struct Listing<'a> {
    pub reader: &'a Reader,
    pub query: Query,
    pub pace: Option<&'a Pace>,
    /// Its first page has been taken from the pace already.
    pub is_paid: bool,
}

impl Listing<'_> {
    /// Gives the askers what there is after each page, or the failure if there is nothing.
    pub async fn answer(self, askers: Vec<Asker>, most_pages: usize) {
        if let Err(failure) = self.run(&askers.iter().collect::<Vec<_>>(), most_pages, true).await {
            fail(&askers, &failure);
        }
    }

    /// False, with nothing told to the askers, if they would do better with lists of their own.
    pub async fn try_whole(self, askers: Vec<&Asker>, most_pages: usize) -> bool {
        match self.run(&askers, most_pages, false).await {
            Ok(is_whole) => is_whole,
            Err(EvidenceError::Forbidden(_)) => false,
            Err(failure) => {
                fail(askers, &failure);
                true
            }
        }
    }

    /// Whether the list was read to its end.
    async fn run(&self, askers: &[&Asker], most_pages: usize, tells_progress: bool) -> ReadResult<bool> {
        let resource = &self.query.resource;
        let is_events = (resource.group(), resource.kind.as_str()) == ("", "Event");
        let mut selections: Vec<_> = askers.iter().map(|(subset, _)| Selection::new(subset.clone())).collect();
        let mut pages = self.reader.list_aside(&self.query).await?;
        for page in 0..most_pages {
            if askers.iter().all(|(_, sender)| sender.is_closed()) {
                break;
            }
            if let Some(pace) = self.pace.filter(|_| page > 0 || !self.is_paid) {
                pace.take(1).await;
            }
            let objects = pages.next_where(|raw| sift(&mut selections, raw, is_events)).await?;
            let now = Timestamp::now();
            for object in objects.into_iter().flatten().map(|object| slim(Arc::unwrap_or_clone(object))) {
                for selection in &mut selections {
                    selection.offer(&object, now);
                }
            }
            let is_whole = pages.is_finished();
            for ((_, sender), selection) in askers.iter().zip(&selections).filter(|_| is_whole || tells_progress) {
                sender.send_modify(|answer| *answer = Ok(selection.sample(is_whole, resource.has_status_subresource)));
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
    selections.iter().any(|selection| selection.subset().allows_name(&head.metadata.name))
}

/// Those who have part of the list keep it.
fn fail<'a>(askers: impl IntoIterator<Item = &'a Asker>, failure: &EvidenceError) {
    for (_, sender) in askers {
        sender.send_modify(|answer| {
            if answer.is_err() {
                *answer = Err(failure.clone());
            }
        });
    }
}
