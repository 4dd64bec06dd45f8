//! `admits`: a dry run of a create.

use futures::future::BoxFuture;

use super::{Prober, Slot, unread};
use crate::{
    api::Admits,
    cluster::{ApiError, Filter, Query, Reader, Resolution},
    evaluate::probe::{Outcome, TryStage, is_already_there},
    health::Why,
};

pub struct AdmitsProber {
    reader: Reader,
    object: Admits,
    namespace: String,
}

impl AdmitsProber {
    pub fn new(reader: Reader, object: &Admits, namespace: &str) -> Self {
        Self { reader, object: object.clone(), namespace: namespace.into() }
    }

    async fn dry_run(&self) -> Outcome {
        let (api_version, kind) = (self.object.api_version(), self.object.kind());
        let unserved =
            |why: &str| Outcome::untried(Why::Unserved, format!("kind {kind} is not served at {api_version}: {why}"));
        let resource = match self.reader.resolve(api_version, kind).await {
            Ok(Resolution::Served(resource)) => resource,
            Ok(Resolution::OtherVersion(meant) | Resolution::NearMiss(meant)) => {
                return unserved(&format!("write apiVersion: {}, kind: {}", meant.api_version, meant.kind));
            }
            Ok(Resolution::Unserved) => return unserved("its CRD or API is not installed yet"),
            // Creating such a kind performs an action, such as binding a pod, and stores nothing.
            Ok(Resolution::NotListable) => {
                return Outcome::untried(
                    Why::Unserved,
                    format!("kind {kind} is not stored, so it cannot be waited for"),
                );
            }
            Err(error) => return unread(&self.reader, error.into()).await,
        };
        let query = Query::new(resource, Some(&self.namespace), Filter::All);
        match self.reader.dry_run_create(&query, &self.object).await {
            Ok(()) => Outcome::reached(TryStage::Succeeded, "admitted"),
            Err(ApiError::Refused { code, message, .. })
                if is_already_there(code, &message, &query.resource.to_string(), self.object.name()) =>
            {
                Outcome::reached(TryStage::Succeeded, "admitted, and exists already")
            }
            // A webhook's denial may have any code.
            Err(error @ ApiError::Refused { .. }) if self.reader.is_server_reachable(&error).await => {
                let (said, forbidden) = (error.to_string(), format!("{} is forbidden: User ", query.resource));
                if said.starts_with(&forbidden) {
                    Outcome::untried(Why::Forbidden, said)
                } else {
                    Outcome::reached(TryStage::Answered, said)
                }
            }
            Err(error) => unread(&self.reader, error.into()).await,
        }
    }
}

impl Prober for AdmitsProber {
    fn try_once<'a>(&'a mut self, _: &'a Slot) -> BoxFuture<'a, Outcome> {
        Box::pin(self.dry_run())
    }
}
