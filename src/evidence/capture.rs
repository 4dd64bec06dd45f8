//! Gathers a failure's evidence, with every read on its own clock.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval_at, timeout},
};

use super::{Collector, Diagnosis, EvidenceRequest};
use crate::{
    chain::as_stored,
    cluster::{ApiError, Reader},
    diagnose::{Evidence, EvidenceError, LogQuery, ObjectQuery, ReadResult, Report, Sample, StuckLink, Subset},
    observe::GateContext,
};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// No read begins later, so that each ends by its own clock within the 30 s of the whole.
const LAST_START: Duration = Duration::from_secs(19);
/// Writing the findings anew for every page would keep hundreds of captures from finishing.
const REFRESH: Duration = Duration::from_millis(900);

struct Capture {
    collector: Arc<Collector>,
    reader: Reader,
    gate: GateContext,
    link: StuckLink,
    captured_at: Timestamp,
    evidence: Mutex<Evidence>,
}

pub fn spawn(collector: Arc<Collector>, request: EvidenceRequest) -> watch::Receiver<Diagnosis> {
    let (reader, link) =
        (collector.observers.reader(&request.gate), StuckLink { has_failed: true, ..request.stuck_link() });
    let capture = Capture {
        collector,
        reader,
        gate: request.gate.clone(),
        link,
        captured_at: as_stored(Timestamp::now()),
        evidence: Mutex::default(),
    };
    let (sender, receiver) = watch::channel(capture.diagnosis());
    tokio::spawn(async move {
        capture.run(&sender).await;
        let mut diagnosis = capture.diagnosis();
        diagnosis.explanation = capture.collector.or_regression_at_failure(&request, diagnosis.explanation).await;
        sender.send_replace(diagnosis);
    });
    receiver
}

impl Capture {
    async fn run(&self, sender: &watch::Sender<Diagnosis>) {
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
                _ = refresh.tick() => drop(sender.send_replace(self.diagnosis())),
            }
        }
    }

    fn diagnosis(&self) -> Diagnosis {
        let evidence = self.evidence.lock();
        let report = Report::new(&self.link, &evidence, Timestamp::now());
        Diagnosis { explanation: report.explanation(), diagnostics: report.diagnostics(self.captured_at) }
    }

    fn next_reads(&self) -> Vec<BoxFuture<'_, ()>> {
        let mut evidence = self.evidence.lock();
        let report = Report::new(&self.link, &evidence, Timestamp::now());
        let (lists, logs): (Vec<_>, Vec<_>) = (report.lists().cloned().collect(), report.logs().cloned().collect());
        let mut reads = Vec::new();
        for query in lists {
            evidence.lists.entry(query).or_insert_with_key(|query| {
                reads.push(self.list(query.clone()).boxed());
                Err(EvidenceError::Pending)
            });
        }
        for query in logs {
            evidence.logs.entry(query).or_insert_with_key(|query| {
                reads.push(self.log(query.clone()).boxed());
                Err(EvidenceError::Pending)
            });
        }
        reads
    }

    async fn list(&self, query: ObjectQuery) {
        // Part of a survey is worth showing. Part of what the walk asked for could lead it to the wrong pod.
        let progress = |sample: &Sample| {
            if matches!(query.subset, Subset::Survey(_)) {
                self.evidence.lock().lists.insert(query.clone(), Ok(sample.clone()));
            }
        };
        let lists = &self.collector.for_captures;
        let answer = in_time(self.collector.read_and_judge(lists, &self.reader, &self.gate, &query, progress)).await;
        let mut evidence = self.evidence.lock();
        if answer.is_ok() || evidence.lists.get(&query).is_none_or(Result::is_err) {
            evidence.lists.insert(query, answer);
        }
    }

    async fn log(&self, query: LogQuery) {
        let answer = in_time(self.collector.logs.read(&self.reader, &query, self.link.settings.log_lines())).await;
        self.evidence.lock().logs.insert(query, answer);
    }
}

async fn in_time<T>(read: impl Future<Output = ReadResult<T>>) -> ReadResult<T> {
    timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(ApiError::TimedOut(READ_TIMEOUT).into()))
}
