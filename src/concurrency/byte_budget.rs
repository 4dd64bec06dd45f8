//! A bound on memory that tenants share.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::{Mutex, Notify};

use super::WeakMap;

/// A tenant may always hold this much, whatever the others hold.
pub const GUARANTEED_BYTES: usize = 64 * 1024;

/// One tenant may take half of it. The last quarter is kept for tenants that hold little.
pub struct ByteBudget {
    limit: usize,
    used: AtomicUsize,
    accounts: WeakMap<String, ByteAccount>,
    freed: Notify,
}

/// One tenant's part of a budget.
pub struct ByteAccount {
    budget: Arc<ByteBudget>,
    tenant: String,
    used: AtomicUsize,
    /// Lets one of the tenant's tasks wait for room at a time, in order.
    queue: Mutex<()>,
}

/// Bytes that count against an account until this is dropped.
pub struct Charge {
    account: Arc<ByteAccount>,
    bytes: usize,
}

impl ByteBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0), accounts: WeakMap::default(), freed: Notify::new() })
    }

    pub fn account(self: &Arc<Self>, tenant: &str) -> Arc<ByteAccount> {
        let new =
            || ByteAccount { budget: self.clone(), tenant: tenant.into(), used: 0.into(), queue: Mutex::default() };
        self.accounts.get_or_insert(tenant.into(), |_| true, new)
    }
}

impl ByteAccount {
    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    /// A charge of nothing yet.
    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge { account: self.clone(), bytes: 0 }
    }

    /// Whether work that expects to need `bytes` should start. It leaves half of the tenant's share for the work that
    /// has started already, and for what cannot wait.
    pub fn has_room(&self, bytes: usize) -> bool {
        let used = self.used.load(Relaxed);
        bytes <= GUARANTEED_BYTES
            || (self.fits(bytes) && (used <= GUARANTEED_BYTES || used + bytes <= self.budget.limit / 4))
    }

    /// Returns once `has_room` has been true. Nothing is reserved.
    pub async fn wait_for_room(&self, bytes: usize) {
        if bytes <= GUARANTEED_BYTES {
            return;
        }
        let _first = self.queue.lock().await;
        loop {
            let freed = self.budget.freed.notified();
            if self.has_room(bytes) {
                return;
            }
            freed.await;
        }
    }

    fn fits(&self, bytes: usize) -> bool {
        let (own, total) = (self.used.load(Relaxed) + bytes, self.budget.used.load(Relaxed) + bytes);
        let limit = self.budget.limit;
        own <= GUARANTEED_BYTES || (own <= limit / 32 && total <= limit) || (own <= limit / 2 && total <= limit / 4 * 3)
    }
}

impl Charge {
    /// Says whether the budget allows it. To shrink is always allowed.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let counters = [&self.account.used, &self.account.budget.used];
        if bytes < self.bytes {
            for counter in counters {
                counter.fetch_sub(self.bytes - bytes, Relaxed);
            }
            self.account.budget.freed.notify_waiters();
        } else if bytes == self.bytes || self.account.fits(bytes - self.bytes) {
            for counter in counters {
                counter.fetch_add(bytes - self.bytes, Relaxed);
            }
        } else {
            return false;
        }
        self.bytes = bytes;
        true
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.try_resize(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    const MIB: usize = 1024 * 1024;

    /// All that a tenant can get, a mebibyte at a time.
    fn greedy(budget: &Arc<ByteBudget>, tenant: &str) -> Charge {
        let mut charge = budget.account(tenant).charge();
        while charge.try_resize(charge.bytes + MIB) {}
        charge
    }

    #[test]
    fn greedy_tenants_stay_within_the_limit_and_leave_something_for_each_other() {
        let budget = ByteBudget::new(64 * MIB);
        let charges: Vec<_> = (0..12).map(|tenant| greedy(&budget, &tenant.to_string())).collect();
        let held: Vec<_> = charges.iter().map(|charge| charge.bytes / MIB).collect();
        assert_eq!(held, [32, 16, 2, 2, 2, 2, 2, 2, 2, 2, 0, 0]);
        assert!(budget.account("last").charge().try_resize(GUARANTEED_BYTES));
        drop(charges);
        assert_eq!(greedy(&budget, "last").bytes, 32 * MIB);
    }

    #[test]
    fn a_tenant_waits_only_for_its_own_bytes() {
        let budget = ByteBudget::new(64 * MIB);
        let (held, heavy) = (greedy(&budget, "heavy"), budget.account("heavy"));
        let mut waiting = pin!(heavy.wait_for_room(MIB));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(budget.account("light").wait_for_room(MIB).now_or_never().is_some());
        drop(held);
        assert!(waiting.now_or_never().is_some());
    }
}
