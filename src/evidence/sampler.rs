//! Streams one list through the selections of all who asked for it, holding one page at a time.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::value::RawValue;
use tokio::sync::watch;

use crate::{
    cluster::{ApiError, Pages, PartialObject, Query, Waiter},
    diagnose::{Event, ReadResult, Sample, Selection, Subset, slim},
};

/// How much of an object is looked at. Every gate that waits for it decodes that much at each step of its search.
const OBJECT_BYTES: usize = 128 * 1024;

const KEPT_FOR_SCRIPT: usize = 50;

/// What one caller wants of a list, and where to send it.
pub struct Sampler {
    pub subset: Subset,
    /// A script will judge the objects, so more of them are kept, and with all their fields.
    pub is_for_script: bool,
    pub most_pages: usize,
    pub sender: watch::Sender<ReadResult<Sample>>,
}

impl Waiter for Sampler {
    /// Sends what there is after each page. A merged list may yet be given up, so it sends only at its end.
    async fn answer(reads: &mut Vec<(Query, Self)>, mut list: Pages) -> Result<(), ApiError> {
        let resource = list.query().resource.clone();
        let is_events = (resource.group(), resource.kind.as_str()) == ("", "Event");
        let mut by_subset: HashMap<_, Vec<_>> = HashMap::new();
        for (_, Self { subset, is_for_script, sender, .. }) in &*reads {
            let size_limit = if *is_for_script { KEPT_FOR_SCRIPT } else { subset.size_limit() };
            by_subset.entry((subset, size_limit)).or_default().push(sender);
        }
        let select = |((subset, size_limit), senders)| (Selection::new(Subset::clone(subset), size_limit), senders);
        let (mut selections, senders): (Vec<_>, Vec<_>) = by_subset.into_iter().map(select).unzip();
        let is_for_script = reads.iter().any(|(_, sampler)| sampler.is_for_script);
        for _ in 0..reads.iter().map(|(_, sampler)| sampler.most_pages).max().unwrap_or_default() {
            if senders.iter().flatten().all(|sender| sender.is_closed()) {
                return Ok(());
            }
            let page = list.next_where(|raw| sift(&mut selections, raw, is_events)).await?;
            let now = Timestamp::now();
            for object in page.iter().flat_map(|page| &page.objects).map(|it| it.decode_pruned(OBJECT_BYTES)) {
                let object = if is_for_script { object } else { slim(object) };
                for selection in &mut selections {
                    selection.offer(&object, now);
                }
            }
            let is_whole = list.is_finished();
            for (selection, senders) in selections.iter().zip(&senders).filter(|_| is_whole || !list.is_merged()) {
                let sample = selection.sample(is_whole, resource.has_status_subresource);
                for sender in senders {
                    drop(sender.send_replace(Ok(sample.clone())));
                }
            }
            if is_whole {
                return Ok(());
            }
        }
        if list.is_merged() { Err(ApiError::TooLarge) } else { Ok(()) }
    }

    /// A caller that has part of the list keeps it.
    fn fail(self, error: ApiError) {
        if self.sender.borrow().is_err() {
            drop(self.sender.send_replace(Err(error.into())));
        }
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
