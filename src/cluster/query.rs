//! Names what to list or watch.

use std::{collections::BTreeSet, fmt, sync::Arc};

use http::Request;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::{
    ApiError,
    api::{get_request, metadata_list_only, metadata_only},
};
use crate::{api::Selector, object::RawObject};

/// A kind at one version, as discovery describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub watchable: bool,
    pub has_status_subresource: bool,
    /// They are taken for Helm's records. Only their metadata is listed, and a tenant may not see such Secrets.
    pub is_release_record: bool,
}

impl Resource {
    /// One of Kubernetes' own kinds, which needs no discovery.
    pub fn of<K: k8s_openapi::Resource + 'static>() -> Arc<Self> {
        use std::any::TypeId;
        Arc::new(Self {
            api_version: K::API_VERSION.into(),
            kind: K::KIND.into(),
            plural: K::URL_PATH_SEGMENT.into(),
            namespaced: TypeId::of::<K::Scope>() == TypeId::of::<k8s_openapi::NamespaceResourceScope>(),
            watchable: true,
            has_status_subresource: false,
            is_release_record: false,
        })
    }

    /// `kind` is Secret or ConfigMap.
    pub fn release_records(kind: &str) -> Arc<Self> {
        let whole = if kind == "ConfigMap" { Self::of::<ConfigMap>() } else { Self::of::<Secret>() };
        Arc::new(Self { is_release_record: true, ..Self::clone(&whole) })
    }

    /// Whether objects of this kind often come near the limit of about 1 MiB.
    pub fn is_often_large(&self) -> bool {
        matches!(
            (self.group(), &*self.kind),
            ("", "ConfigMap" | "Secret") | ("apiextensions.k8s.io", "CustomResourceDefinition")
        )
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }
}

/// As RBAC and kubectl write it: `pods`, `deployments.apps`.
impl fmt::Display for Resource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => out.write_str(&self.plural),
            group => write!(out, "{}.{group}", self.plural),
        }
    }
}

pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(super) fn api_root(api_version: &str) -> String {
    let prefix = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{prefix}/{}", api_version.split('/').map(escape_segment).collect::<Vec<_>>().join("/"))
}

/// Names can come from other objects' fields, so none may change the path that it is put in.
pub(super) fn escape_segment(segment: &str) -> String {
    let escaped: String = form_urlencoded::byte_serialize(segment.as_bytes()).collect();
    if escaped.chars().all(|character| character == '.') { format!("-{escaped}") } else { escaped }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    All,
    Name(String),
    /// The server cannot select these, so other objects are dropped as they arrive.
    Names(Arc<BTreeSet<String>>),
    /// A valid selector.
    Labels(Selector),
    /// Fields that must equal these values. A wider watch may bring other objects too.
    Fields(Vec<(&'static str, String)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub resource: Arc<Resource>,
    /// `None` for a cluster-scoped kind, or for every namespace.
    pub namespace: Option<String>,
    pub filter: Filter,
}

impl Query {
    pub fn new(resource: Arc<Resource>, namespace: Option<&str>, filter: Filter) -> Self {
        let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
        Self { resource, namespace, filter }
    }

    pub fn name(&self) -> Option<&str> {
        match &self.filter {
            Filter::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The same kind and place, unfiltered.
    pub fn widened(&self) -> Self {
        Self { resource: self.resource.clone(), namespace: self.namespace.clone(), filter: Filter::All }
    }

    /// Whether an object from a wider watch of the same place is one of these.
    pub(super) fn selects(&self, object: &RawObject) -> bool {
        match &self.filter {
            Filter::All | Filter::Fields(_) => true,
            Filter::Name(name) => object.key.name() == name,
            Filter::Names(names) => names.contains(object.key.name()),
            Filter::Labels(selector) => selector.matches(&object.labels),
        }
    }

    pub(super) fn request(&self, parameters: &[(&str, &str)]) -> Result<Request<Vec<u8>>, ApiError> {
        let mut request = get_request(&self.path(parameters))?;
        if self.resource.is_release_record {
            let is_watch = parameters.iter().any(|(name, _)| *name == "watch");
            request = if is_watch { metadata_only(request) } else { metadata_list_only(request) };
        }
        Ok(request)
    }

    pub(super) fn path(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(parameters);
        match &self.filter {
            Filter::All | Filter::Names(_) => &mut query,
            Filter::Name(name) => query.append_pair("fieldSelector", &field_term("metadata.name", "=", name)),
            Filter::Labels(selector) => query.append_pair("labelSelector", &selector.query()),
            Filter::Fields(fields) => {
                let terms: Vec<_> = fields.iter().map(|(field, value)| field_term(field, "=", value)).collect();
                query.append_pair("fieldSelector", &terms.join(","))
            }
        };
        let place = self.namespace.as_deref().map(|name| format!("/namespaces/{}", escape_segment(name)));
        let root = api_root(&self.resource.api_version);
        format!("{root}{}/{}?{}", place.unwrap_or_default(), escape_segment(&self.resource.plural), query.finish())
    }
}

/// `pods in namespace web`, for messages.
impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.namespace, self.resource.namespaced) {
            (Some(namespace), _) => write!(out, "{} in namespace {namespace}", self.resource),
            (None, true) => write!(out, "{} in all namespaces", self.resource),
            (None, false) => write!(out, "{} at cluster scope", self.resource),
        }
    }
}

pub(super) fn field_term(field: &str, operator: &str, value: &str) -> String {
    format!("{field}{operator}{}", value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node};

    use super::*;

    #[test]
    fn names_stay_names() {
        let query = Query::new(Resource::of::<Deployment>(), Some("../x"), Filter::Name("a,b!=c&d".into()));
        assert_eq!(
            query.path(&[("limit", "1")]),
            "/apis/apps/v1/namespaces/..%2Fx/deployments?limit=1&fieldSelector=metadata.name%3Da%5C%2Cb%21%5C%3Dc%26d"
        );
        assert_eq!(escape_segment(".."), "-..");
    }

    #[test]
    fn a_cluster_scoped_kind_ignores_the_namespace() {
        let query = Query::new(Resource::of::<Node>(), Some("web"), Filter::All);
        assert_eq!(query.path(&[("limit", "1")]), "/api/v1/nodes?limit=1");
    }
}
