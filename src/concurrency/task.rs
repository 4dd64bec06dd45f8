//! Spawns and joins tasks that are aborted when their handle is dropped.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use futures::FutureExt;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// The task logs in the caller's span.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(tokio::spawn(work.in_current_span()))
}

/// Waits for the task in `slot`, and empties the slot. Never returns for an empty slot. Cancel-safe.
///
/// It is no `async fn`, whose future would keep room for a `T` in every sleeping gate.
pub fn join<T>(slot: &mut Option<AbortOnDropHandle<T>>) -> impl Future<Output = T> {
    poll_fn(|context| {
        let Some(task) = slot else { return Poll::Pending };
        let result = ready!(task.poll_unpin(context));
        *slot = None;
        match result {
            Ok(value) => Poll::Ready(value),
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => Poll::Pending,
        }
    })
}
