//! Looks once at every object that can be stuck, in a namespace or in the cluster.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::future::join_all;

use super::{Fetcher, GateContext, Observers};
use crate::{
    api::{HelmRelease, Target},
    cluster::{ApiError, Filter, Query, ReadError, Reader, Resource},
    evaluate::{
        MemberGraph, TargetState,
        install::release,
        survey::{Surveyed, is_surveyed, survey_members},
    },
    health::{Fields, Membership, Tracking},
    object::ObjectKey,
    projects::helm::{self, ReleaseRecord},
};

/// How much of an object is decoded for its metadata.
const OBJECT_BYTES: usize = 64 * 1024;

pub struct Survey {
    /// Those that are not ready, and what they depend on.
    pub members: MemberGraph,
    /// How many objects were judged.
    pub count: usize,
    pub unread: Vec<Unread>,
    /// The Helm releases whose latest revision has failed or is pending. `None` if their records cannot be listed.
    pub releases: Option<Vec<(ObjectKey, TargetState)>>,
}

/// A kind that could not be listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unread {
    /// `None` if it is forbidden.
    pub error: Option<String>,
    /// `None` for every namespace, or for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub kind: String,
}

impl Observers {
    pub async fn survey(self: &Arc<Self>, gate: &GateContext, namespace: Option<&str>) -> Result<Survey, ApiError> {
        let reader = self.reader(gate);
        let (kinds, mut seen) = (reader.discovery().all_kinds().await?, HashSet::new());
        let resources = kinds.iter().filter(|kind| kind.is_listable).map(|kind| &kind.resource).filter(|it| {
            let is_here = it.namespaced || namespace.is_none();
            // The preferred version comes first.
            is_here
                && !it.is_often_large()
                && is_surveyed((it.group(), &it.kind), it.has_status_subresource)
                && seen.insert((it.group(), &it.kind))
        });
        let queries: Vec<_> = resources.map(|resource| Query::new(resource.clone(), namespace, Filter::All)).collect();
        let lists = join_all(queries.iter().map(|query| self.surveyed(&reader, gate, query))).await;
        let (mut objects, mut unread) = (Vec::new(), Vec::new());
        for (query, list) in queries.iter().zip(lists) {
            match list {
                Ok(list) => objects.extend(list),
                Err(error) => {
                    let error = match reader.explain(query, error).await {
                        ReadError::Forbidden(_) => None,
                        ReadError::Api(error) if reader.is_server_reachable(&error).await => Some(error.to_string()),
                        ReadError::Api(error) => return Err(error),
                    };
                    unread.push(Unread {
                        error,
                        namespace: query.namespace.clone(),
                        kind: query.resource.kind.clone(),
                    });
                }
            }
        }
        let down = |kind| Unread { error: Some("its API server is down".into()), namespace: None, kind };
        unread.extend(reader.discovery().unknown_versions().await?.into_iter().map(down));
        let releases = unfinished_releases(&reader, namespace).await.ok();
        Ok(Survey { members: survey_members(&objects), count: objects.len(), unread, releases })
    }

    async fn surveyed(
        self: &Arc<Self>,
        reader: &Reader,
        gate: &GateContext,
        query: &Query,
    ) -> Result<Vec<Surveyed>, ReadError> {
        let resource = &query.resource;
        let (api_version, kind) = (resource.api_version.clone(), resource.kind.clone());
        let target = Target { api_version, kind, name: Some(String::new()), ..Target::default() };
        let mut fetcher = Fetcher::for_judging(reader, self, gate, &target);
        fetcher.tracking = Tracking { holds: true, ..Tracking::default() };
        let (mut pages, mut found) = (reader.list(query).await?, Vec::new());
        while let Some(page) = pages.next().await? {
            for (object, membership) in page.objects.iter().zip(fetcher.judge(resource, &page.objects).await?) {
                if let Membership::Member(judgement) = membership {
                    found.push(Surveyed::new(&object.decode_pruned(OBJECT_BYTES), judgement));
                }
            }
        }
        Ok(found)
    }
}

async fn unfinished_releases(
    reader: &Reader,
    namespace: Option<&str>,
) -> Result<Vec<(ObjectKey, TargetState)>, ReadError> {
    let query = Query::new(Resource::release_records("Secret"), namespace, Filter::Labels(helm::all_records()));
    let mut by_release: BTreeMap<ObjectKey, Vec<ReleaseRecord>> = BTreeMap::new();
    for secret in reader.list(&query).await?.collect().await? {
        let key = ObjectKey::new(secret.text("metadata.namespace"), secret.text("metadata.labels.name"));
        by_release.entry(key).or_default().extend(ReleaseRecord::of(&secret));
    }
    let states = by_release.into_iter().filter_map(|(key, records)| {
        let latest = HelmRelease::named(key.name());
        // One that was uninstalled has no record to judge.
        let (state, record) = release::select(&latest, key.namespace()?, &records.iter().collect::<Vec<_>>());
        (record.is_some() && !state.is_ready()).then_some((key, state))
    });
    Ok(states.collect())
}
