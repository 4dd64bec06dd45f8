//! The kinds of every API group, from aggregated discovery: one request, which the server answers with 304 while
//! nothing changes. Gates that wait for a kind to be served poll this, and not their own groups.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use http::{HeaderValue, Request, Response, header};
use kube::core::discovery::v2::APIGroupDiscoveryList;
use parking_lot::Mutex;

use super::{
    Api, ApiError, SingleFlightCache,
    api::{accepting, get_request},
};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Each `apiVersion` and kind that one group serves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupKinds(Arc<[(String, String)]>);

impl GroupKinds {
    pub(super) fn new(mut kinds: Vec<(String, String)>) -> Self {
        kinds.sort();
        Self(kinds.into())
    }

    pub fn versions_of(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, served)| served == kind).map(|(api_version, _)| api_version.as_str())
    }
}

struct IndexDocument {
    etag: Option<HeaderValue>,
    /// `None` if the server, or a proxy before it, has no aggregated discovery.
    groups: Option<HashMap<String, GroupKinds>>,
}

#[derive(Default)]
pub struct GroupIndex {
    fetches: SingleFlightCache<(), Arc<IndexDocument>>,
    latest: Mutex<Option<Arc<IndexDocument>>>,
}

impl GroupIndex {
    /// `None` if the index cannot say, as for the core group.
    pub async fn kinds_in(&self, api: &Api, group: &str, not_before: Instant) -> Result<Option<GroupKinds>, ApiError> {
        if group.is_empty() {
            return Ok(None);
        }
        let document = self.fetches.get((), not_before, || self.fetch(api)).await?;
        Ok(document.groups.as_ref().map(|groups| groups.get(&group.to_ascii_lowercase()).cloned().unwrap_or_default()))
    }

    /// One `apiVersion` for each kind of each group in a domain. Empty if the index cannot say.
    pub async fn kinds_in_domain(
        &self,
        api: &Api,
        domain: &str,
        not_before: Instant,
    ) -> Result<Vec<(String, String)>, ApiError> {
        let document = self.fetches.get((), not_before, || self.fetch(api)).await?;
        let is_in_domain =
            |group: &str| group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let groups = document.groups.iter().flatten().filter(|(group, _)| is_in_domain(group));
        let by_kind: BTreeMap<_, _> =
            groups.flat_map(|(group, kinds)| kinds.0.iter().map(move |served| ((group, &served.1), served))).collect();
        Ok(by_kind.into_values().cloned().collect())
    }

    async fn fetch(&self, api: &Api) -> Result<Arc<IndexDocument>, ApiError> {
        let (latest, mut request) = (self.latest.lock().clone(), aggregated(get_request("/apis")?));
        if let Some(etag) = latest.as_ref().and_then(|latest| latest.etag.clone()) {
            request.headers_mut().insert(header::IF_NONE_MATCH, etag);
        }
        let response = match (api.send(request).await, latest) {
            (Err(ApiError::Refused { code: 304, .. }), Some(latest)) => return Ok(latest),
            (response, _) => response?,
        };
        let groups =
            is_aggregated(&response).then(|| serde_json::from_slice(response.body())).transpose()?.map(by_group);
        let document = Arc::new(IndexDocument { etag: response.headers().get(header::ETAG).cloned(), groups });
        *self.latest.lock() = Some(document.clone());
        Ok(document)
    }
}

pub(super) fn aggregated(request: Request<Vec<u8>>) -> Request<Vec<u8>> {
    accepting(AGGREGATED, request)
}

pub(super) fn is_aggregated<T>(response: &Response<T>) -> bool {
    let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|value| value.contains("as=APIGroupDiscoveryList"))
}

fn by_group(list: APIGroupDiscoveryList) -> HashMap<String, GroupKinds> {
    let groups = list.items.into_iter().filter_map(|group| {
        let (name, mut kinds) = (group.metadata?.name?, Vec::new());
        for version in group.versions {
            let api_version = format!("{name}/{}", version.version.unwrap_or_default());
            let served = version.resources.into_iter().filter_map(|resource| resource.response_kind?.kind);
            kinds.extend(served.map(|kind| (api_version.clone(), kind)));
        }
        Some((name, GroupKinds::new(kinds)))
    });
    groups.collect()
}
