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
    /// The most that it was asked to hold, whether or not that was allowed.
    peak: usize,
    /// The bytes of the charge that this one will replace. They are counted already.
    prepaid: usize,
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
        Charge { account: self.clone(), bytes: 0, peak: 0, prepaid: 0 }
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
        self.wait_until(|| self.has_room(bytes)).await;
    }

    async fn wait_until(&self, is_met: impl Fn() -> bool) {
        loop {
            let freed = self.budget.freed.notified();
            if is_met() {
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
    /// Frees these charges of one account now. The future ends once all that they asked for would fit at once.
    pub fn release_all(charges: Vec<Self>) -> impl Future<Output = ()> {
        let wanted = charges.iter().map(|charge| charge.peak).sum();
        let account = charges.into_iter().next().map(|charge| charge.account.clone());
        async move {
            if let Some(account) = account {
                account.wait_until(|| account.fits(wanted)).await;
            }
        }
    }

    /// A charge for what will replace this one's data. It needs room only to grow past this one.
    pub fn replacement(&self) -> Self {
        let mut replacement = self.account.charge();
        replacement.prepaid = self.bytes;
        replacement
    }

    /// Makes a `replacement` hold the bytes of the charge that it was made from.
    pub fn take_over(&mut self, replaced: Option<Self>) {
        self.bytes += replaced.map_or(0, |mut replaced| std::mem::take(&mut replaced.bytes));
        self.prepaid = 0;
    }

    /// Says whether the budget allows it. To shrink is always allowed.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        self.peak = self.peak.max(bytes);
        let bytes = bytes.saturating_sub(self.prepaid);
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
    fn released_charges_wait_for_what_they_held_and_what_they_were_refused() {
        let account = ByteBudget::new(64 * MIB).account("tenant");
        let [mut held, mut refused, mut other] = [(); 3].map(|()| account.charge());
        assert!(held.try_resize(10 * MIB) && other.try_resize(20 * MIB) && !refused.try_resize(10 * MIB));
        let mut waiting = pin!(Charge::release_all(vec![held, refused]));
        for (other_holds, has_room) in [(32, false), (13, false), (12, true)] {
            assert!(other.try_resize(other_holds * MIB));
            assert_eq!(waiting.as_mut().now_or_never().is_some(), has_room);
        }
    }

    #[test]
    fn a_replacement_of_the_same_size_fits_in_a_full_budget() {
        let budget = ByteBudget::new(64 * MIB);
        let old = greedy(&budget, "tenant");
        let mut new = old.replacement();
        assert!(new.try_resize(32 * MIB) && !new.try_resize(33 * MIB));
        new.take_over(Some(old));
        assert_eq!(budget.used.load(Relaxed), 32 * MIB);
        drop(new);
        assert_eq!(budget.used.load(Relaxed), 0);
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
