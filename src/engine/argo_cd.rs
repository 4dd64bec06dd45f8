//! Finds out whether Argo CD can read a gate's status.

use k8s_openapi::api::core::v1::ConfigMap;

use crate::{
    cluster::{Filter, Query, ReadError, Reader, Resource},
    projects::argocd::health_script::{self, REMEDY, SETTINGS},
};

/// One entry for each Argo CD in the cluster: what is wrong with its settings, if anything is.
pub async fn problems(reader: &Reader) -> Result<Vec<Option<String>>, ReadError> {
    let query = Query::new(Resource::of::<ConfigMap>(), None, Filter::Name(SETTINGS.into()));
    let settings = reader.list(&query).await?.collect().await?;
    Ok(settings.iter().map(health_script::problem).collect())
}

/// For a gate that Argo CD applied. It may run in another cluster, where nothing can be told, which is said only once.
pub async fn warning(reader: &Reader, is_first_run: bool) -> Option<String> {
    let problems = problems(reader).await.unwrap_or_default();
    if problems.is_empty() && is_first_run {
        return Some(format!(
            "Argo CD passes every gate unless its ConfigMap {SETTINGS} has the health script: {REMEDY}"
        ));
    }
    // It is not known which of several applied the gate.
    problems.into_iter().collect::<Option<Vec<_>>>()?.pop()
}
