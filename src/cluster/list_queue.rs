//! Decides when a list may ask for its next page.

use std::{sync::Arc, time::Duration};

use super::{ApiError, Resource, api::within};
use crate::concurrency::{ByteAccount, KeyedSemaphore, Permit};

const PER_TENANT: usize = 4;
/// More than one tenant may have, so that one whose lists hang or are throttled blocks no other.
const PER_RESOURCE: usize = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Bounds the lists in flight for each resource, so that one that hangs holds up no other. Tenants take turns.
#[derive(Default)]
pub struct ListQueue {
    of_tenant: KeyedSemaphore<(String, Arc<Resource>), PER_TENANT>,
    of_resource: KeyedSemaphore<Arc<Resource>, PER_RESOURCE>,
}

impl ListQueue {
    /// Waits for a turn at which the tenant has room for `expected_bytes`. No turn is held while there is none.
    pub async fn acquire(
        &self,
        account: &ByteAccount,
        resource: &Arc<Resource>,
        expected_bytes: usize,
    ) -> Result<[Permit; 2], ApiError> {
        loop {
            account.wait_for_room(expected_bytes).await;
            let permits = async {
                let of_tenant = self.of_tenant.acquire((account.tenant().to_owned(), resource.clone())).await;
                Ok([of_tenant, self.of_resource.acquire(resource.clone()).await])
            };
            let permits = within(LONGEST_WAIT, permits).await?;
            if account.has_room(expected_bytes) {
                return Ok(permits);
            }
        }
    }
}
