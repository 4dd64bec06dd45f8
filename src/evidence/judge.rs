//! Gives evidence the verdicts that it would get as a target, where those rest on more than the object.

use std::{sync::Arc, time::Duration};

use super::Collector;
use crate::{
    api::Target,
    cluster::{Reader, Resolution},
    diagnose::{ObjectQuery, ReadResult, Sample, Subset},
    health::{self, Judgement, Membership, Verdict},
    object::RawObject,
    observe::{Fetcher, GateContext},
};

/// The kind has just been listed.
const DISCOVERY_AGE: Duration = Duration::from_mins(1);

impl Collector {
    /// A kind's script in the health directory counts, and so does a custom kind's schema.
    pub(super) async fn judged(
        &self,
        reader: &Reader,
        gate: &GateContext,
        query: &ObjectQuery,
        read: impl Future<Output = ReadResult<Sample>>,
    ) -> ReadResult<Sample> {
        let sample = read.await?;
        let is_plain =
            health::is_built_in(query.group_kind()) && !self.observers.sandbox.has_script(query.group_kind());
        if is_plain || sample.kept.is_empty() || matches!(query.subset, Subset::KindsIn(_) | Subset::Survey(_)) {
            return Ok(sample);
        }
        Box::pin(self.judge(reader, gate, query, sample)).await
    }

    async fn judge(
        &self,
        reader: &Reader,
        gate: &GateContext,
        query: &ObjectQuery,
        mut sample: Sample,
    ) -> ReadResult<Sample> {
        let resolution = reader.resolve_cached(&query.api_version, &query.kind, DISCOVERY_AGE).await?;
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolution else { return Ok(sample) };
        let (api_version, kind) = (resource.api_version.clone(), resource.kind.clone());
        let target = Target { api_version, kind, name: Some(String::new()), ..Target::default() };
        let objects: Vec<_> =
            sample.decode().iter().filter_map(|it| RawObject::from_value(it).ok().map(Arc::new)).collect();
        let fetcher = Fetcher::for_judging(reader, &self.observers, gate, &target);
        let judgement = |membership| match membership {
            Membership::Member(judgement) => judgement,
            _ => Judgement::new(Verdict::Progressing, "is this gate"),
        };
        sample.judgements = fetcher.judge(&resource, &objects).await?.into_iter().map(judgement).collect();
        Ok(sample)
    }
}
