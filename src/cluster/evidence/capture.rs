//! Gathers a failure's evidence, with every read on its own clock.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};

use super::{Findings, lists::Lists, logs::Logs};
use crate::{
    cluster::{ApiError, Reader},
    diagnose::{Answer, Case, Dossier, Evidence, Failure, LogWant, Sample, Want, Which},
};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// No read begins later, so that each ends by its own clock within the 30 s of the whole.
const LAST_START: Duration = Duration::from_secs(19);
/// Writing the findings anew for every page would keep hundreds of captures from finishing.
const REFRESH: Duration = Duration::from_millis(900);

struct Capture {
    lists: Arc<Lists>,
    logs: Arc<Logs>,
    reader: Reader,
    case: Case,
    captured_at: Timestamp,
    evidence: Mutex<Evidence>,
}

pub fn spawn(
    lists: Arc<Lists>,
    logs: Arc<Logs>,
    reader: Reader,
    case: Case,
    now: Timestamp,
) -> watch::Receiver<Findings> {
    let capture = Capture { lists, logs, reader, case, captured_at: now, evidence: Mutex::default() };
    let (sender, receiver) = watch::channel(capture.findings());
    tokio::spawn(async move { capture.run(&sender).await });
    receiver
}

impl Capture {
    async fn run(&self, sender: &watch::Sender<Findings>) {
        let began = Instant::now();
        let mut refresh = interval_at(began + REFRESH, REFRESH);
        refresh.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut reads: FuturesUnordered<_> = self.next_reads().into_iter().collect();
        while !reads.is_empty() {
            tokio::select! {
                _ = reads.next() => {
                    while let Some(Some(())) = reads.next().now_or_never() {}
                    if began.elapsed() < LAST_START {
                        reads.extend(self.next_reads());
                    }
                }
                _ = refresh.tick() => drop(sender.send_replace(self.findings())),
            }
        }
        sender.send_replace(self.findings());
    }

    fn findings(&self) -> Findings {
        let evidence = self.evidence.lock();
        let dossier = Dossier::new(&self.case, &evidence, Timestamp::now());
        Findings { cause: dossier.cause(), diagnostics: dossier.diagnostics(self.captured_at) }
    }

    fn next_reads(&self) -> Vec<BoxFuture<'_, ()>> {
        let mut evidence = self.evidence.lock();
        let dossier = Dossier::new(&self.case, &evidence, Timestamp::now());
        let (lists, logs): (Vec<_>, _) = (dossier.lists().cloned().collect(), dossier.logs().to_vec());
        let mut reads = Vec::new();
        for want in lists {
            evidence.lists.entry(want).or_insert_with_key(|want| {
                reads.push(self.list(want.clone()).boxed());
                Err(Failure::Pending)
            });
        }
        for want in logs {
            evidence.logs.entry(want).or_insert_with_key(|want| {
                reads.push(self.log(want.clone()).boxed());
                Err(Failure::Pending)
            });
        }
        reads
    }

    async fn list(&self, want: Want) {
        // Part of a survey is worth showing. Part of what the walk asked for could lead it to the wrong pod.
        let progress = |sample: &Sample| {
            if matches!(want.which, Which::Survey(_)) {
                self.evidence.lock().lists.insert(want.clone(), Ok(sample.clone()));
            }
        };
        let answer = in_time(self.lists.read(&self.reader, &want, progress)).await;
        let mut evidence = self.evidence.lock();
        if answer.is_ok() || evidence.lists.get(&want).is_none_or(Result::is_err) {
            evidence.lists.insert(want, answer);
        }
    }

    async fn log(&self, want: LogWant) {
        let answer = in_time(self.logs.read(&self.reader, &want)).await;
        self.evidence.lock().logs.insert(want, answer);
    }
}

async fn in_time<T>(read: impl Future<Output = Answer<T>>) -> Answer<T> {
    timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(ApiError::TimedOut(READ_TIMEOUT).into()))
}
