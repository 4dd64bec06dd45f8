//! Leader election on a Lease. Only durations on each process's own clock count, so clock skew cannot make two leaders.
//!
//! kube has no leader election, and status writes need to know the moment at which leadership ends.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::api::{GetParams, PostParams};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout};

use super::{http::HealthChecks, leadership::Leadership};
use crate::{
    cluster::{Api, ApiError, collection},
    concurrency::Backoff,
};

/// How long a Lease must go unchanged before another process takes it.
const LEASE_SECONDS: u8 = 15;
/// How long after sending a renewal its holder may write. The rest of the Lease is for writes in flight.
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const CHECK_EVERY: Duration = Duration::from_secs(1);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);

/// Unique to this process, since a restarted container keeps its pod's name.
pub fn identity() -> String {
    let name = ["POD_NAME", "HOSTNAME"].iter().find_map(|variable| std::env::var(variable).ok());
    format!("{}_{:08x}", name.as_deref().unwrap_or("installgate"), fastrand::u32(..))
}

pub struct Elector {
    api: Api,
    name: String,
    identity: String,
    leadership: Leadership,
    /// The Lease as last seen, and since when it has been like that.
    seen: Option<(Lease, Instant)>,
}

impl Elector {
    pub fn new(api: Api, shard: Option<&str>, identity: String, leadership: Leadership) -> Self {
        let suffix =
            shard.map(|selector| format!("-{}", base16ct::lower::encode_string(&Sha256::digest(selector)[..5])));
        Self { api, name: format!("installgate{}", suffix.unwrap_or_default()), identity, leadership, seen: None }
    }

    /// Takes the Lease when it is free and renews it, for ever.
    pub async fn campaign(&mut self, health: &HealthChecks) {
        let mut backoff = Backoff::default();
        loop {
            health.election.beat();
            let (began, led) = (Instant::now(), self.leadership.is_valid());
            self.api = self.api.sending_before(Some(began + ATTEMPT_TIMEOUT));
            let wait = match timeout(ATTEMPT_TIMEOUT, self.acquire())
                .await
                .unwrap_or(Err(ApiError::TimedOut(ATTEMPT_TIMEOUT)))
            {
                Ok(leads) => {
                    backoff.reset();
                    if leads {
                        self.leadership.extend(began + TERM);
                    } else {
                        self.leadership.revoke();
                    }
                    if leads != led {
                        tracing::info!(
                            lease = self.name,
                            identity = self.identity,
                            "{}",
                            if leads { "became the leader" } else { "no longer the leader" }
                        );
                    }
                    if leads { RENEW_EVERY } else { CHECK_EVERY }
                }
                Err(error) => {
                    tracing::warn!(lease = self.name, %error, "cannot read or renew the Lease");
                    backoff.next_wait(RENEW_EVERY, error.retry_after())
                }
            };
            sleep(wait).await;
        }
    }

    /// Frees the Lease, so that a standby need not wait for it to run out.
    pub async fn vacate(&mut self) {
        self.api = self.api.sending_before(None);
        let vacated = async {
            while let Some(mut lease) = self.read().await?.filter(|lease| self.is_holder(lease)) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.store(&lease).await?;
            }
            Ok::<_, ApiError>(())
        };
        if !matches!(timeout(ATTEMPT_TIMEOUT, vacated).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "cannot free the Lease, which will run out instead");
        }
    }

    async fn acquire(&mut self) -> Result<bool, ApiError> {
        // The holder renews without reading first, since the write is refused if the Lease has changed.
        if let Some((lease, _)) = self.seen.clone().filter(|(lease, _)| self.is_holder(lease))
            && self.store(&self.with_own_identity(lease)).await?
        {
            return Ok(true);
        }
        let lease = match self.read().await? {
            Some(lease) if !self.is_holder(&lease) && !self.has_lapsed() => return Ok(false),
            Some(lease) => lease,
            // Whoever held a Lease that was deleted may still be writing.
            None if self.seen.as_ref().is_some_and(|(lease, _)| !self.is_holder(lease)) && !self.has_lapsed() => {
                return Ok(false);
            }
            None => {
                Lease { metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() }, spec: None }
            }
        };
        self.store(&self.with_own_identity(lease)).await
    }

    fn is_holder(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref()) == Some(&self.identity)
    }

    fn has_lapsed(&self) -> bool {
        let Some((Lease { spec: Some(spec), .. }, since)) = &self.seen else { return true };
        let seconds =
            spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).unwrap_or(u64::from(LEASE_SECONDS));
        spec.holder_identity.as_deref().is_none_or(str::is_empty) || since.elapsed() >= Duration::from_secs(seconds)
    }

    fn with_own_identity(&self, mut lease: Lease) -> Lease {
        let (now, is_renewal) = (Some(MicroTime(Timestamp::now())), self.is_holder(&lease));
        let old = lease.spec.take().unwrap_or_default();
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: if is_renewal { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(
                old.lease_transitions.map_or(0, |count| count.saturating_add((!is_renewal).into())),
            ),
            ..LeaseSpec::default()
        });
        lease
    }

    fn leases(&self) -> kube::core::Request {
        collection::<Lease>(Some(self.api.default_namespace()))
    }

    async fn read(&mut self) -> Result<Option<Lease>, ApiError> {
        let lease: Lease = match self.api.call(self.leases().get(&self.name, &GetParams::default())).await {
            Err(ApiError::Refused { code: 404, .. }) => return Ok(None),
            other => other?,
        };
        if self.seen.as_ref().is_none_or(|(seen, _)| *seen != lease) {
            self.seen = Some((lease.clone(), Instant::now()));
        }
        Ok(Some(lease))
    }

    /// Says whether the write won.
    async fn store(&mut self, lease: &Lease) -> Result<bool, ApiError> {
        let (exists, body) = (lease.metadata.resource_version.is_some(), serde_json::to_vec(lease)?);
        let request = if exists {
            self.leases().replace(&self.name, &PostParams::default(), body)
        } else {
            self.leases().create(&PostParams::default(), body)
        };
        match self.api.call(request).await {
            Ok(stored) => self.seen = Some((stored, Instant::now())),
            Err(ApiError::Refused { code: 409, .. }) => return Ok(false),
            Err(ApiError::Refused { code: 404, .. }) if exists => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}
