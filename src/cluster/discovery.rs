//! Answers which kinds are served.
//!
//! The source is aggregated discovery: `/api` for the core group and `/apis` for all others. The server answers with
//! 304 while nothing changes, so all gates can share one cheap poll. For an extension API server that answer is only
//! the aggregator's copy, so a version's own document is read when the copy is marked stale, and before a verdict
//! rests on a kind not being served. An API that is down thus fails only the reads of its own group.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{HeaderValue, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList, APIResourceDiscovery};

use super::{
    Api, ApiError, Resource,
    api::{accepting, get_request},
    cache::{SingleFlightCache, ago},
    query::{api_root, split_api_version},
};

/// A CRD can be re-created with another scope, so even a kind that was found is looked up again.
const HIT_LIFETIME: Duration = Duration::from_secs(30);
/// A CRD may be installed at any moment, so a miss is trusted only briefly.
const MISS_LIFETIME: Duration = Duration::from_secs(1);
/// Where to look for a kind that was written with a bare `v1`.
const OFTEN_MEANT: [&str; 4] = ["apps", "batch", "networking.k8s.io", "apiextensions.k8s.io"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    Served(Arc<Resource>),
    /// The kind is served, but not at the version that was asked for.
    OtherVersion(Arc<Resource>),
    /// Not served, but this is, and is probably what was meant.
    NearMiss(Arc<Resource>),
    NotListable,
    Unserved,
}

/// A kind at one version, with the other names that kubectl accepts for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedKind {
    pub resource: Arc<Resource>,
    pub is_listable: bool,
    /// Such as `all`.
    pub categories: Vec<String>,
    pub(super) singular: String,
    pub(super) short_names: Vec<String>,
}

struct GroupVersion {
    api_version: String,
    /// The aggregator cannot reach the server behind it, so `kinds` may be empty or out of date.
    is_stale: bool,
    kinds: Arc<[ServedKind]>,
}

/// The answer of `/api` or `/apis`, in the server's order of preference.
struct Document {
    etag: Option<HeaderValue>,
    versions: Vec<GroupVersion>,
}

pub struct Discovery {
    api: Api,
    /// By path.
    documents: SingleFlightCache<&'static str, Arc<Document>>,
    /// The versions' own documents, by `apiVersion`.
    own_documents: SingleFlightCache<String, Arc<[ServedKind]>>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        let (documents, own_documents) = Default::default();
        Self { api, documents, own_documents }
    }

    /// For a verdict. Unless the kind was recently seen served, the answer comes from requests begun after this call.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resolution, ApiError> {
        if let Some(found) = exact(&self.kinds_at(api_version, ago(HIT_LIFETIME)).await?, kind) {
            return Ok(found);
        }
        self.api.ensure_started().await?;
        let now = Instant::now();
        let own = self.own_document(api_version, now).await?;
        // Even if the kind is there now, this refreshes the document that the next call starts from.
        let resolution = self.search(api_version, kind, now).await?;
        Ok(exact(&own, kind).unwrap_or(resolution))
    }

    /// For callers that decide no verdict, and so can share an answer up to `age` old.
    pub async fn resolve_cached(&self, api_version: &str, kind: &str, age: Duration) -> Result<Resolution, ApiError> {
        match exact(&self.kinds_at(api_version, ago(age)).await?, kind) {
            Some(found) => Ok(found),
            None => self.search(api_version, kind, ago(age.min(MISS_LIFETIME))).await,
        }
    }

    /// The same kind at its group's other served versions.
    pub async fn other_versions(&self, resource: &Resource) -> Result<Vec<Arc<Resource>>, ApiError> {
        let mut others = Vec::new();
        for version in self.document(resource.group(), ago(HIT_LIFETIME)).await?.versions_of(resource.group()) {
            if version.api_version != resource.api_version
                && let Some(Resolution::Served(other)) =
                    exact(&self.current_kinds(version, ago(HIT_LIFETIME)).await?, &resource.kind)
            {
                others.push(other);
            }
        }
        Ok(others)
    }

    /// What a group served at most `age` ago, sorted. This is for polling, so it takes a stale version as it is.
    pub async fn kinds_in_group(&self, group: &str, age: Duration) -> Result<Vec<Arc<Resource>>, ApiError> {
        let document = self.document(group, ago(age)).await?;
        let kinds = document.versions_of(group).flat_map(|version| version.kinds.iter());
        let mut resources: Vec<_> = kinds.map(|kind| kind.resource.clone()).collect();
        resources.sort();
        Ok(resources)
    }

    /// One version of each kind in a domain, such as `cert-manager.io`, as served at most `age` ago.
    pub async fn kinds_in_domain(&self, domain: &str, age: Duration) -> Result<Vec<Arc<Resource>>, ApiError> {
        let is_in_domain =
            |group: &str| group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let document = self.document(domain, ago(age)).await?;
        let resources = document.kinds().map(|kind| &kind.resource).filter(|it| is_in_domain(it.group()));
        // Backwards, so that the preferred version is the one that stays.
        let by_kind: BTreeMap<_, _> = resources.rev().map(|it| ((it.group(), &it.kind), it)).collect();
        Ok(by_kind.into_values().cloned().collect())
    }

    /// Everything, in the server's order of preference, the core group first.
    pub async fn all_kinds(&self) -> Result<Vec<ServedKind>, ApiError> {
        let now = Instant::now();
        let (core, others) = tokio::try_join!(self.document("", now), self.document("apps", now))?;
        Ok(core.kinds().chain(others.kinds()).cloned().collect())
    }

    /// The versions whose server is down, and whose kinds are not known.
    pub async fn unknown_versions(&self) -> Result<Vec<String>, ApiError> {
        let document = self.document("apps", ago(HIT_LIFETIME)).await?;
        Ok(document
            .versions
            .iter()
            .filter(|it| it.is_stale && it.kinds.is_empty())
            .map(|it| it.api_version.clone())
            .collect())
    }

    /// For when a request shows that the resource has gone.
    pub fn forget(&self, resource: &Resource) {
        self.documents.forget(&path_of(resource.group()));
        self.own_documents.forget(&resource.api_version);
    }

    /// Looks at the version that was asked for, then at the group's others, and then for a misspelling.
    async fn search(&self, api_version: &str, kind: &str, not_before: Instant) -> Result<Resolution, ApiError> {
        let asked = self.kinds_at(api_version, not_before).await?;
        if let Some(found) = exact(&asked, kind) {
            return Ok(found);
        }
        let (group, mut near_miss) = (split_api_version(api_version).0, similar(&asked, kind));
        for version in self.document(group, not_before).await?.versions_of(group) {
            let kinds = self.current_kinds(version, not_before).await?;
            match exact(&kinds, kind) {
                Some(Resolution::Served(resource)) if resource.group() == group => {
                    return Ok(Resolution::OtherVersion(resource));
                }
                _ => near_miss = near_miss.or_else(|| similar(&kinds, kind)),
            }
        }
        for meant in OFTEN_MEANT.iter().filter(|_| group.is_empty()) {
            let kinds = self.kinds_at(&format!("{meant}/v1"), ago(HIT_LIFETIME)).await?;
            near_miss = near_miss.or_else(|| similar(&kinds, kind));
        }
        Ok(near_miss.map_or(Resolution::Unserved, Resolution::NearMiss))
    }

    async fn kinds_at(&self, api_version: &str, not_before: Instant) -> Result<Arc<[ServedKind]>, ApiError> {
        let document = self.document(split_api_version(api_version).0, not_before).await?;
        match document.versions.iter().find(|version| version.api_version == api_version) {
            Some(version) => self.current_kinds(version, not_before).await,
            None => Ok(Arc::default()),
        }
    }

    async fn current_kinds(&self, version: &GroupVersion, not_before: Instant) -> Result<Arc<[ServedKind]>, ApiError> {
        if version.is_stale {
            self.own_document(&version.api_version, not_before).await
        } else {
            Ok(version.kinds.clone())
        }
    }

    /// The document that covers `group`.
    async fn document(&self, group: &str, not_before: Instant) -> Result<Arc<Document>, ApiError> {
        // The core group's kinds are built in.
        let not_before = if group.is_empty() { not_before.min(ago(HIT_LIFETIME)) } else { not_before };
        self.documents.get(path_of(group), not_before, || self.fetch(path_of(group))).await
    }

    async fn fetch(&self, path: &'static str) -> Result<Arc<Document>, ApiError> {
        let latest = self.documents.last(&path);
        let mut request = accepting(ACCEPT_AGGREGATED_DISCOVERY_V2, get_request(path)?);
        if let Some(etag) = latest.as_ref().and_then(|latest| latest.etag.clone()) {
            request.headers_mut().insert(header::IF_NONE_MATCH, etag);
        }
        let response = match (self.api.send(request).await, latest) {
            (Err(ApiError::Refused { code: 304, .. }), Some(latest)) => return Ok(latest),
            (response, _) => response?,
        };
        // The older format would decode as an empty list, in which nothing is served.
        let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if !content_type.is_some_and(|value| value.contains("as=APIGroupDiscoveryList")) {
            return Err(ApiError::Malformed(format!(
                "{path} does not offer aggregated discovery, which Kubernetes 1.30 and later have"
            )));
        }
        let etag = response.headers().get(header::ETAG).cloned();
        Ok(Arc::new(Document { etag, versions: versions_in(serde_json::from_slice(response.body())?) }))
    }

    async fn own_document(&self, api_version: &str, not_before: Instant) -> Result<Arc<[ServedKind]>, ApiError> {
        let fetch = || async {
            match self.api.get_json(&api_root(api_version)).await {
                Err(ApiError::Refused { code: 404, .. }) => Ok(Arc::default()),
                list => Ok(kinds_in(api_version, &list?)),
            }
        };
        self.own_documents.get(api_version.to_owned(), not_before, fetch).await
    }
}

impl Document {
    /// Ignores the case of `group`, so that a misspelt one leads to a hint.
    fn versions_of(&self, group: &str) -> impl Iterator<Item = &GroupVersion> {
        self.versions.iter().filter(|version| split_api_version(&version.api_version).0.eq_ignore_ascii_case(group))
    }

    fn kinds(&self) -> impl DoubleEndedIterator<Item = &ServedKind> {
        self.versions.iter().flat_map(|version| version.kinds.iter())
    }
}

fn path_of(group: &str) -> &'static str {
    if group.is_empty() { "/api" } else { "/apis" }
}

fn versions_in(list: APIGroupDiscoveryList) -> Vec<GroupVersion> {
    let mut versions = Vec::new();
    for group in list.items {
        let group_name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for version in group.versions {
            let name = version.version.unwrap_or_default();
            let api_version = if group_name.is_empty() { name } else { format!("{group_name}/{name}") };
            let kinds = version.resources.into_iter().filter_map(|found| served_kind(&api_version, found)).collect();
            versions.push(GroupVersion { api_version, is_stale: version.freshness.as_deref() == Some("Stale"), kinds });
        }
    }
    versions
}

/// `None` for an entry that only holds subresources.
fn served_kind(api_version: &str, found: APIResourceDiscovery) -> Option<ServedKind> {
    let allows = |verb| found.verbs.iter().any(|allowed| allowed == verb);
    let resource = Arc::new(Resource {
        api_version: api_version.to_owned(),
        kind: found.response_kind?.kind.filter(|kind| !kind.is_empty())?,
        plural: found.resource?,
        namespaced: found.scope.as_deref() == Some("Namespaced"),
        watchable: allows("watch"),
        has_status_subresource: found.subresources.iter().any(|it| it.subresource.as_deref() == Some("status")),
        is_release_record: false,
    });
    let singular = found.singular_resource.unwrap_or_default();
    Some(ServedKind {
        resource,
        is_listable: allows("list"),
        categories: found.categories,
        singular,
        short_names: found.short_names,
    })
}

/// Reads a version's own document, which lists subresources beside resources.
fn kinds_in(api_version: &str, list: &APIResourceList) -> Arc<[ServedKind]> {
    let kinds = list.resources.iter().filter(|found| !found.name.contains('/')).map(|found| {
        let allows = |verb| found.verbs.iter().any(|allowed| allowed == verb);
        let status = format!("{}/status", found.name);
        let resource = Arc::new(Resource {
            api_version: api_version.to_owned(),
            kind: found.kind.clone(),
            plural: found.name.clone(),
            namespaced: found.namespaced,
            watchable: allows("watch"),
            has_status_subresource: list.resources.iter().any(|other| other.name == status),
            is_release_record: false,
        });
        let (singular, short_names) = (found.singular_name.clone(), found.short_names.clone().unwrap_or_default());
        ServedKind {
            resource,
            is_listable: allows("list"),
            categories: found.categories.clone().unwrap_or_default(),
            singular,
            short_names,
        }
    });
    kinds.collect()
}

fn exact(kinds: &[ServedKind], kind: &str) -> Option<Resolution> {
    let mut same_kind = kinds.iter().filter(|served| served.resource.kind == kind).peekable();
    same_kind.peek()?;
    let listable = same_kind.find(|served| served.is_listable);
    Some(listable.map_or(Resolution::NotListable, |served| Resolution::Served(served.resource.clone())))
}

fn similar(kinds: &[ServedKind], written: &str) -> Option<Arc<Resource>> {
    let found = kinds.iter().find(|served| served.has_full_name(written) || served.has_short_name(written));
    found.map(|served| served.resource.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn aggregated_discovery_and_a_versions_own_document_give_the_same_kinds() {
        let pools = json!({
            "resource": "pools", "responseKind": {"kind": "Pool"}, "scope": "Namespaced", "singularResource": "pool",
            "shortNames": ["pl"], "verbs": ["list"], "subresources": [{"subresource": "status"}],
        });
        let only_subresources = json!({"resource": "nodes", "responseKind": {"kind": ""}, "scope": "Cluster"});
        let versions = json!([
            {"version": "v2", "freshness": "Stale"},
            {"version": "v1", "freshness": "Current", "resources": [pools, only_subresources]},
        ]);
        let group = json!({"metadata": {"name": "example.com"}, "versions": versions});
        let versions = versions_in(from_value(json!({"items": [group]})).unwrap());
        let states: Vec<_> = versions.iter().map(|it| (&*it.api_version, it.is_stale, it.kinds.len())).collect();
        assert_eq!(states, [("example.com/v2", true, 0), ("example.com/v1", false, 1)]);

        let entry = |name, singular| {
            json!({
                "name": name, "kind": "Pool", "namespaced": true, "singularName": singular, "shortNames": ["pl"],
                "verbs": ["list"],
            })
        };
        let resources = [entry("pools", "pool"), entry("pools/status", ""), entry("nodes/proxy", "")];
        let own = from_value(json!({"groupVersion": "example.com/v1", "resources": resources})).unwrap();
        assert_eq!(kinds_in("example.com/v1", &own), versions[1].kinds);
    }
}
