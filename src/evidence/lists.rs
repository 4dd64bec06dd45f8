//! Answers all who want something of one kind in one namespace at about the same time, with as few lists as will do.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::watch;

use super::shared_list::{SharedList, Waiter};
use crate::{
    cluster::{
        Filter, Principal, Query, ReadError, Reader, Resolution, Resource, SingleFlightCache, ago,
        merge::{self, Batches},
    },
    concurrency::{KeyedSemaphore, RateLimiter},
    diagnose::{EvidenceError, EvidenceQuery, ReadResult, Sample, Subset},
};

/// For how long discovery and access reviews are answered without a request.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(20);
const LISTS_PER_BATCH: usize = 4;
const MOST_PAGES: usize = 200;
/// A search leaves the rest of a long list unread, or it would use up everyone's rate.
const MOST_SEARCH_PAGES: usize = 20;

#[derive(Clone, PartialEq, Eq, Hash)]
struct BatchKey {
    principal: Principal,
    unfiltered: Query,
    /// Those who need the whole list do not hold up those who need a few objects.
    is_unfiltered: bool,
}

/// A request that `Reader` makes now and then on a read's behalf.
#[derive(PartialEq, Eq, Hash)]
enum Lookup {
    Review(Principal, Query),
}

pub struct Lists {
    /// Only searches have one.
    rate: Option<Arc<RateLimiter>>,
    batches: Batches<BatchKey, Waiter>,
    of_key: KeyedSemaphore<BatchKey, 2>,
    of_resource: KeyedSemaphore<Arc<Resource>, 8>,
    /// The lookups that were lately counted against the rate.
    counted: SingleFlightCache<Lookup, ()>,
    refusals: SingleFlightCache<(Principal, Query), Option<String>>,
}

impl Lists {
    pub fn new(rate: Option<Arc<RateLimiter>>) -> Self {
        Self {
            rate,
            batches: Batches::default(),
            of_key: KeyedSemaphore::default(),
            of_resource: KeyedSemaphore::default(),
            counted: SingleFlightCache::default(),
            refusals: SingleFlightCache::default(),
        }
    }

    /// From a list that begins after this call. `progress` is shown what there is after each page.
    pub async fn read(
        self: &Arc<Self>,
        reader: &Reader,
        query: &EvidenceQuery,
        progress: impl Fn(&Sample),
    ) -> ReadResult<Sample> {
        if let Subset::KindsIn(domain) = &query.subset {
            let kinds = reader.discovery().kinds_in_domain(domain, LOOKUP_LIFETIME).await?.into_iter();
            let kept =
                kinds.map(|it| json!({"apiVersion": it.api_version, "kind": it.kind}).to_string().into());
            return Ok(Sample { kept: kept.collect(), whole: true, ..Sample::default() });
        }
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
        let resolution = reader.resolve_cached(&query.api_version, &query.kind, LOOKUP_LIFETIME).await?;
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolution else {
            return Err(EvidenceError::Unserved);
        };
        let query = Query::new(resource, query.namespace.as_deref(), filter(&query.subset));
        if self.rate.is_some() && query.name().is_none() {
            self.check_recent_refusal(reader, query.widened()).await?;
        } else {
            self.count_review(reader, &query).await;
        }
        reader.authorize(&query).await?;
        Ok(query)
    }

    /// A verdict asks again every 2 s whether it is still refused. Searches try too many kinds for that.
    async fn check_recent_refusal(&self, reader: &Reader, query: Query) -> ReadResult<()> {
        let review = || async {
            self.count_review(reader, &query).await;
            match reader.authorize(&query).await {
                Ok(()) => Ok(None),
                Err(ReadError::Forbidden(why)) => Ok(Some(why)),
                Err(ReadError::Api(error)) => Err(error),
            }
        };
        let refusal =
            self.refusals.get((reader.principal().clone(), query.clone()), ago(LOOKUP_LIFETIME), review).await?;
        refusal.map_or(Ok(()), |why| Err(EvidenceError::Forbidden(why)))
    }

    async fn count_review(&self, reader: &Reader, query: &Query) {
        if matches!(reader.principal(), Principal::Account { .. }) {
            self.count(Lookup::Review(reader.principal().clone(), query.widened())).await;
        }
    }

    fn join(self: &Arc<Self>, reader: &Reader, query: &Query, subset: &Subset) -> watch::Receiver<ReadResult<Sample>> {
        let key = BatchKey {
            principal: reader.principal().clone(),
            unfiltered: query.widened(),
            is_unfiltered: query.filter == Filter::All,
        };
        let (sender, answer) = watch::channel(Err(EvidenceError::Pending));
        if self.batches.join(key.clone(), (subset.clone(), sender)) {
            tokio::spawn(self.clone().serve(reader.clone(), key));
        }
        answer
    }

    async fn serve(self: Arc<Self>, reader: Reader, key: BatchKey) {
        // The batch grows for as long as it waits.
        let resource = key.unfiltered.resource.clone();
        let _permits = [self.of_key.acquire(key.clone()).await, self.of_resource.acquire(resource).await];
        if let Some(rate) = &self.rate {
            rate.acquire(1).await;
        }
        let mut groups: HashMap<Filter, Vec<Waiter>> = HashMap::new();
        for (subset, sender) in self.batches.take(&key) {
            groups.entry(filter(&subset)).or_default().push((subset, sender));
        }
        let list = |filter, is_counted| SharedList {
            reader: &reader,
            query: Query { filter, ..key.unfiltered.clone() },
            rate: self.rate.as_deref(),
            is_counted,
            most_pages: if self.rate.is_some() { MOST_SEARCH_PAGES } else { MOST_PAGES },
        };
        let is_merged = merge::is_worthwhile(groups.len());
        if is_merged && list(Filter::All, true).answer_merged(groups.values().flatten().collect(), groups.len()).await {
            return;
        }
        let lists = groups.into_iter().enumerate();
        let lists: Vec<_> =
            lists.map(|(at, (filter, waiters))| list(filter, at == 0 && !is_merged).answer(waiters)).collect();
        stream::iter(lists).buffer_unordered(LISTS_PER_BATCH).count().await;
    }

    async fn count(&self, lookup: Lookup) {
        if let Some(rate) = &self.rate {
            let acquire = || async {
                rate.acquire(1).await;
                Ok(())
            };
            let _ = self.counted.get(lookup, ago(LOOKUP_LIFETIME), acquire).await;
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
        _ => Filter::All,
    }
}
