//! All of a gate's reads. Every method that reveals anything checks the gate's access first.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::SignedDuration;
use k8s_openapi::{
    api::core::v1::Pod, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use tokio::sync::oneshot;

use super::{
    Api, ApiError, Change, Filter, ListVersion, Pages, PortForward, Principal, Query, ReadError, Resolution, Resource,
    Subscription,
    access::{Access, Permission},
    cache::{SingleFlightCache, ago},
    discovery::Discovery,
    merge::{Merger, VerdictWaiter},
    openapi,
    query::escape_segment,
    watch::{self, Watches},
};
use crate::{
    chain::Refusal,
    concurrency::{ByteAccount, ByteBudget, Charge},
    health::{self, StatusSchema},
};

/// The budgets for what has been read and is not yet judged. If they were one, a gate could wait for room for a page
/// while its own unread changes filled that room.
const PAGE_BYTES: usize = 48 * 1024 * 1024;
const CHANGE_BYTES: usize = 24 * 1024 * 1024;
/// Longer than the 30 s that a webhook may take, after which the server reports or skips it.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(35);
const SCHEMA_LIFETIME: Duration = Duration::from_secs(5);

/// What all gates share.
pub struct Cluster {
    api: Api,
    discovery: Discovery,
    access: Access,
    page_budget: Arc<ByteBudget>,
    change_budget: Arc<ByteBudget>,
    verdict_reads: Arc<Merger<VerdictWaiter>>,
    watches: Arc<Watches>,
    schemas: SingleFlightCache<(Arc<Resource>, bool), Option<StatusSchema>>,
}

impl Cluster {
    pub fn new(api: Api, watches: Arc<Watches>) -> Arc<Self> {
        Arc::new(Self {
            verdict_reads: Merger::new(None),
            watches,
            discovery: Discovery::new(api.clone()),
            api,
            access: Access::default(),
            page_budget: ByteBudget::new(PAGE_BYTES),
            change_budget: ByteBudget::new(CHANGE_BYTES),
            schemas: SingleFlightCache::default(),
        })
    }

    /// What it reads is charged to `tenant`, which is the gate's namespace.
    pub fn reader(self: &Arc<Self>, principal: Principal, tenant: &str) -> Reader {
        Reader { cluster: self.clone(), principal, pages: self.page_budget.account(tenant) }
    }
}

/// One gate's view of the cluster.
#[derive(Clone)]
pub struct Reader {
    cluster: Arc<Cluster>,
    principal: Principal,
    pages: Arc<ByteAccount>,
}

impl Reader {
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    pub fn tenant(&self) -> &str {
        self.pages.tenant()
    }

    pub(super) fn api(&self) -> &Api {
        &self.cluster.api
    }

    pub(super) fn page_account(&self) -> &Arc<ByteAccount> {
        &self.pages
    }

    fn changes(&self) -> Arc<ByteAccount> {
        self.cluster.change_budget.account(self.tenant())
    }

    /// Which kinds are served is public, so it needs no access check.
    pub fn discovery(&self) -> &Discovery {
        &self.cluster.discovery
    }

    /// See `Discovery::resolve`.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resolution, ApiError> {
        Box::pin(self.discovery().resolve(api_version, kind)).await
    }

    /// See `Discovery::resolve_cached`.
    pub async fn resolve_cached(&self, api_version: &str, kind: &str, age: Duration) -> Result<Resolution, ApiError> {
        Box::pin(self.discovery().resolve_cached(api_version, kind, age)).await
    }

    /// Whether the gate may list these objects now. For data that has been held for a while since it was read.
    pub async fn authorize(&self, query: &Query) -> Result<(), ReadError> {
        self.check(query, false).await
    }

    /// A consistent list, begun after this call, for a verdict. Pass its errors through `explain`.
    pub async fn list(&self, query: &Query) -> Result<Pages, ReadError> {
        let reads = &self.cluster.verdict_reads;
        if !matches!(query.filter, Filter::Name(_) | Filter::Labels(_)) {
            self.authorize(query).await?;
            return Ok(reads.unmerged(self, query).await?);
        }
        // Made first, since it notes when the list began.
        let own_list = reads.pages(self, query.clone());
        let (waiter, shared) = oneshot::channel();
        reads.submit(self, query, waiter).await?;
        Ok(match shared.await.ok().transpose()? {
            Some((page, version)) => own_list.already_read(page, version),
            None => own_list,
        })
    }

    /// The packed release in one of Helm's records of this `kind`. It is the only value of a Secret that is ever kept.
    pub async fn release_data(
        &self,
        (kind, namespace): (&str, &str),
        name: &str,
    ) -> Result<Option<(String, Option<Charge>)>, ReadError> {
        let records = Resource::release_records(kind);
        let whole = Arc::new(Resource { is_release_record: false, ..Resource::clone(&records) });
        self.authorize(&Query::new(records, Some(namespace), Filter::All)).await?;
        let query = Query::new(whole, Some(namespace), Filter::Name(name.into()));
        Ok(self.cluster.verdict_reads.pages(self, query).release_data().await?)
    }

    /// What keeps the gate from listing these objects, if anything does.
    pub async fn refusal(&self, query: &Query) -> Result<Option<Refusal>, ApiError> {
        let permission = Permission { query: query.clone(), logs: false };
        self.cluster.access.current_refusal(&self.cluster.api, &self.principal, &permission).await
    }

    /// `parameters` are those of the log subresource, such as `container` and `tailLines`.
    pub async fn log(&self, namespace: &str, pod: &str, parameters: &[(&str, &str)]) -> Result<Bytes, ReadError> {
        self.check(&Query::new(Resource::of::<Pod>(), Some(namespace), Filter::Name(pod.into())), true).await?;
        let parameters = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let path =
            format!("/api/v1/namespaces/{}/pods/{}/log?{parameters}", escape_segment(namespace), escape_segment(pod));
        Ok(self.cluster.api.get(&path).await?)
    }

    /// With the process's own permissions, so it is only for `run`.
    pub async fn port_forward(&self, namespace: &str, pod: &str, port: u16) -> Result<PortForward, ApiError> {
        PortForward::open(&self.cluster.api, namespace, pod, port).await
    }

    /// Has the API server validate and admit `object`, and store nothing. With the process's own permissions, so it is only
    /// for `run`.
    pub async fn dry_run_create(&self, query: &Query, object: &impl serde::Serialize) -> Result<(), ApiError> {
        let mut request = query.request(&[("dryRun", "All"), ("fieldValidation", "Strict")])?;
        *request.method_mut() = http::Method::POST;
        *request.body_mut() = serde_json::to_vec(object)?;
        request.headers_mut().insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
        let sent = self.cluster.api.send_within(ADMISSION_TIMEOUT, request).await.map(drop);
        if sent.as_ref().is_err_and(|error| error.code() == Some(404)) {
            self.cluster.discovery.forget(&query.resource);
        }
        sent
    }

    pub fn clock_lead(&self) -> SignedDuration {
        self.cluster.api.clock_lead()
    }

    pub fn is_inside_cluster(&self) -> bool {
        self.cluster.api.is_inside_cluster()
    }

    /// Collects every change after a list.
    pub fn subscribe(&self, list: &ListVersion) -> Subscription {
        self.cluster.watches.subscribe(list, self.changes(), true)
    }

    /// Collects every change from now on, for no target. It lists one name that nothing has, to learn what "now" is.
    pub async fn subscribe_from_now(&self, query: &Query) -> Result<Option<Subscription>, ReadError> {
        self.authorize(query).await?;
        let mut pages =
            Pages::new(self.cluster.api.clone(), Query { filter: Filter::Name("-".into()), ..query.clone() });
        pages.next().await?;
        let now = pages.into_version().map(|version| ListVersion { query: query.clone(), ..version });
        Ok(now.map(|now| self.cluster.watches.subscribe(&now, self.changes(), false)))
    }

    /// Takes what a subscription has collected: all of it, or the changes that led up to a newer list.
    pub async fn take_changes(
        &self,
        subscription: &mut Subscription,
        up_to: Option<&ListVersion>,
    ) -> Result<Vec<Change>, ReadError> {
        let changes = subscription.take_changes(up_to);
        if !changes.is_empty() {
            // The watch runs with the process's permissions, and may outlast the gate's.
            self.authorize(subscription.query()).await?;
        }
        Ok(changes)
    }

    /// The changes from `since` up to a list, over a watch of its own. `None` if the server no longer has them, or
    /// does not allow the watch.
    pub async fn changes_since(&self, since: u64, list: &ListVersion) -> Result<Option<Vec<Change>>, ApiError> {
        // Only after an etcd restore is a list older than what was seen before it.
        if since > list.resource_version {
            return Ok(None);
        }
        let replay = || watch::changes_between(&self.cluster.api, self.changes(), since, list);
        let mut replayed = replay().await;
        // Of several API servers, another may have a longer history.
        if matches!(replayed, Err(ApiError::Refused { code: 410, .. })) {
            replayed = replay().await;
        }
        match replayed {
            Err(ApiError::Refused { code: 403, .. }) => self.cluster.api.ensure_started().await.map(|()| None),
            Err(ApiError::Refused { code: 400 | 405 | 410, .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    /// It reveals only a CRD, which every gate may see. For a caller who may not list those, `is_thorough` turns to the
    /// OpenAPI document, which is far larger.
    pub async fn status_schema(&self, resource: &Arc<Resource>, is_thorough: bool) -> Result<StatusSchema, ApiError> {
        let (api, unknown) = (&self.cluster.api, StatusSchema::unknown(resource.has_status_subresource));
        if !resource.group().contains('.') || health::is_built_in((resource.group(), &resource.kind)) {
            return Ok(unknown);
        }
        let fetch = || async {
            let query =
                Query::new(Resource::of::<CustomResourceDefinition>(), None, Filter::Name(resource.to_string()));
            match Pages::new(api.clone(), query).collect().await {
                Ok(found) => Ok(found.first().map(|crd| StatusSchema::of(crd, resource.version()))),
                Err(ApiError::Refused { code: 403, .. }) if is_thorough => {
                    Box::pin(openapi::status_schema(api, resource)).await
                }
                Err(ApiError::Refused { code: 403, .. }) => Ok(None),
                Err(error) => Err(error),
            }
        };
        Ok(self
            .cluster
            .schemas
            .get((resource.clone(), is_thorough), ago(SCHEMA_LIFETIME), fetch)
            .await?
            .unwrap_or(unknown))
    }

    /// Turns the server's own refusal of a list into `Forbidden`, and forgets a resource that has gone.
    pub async fn explain(&self, query: &Query, error: ReadError) -> ReadError {
        match &error {
            ReadError::Api(ApiError::Refused { code: 403, message, .. }) => {
                match self.cluster.api.ensure_started().await {
                    Ok(()) => ReadError::Forbidden(format!(
                        "forbidden to list {query}: grant it with a Role and a binding ({message})"
                    )),
                    Err(starting) => starting.into(),
                }
            }
            ReadError::Api(ApiError::Refused { code: 404, .. }) => {
                self.cluster.discovery.forget(&query.resource);
                error
            }
            _ => error,
        }
    }

    /// Whether the API server answers, though a call has just failed with `error`.
    pub async fn is_server_reachable(&self, error: &ApiError) -> bool {
        !error.is_unavailable() || self.cluster.api.is_reachable().await
    }

    /// Whether the server now allows a watch that it refused.
    pub async fn can_watch(&self, list: &ListVersion) -> bool {
        let parameters = [("watch", "true"), ("resourceVersion", &list.resource_version.to_string())];
        let Ok(request) = list.query.request(&parameters) else { return false };
        self.cluster.api.stream(request).await.is_ok()
    }

    /// Refuses a gate that may read nothing at all. For a verdict that needs no list.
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
            self.cluster.api.ensure_started().await?;
        }
        checked
    }
}
