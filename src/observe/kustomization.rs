//! Watches the Kustomization that a gate's labels name. It reads with the operator's own permissions, and so reports
//! only an `ApplyProgress`.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::{
    api::{Gate, is_name, is_namespace},
    chain::Observation,
    cluster::{Filter, Query, ReadError, Reader, Resolution, Subscription, WatchLoss},
    concurrency::{Backoff, sleep_until},
    object::RawObject,
    projects::flux::progress::{ApplyProgress, KUSTOMIZATION},
};

/// Between two lists where there is no watch, as when Flux is not installed.
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

pub struct KustomizationObserver {
    reader: Reader,
    subscription: Option<Subscription>,
    /// When to list again, if there is no subscription.
    retry_at: Instant,
    backoff: Backoff,
}

impl KustomizationObserver {
    /// `None` unless the gate's labels name one.
    pub fn new(reader: Reader, gate: &Gate) -> Option<Self> {
        gate.kustomization().filter(|(namespace, name)| is_namespace(namespace) && is_name(name))?;
        Some(Self { reader, subscription: None, retry_at: Instant::now(), backoff: Backoff::default() })
    }

    /// Returns when `refresh` has something to do. Cancel-safe.
    pub async fn changed(&self) {
        match &self.subscription {
            Some(subscription) => subscription.changed().await,
            None => sleep_until(Some(self.retry_at)).await,
        }
    }

    /// An observation for each change, since the stages of one apply may arrive together.
    pub async fn refresh(&mut self, gate: &Gate) -> Vec<Observation> {
        let progress = match self.subscription.as_mut().map(|it| (it.loss(), it)) {
            Some((None, subscription)) => {
                let changes = self.reader.take_changes(subscription, None).await.unwrap_or_default();
                changes.iter().map(|it| progress(Some(&it.object).filter(|_| !it.is_gone), gate)).collect()
            }
            Some((Some(WatchLoss::Unwatchable), _)) => {
                self.retry_later();
                Vec::new()
            }
            None if Instant::now() < self.retry_at => Vec::new(),
            _ => Vec::from_iter(Box::pin(self.read(gate)).await),
        };
        progress.into_iter().map(Observation::Kustomization).collect()
    }

    /// The error is for an API server that does not answer. An operator that may not list Kustomizations still follows
    /// the targets.
    pub async fn read(&mut self, gate: &Gate) -> Result<Option<Box<ApplyProgress>>, String> {
        match self.list(gate).await.inspect_err(|_| self.retry_later()) {
            Err(ReadError::Api(error)) if error.is_unavailable() || error.code() == Some(429) => Err(error.to_string()),
            found => Ok(progress(found.ok().flatten().as_ref(), gate)),
        }
    }

    async fn list(&mut self, gate: &Gate) -> Result<Option<Arc<RawObject>>, ReadError> {
        let (namespace, name) = gate.kustomization().unwrap_or_default();
        let (Resolution::Served(resource) | Resolution::OtherVersion(resource)) =
            self.reader.resolve_cached(KUSTOMIZATION.0, KUSTOMIZATION.1, LONGEST_BACKOFF).await?
        else {
            self.retry_later();
            return Ok(None);
        };
        let mut pages = self.reader.list(&Query::new(resource, Some(namespace), Filter::Name(name.into()))).await?;
        let mut found = None;
        while let Some(mut page) = pages.next().await? {
            found = page.objects.pop().or(found);
        }
        let Some(version) = pages.into_version() else {
            self.retry_later();
            return Ok(found);
        };
        if let Some(subscription) = &mut self.subscription {
            self.reader.take_changes(subscription, Some(&version)).await?;
        }
        self.subscription.take_if(|subscription| subscription.loss().is_some());
        self.subscription.get_or_insert_with(|| self.reader.subscribe(&version));
        Ok(found)
    }

    fn retry_later(&mut self) {
        self.subscription = None;
        self.retry_at = Instant::now() + self.backoff.next_wait(LONGEST_BACKOFF, None);
    }
}

fn progress(kustomization: Option<&Arc<RawObject>>, gate: &Gate) -> Option<Box<ApplyProgress>> {
    ApplyProgress::of(kustomization?, gate).map(Box::new)
}
