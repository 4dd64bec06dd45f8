//! A spawned task that is aborted when its handle is dropped.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use futures::FutureExt;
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
    ///
    /// It is no `async fn`, whose future would keep room for a `T` in every sleeping gate.
    pub fn join(slot: &mut Option<Self>) -> impl Future<Output = T> {
        poll_fn(|context| {
            let Some(task) = slot else { return Poll::Pending };
            let result = ready!(task.0.poll_unpin(context));
            *slot = None;
            match result {
                Ok(value) => Poll::Ready(value),
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                // The runtime is shutting down.
                Err(_) => Poll::Pending,
            }
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
