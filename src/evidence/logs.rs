//! Reads the end of a container's log.

use std::time::Instant;

use crate::{
    cluster::{ApiError, Principal, ReadError, Reader, SingleFlightCache},
    concurrency::KeyedSemaphore,
    diagnose::{LogQuery, LogTail, ReadResult},
};

/// The server counts this from the first line that it sends, and so would cut off the last.
const LIMIT_BYTES: usize = 256 * 1024;
/// More lines are read than are kept, so that a retry loop does not hide what came before it.
const LEAST_LINES: usize = 100;
/// What a kubelet sends, as if it were the log, for an instance that it has removed.
const GONE: &[u8] = b"unable to retrieve container logs for ";

#[derive(Default)]
pub struct Logs {
    cache: SingleFlightCache<(Principal, LogQuery, usize), ReadResult<LogTail>>,
    /// A node that does not answer holds up only the namespaces that have pods on it.
    of_namespace: KeyedSemaphore<String, 6>,
    of_all: KeyedSemaphore<(), 24>,
}

impl Logs {
    pub async fn read(&self, reader: &Reader, query: &LogQuery, kept: usize) -> ReadResult<LogTail> {
        let fetch = || async {
            let _permits = [self.of_namespace.acquire(query.namespace.clone()).await, self.of_all.acquire(()).await];
            Ok(tail(reader, query, kept).await)
        };
        let key = (reader.principal().clone(), query.clone(), kept);
        let answer = self.cache.get(key.clone(), Instant::now(), fetch).await;
        self.cache.forget(&key);
        answer?
    }
}

async fn tail(reader: &Reader, query: &LogQuery, kept: usize) -> ReadResult<LogTail> {
    let mut lines = kept.max(LEAST_LINES);
    loop {
        let (count, limit, previous) = (lines.to_string(), LIMIT_BYTES.to_string(), query.previous.to_string());
        let parameters =
            [("container", &*query.container), ("tailLines", &count), ("limitBytes", &limit), ("previous", &previous)];
        match reader.log(&query.namespace, &query.pod, &parameters).await {
            Ok(log) if log.len() >= LIMIT_BYTES && lines > kept => lines = kept,
            Ok(log) if log.len() >= LIMIT_BYTES && lines > 1 => lines = lines.div_ceil(8),
            Ok(log) if log.starts_with(GONE) => return Ok(LogTail::default()),
            Ok(log) => {
                let tail = LogTail::new(&log, kept);
                return Ok(LogTail { cut: tail.cut || lines < kept, ..tail });
            }
            Err(ReadError::Api(ApiError::Refused { code: 400, message, .. }))
                if message.contains("previous terminated") =>
            {
                return Ok(LogTail::default());
            }
            Err(error) => return Err(error.into()),
        }
    }
}
