//! Turns what `diagnose` asks for into a list that the gate may make, and waits for its sample.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::sync::watch;

use super::sampler::Sampler;
use crate::{
    cluster::{Filter, Merger, Principal, Query, ReadError, Reader, Resolution, Resource, SingleFlightCache, ago},
    concurrency::RateLimiter,
    diagnose::{EvidenceError, ObjectQuery, ReadResult, Sample, Subset},
};

/// For how long discovery and access reviews are answered without a request.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(20);
const MOST_CAPTURE_PAGES: usize = 200;
/// A search leaves the rest of a long list unread, or it would use up everyone's rate.
const MOST_SEARCH_PAGES: usize = 20;

pub struct Lists {
    /// Only searches have one.
    rate: Option<Arc<RateLimiter>>,
    merger: Arc<Merger<Sampler>>,
    /// Why a principal may not list a whole kind in a namespace, if it may not.
    refusals: SingleFlightCache<(Principal, Query), Option<String>>,
}

impl Lists {
    pub fn new(rate: Option<Arc<RateLimiter>>) -> Self {
        Self { merger: Merger::new(rate.clone()), rate, refusals: SingleFlightCache::default() }
    }

    /// From a list that begins after this call. `progress` is shown what there is after each page.
    ///
    /// Thousands of reads may wait for their lists, so the steps before that are boxed.
    pub async fn read(
        &self,
        reader: &Reader,
        query: &ObjectQuery,
        is_for_script: bool,
        progress: impl Fn(&Sample),
    ) -> ReadResult<Sample> {
        if let Subset::KindsIn(domain) = &query.subset {
            let kinds = Box::pin(reader.discovery().kinds_in_domain(domain, LOOKUP_LIFETIME)).await?;
            let kept = kinds.iter().map(|it| json!({"apiVersion": it.api_version, "kind": it.kind}).to_string().into());
            return Ok(Sample { kept: kept.collect(), whole: true, ..Sample::default() });
        }
        let (sender, mut answer) = watch::channel(Err(EvidenceError::Pending));
        Box::pin(self.submit(reader, query, is_for_script, sender)).await?;
        while answer.changed().await.is_ok() {
            if let Ok(sample) = &*answer.borrow() {
                progress(sample);
            }
        }
        answer.borrow().clone()
    }

    async fn submit(
        &self,
        reader: &Reader,
        query: &ObjectQuery,
        is_for_script: bool,
        sender: watch::Sender<ReadResult<Sample>>,
    ) -> ReadResult<()> {
        let list = self.authorized(reader, query).await?;
        let most_pages = if self.rate.is_some() { MOST_SEARCH_PAGES } else { MOST_CAPTURE_PAGES };
        let sampler = Sampler { subset: query.subset.clone(), is_for_script, most_pages, sender };
        Ok(self.merger.submit(reader, &list, sampler).await?)
    }

    /// The narrowest list for `query`, if the gate may make it.
    pub async fn authorized(&self, reader: &Reader, query: &ObjectQuery) -> ReadResult<Query> {
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) =
            reader.resolve_cached(&query.api_version, &query.kind, LOOKUP_LIFETIME).await?
        else {
            return Err(EvidenceError::Unserved);
        };
        let list = Query::new(resource.clone(), query.namespace.as_deref(), filter(&query.subset, &resource));
        // A Role may still allow a single name.
        if let Some(why) = self.recent_refusal(reader, list.widened()).await?.filter(|_| list.name().is_none()) {
            return Err(EvidenceError::Forbidden(why));
        }
        reader.authorize(&list).await?;
        Ok(list)
    }

    /// A verdict repeats a refused access review every 2 s. Searches try too many kinds for that, so they remember a
    /// refusal for longer, and count each review against their rate.
    async fn recent_refusal(&self, reader: &Reader, query: Query) -> ReadResult<Option<String>> {
        let Some(rate) = &self.rate else { return Ok(None) };
        let review = || async {
            if matches!(reader.principal(), Principal::Account { .. }) {
                rate.acquire(reader.tenant(), 1).await;
            }
            match reader.authorize(&query).await {
                Ok(()) => Ok(None),
                Err(ReadError::Forbidden(why)) => Ok(Some(why)),
                Err(ReadError::Api(error)) => Err(error),
            }
        };
        Ok(self.refusals.get((reader.principal().clone(), query.clone()), ago(LOOKUP_LIFETIME), review).await?)
    }
}

fn filter(subset: &Subset, resource: &Resource) -> Filter {
    match subset {
        Subset::Named(name) => Filter::Name(name.clone()),
        // For other kinds it is cheaper for all gates to share one unfiltered list.
        Subset::Among(names) if resource.is_often_large() => Filter::Names(names.clone()),
        Subset::Labelled(selector, _) => Filter::Labels(selector.clone()),
        Subset::About { kind, name } => {
            Filter::Fields(vec![("involvedObject.kind", kind.clone()), ("involvedObject.name", name.clone())])
        }
        _ => Filter::All,
    }
}
