//! The only door through which a gate sees the cluster. Every method that reveals anything checks access first.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use k8s_openapi::{
    api::core::v1::Pod, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use tokio::sync::Notify;

use super::{
    Api, ApiError, Filter, Pages, Principal, Query, ReadError, Resolution, Resource, Subscription,
    access::{Access, Permission},
    batch::Batches,
    cache::{SingleFlightCache, ago},
    discovery::Discovery,
    list::Lanes,
    query::escape_segment,
    watch::Watches,
};
use crate::health;

const SCHEMA_LIFETIME: Duration = Duration::from_secs(5);

/// What all gates share.
pub struct Cluster {
    api: Api,
    discovery: Discovery,
    access: Access,
    lanes: Arc<Lanes>,
    batches: Arc<Batches>,
    watches: Arc<Watches>,
    started: SingleFlightCache<(), ()>,
    schemas: SingleFlightCache<Arc<Resource>, Option<bool>>,
}

impl Cluster {
    pub fn new(api: Api, watches: Arc<Watches>) -> Arc<Self> {
        Arc::new(Self {
            watches,
            api,
            discovery: Discovery::default(),
            access: Access::default(),
            lanes: Arc::default(),
            batches: Arc::default(),
            started: SingleFlightCache::default(),
            schemas: SingleFlightCache::default(),
        })
    }

    pub fn reader(self: &Arc<Self>, principal: Principal) -> Reader {
        Reader { cluster: self.clone(), principal }
    }

    /// An API server that has just started refuses what it will allow, and hides kinds that it will serve.
    async fn ensure_started(&self) -> Result<(), ApiError> {
        let fetch = || async {
            let starting = ["[-]poststarthook", "[-]informer-sync", "[-]autoregister"];
            match self.api.get("/readyz").await {
                Err(ApiError::Refused { message, .. }) if starting.iter().any(|check| message.contains(check)) => {
                    Err(ApiError::Starting)
                }
                Ok(_) | Err(ApiError::Refused { code: 403 | 404 | 500, .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.started.get((), ago(Duration::from_secs(1)), fetch).await
    }
}

/// One gate's view of the cluster.
#[derive(Clone)]
pub struct Reader {
    cluster: Arc<Cluster>,
    principal: Principal,
}

impl Reader {
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Any answer but `Served` comes from discovery begun after this call.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resolution, ApiError> {
        let Cluster { api, discovery, .. } = &*self.cluster;
        if let Some(resolution) = discovery.known(api, api_version, kind).await? {
            return Ok(resolution);
        }
        self.cluster.ensure_started().await?;
        Box::pin(discovery.search(api, api_version, kind, Instant::now())).await
    }

    /// Like `resolve`, for callers that decide nothing and so can share an answer up to `age` old.
    pub async fn resolve_cached(&self, api_version: &str, kind: &str, age: Duration) -> Result<Resolution, ApiError> {
        Box::pin(self.cluster.discovery.search(&self.cluster.api, api_version, kind, ago(age))).await
    }

    pub async fn other_versions(&self, resource: &Resource) -> Result<Vec<Arc<Resource>>, ApiError> {
        self.cluster.discovery.siblings(&self.cluster.api, resource).await
    }

    /// Must be called before anything from a watch or a shared cache is used.
    pub async fn authorize(&self, query: &Query) -> Result<(), ReadError> {
        self.check(query, false).await
    }

    /// A consistent list, begun after this call, for a verdict. Pass its errors through `explain`.
    pub async fn list(&self, query: &Query) -> Result<Pages, ReadError> {
        self.authorize(query).await?;
        let Cluster { api, lanes, batches, .. } = &*self.cluster;
        let pages = Pages::new(api.clone(), Some(lanes.clone()), query.clone());
        let Some(name) = query.name() else { return Ok(pages) };
        match batches.join(api, lanes, query, name).await.transpose()? {
            Some((objects, version)) => Ok(pages.already_read(objects, version)),
            None => Ok(pages),
        }
    }

    /// A list that takes no place in the queue of those for verdicts.
    pub async fn list_aside(&self, query: &Query) -> Result<Pages, ReadError> {
        self.authorize(query).await?;
        Ok(Pages::new(self.cluster.api.clone(), None, query.clone()))
    }

    /// `parameters` are those of the log subresource, such as `container` and `tailLines`.
    pub async fn log(&self, namespace: &str, pod: &str, parameters: &[(&str, &str)]) -> Result<Bytes, ReadError> {
        self.check(&Query::new(Resource::of::<Pod>(), Some(namespace), Filter::Name(pod.into())), true).await?;
        let parameters = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let path =
            format!("/api/v1/namespaces/{}/pods/{}/log?{parameters}", escape_segment(namespace), escape_segment(pod));
        Ok(self.cluster.api.get(&path).await?)
    }

    /// Every change after the list that showed `version`, announced through `bell`.
    pub fn subscribe(&self, query: &Query, version: u64, bell: &Arc<Notify>) -> Subscription {
        self.cluster.watches.subscribe(query, version, bell)
    }

    /// Whether the kind can have a status, if the cluster says. It reveals only a CRD, which every gate may see.
    pub async fn kind_has_status(&self, resource: &Arc<Resource>) -> Result<Option<bool>, ApiError> {
        let by_discovery = resource.has_status_subresource.then_some(true);
        if !resource.group().contains('.') {
            return Ok(by_discovery);
        }
        let fetch = || async {
            let query =
                Query::new(Resource::of::<CustomResourceDefinition>(), None, Filter::Name(resource.to_string()));
            match Pages::new(self.cluster.api.clone(), None, query).collect().await {
                Ok(found) => Ok(found.first().map(|crd| health::crd_has_status(crd, resource.version()))),
                Err(ApiError::Refused { code: 403, .. }) => Ok(None),
                Err(error) => Err(error),
            }
        };
        Ok(self.cluster.schemas.get(resource.clone(), ago(SCHEMA_LIFETIME), fetch).await?.or(by_discovery))
    }

    /// Turns the server's own refusal of a list into `Forbidden`, and forgets a resource that has gone.
    pub async fn explain(&self, query: &Query, error: ReadError) -> ReadError {
        match &error {
            ReadError::Api(ApiError::Refused { code: 403, message, .. }) => match self.cluster.ensure_started().await {
                Ok(()) => ReadError::Forbidden(format!(
                    "forbidden to list {query}: grant it with a Role and a binding ({message})"
                )),
                Err(starting) => starting.into(),
            },
            ReadError::Api(ApiError::Refused { code: 404, .. }) => {
                self.cluster.discovery.forget(&query.resource);
                error
            }
            _ => error,
        }
    }

    pub async fn server_answers(&self) -> bool {
        self.cluster.api.answers().await
    }

    /// Whether the server now allows a watch that it refused.
    pub async fn can_watch(&self, query: &Query, version: u64) -> bool {
        self.cluster
            .api
            .stream(&query.path(&[("watch", "true"), ("resourceVersion", &version.to_string())]))
            .await
            .is_ok()
    }

    /// For a verdict that rests on no list, which still takes a gate that may see something.
    pub async fn authorize_principal(&self) -> Result<(), ReadError> {
        self.cluster.access.check_principal(&self.cluster.api, &self.principal).await
    }

    async fn check(&self, query: &Query, logs: bool) -> Result<(), ReadError> {
        if self.principal == Principal::Unrestricted {
            return Ok(());
        }
        let permission = Permission { query: query.clone(), logs };
        let checked = Box::pin(self.cluster.access.check(&self.cluster.api, &self.principal, &permission)).await;
        if matches!((&checked, &self.principal), (Err(ReadError::Forbidden(_)), Principal::Account { .. })) {
            self.cluster.ensure_started().await?;
        }
        checked
    }
}
