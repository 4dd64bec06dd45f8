//! Runs one gate in this process, and shows it.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::FusedFuture};
use tokio::{sync::watch, time::sleep};

use super::connect::LaterConnection;
use crate::{
    api::{Gate, Phase},
    cli::{Error, Exit, exit::unless_signalled, names, output::Format, progress::ProgressView, render::Detail},
    cluster::Api,
    engine,
    observe::Observers,
};

/// CI systems kill a process some 7 s after they have asked it to end.
const EVIDENCE_AFTER_SIGNAL: Duration = Duration::from_secs(3);
/// A gate that has passed by then has no misspelt name.
const BEFORE_ADVICE: Duration = Duration::from_millis(300);

pub struct Runner {
    pub api: Api,
    pub observers: Arc<Observers>,
    pub format: Format,
    pub detail: Detail,
}

impl Runner {
    /// Leaves `gate` with its last status.
    pub async fn run(&self, gate: &mut Gate, later: Option<LaterConnection<'_>>) -> Result<Exit, Error> {
        let mut progress = ProgressView::new(self.format, self.detail);
        let result = unless_signalled(self.drive(gate, later, &mut progress, true)).await;
        if matches!(result, Err(Error::Interrupted | Error::Terminated)) {
            self.add_evidence(gate, &mut progress).await;
        }
        progress.finish();
        result
    }

    /// For a gate that is left before its verdict. A signal ends this at once.
    pub async fn add_evidence(&self, gate: &mut Gate, progress: &mut ProgressView) {
        let evidence = async { Ok(engine::evidence_now(self.observers.clone(), gate, EVIDENCE_AFTER_SIGNAL).await) };
        if let Ok(Some(with_evidence)) = unless_signalled(evidence).await {
            *gate = with_evidence;
            progress.show(gate);
        }
    }

    /// With `advises`, it says what a name that does not exist may mean.
    pub async fn drive(
        &self,
        gate: &mut Gate,
        later: Option<LaterConnection<'_>>,
        progress: &mut ProgressView,
        advises: bool,
    ) -> Result<Exit, Error> {
        let mut updates = engine::run_locally(self.api.clone(), self.observers.clone(), gate.clone());
        let (statuses, status) = watch::channel(gate.status.clone());
        let (named, advises) = (gate.clone(), advises && later.is_none());
        let advice = async {
            sleep(BEFORE_ADVICE).await;
            if advises { names::advice_on_targets(&self.api, &named).await } else { Vec::new() }
        };
        let mut advice = Box::pin(advice.fuse());
        let mut connection_failed = pin!(async {
            if let Some(later) = later {
                later.establish(status).await?;
            }
            std::future::pending().await
        });
        loop {
            let update = tokio::select! {
                update = updates.recv() => update,
                failure = &mut connection_failed => return failure,
                lines = &mut advice => {
                    progress.note(&lines);
                    continue;
                }
                () = progress.tick() => continue,
            };
            match update {
                Some(engine::RunUpdate::Status(status)) => {
                    statuses.send_replace(status.clone());
                    gate.status = status;
                    progress.show(gate);
                }
                Some(engine::RunUpdate::Unreachable(why)) => return Err(Error::Unreachable(why)),
                None => break,
            }
        }
        match gate.status.phase {
            Some(Phase::Passed) => Ok(Exit::Success),
            Some(Phase::Failed) => {
                if advises && !advice.is_terminated() {
                    progress.note(&names::advice_on_targets(&self.api, gate).await);
                }
                Ok(Exit::Failure)
            }
            Some(Phase::Invalid) => Ok(Exit::BadInput),
            Some(Phase::Waiting | Phase::Other(_)) | None => {
                Err(Error::Failed("the run stopped before a verdict".into()))
            }
        }
    }
}
