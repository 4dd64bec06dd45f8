//! A release's history, read with the caller's permissions.

use std::time::Duration;

use crate::{
    api::HelmRelease,
    cli::Error,
    cluster::{Filter, Query, ReadError, Reader, Resource},
    concurrency::Backoff,
    projects::helm::{self, ReleaseRecord},
};

/// Helm has already acted, so a hiccup must not lose its revision.
const TRIES: usize = 8;

pub struct Records<'a> {
    pub reader: &'a Reader,
    pub namespace: &'a str,
    pub release: &'a HelmRelease,
}

impl Records<'_> {
    /// The oldest first.
    pub async fn list(&self) -> Result<Vec<ReleaseRecord>, Error> {
        let labels = Filter::Labels(helm::records_of(&self.release.name));
        let query = Query::new(Resource::release_records(self.release.record_kind()), Some(self.namespace), labels);
        let mut records: Vec<_> = list(self.reader, &query).await?.iter().filter_map(ReleaseRecord::of).collect();
        records.sort_by_key(|record| record.revision);
        Ok(records)
    }
}

pub async fn list(reader: &Reader, query: &Query) -> Result<Vec<serde_json::Value>, Error> {
    let (mut backoff, mut tries) = (Backoff::default(), 1);
    loop {
        let read = async { Ok::<_, ReadError>(reader.list(query).await?.collect().await?) };
        match read.await {
            Ok(objects) => return Ok(objects),
            Err(ReadError::Api(error)) if error.is_unavailable() && tries < TRIES => {
                tokio::time::sleep(backoff.next_wait(Duration::from_secs(4), error.retry_after())).await;
            }
            Err(error) => return Err(Error::Unreachable(format!("cannot list {query}: {error}"))),
        }
        tries += 1;
    }
}
