//! Tools for async code that know nothing of Kubernetes.
//!
//! Three of them share something among tenants, so that none can starve another: a `FairSemaphore` bounds the work in
//! flight, a `RateLimiter` how often it starts, and a `ByteBudget` the memory that it holds. The rest are independent
//! helpers for locks by key, retries, tasks, child processes and pauses of this process.

mod backoff;
mod byte_budget;
mod fair_semaphore;
mod keyed_semaphore;
mod process_group;
mod rate_limiter;
mod stall;
pub mod task;

pub use backoff::Backoff;
pub use byte_budget::{ByteAccount, ByteBudget, Charge, GUARANTEED_BYTES};
pub use fair_semaphore::{FairPermit, FairSemaphore};
use futures::{
    FutureExt,
    future::{BoxFuture, select_all},
};
pub use keyed_semaphore::{KeyedSemaphore, Permit, WeakMap};
pub use process_group::KillGroupOnDrop;
pub use rate_limiter::RateLimiter;
pub use stall::StallDetector;
use tokio::time::Instant;

/// Returns when one of them does, and never if there is none. Most sleeping gates wait for one, which costs no more.
pub fn any_of<'a>(futures: impl Iterator<Item = BoxFuture<'a, ()>>) -> BoxFuture<'a, ()> {
    let mut futures: Vec<_> = futures.collect();
    match futures.len() {
        0 => std::future::pending().boxed(),
        1 => futures.remove(0),
        _ => select_all(futures).map(drop).boxed(),
    }
}

/// Never returns for `None`.
pub async fn sleep_until(moment: Option<Instant>) {
    match moment {
        // The timer rounds up to its next millisecond, even for a moment that has passed.
        Some(moment) if moment <= Instant::now() => {}
        Some(moment) => tokio::time::sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
