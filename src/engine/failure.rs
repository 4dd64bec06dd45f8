//! Gets a failure's evidence into the status and into Events, without letting slow reads delay the verdict.

use std::time::Duration;

use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};

use super::Engine;
use crate::{
    chain::Observation,
    diagnose,
    evidence::{Diagnosis, EvidenceRequest},
};

/// The longest that a verdict waits for its evidence.
const EVIDENCE_WAIT: Duration = Duration::from_secs(5);

/// A capture of evidence that is under way.
pub struct PendingEvidence(watch::Receiver<Diagnosis>);

impl PendingEvidence {
    /// Its Events are published once it has ended and `written` has closed, whatever has become of the gate by then.
    pub fn start(engine: &Engine, request: EvidenceRequest, written: oneshot::Receiver<()>) -> Self {
        let (output, gate) = (engine.output.clone(), request.gate.gate.clone());
        let capture = engine.backend.capture(request);
        let mut for_events = Self(capture.clone());
        tokio::spawn(async move {
            for_events.ended().await;
            let _ = written.await;
            output.publish(&gate, diagnose::gate_events(&for_events.0.borrow().diagnostics));
        });
        Self(capture)
    }

    /// Waits for as long as a verdict may, and says whether the capture has ended.
    pub async fn ended_in_time(&mut self) -> bool {
        timeout(EVIDENCE_WAIT, self.ended()).await.is_ok()
    }

    /// Cancel-safe.
    pub async fn ended(&mut self) {
        while self.0.changed().await.is_ok() {}
    }

    pub fn so_far(&self) -> Observation {
        let Diagnosis { explanation, diagnostics } = self.0.borrow().clone();
        Observation::Evidence { explanation, diagnostics: Box::new(diagnostics) }
    }
}

/// A capture for a link that has not failed yet, so it publishes nothing.
pub fn early(engine: &Engine, request: EvidenceRequest) -> impl Future<Output = Observation> + use<> {
    let mut capture = PendingEvidence(engine.backend.capture(request));
    async move {
        capture.ended().await;
        let Diagnosis { explanation, diagnostics } = capture.0.borrow().clone();
        Observation::EarlyEvidence { explanation, diagnostics: Box::new(diagnostics) }
    }
}
