//! Whether an Application is behind its source.
//!
//! Each Application polls its source by itself, minutes apart. So when one of them syncs a commit and applies a gate,
//! another on the same branch may still be Synced and Healthy at the commit before.

use serde_json::Value;

use super::verdict::one_or_many;
use crate::{
    graph::{Deployed, Edge, Relation},
    readiness::Fields,
};

/// Each of its sources, with the revision that `holder` has for it.
pub fn with_revisions<'a>(
    application: &'a Value,
    holder: &'a Value,
) -> impl Iterator<Item = (&'a Value, Option<&'a str>)> {
    let revisions = one_or_many(holder, "revision", "revisions");
    let revision = |index: usize| revisions.get(index)?.as_str().filter(|it| !it.is_empty());
    let sources = one_or_many(application.at("spec"), "source", "sources").iter().enumerate();
    sources.filter(|(_, source)| source.is_object()).map(move |(index, source)| (source, revision(index)))
}

/// Equal for two sources that resolve to the same revision.
pub fn name(source: &Value) -> String {
    let url = source.text("repoURL").trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    let branch = Some(source.text("targetRevision")).filter(|it| !it.is_empty()).unwrap_or("HEAD");
    format!("{url} {} {branch}", source.text("chart"))
}

/// One edge to `other` for each source of the Application.
pub fn edges(application: &Value, other: &str) -> Vec<Edge> {
    let namespace = application.text("metadata.namespace");
    let (other_namespace, other) = other.split_once('_').unwrap_or((namespace, other));
    let is_another = (other_namespace, other) != (namespace, application.text("metadata.name"));
    let polled_at = application.time("status.reconciledAt").filter(|_| is_another);
    let edge = |(source, revision): (&Value, Option<&str>)| {
        let deployed = Deployed { revision: revision?.into(), polled: Some((name(source), polled_at?)) };
        let kind = (application.text("apiVersion"), "Application");
        Some(Edge::named(Relation::Deploys(Box::new(deployed)), kind, other_namespace, other))
    };
    with_revisions(application, application.at("status.sync")).filter_map(edge).collect()
}

/// What `other` is syncing, if that differs from what was deployed and the source has not been polled since.
pub fn newer_revision(other: &Value, Deployed { revision, polled }: &Deployed) -> Option<String> {
    let (wanted_source, polled_at) = polled.as_ref()?;
    other.time("status.operationState.startedAt").filter(|started_at| polled_at <= started_at)?;
    // A sync has no result yet when it creates its first hook.
    let holders = ["status.operationState.syncResult", "status.operationState.operation.sync", "status.sync"];
    let mut sources = holders.into_iter().flat_map(|holder| with_revisions(other, other.at(holder)));
    let latest = sources.find_map(|(source, latest)| latest.filter(|_| name(source) == *wanted_source))?;
    (latest != revision)
        .then(|| format!("syncs revision {latest}, and this one has not been refreshed since {revision}"))
}
