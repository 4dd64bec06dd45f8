//! What was probably meant by a name that does not exist.

use std::time::Duration;

use futures::future::join_all;
use kube::{
    api::{ApiResource, DynamicObject, GetParams, ListParams, ObjectMeta},
    core::{Request, Resource as _},
};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    api::{Gate, State, Subject, Target},
    cluster::{Api, ApiError, Discovery, Resolution, Resource},
};

const MOST_NAMES: u32 = 1000;
const MOST_TARGETS: usize = 16;
/// Advice must not hold up a command.
const PATIENCE: Duration = Duration::from_secs(2);

/// The candidate that is a slip of the fingers away.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let simple = |text: &str| text.chars().take(64).filter(|c| !"-_ ".contains(*c)).collect::<String>().to_lowercase();
    let distances = candidates.into_iter().map(|name| (strsim::osa_distance(&simple(word), &simple(name)), name));
    distances.filter(|(distance, name)| *distance <= (name.len() / 3).min(2)).min().map(|(_, name)| name)
}

/// Failing the closest, one that has a prefix or a suffix, as charts add.
fn nearest<'a>(name: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let is_longer = |it: &&str| it.starts_with(&format!("{name}-")) || it.ends_with(&format!("-{name}"));
    let longer = || candidates.iter().copied().filter(is_longer).min_by_key(|it| it.len());
    closest(name, candidates.iter().copied()).or_else(longer)
}

/// The metadata of the first objects that these selectors, which may be empty, select.
pub async fn list(api: &Api, collection: &Request, labels: &str, fields: &str) -> Result<Vec<ObjectMeta>, ApiError> {
    #[derive(Deserialize)]
    struct Page {
        items: Option<Vec<Item>>,
    }
    #[derive(Deserialize)]
    struct Item {
        metadata: ObjectMeta,
    }
    let parameters = ListParams::default().limit(MOST_NAMES).labels(labels).fields(fields);
    let page: Page = api.call(collection.list_metadata(&parameters)).await?;
    Ok(page.items.into_iter().flatten().map(|item| item.metadata).collect())
}

/// `None` is every namespace.
pub fn collection_of(resource: &Resource, namespace: Option<&str>) -> Request {
    let Resource { api_version, kind, plural, .. } = resource.clone();
    let (group, version) = (resource.group().into(), resource.version().into());
    let kind = ApiResource { group, version, api_version, kind, plural };
    Request::new(DynamicObject::url_path(&kind, namespace.filter(|_| resource.namespaced)))
}

/// A line for each of the gate's first targets that does not exist and has a near miss.
pub async fn advice_on_targets(api: &Api, gate: &Gate) -> Vec<String> {
    let (Ok(spec), discovery) = (&gate.spec, Discovery::new(api.clone())) else { return Vec::new() };
    let targets = spec.links.iter().skip(gate.status.current_index().unwrap_or(0)).flat_map(|link| &link.wait_for);
    let targets = targets.filter(|it| it.state() != State::Absent && it.probe().is_none()).take(MOST_TARGETS);
    let mut lines = Vec::new();
    for line in join_all(targets.map(|it| bounded(of_target(api, &discovery, it, &gate.namespace)))).await {
        lines.extend(line.filter(|line| !lines.contains(line)));
    }
    lines
}

/// Such as `did you mean storage?`, for a gate that does not exist.
pub async fn advice_on_gate(api: &Api, namespace: &str, name: &str) -> Option<String> {
    bounded(async {
        let resolved = Discovery::new(api.clone()).resolve(crate::api::API_VERSION, crate::api::KIND).await.ok()?;
        let Resolution::Served(gates) = resolved else { return None };
        Named { resource: &gates, namespace, name, is_release: false }.advice(api).await
    })
    .await
}

/// Set if the namespace does not exist, with the nearest that does if there is one.
pub async fn missing_namespace(api: &Api, name: &str) -> Option<String> {
    api.get(&format!("/api/v1/namespaces/{name}")).await.err().filter(|error| error.code() == Some(404))?;
    let all = list(api, &Request::new("/api/v1/namespaces"), "", "").await.unwrap_or_default();
    let meant = nearest(name, &all.iter().filter_map(|it| it.name.as_deref()).collect::<Vec<_>>());
    Some(format!(
        "namespace {name} does not exist{}",
        meant.map(|it| format!(": did you mean {it}?")).unwrap_or_default()
    ))
}

async fn bounded(advice: impl Future<Output = Option<String>>) -> Option<String> {
    tokio::time::timeout(PATIENCE, advice).await.ok()?
}

async fn of_target(api: &Api, discovery: &Discovery, target: &Target, gate_namespace: &str) -> Option<String> {
    let namespace = target.namespace_or(gate_namespace)?;
    let (resource, name) = match target.subject() {
        Subject::HelmRelease(release) => (Resource::release_records(release.record_kind()), release.name.as_str()),
        Subject::Object(name) | Subject::Contents(name) => {
            let resolved = discovery.resolve(&target.api_version, &target.kind).await.ok()?;
            let Resolution::Served(resource) = resolved else { return None };
            (resource, name)
        }
        _ => return missing_namespace(api, namespace).await,
    };
    let advice =
        Named { resource: &resource, namespace, name, is_release: target.helm_release.is_some() }.advice(api).await?;
    Some(format!("{target} does not exist: {advice}"))
}

struct Named<'a> {
    resource: &'a Resource,
    namespace: &'a str,
    name: &'a str,
    /// The name is in a label of its records.
    is_release: bool,
}

impl Named<'_> {
    async fn advice(&self, api: &Api) -> Option<String> {
        let here = collection_of(self.resource, Some(self.namespace));
        let (all, labels, fields) = if self.is_release {
            ("owner=helm", format!("owner=helm,name={}", self.name), String::new())
        } else {
            ("", String::new(), format!("metadata.name={}", self.name))
        };
        if self.is_release {
            list(api, &here, &labels, "").await.ok().filter(Vec::is_empty)?;
        } else {
            let found = api.call::<IgnoredAny>(here.get_metadata(self.name, &GetParams::default())).await;
            found.err().filter(|error| error.code() == Some(404))?;
        }
        if self.resource.namespaced
            && let Some(missing) = missing_namespace(api, self.namespace).await
        {
            return Some(missing);
        }
        let others = list(api, &here, all, "").await.ok()?;
        if let Some(meant) = nearest(self.name, &others.iter().filter_map(|it| self.name_of(it)).collect::<Vec<_>>()) {
            return Some(format!("did you mean {meant}?"));
        }
        let elsewhere = list(api, &collection_of(self.resource, None), &labels, &fields).await.ok()?;
        let namespace = elsewhere.iter().find_map(|it| it.namespace.as_ref().filter(|it| *it != self.namespace))?;
        Some(format!("did you mean the one in namespace {namespace}?"))
    }

    fn name_of<'m>(&self, metadata: &'m ObjectMeta) -> Option<&'m str> {
        if self.is_release {
            metadata.labels.as_ref()?.get("name").map(String::as_str)
        } else {
            metadata.name.as_deref()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_slip_comes_before_a_longer_name() {
        let names = ["web", "shop-api", "api-gateway", "postgres"];
        let found = ["wbe", "api", "postgress", "cache", "we"].map(|name| nearest(name, &names));
        assert_eq!(found, [Some("web"), Some("shop-api"), Some("postgres"), None, Some("web")]);
    }
}
