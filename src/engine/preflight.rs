//! Checks every link when a run starts, and again while something is found.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Engine;
use crate::{
    api::{LinkPhase, Status},
    chain::{Attempt, Observation, Preflight},
    cluster::{ApiError, Principal},
    concurrency::task,
    observe::{GateContext, Observers},
    sandbox::Owner,
};

/// A grant may be on its way.
const RECHECK: Duration = Duration::from_secs(30);

/// A check that is due or under way. It starts only once a link has to wait, so a gate that passes at once costs nothing.
#[derive(Default)]
pub struct PreflightTimer {
    /// The wait before it, and whether it is the run's first.
    due: Option<(Duration, bool)>,
    task: Option<AbortOnDropHandle<(Attempt, bool, Option<Preflight>)>>,
}

impl PreflightTimer {
    /// For a run that another process may have checked.
    pub fn resumed(status: &Status) -> Self {
        let has_findings = status.links.iter().any(|link| link.phase == LinkPhase::Pending && !link.message.is_empty());
        Self { due: has_findings.then_some((RECHECK, false)), task: None }
    }

    pub fn restart(&mut self) {
        *self = Self { due: Some((Duration::ZERO, true)), task: None };
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    pub fn start(&mut self, engine: &Arc<Engine>, gate: GateContext, attempt: Attempt) {
        let (Some((wait, is_first)), engine) = (self.due.take(), engine.clone()) else { return };
        self.task = Some(task::spawn(async move {
            sleep(wait).await;
            (attempt, is_first, engine.backend.preflight(gate, attempt.link + usize::from(!is_first)).await.ok())
        }));
    }

    /// Cancel-safe.
    pub async fn ended(&mut self) -> Option<(Attempt, Observation)> {
        let (attempt, is_first, found) = task::join(&mut self.task).await;
        let Some(found) = found else {
            self.due = Some((RECHECK, is_first));
            return None;
        };
        self.due = found.refusals.iter().any(|(link, _)| *link > attempt.link).then_some((RECHECK, false));
        Some((attempt, Observation::Preflight(Box::new(Preflight { is_first, ..found }))))
    }
}

/// Of the links from `first` on.
pub async fn check(observers: Arc<Observers>, gate: GateContext, first: usize) -> Result<Preflight, ApiError> {
    let (reader, mut found) = (observers.reader(&gate), Preflight::default());
    let links = (first..gate.spec.links.len()).filter(|_| *reader.principal() != Principal::Unrestricted);
    for index in links.flat_map(|link| gate.spec.targets_of(link)) {
        for need in observers.needs(&gate, index).await {
            found.refusals.extend(need.refusal(&reader).await?.map(|refusal| (index.link, refusal)));
        }
    }
    let owner = Owner { tenant: &gate.gate.namespace, gate: &gate.gate.uid };
    let mistakes = observers.sandbox.mistakes(owner, &gate.spec).await;
    found.mistakes = mistakes.into_iter().filter(|it| it.is_fatal).map(|it| (it.link, it.problem)).collect();
    Ok(found)
}
