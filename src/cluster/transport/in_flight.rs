//! Bounds the requests in flight, so that a large install or a restart does not flood the API server.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

use crate::concurrency::FairSemaphore;

const IN_ALL: usize = 16;
const PER_GROUP_AND_NAMESPACE: usize = 8;
/// A request that takes longer stops counting, so that those which hang block no other.
const LONG_RUNNING: Duration = Duration::from_secs(1);

/// Each API group in each namespace counts as a tenant, so a crowd in one delays the others by only one turn.
pub struct InFlightLimit(FairSemaphore);

impl Default for InFlightLimit {
    fn default() -> Self {
        Self(FairSemaphore::new(PER_GROUP_AND_NAMESPACE, IN_ALL))
    }
}

impl InFlightLimit {
    /// Runs a request for `path` once it is its turn.
    pub async fn run<T>(&self, path: &str, request: impl Future<Output = T>) -> T {
        let permit = self.0.acquire(&group_and_namespace(path)).await;
        let mut request = pin!(request);
        if let Ok(answer) = timeout(LONG_RUNNING, &mut request).await {
            return answer;
        }
        drop(permit);
        request.await
    }
}

fn group_and_namespace(path: &str) -> String {
    let after = |word| path.split('/').skip_while(|segment| *segment != word).nth(1).unwrap_or_default();
    format!("{}/{}", after("apis"), after("namespaces"))
}

#[cfg(test)]
mod tests {
    use std::{future::pending, sync::Arc};

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn requests_start_sixteen_at_a_time() {
        let (limit, began) = (InFlightLimit::default(), Instant::now());
        let paths: Vec<_> = (0..40).map(|number| format!("/apis/group-{number}/v1")).collect();
        let request = || async {
            sleep(Duration::from_millis(100)).await;
            began.elapsed().as_millis()
        };
        let ends = join_all(paths.iter().map(|path| limit.run(path, request()))).await;
        assert_eq!([100, 200, 300].map(|end| ends.iter().filter(|it| **it == end).count()), [16, 16, 8]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_or_a_namespace_that_hangs_blocks_no_other() {
        let limit = Arc::new(InFlightLimit::default());
        let wait_beside = async |hanging: &'static str| {
            for limit in vec![limit.clone(); 500] {
                tokio::spawn(async move { limit.run(hanging, pending::<()>()).await });
            }
            sleep(Duration::from_millis(1)).await;
            let began = Instant::now();
            limit.run("/apis/apps/v1/namespaces/a/deployments", async { began.elapsed() }).await
        };
        assert_eq!(wait_beside("/apis/hung.example.com/v1/namespaces/a/pools").await, Duration::ZERO);
        assert!(wait_beside("/apis/apps/v1/namespaces/hung/deployments").await <= LONG_RUNNING);
    }
}
