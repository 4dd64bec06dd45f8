//! Asks why a link is stuck: in the background while it waits, and before the verdict when it fails.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};

use super::{
    Task, describe,
    job::is_named_job,
    lookout::Lookout,
    probe::Probe,
    scope::{Scope, Slot},
};
use crate::{
    api::{Cause, CauseReason, LinkPhase, Status, Target, limits},
    chain::{Attempt, Holding, Observation, Remembered, as_stored},
    cluster::evidence::{Collector, Diagnosis, SearchResult, Turn},
    diagnose::{self, StuckLink},
    text,
};

/// The longest that a verdict waits for its evidence.
const EVIDENCE_WAIT: Duration = Duration::from_secs(5);
const REGRESSION_WAIT: Duration = Duration::from_secs(3);
const REGRESSION_WAIT_AT_FAILURE: Duration = Duration::from_millis(400);
const EARLIER_TARGETS: usize = 8;

pub enum Searched {
    Admitted(Arc<Turn>),
    Ended(Attempt, Observation),
}

pub struct Inquiry {
    scope: Arc<Scope>,
    case: StuckLink,
    /// Targets of passed links that should still hold, latest first.
    earlier: Vec<Slot>,
    blames_earlier_link: bool,
}

impl Inquiry {
    pub fn new(lookout: &Lookout, status: &Status) -> Self {
        let (scope, link) = (lookout.scope.clone(), lookout.attempt.link);
        let same = |a: &Target, b: &Target| {
            (&a.kind, &a.name, &a.selector, &a.namespace) == (&b.kind, &b.name, &b.selector, &b.namespace)
        };
        // A later link may want the opposite of an earlier one, as when an object is deleted and made anew.
        let is_superseded = |slot: Slot| {
            scope.spec.links[slot.link + 1..=link]
                .iter()
                .flat_map(|link| &link.wait_for)
                .any(|it| same(it, scope.target(slot)))
        };
        let passed = (0..link).rev().filter(|&index| {
            status.links[index].phase == LinkPhase::Passed && !scope.spec.is_precondition(&scope.spec.links[index])
        });
        let slots = passed
            .flat_map(|index| scope.slots(index))
            .filter(|slot| !is_named_job(scope.target(*slot)) && !is_superseded(*slot));
        let earlier = slots.take(EARLIER_TARGETS).collect();
        let blames_earlier_link =
            status.cause.as_ref().is_some_and(|cause| cause.reason == CauseReason::EarlierLinkRegressed);
        Self { scope, case: lookout.case(), earlier, blames_earlier_link }
    }

    /// Begins a search, or else queues for the turn that it needs. Thousands queue at once, so they do it without
    /// their case, which is made anew when the turn comes.
    pub fn begin_search(self, attempt: Attempt, turn: Option<Arc<Turn>>) -> Task<Searched> {
        if turn.is_none() && Collector::needs_turn(&self.case) {
            let (engine, namespace) = (self.scope.engine.clone(), self.case.gate_namespace);
            return Task::spawn(async move { Searched::Admitted(engine.collector.turn(&namespace).await) });
        }
        Task::spawn(self.search(turn).map(move |observed| Searched::Ended(attempt, observed)))
    }

    async fn search(self, turn: Option<Arc<Turn>>) -> Observation {
        let collector = &self.scope.engine.collector;
        let searched = Box::pin(collector.search(&self.scope.reader, &self.case)).await;
        drop(turn);
        let found = match searched {
            SearchResult::Found(cause) => Some(cause),
            SearchResult::Nothing => None,
            SearchResult::Inconclusive => return Observation::SearchInconclusive,
        };
        if !self.may_be_regression(found.as_ref()) {
            return Observation::Cause(found);
        }
        let regression = async {
            collector.pace(self.earlier.len()).await;
            self.regression().await
        };
        // Under load the plain cause is better than none.
        match Box::pin(timeout(REGRESSION_WAIT, regression)).await {
            Ok(regression) => Observation::Cause(regression.or(found)),
            Err(_) if self.blames_earlier_link => Observation::SearchInconclusive,
            Err(_) => Observation::Cause(found),
        }
    }

    /// The evidence that the verdict carries, and the capture if that is still running. Its Events are published once
    /// it has ended and `written` has closed, whatever has become of the gate by then.
    pub async fn capture(self, written: oneshot::Receiver<()>) -> (Observation, Option<watch::Receiver<Diagnosis>>) {
        let scope = self.scope.clone();
        let mut capture =
            scope.engine.collector.capture(scope.reader.clone(), self.case.clone(), as_stored(Timestamp::now()));
        let mut for_events = capture.clone();
        tokio::spawn(async move {
            let diagnosis = ended(&mut for_events).await;
            let _ = written.await;
            scope.engine.output.announce(&scope.gate, diagnose::gate_events(&diagnosis.diagnostics));
        });
        let Ok(mut diagnosis) = timeout(EVIDENCE_WAIT, ended(&mut capture)).await else {
            let so_far = capture.borrow().clone();
            return (observation(so_far), Some(capture));
        };
        if self.may_be_regression(diagnosis.cause.as_ref()) {
            diagnosis.cause =
                timeout(REGRESSION_WAIT_AT_FAILURE, self.regression()).await.ok().flatten().or(diagnosis.cause);
        }
        (observation(diagnosis), None)
    }

    /// An earlier link is blamed only when the target itself shows nothing deeper.
    fn may_be_regression(&self, found: Option<&Cause>) -> bool {
        !self.earlier.is_empty()
            && found.is_none_or(|cause| matches!(cause.reason, CauseReason::NotFound | CauseReason::NotReconciled))
    }

    async fn regression(&self) -> Option<Cause> {
        let scope = &*self.scope;
        let looks = self.earlier.iter().map(|&slot| async move {
            let mut probe = Probe::new(scope, slot, &Remembered::default());
            probe.sight = Box::pin(Probe::fetch(scope, slot)).await.0;
            (slot, describe::seen(scope, &probe))
        });
        let seen = futures::future::join_all(looks).await;
        // The earliest link is the deepest cause.
        let (slot, seen) = seen
            .into_iter()
            .rev()
            .find(|(_, seen)| matches!(seen.holding, Holding::NotYet | Holding::Degraded | Holding::Failed { .. }))?;
        let (object, link) =
            (text::line(&scope.target(slot).to_string(), limits::MESSAGE_BYTES), &scope.spec.links[slot.link].name);
        let message = text::line(
            &format!("{object}: link {link} passed, but no longer holds: {}", seen.message),
            limits::MESSAGE_BYTES,
        );
        Some(Cause { reason: CauseReason::EarlierLinkRegressed, object, message })
    }
}

/// The whole evidence of a capture that outlasted its verdict.
pub async fn rest_of(mut capture: watch::Receiver<Diagnosis>) -> Observation {
    observation(ended(&mut capture).await)
}

async fn ended(capture: &mut watch::Receiver<Diagnosis>) -> Diagnosis {
    while capture.changed().await.is_ok() {}
    capture.borrow().clone()
}

fn observation(Diagnosis { cause, diagnostics }: Diagnosis) -> Observation {
    Observation::Evidence { cause, diagnostics: Box::new(diagnostics) }
}
