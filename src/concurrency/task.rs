//! A spawned task that is aborted when its handle is dropped.

use tokio::task::JoinHandle;
use tracing::Instrument;

pub struct Task<T>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    /// The task logs in the caller's span.
    pub fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work.in_current_span()))
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the task in `slot`, and empties the slot. Never returns for an empty slot. Cancel-safe.
    pub async fn join(slot: &mut Option<Self>) -> T {
        let Some(task) = slot else { return std::future::pending().await };
        let result = (&mut task.0).await;
        *slot = None;
        match result {
            Ok(value) => value,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
