//! Decides when a list may ask for its next page.

use std::{sync::Arc, time::Duration};

use super::{ApiError, Resource, api::within};
use crate::concurrency::{ByteAccount, FairPermit, FairSemaphore, RateLimiter};

const PER_TENANT: usize = 4;
/// More than one tenant may have, so that one whose lists hang or are throttled blocks no other.
const PER_RESOURCE: usize = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Bounds the pages in flight for each resource, so that one that hangs holds up no other. Verdicts, searches and
/// captures have queues of their own, and so never wait for each other here.
pub struct ListQueue {
    turns: FairSemaphore<Arc<Resource>>,
    rate: Option<Arc<RateLimiter>>,
}

impl ListQueue {
    pub fn new(rate: Option<Arc<RateLimiter>>) -> Arc<Self> {
        Arc::new(Self { turns: FairSemaphore::new(PER_TENANT, PER_RESOURCE), rate })
    }

    /// Counts one request against the rate, if there is one.
    pub async fn wait_for_rate(&self, tenant: &str) {
        if let Some(rate) = &self.rate {
            rate.acquire(tenant, 1).await;
        }
    }

    /// Waits for a turn at which the tenant has room for `expected_bytes`. No turn is held while there is none.
    pub async fn wait_for_turn(
        &self,
        account: &ByteAccount,
        resource: &Arc<Resource>,
        expected_bytes: usize,
    ) -> Result<FairPermit, ApiError> {
        loop {
            account.wait_for_room(expected_bytes).await;
            let turn = async { Ok(self.turns.acquire_in(resource.clone(), account.tenant()).await) };
            let turn = within(LONGEST_WAIT, turn).await?;
            if account.has_room(expected_bytes) {
                return Ok(turn);
            }
        }
    }
}
