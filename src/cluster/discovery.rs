//! Finds the resource behind an apiVersion and kind, one group at a time, so that a dead API affects only its own.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde::de::DeserializeOwned;

use super::{
    Api, ApiError, GroupKinds, Resource,
    cache::{SingleFlightCache, ago},
    query::{api_root, escape_segment, split_api_version},
};

/// A CRD can be re-created with another scope, so even a kind that was found is looked up again.
const HIT_LIFETIME: Duration = Duration::from_secs(30);
/// Where to look for a kind that was written with a bare `v1`.
const OFTEN_MEANT: [&str; 4] = ["apps/v1", "batch/v1", "networking.k8s.io/v1", "apiextensions.k8s.io/v1"];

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

struct DiscoveredKind {
    resource: Arc<Resource>,
    listable: bool,
    other_names: Vec<String>,
}

#[derive(Default)]
pub struct Discovery {
    kinds: SingleFlightCache<String, Arc<[DiscoveredKind]>>,
    versions: SingleFlightCache<String, Arc<[String]>>,
}

impl Discovery {
    /// The kind, if it was recently seen served.
    pub async fn known(&self, api: &Api, api_version: &str, kind: &str) -> Result<Option<Resolution>, ApiError> {
        Ok(exact(&self.entries(api, api_version, ago(HIT_LIFETIME)).await?, kind))
    }

    /// The whole answer, from documents fetched at or after `not_before`.
    pub async fn search(
        &self,
        api: &Api,
        api_version: &str,
        kind: &str,
        not_before: Instant,
    ) -> Result<Resolution, ApiError> {
        let asked = self.entries(api, api_version, not_before).await?;
        if let Some(resolution) = exact(&asked, kind) {
            return Ok(resolution);
        }
        let mut near_miss = similar(&asked, kind);
        let group = split_api_version(api_version).0;
        for version in self.api_versions(api, &group.to_ascii_lowercase(), not_before).await?.iter() {
            let entries = self.entries(api, version, not_before).await?;
            match exact(&entries, kind) {
                Some(Resolution::Served(resource)) if resource.group() == group => {
                    return Ok(Resolution::OtherVersion(resource));
                }
                _ => near_miss = near_miss.or_else(|| similar(&entries, kind)),
            }
        }
        for version in OFTEN_MEANT.iter().filter(|_| group.is_empty()) {
            let entries = self.entries(api, version, ago(HIT_LIFETIME)).await?;
            near_miss = near_miss.or_else(|| similar(&entries, kind));
        }
        Ok(near_miss.map_or(Resolution::Unserved, Resolution::NearMiss))
    }

    /// The same kind at its group's other served versions.
    pub async fn siblings(&self, api: &Api, resource: &Resource) -> Result<Vec<Arc<Resource>>, ApiError> {
        let mut siblings = Vec::new();
        for version in self.api_versions(api, resource.group(), ago(HIT_LIFETIME)).await?.iter() {
            if *version != resource.api_version
                && let Some(Resolution::Served(sibling)) = self.known(api, version, &resource.kind).await?
            {
                siblings.push(sibling);
            }
        }
        Ok(siblings)
    }

    /// What `GroupIndex` gives, from the group's own documents.
    pub async fn kinds_in(&self, api: &Api, group: &str, not_before: Instant) -> Result<GroupKinds, ApiError> {
        // The core group's kinds are built in.
        let not_before = if group.is_empty() { ago(HIT_LIFETIME) } else { not_before };
        let mut kinds = Vec::new();
        for api_version in self.api_versions(api, &group.to_ascii_lowercase(), not_before).await?.iter() {
            let entries = self.entries(api, api_version, not_before).await?;
            kinds.extend(entries.iter().map(|entry| (api_version.clone(), entry.resource.kind.clone())));
        }
        Ok(GroupKinds::new(kinds))
    }

    /// For when a list shows that the resource has gone.
    pub fn forget(&self, resource: &Resource) {
        self.kinds.forget(&resource.api_version);
        self.versions.forget(&resource.group().to_owned());
    }

    async fn entries(
        &self,
        api: &Api,
        api_version: &str,
        not_before: Instant,
    ) -> Result<Arc<[DiscoveredKind]>, ApiError> {
        let fetch = || async {
            let list: APIResourceList = get_or_default(api, &api_root(api_version)).await?;
            Ok(entries_of(api_version, &list))
        };
        self.kinds.get(api_version.to_owned(), not_before, fetch).await
    }

    async fn api_versions(&self, api: &Api, group: &str, not_before: Instant) -> Result<Arc<[String]>, ApiError> {
        if group.is_empty() {
            return Ok(["v1".to_owned()].into());
        }
        let fetch = || async {
            let group: APIGroup = get_or_default(api, &format!("/apis/{}", escape_segment(group))).await?;
            Ok(group.versions.into_iter().map(|version| version.group_version).collect())
        };
        self.versions.get(group.to_owned(), not_before, fetch).await
    }
}

async fn get_or_default<T: DeserializeOwned + Default>(api: &Api, path: &str) -> Result<T, ApiError> {
    match api.get_json(path).await {
        Err(ApiError::Refused { code: 404, .. }) => Ok(T::default()),
        other => other,
    }
}

fn entries_of(api_version: &str, list: &APIResourceList) -> Arc<[DiscoveredKind]> {
    let top_level = list.resources.iter().filter(|found| !found.name.contains('/'));
    let entries = top_level.map(|found| {
        let allows = |verb| found.verbs.iter().any(|allowed| allowed == verb);
        let resource = Resource {
            api_version: api_version.to_owned(),
            kind: found.kind.clone(),
            plural: found.name.clone(),
            namespaced: found.namespaced,
            watchable: allows("watch"),
            is_release_record: false,
            has_status_subresource: list
                .resources
                .iter()
                .any(|other| other.name.strip_suffix("/status") == Some(&found.name)),
        };
        let other_names =
            [&found.kind, &found.name, &found.singular_name].into_iter().chain(found.short_names.iter().flatten());
        DiscoveredKind {
            resource: Arc::new(resource),
            listable: allows("list"),
            other_names: other_names.cloned().collect(),
        }
    });
    entries.collect()
}

fn exact(entries: &[DiscoveredKind], kind: &str) -> Option<Resolution> {
    let mut same_kind = entries.iter().filter(|entry| entry.resource.kind == kind).peekable();
    same_kind.peek()?;
    Some(
        same_kind
            .find(|entry| entry.listable)
            .map_or(Resolution::NotListable, |entry| Resolution::Served(entry.resource.clone())),
    )
}

fn similar(entries: &[DiscoveredKind], kind: &str) -> Option<Arc<Resource>> {
    let is_similar = |entry: &&DiscoveredKind| entry.other_names.iter().any(|name| name.eq_ignore_ascii_case(kind));
    entries.iter().find(is_similar).map(|entry| entry.resource.clone())
}
