//! Every resource that the cluster serves, and the one that a name means to kubectl.

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kube::core::discovery::v2::APIGroupDiscoveryList;

use super::{
    Api, ApiError,
    api::get_request,
    group_index::{aggregated, is_aggregated},
    query::{api_root, split_api_version},
};

/// A resource at one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiResource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
}

/// In the server's order of preference, the core group first. A group that does not answer is left out.
pub async fn api_resources(api: &Api) -> Result<Vec<ApiResource>, ApiError> {
    let (core, groups) = futures::try_join!(of_version(api, "v1".into()), api.send(aggregated(get_request("/apis")?)))?;
    let others: Vec<_> = if is_aggregated(&groups) {
        of_index(serde_json::from_slice(groups.body())?)
    } else {
        let groups = serde_json::from_slice::<APIGroupList>(groups.body())?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions).map(|it| of_version(api, it.group_version));
        join_all(versions).await.into_iter().flatten().flatten().collect()
    };
    Ok([core, others].concat())
}

async fn of_version(api: &Api, api_version: String) -> Result<Vec<ApiResource>, ApiError> {
    let list: APIResourceList = api.get_json(&api_root(&api_version)).await?;
    let resources = list.resources.into_iter().filter(|it| !it.name.contains('/')).map(|it| ApiResource {
        api_version: api_version.clone(),
        kind: it.kind,
        plural: it.name,
        singular: it.singular_name,
        short_names: it.short_names.unwrap_or_default(),
    });
    Ok(resources.collect())
}

fn of_index(index: APIGroupDiscoveryList) -> Vec<ApiResource> {
    let mut resources = Vec::new();
    for group in index.items {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for version in group.versions {
            let api_version = format!("{name}/{}", version.version.unwrap_or_default());
            resources.extend(version.resources.into_iter().filter_map(|it| {
                Some(ApiResource {
                    api_version: api_version.clone(),
                    kind: it.response_kind?.kind?,
                    plural: it.resource?,
                    singular: it.singular_resource.unwrap_or_default(),
                    short_names: it.short_names,
                })
            }));
        }
    }
    resources
}

/// Takes a group and a version.
type IsThere<'a> = &'a dyn Fn((&str, &str)) -> bool;

/// Takes a plural, a singular, a kind or a short name, alone or followed by `.group` or `.version.group`.
pub fn resolve_name<'a>(resources: &'a [ApiResource], written: &str) -> Option<&'a ApiResource> {
    let written = written.to_lowercase();
    let (name, place) = written.split_once('.').unwrap_or((&written, ""));
    let is_full = |it: &ApiResource| it.plural == name || it.singular == name || it.kind.eq_ignore_ascii_case(name);
    let is_short = |it: &ApiResource| it.short_names.iter().any(|short| short == name);
    let places: [IsThere<'_>; 3] = [
        &|(group, version)| place.split_once('.') == Some((version, group)),
        &|(group, _)| place.is_empty() || group == place,
        // As in `storageclass.storage`.
        &|(group, _)| group.starts_with(place),
    ];
    places.iter().find_map(|is_there| {
        let mut there = resources.iter().filter(|it| is_there(split_api_version(&it.api_version)));
        there.clone().find(|it| is_full(it)).or_else(|| there.find(|it| is_short(it)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_what_it_means_to_kubectl() {
        let resource = |api_version: &str, kind: &str, plural: &str, short: &str| ApiResource {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            singular: kind.to_lowercase(),
            short_names: vec![short.into()],
        };
        let resources = [
            resource("v1", "Service", "services", "svc"),
            resource("apps/v1", "Deployment", "deployments", "deploy"),
            resource("serving.knative.dev/v1", "Service", "services", "ksvc"),
            resource("serving.knative.dev/v1beta1", "Service", "services", "ksvc"),
        ];
        for (written, meant) in [
            ("svc", Some(0)),
            ("Service", Some(0)),
            ("services.v1.", Some(0)),
            ("DEPLOYMENTS", Some(1)),
            ("deploy.apps", Some(1)),
            ("Deployment.v1.apps", Some(1)),
            ("ksvc", Some(2)),
            ("service.serving.knative.dev", Some(2)),
            ("services.serving", Some(2)),
            ("services.v1beta1.serving.knative.dev", Some(3)),
            ("deployments.batch", None),
            ("deplo", None),
        ] {
            assert_eq!(resolve_name(&resources, written), meant.map(|at| &resources[at]), "{written}");
        }
    }
}
