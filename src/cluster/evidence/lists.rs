//! Answers all who want something of one kind in one namespace at about the same time, with as few lists as will do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    lines::Lines,
    pace::Pace,
    stream::{Asker, Listing},
};
use crate::{
    cluster::{
        Filter, Principal, Query, Reader, Resolution, Resource,
        cache::{SingleFlightCache, ago},
    },
    diagnose::{EvidenceError, EvidenceQuery, ReadResult, Sample, Subset},
};

/// For how long discovery and access reviews are answered without a request.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(20);
/// For how long a capture takes a kind to be unserved.
const MISS_LIFETIME: Duration = Duration::from_secs(1);
/// Fewer lists than this are made as they were asked for.
const SMALLEST_MERGE: usize = 5;
const LISTS_PER_BATCH: usize = 4;
const MOST_PAGES: usize = 200;
/// A search leaves the rest of a long list unread, or it would use up everyone's rate.
const MOST_PACED_PAGES: usize = 20;

type Batch = HashMap<Subset, watch::Sender<ReadResult<Sample>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    principal: Principal,
    place: Query,
    /// Those who need the whole list do not hold up those who need a few objects.
    is_unfiltered: bool,
}

/// A request that `Reader` makes now and then on a read's behalf.
#[derive(PartialEq, Eq, Hash)]
enum Lookup {
    Discovery(String),
    Review(Principal, Query),
}

pub struct Lists {
    pace: Option<Arc<Pace>>,
    /// The batches that have not begun.
    open: Mutex<HashMap<Key, Batch>>,
    of_key: Lines<Key, 2>,
    of_resource: Lines<Arc<Resource>, 8>,
    paid_for: SingleFlightCache<Lookup, ()>,
}

impl Lists {
    pub fn new(pace: Option<Arc<Pace>>) -> Self {
        Self {
            pace,
            open: Mutex::default(),
            of_key: Lines::default(),
            of_resource: Lines::default(),
            paid_for: SingleFlightCache::default(),
        }
    }

    /// From a list that begins after this call. `progress` is shown what there is after each page.
    pub async fn read(
        self: &Arc<Self>,
        reader: &Reader,
        query: &EvidenceQuery,
        progress: impl Fn(&Sample),
    ) -> ReadResult<Sample> {
        let narrowest = self.authorized(reader, query).await?;
        let mut answer = self.join(reader, &narrowest, &query.subset);
        while answer.changed().await.is_ok() {
            if let Ok(sample) = &*answer.borrow() {
                progress(sample);
            }
        }
        answer.borrow().clone()
    }

    /// The narrowest query for `query`, if the gate may make it.
    pub async fn authorized(&self, reader: &Reader, query: &EvidenceQuery) -> ReadResult<Query> {
        self.pay_for(Lookup::Discovery(query.api_version.clone())).await;
        let mut resolution = reader.resolve_cached(&query.api_version, &query.kind, LOOKUP_LIFETIME).await?;
        if self.pace.is_none() && !matches!(resolution, Resolution::Served(_)) {
            resolution = reader.resolve_cached(&query.api_version, &query.kind, MISS_LIFETIME).await?;
        }
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolution else {
            return Err(EvidenceError::Unserved);
        };
        let query = Query::new(resource, query.namespace.as_deref(), filter(&query.subset));
        if matches!(reader.principal(), Principal::Account { .. }) {
            self.pay_for(Lookup::Review(reader.principal().clone(), query.widened())).await;
        }
        reader.authorize(&query).await?;
        Ok(query)
    }

    fn join(self: &Arc<Self>, reader: &Reader, query: &Query, subset: &Subset) -> watch::Receiver<ReadResult<Sample>> {
        let key = Key {
            principal: reader.principal().clone(),
            place: query.widened(),
            is_unfiltered: query.filter == Filter::All,
        };
        let mut open = self.open.lock();
        let batch = open.entry(key.clone()).or_default();
        if batch.is_empty() {
            tokio::spawn(self.clone().serve(reader.clone(), key));
        }
        batch.entry(subset.clone()).or_insert_with(|| watch::Sender::new(Err(EvidenceError::Pending))).subscribe()
    }

    async fn serve(self: Arc<Self>, reader: Reader, key: Key) {
        // The batch grows for as long as it waits.
        let _places = [self.of_key.enter(key.clone()).await, self.of_resource.enter(key.place.resource.clone()).await];
        if let Some(pace) = &self.pace {
            pace.take(1).await;
        }
        let mut groups: HashMap<Filter, Vec<Asker>> = HashMap::new();
        for (subset, sender) in self.open.lock().remove(&key).unwrap_or_default() {
            groups.entry(filter(&subset)).or_default().push((subset, sender));
        }
        let listing = |filter, is_paid| Listing {
            reader: &reader,
            query: Query { filter, ..key.place.clone() },
            pace: self.pace.as_deref(),
            is_paid,
        };
        let most_pages = if self.pace.is_some() { MOST_PACED_PAGES } else { MOST_PAGES };
        let is_merged = groups.len() >= SMALLEST_MERGE;
        // The namespace may hold too much to be worth listing, or the gates may be allowed single names only.
        if is_merged
            && listing(Filter::All, true)
                .try_whole(groups.values().flatten().collect(), most_pages.min(groups.len() / 2))
                .await
        {
            return;
        }
        let lists = groups
            .into_iter()
            .enumerate()
            .map(|(index, (filter, askers))| listing(filter, index == 0 && !is_merged).answer(askers, most_pages));
        let lists: Vec<_> = lists.collect();
        stream::iter(lists).buffer_unordered(LISTS_PER_BATCH).count().await;
    }

    async fn pay_for(&self, lookup: Lookup) {
        if let Some(pace) = &self.pace {
            let pay = || async {
                pace.take(1).await;
                Ok(())
            };
            let _ = self.paid_for.get(lookup, ago(LOOKUP_LIFETIME), pay).await;
        }
    }
}

fn filter(subset: &Subset) -> Filter {
    match subset {
        Subset::Named(name) => Filter::Name(name.clone()),
        Subset::Labelled(selector, _) => Filter::Labels(selector.clone()),
        Subset::About { kind, name } => {
            Filter::Fields(vec![("involvedObject.kind", kind.clone()), ("involvedObject.name", name.clone())])
        }
        Subset::Among(_) | Subset::Released(_) | Subset::Producing(_) | Subset::Survey(_) => Filter::All,
    }
}
