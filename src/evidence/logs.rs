//! Reads the end of a container's log.

use std::time::Instant;

use crate::{
    cluster::{ApiError, Principal, ReadError, Reader, SingleFlightCache},
    concurrency::FairSemaphore,
    diagnose::{LogQuery, LogTail, ReadResult},
};

/// The server cuts off the end of a longer log, so one that reaches this is read again with fewer lines.
const LIMIT_BYTES: usize = 256 * 1024;
/// More lines are read than are kept, so that a retry loop does not hide what came before it.
const LEAST_LINES: usize = 100;
/// What a kubelet sends, as if it were the log, for an instance that it has removed.
const GONE: &[u8] = b"unable to retrieve container logs for ";

pub struct Logs {
    cache: SingleFlightCache<(Principal, LogQuery, usize), ReadResult<LogTail>>,
    /// A node that does not answer holds up only the namespaces that have pods on it.
    in_flight: FairSemaphore,
}

impl Logs {
    pub fn new() -> Self {
        Self { cache: SingleFlightCache::default(), in_flight: FairSemaphore::new(6, 24) }
    }

    pub async fn read(&self, reader: &Reader, query: &LogQuery, kept: usize) -> ReadResult<LogTail> {
        let fetch = || async {
            let _permit = self.in_flight.acquire(&query.namespace).await;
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
