//! Lists one target's objects, and judges them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{self, State, Target, limits},
    cluster::{ApiError, Filter, ListVersion, Query, ReadError, Reader, Resolution, Resource},
    evaluate::Members,
    health::{Facts, Fields, Membership},
    observe::GateContext,
    sandbox::Sandbox,
};

pub enum Fetched {
    Listed(Listed),
    /// Any resolution but `Served`.
    Unserved(Resolution),
}

pub struct Listed {
    pub query: Query,
    /// `None` if no watch can start from it.
    pub version: Option<ListVersion>,
    pub members: Members,
    /// The object itself, for a named Job.
    pub job: Option<Arc<Value>>,
    /// Members or not.
    count: usize,
}

pub struct Fetcher<'a> {
    pub reader: &'a Reader,
    pub sandbox: &'a Sandbox,
    pub gate: &'a GateContext,
    pub target: &'a Target,
}

impl Fetcher<'_> {
    /// A consistent read.
    pub async fn fetch(&self) -> Result<Fetched, ReadError> {
        let mut fetched = self.fetch_once().await;
        // The resource has gone since it was discovered, or the list expired between two pages.
        if matches!(&fetched, Err(ReadError::Api(error)) if matches!(error.code(), Some(404 | 410))) {
            fetched = self.fetch_once().await;
        }
        fetched
    }

    /// One membership for each object, in order.
    pub async fn judge(&self, resource: &Arc<Resource>, objects: &[Arc<Value>]) -> Result<Vec<Membership>, ApiError> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let lacks_status = |object: &Arc<Value>| object["status"].as_object().is_none_or(serde_json::Map::is_empty);
        let kind_has_status = if self.target.state() == State::Ready && objects.iter().any(lacks_status) {
            self.reader.kind_has_status(resource).await?
        } else {
            resource.has_status_subresource.then_some(true)
        };
        let GateContext { gate, spec, status } = self.gate;
        let revision = spec.revision.clone().unwrap_or_default();
        let facts = Facts { kind_has_status, revision, captured: status.captured.clone(), now: Timestamp::now() };
        let mut memberships = self.sandbox.judge(&gate.uid, self.target, &facts, objects).await;
        if memberships.len() != objects.len() {
            return Err(ApiError::Malformed("an object was not judged".into()));
        }
        // A gate that waits for a set of gates does not wait for itself.
        if (resource.group(), resource.kind.as_str()) == (api::GROUP, api::KIND) {
            for (object, membership) in objects.iter().zip(&mut memberships) {
                if object.text("metadata.name") == gate.name && object.text("metadata.namespace") == gate.namespace {
                    *membership = Membership::Excluded;
                }
            }
        }
        Ok(memberships)
    }

    async fn fetch_once(&self) -> Result<Fetched, ReadError> {
        let wants_absence = self.target.state() == State::Absent;
        let resource = match self.reader.resolve(&self.target.api_version, &self.target.kind).await? {
            Resolution::Served(resource) => resource,
            Resolution::OtherVersion(resource) if wants_absence => resource,
            other => return self.reader.authorize_principal().await.map(|()| Fetched::Unserved(other)),
        };
        let listed = self.list(resource.clone()).await?;
        if wants_absence && listed.count == 0 {
            for other in self.reader.other_versions(&resource).await? {
                let elsewhere = self.list(other).await?;
                if elsewhere.members.count() > 0 {
                    return Ok(Fetched::Listed(elsewhere));
                }
            }
        }
        Ok(Fetched::Listed(listed))
    }

    async fn list(&self, resource: Arc<Resource>) -> Result<Listed, ReadError> {
        let filter = match (&self.target.name, &self.target.selector) {
            (Some(name), _) => Filter::Name(name.clone()),
            (None, Some(selector)) => Filter::Labels(selector.as_ref().clone()),
            (None, None) => Filter::All,
        };
        let query = Query::new(resource, self.target.namespace_or(&self.gate.gate.namespace), filter);
        let mut listed = Listed { query, version: None, members: Members::default(), job: None, count: 0 };
        match self.read_pages(&mut listed).await {
            Ok(()) => Ok(listed),
            Err(error) => Err(self.reader.explain(&listed.query, error).await),
        }
    }

    async fn read_pages(&self, listed: &mut Listed) -> Result<(), ReadError> {
        let mut pages = self.reader.list(&listed.query).await?;
        while let Some(mut objects) = pages.next().await? {
            listed.count += objects.len();
            if self.target.is_named_job() {
                listed.job = objects.pop().or(listed.job.take());
            }
            for (object, membership) in objects.iter().zip(self.judge(&listed.query.resource, &objects).await?) {
                listed.members.put(object, membership);
            }
            if listed.members.count() > limits::SET_MEMBERS {
                // The rest is unread, so no watch may build on it.
                return Ok(());
            }
        }
        listed.version = pages.into_version();
        Ok(())
    }
}
