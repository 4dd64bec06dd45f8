//! A bound on concurrent work that tenants share.

use std::{hash::Hash, sync::Arc};

use tokio::sync::Semaphore;

use super::{Permit, WeakMap};

/// Gives `total` permits, and at most `per_tenant` of them to one tenant, so that one whose work hangs leaves some for
/// the others. Tenants take turns: a request waits behind its own tenant's, and behind one of each other tenant.
///
/// Each value of `P` is a separate pool of permits.
pub struct FairSemaphore<P = ()> {
    per_tenant: usize,
    total: usize,
    semaphores: WeakMap<(P, Stage), Semaphore>,
}

/// A request passes these in order.
#[derive(PartialEq, Eq, Hash)]
enum Stage {
    TenantShare(Arc<str>),
    /// The tenant's one place in the queue for `Total`.
    TenantTurn(Arc<str>),
    Total,
}

/// Released on drop.
pub struct FairPermit {
    _held: [Permit; 2],
}

impl<P: Clone + Hash + Eq> FairSemaphore<P> {
    pub fn new(per_tenant: usize, total: usize) -> Self {
        Self { per_tenant, total, semaphores: WeakMap::default() }
    }

    pub async fn acquire_in(&self, pool: P, tenant: &str) -> FairPermit {
        let tenant = Arc::<str>::from(tenant);
        let share = self.semaphores.acquire((pool.clone(), Stage::TenantShare(tenant.clone())), self.per_tenant).await;
        let _turn = self.semaphores.acquire((pool.clone(), Stage::TenantTurn(tenant)), 1).await;
        FairPermit { _held: [share, self.semaphores.acquire((pool, Stage::Total), self.total).await] }
    }
}

impl FairSemaphore {
    pub async fn acquire(&self, tenant: &str) -> FairPermit {
        self.acquire_in((), tenant).await
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_tenant_gets_only_its_share_and_a_pool_only_its_total() {
        let semaphore = FairSemaphore::new(2, 3);
        let try_acquire = |pool, tenant| semaphore.acquire_in(pool, tenant).now_or_never();
        let _of_a = [try_acquire("pods", "a").unwrap(), try_acquire("pods", "a").unwrap()];
        assert!(try_acquire("pods", "a").is_none());
        let _of_b = try_acquire("pods", "b").unwrap();
        assert!(try_acquire("pods", "c").is_none() && try_acquire("jobs", "a").is_some());
    }

    #[test]
    fn a_request_waits_behind_only_one_of_another_tenant() {
        let semaphore = FairSemaphore::new(3, 1);
        let held = semaphore.acquire("crowded").now_or_never();
        let [mut second, mut third] = [(); 2].map(|()| Box::pin(semaphore.acquire("crowded")));
        let mut quiet = pin!(semaphore.acquire("quiet"));
        assert!([second.as_mut(), third.as_mut(), quiet.as_mut()].into_iter().all(|it| it.now_or_never().is_none()));
        drop(held);
        assert!(second.now_or_never().is_some());
        assert!(third.as_mut().now_or_never().is_none() && quiet.now_or_never().is_some());
    }
}
