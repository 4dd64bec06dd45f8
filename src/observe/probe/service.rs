//! Keeps track of a Service's ready pods. It lists them again only when a watch shows a change.

use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::core::v1::{Pod, Service};
use serde_json::Value;
use tokio::time::Instant;

use super::unread;
use crate::{
    api::ServicePort,
    cluster::{ApiError, Filter, Query, ReadError, Reader, Resource, Subscription},
    evaluate::probe::{Outcome, PodPort, Route},
    health::Why,
};

/// Enough to take turns among.
const MOST_BACKENDS: usize = 32;
/// A watch that has silently died must not send tries for long to an address that is now another pod's.
const LONGEST_UNLISTED: Duration = Duration::from_mins(5);

pub struct ServiceBackends {
    pub namespace: String,
    name: String,
    port: Option<ServicePort>,
    route: Watched<Result<Route, Outcome>>,
    backends: Watched<PodPort>,
}

/// What was kept of the objects of a list.
struct Watched<T> {
    kept: Vec<T>,
    since: Option<(Subscription, Instant)>,
}

impl ServiceBackends {
    pub fn new(namespace: &str, name: String, port: Option<ServicePort>) -> Self {
        Self { namespace: namespace.into(), name, port, route: Watched::new(), backends: Watched::new() }
    }

    /// At least one, or else why there is none.
    pub async fn ready(&mut self, reader: &Reader) -> Result<&[PodPort], Outcome> {
        let (namespace, name) = (self.namespace.as_str(), self.name.as_str());
        let query = Query::new(Resource::of::<Service>(), Some(namespace), Filter::Name(name.into()));
        let is_new = self.route.refresh(reader, query, |service| Some(Route::of(service, self.port.as_ref()))).await?;
        let Some(route) = self.route.kept.first() else {
            return Err(Outcome::of_service(namespace, name, Why::Missing, "the Service does not exist"));
        };
        let route = route.as_ref().map_err(Outcome::clone)?;
        if is_new {
            self.backends.since = None;
        }
        let query = Query::new(Resource::of::<Pod>(), Some(namespace), Filter::Labels(route.selector.clone()));
        self.backends.refresh(reader, query, |pod| route.backend(pod)).await?;
        match &self.backends.kept[..] {
            [] => Err(Outcome::of_service(namespace, name, Why::NoEndpoint, "has no ready pod for the port")),
            backends => Ok(backends),
        }
    }

    /// After a try that found its pod gone.
    pub fn forget_pods(&mut self) {
        self.backends.since = None;
    }
}

impl<T> Watched<T> {
    fn new() -> Self {
        Self { kept: Vec::new(), since: None }
    }

    /// Brings `kept` up to date, and says whether that took a new list.
    async fn refresh(
        &mut self,
        reader: &Reader,
        query: Query,
        keep: impl Fn(&Value) -> Option<T>,
    ) -> Result<bool, Outcome> {
        let is_current = self.since.as_ref().is_some_and(|(subscription, listed)| {
            listed.elapsed() < LONGEST_UNLISTED && subscription.changed().now_or_never().is_none()
        });
        let read = if is_current { reader.authorize(&query).await } else { self.list(reader, &query, keep).await };
        if let Err(error) = read {
            self.since = None;
            return Err(unread(reader, reader.explain(&query, error).await).await);
        }
        Ok(!is_current)
    }

    async fn list(
        &mut self,
        reader: &Reader,
        query: &Query,
        keep: impl Fn(&Value) -> Option<T>,
    ) -> Result<(), ReadError> {
        let (mut pages, mut kept) = (reader.list(query).await?, Vec::new());
        while let Some(page) = pages.next().await? {
            for object in &page.objects {
                if kept.len() < MOST_BACKENDS {
                    kept.extend(keep(&object.decode().map_err(ApiError::from)?));
                }
            }
        }
        (self.kept, self.since) = (kept, pages.into_version().map(|it| (reader.subscribe(&it), Instant::now())));
        Ok(())
    }
}
