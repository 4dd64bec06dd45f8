//! Reads the end of a container's log.

use std::time::Instant;

use super::lines::Lines;
use crate::{
    cluster::{ApiError, ReadError, Reader, Viewer, shared::Shared},
    diagnose::{Answer, LogWant, Tail},
};

/// The server counts this from the first line that it sends, and so would cut off the last.
const LIMIT_BYTES: usize = 256 * 1024;
/// What a kubelet sends, as if it were the log, for an instance that it has removed.
const GONE: &[u8] = b"unable to retrieve container logs for ";

#[derive(Default)]
pub struct Logs {
    shared: Shared<(Viewer, LogWant), Answer<Tail>>,
    /// A node that does not answer holds up only the namespaces that have pods on it.
    of_namespace: Lines<String, 6>,
    of_all: Lines<(), 24>,
}

impl Logs {
    pub async fn read(&self, reader: &Reader, want: &LogWant) -> Answer<Tail> {
        let fetch = || async {
            let _places = [self.of_namespace.enter(want.namespace.clone()).await, self.of_all.enter(()).await];
            Ok(tail(reader, want).await)
        };
        let key = (reader.viewer().clone(), want.clone());
        let answer = self.shared.get(key.clone(), Instant::now(), fetch).await;
        self.shared.forget(&key);
        answer?
    }
}

async fn tail(reader: &Reader, want: &LogWant) -> Answer<Tail> {
    let mut lines = want.lines;
    loop {
        let (count, limit, previous) = (lines.to_string(), LIMIT_BYTES.to_string(), want.previous.to_string());
        let parameters =
            [("container", &*want.container), ("tailLines", &count), ("limitBytes", &limit), ("previous", &previous)];
        match reader.log(&want.namespace, &want.pod, &parameters).await {
            Ok(log) if log.len() >= LIMIT_BYTES && lines > 1 => lines = lines.div_ceil(8),
            Ok(log) if log.starts_with(GONE) => return Ok(Tail::default()),
            Ok(log) => return Ok(Tail::new(&log, lines < want.lines)),
            Err(ReadError::Api(ApiError::Refused { code: 400, message, .. }))
                if message.contains("previous terminated") =>
            {
                return Ok(Tail::default());
            }
            Err(error) => return Err(error.into()),
        }
    }
}
