//! Gives evidence the verdicts that it would get as a target, where those rest on more than the object.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use super::{Collector, lists::Lists};
use crate::{
    api::Target,
    cluster::{Reader, Resolution},
    diagnose::{EvidenceError, ObjectQuery, ReadResult, Sample, Subset, slim},
    health::{self, Judgement, Membership, Verdict},
    object::RawObject,
    observe::{Fetcher, GateContext},
};

/// The kind has just been listed.
const DISCOVERY_AGE: Duration = Duration::from_mins(1);

impl Collector {
    /// Reads from `lists`. A kind's script in the health directory counts, and so does a custom kind's schema.
    pub(super) async fn read_and_judge(
        &self,
        lists: &Lists,
        reader: &Reader,
        gate: &GateContext,
        query: &ObjectQuery,
        progress: impl Fn(&Sample),
    ) -> ReadResult<Sample> {
        let is_judged = !matches!(query.subset, Subset::KindsIn(_) | Subset::Survey(_));
        let has_script = is_judged && self.observers.sandbox.has_script(query.group_kind());
        let sample = lists.read(reader, query, has_script, progress).await?;
        if !is_judged || sample.kept.is_empty() || (health::is_built_in(query.group_kind()) && !has_script) {
            return Ok(sample);
        }
        let sample = Box::pin(self.judge(reader, gate, query, sample)).await?;
        Ok(if has_script { worst_of(sample, query.subset.size_limit()) } else { sample })
    }

    async fn judge(
        &self,
        reader: &Reader,
        gate: &GateContext,
        query: &ObjectQuery,
        mut sample: Sample,
    ) -> ReadResult<Sample> {
        let resolution = reader.resolve_cached(&query.api_version, &query.kind, DISCOVERY_AGE).await?;
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) = resolution else {
            return Err(EvidenceError::Unserved);
        };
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

/// Cuts a sample that was kept whole for a script down to the usual size.
fn worst_of(sample: Sample, count: usize) -> Sample {
    let mut judged: Vec<_> = sample.decode().into_iter().zip(sample.judgements).collect();
    judged.sort_by_key(|(_, judgement)| Reverse(judgement.verdict));
    let worst = judged.into_iter().take(count);
    let (kept, judgements) = worst.map(|(object, judgement)| (slim(object).to_string().into(), judgement)).unzip();
    Sample { kept, judgements, ..sample }
}
