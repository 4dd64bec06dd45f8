//! `install`, `upgrade` and `rollback`. The command's revision is the first that the release gains after its start.

use std::{cell::Cell, pin::pin, time::Duration};

use futures::{FutureExt, future::FusedFuture};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use super::{
    Plan, UNBOUNDED,
    process::{Helm, HelmEnd},
    records::Records,
};
use crate::{
    api::{CauseReason, Gate, Target},
    cli::{Error, Exit, exit::unless_signalled, output, progress::ProgressView, render::Detail},
    projects::helm::ReleaseRecord,
};

const LOOK_AGAIN: Duration = Duration::from_millis(200);
/// For the run beside Helm to see that the revision has failed, and gather the evidence.
const TO_CATCH_UP: Duration = Duration::from_secs(15);

struct Deploy<'a> {
    plan: &'a Plan<'a>,
    records: Records<'a>,
    before: Vec<ReleaseRecord>,
    revision: Cell<Option<i64>>,
    /// Helm was told to stop, since a limit that was given has run out.
    is_cancelled: Cell<bool>,
}

pub async fn run(plan: &Plan<'_>, last_seen: &mut Option<Gate>) -> Result<Exit, Error> {
    let namespace = &plan.gate.namespace;
    let release = plan.releases()[0].helm_release.as_deref().ok_or(Error::Failed("there is no release".into()))?;
    let records = Records { reader: &plan.runner.observers.own_reader(namespace), namespace, release };
    let before = unless_signalled(records.list()).await?;
    let deploy = Deploy { plan, records, before, revision: Cell::default(), is_cancelled: Cell::default() };

    let (mut watched, mut progress) = (None, ProgressView::new(plan.runner.format, Detail::BesideHelm));
    let end = deploy.run_helm(&mut watched, &mut progress).await?;
    let result = if let Some(error) = end.error() {
        plan.explain(watched, progress, last_seen).await;
        match (end.signal, deploy.is_cancelled.get()) {
            (None, true) => Err(Error::Helm(1, "Helm was cancelled, as it had run out of time".into())),
            _ => Err(error),
        }
    } else {
        if deploy.revision.get().is_none() {
            unless_signalled(deploy.own_record()).await?;
        }
        let none =
            || Error::Failed(format!("Helm made no revision of release {} in namespace {namespace}", release.name));
        let gate = plan.after_helm(vec![deploy.target(deploy.revision.get().ok_or_else(none)?)]);
        plan.runner.run(last_seen.insert(gate), None).await
    };
    if plan.command.rolls_back && matches!(result, Ok(Exit::Failure) | Err(Error::Helm(..))) {
        let cause = last_seen.as_ref().and_then(|gate| gate.status.cause.as_ref());
        let is_unjudged = end.code == 0 && cause.is_some_and(|cause| cause.reason == CauseReason::Forbidden);
        output::eprint(&format!("{}\n", deploy.roll_back(end, is_unjudged).await?));
    }
    result
}

impl Deploy<'_> {
    async fn run_helm(&self, watched: &mut Option<Gate>, progress: &mut ProgressView) -> Result<HelmEnd, Error> {
        let mut helm = Helm::start(&self.plan.command.words, self.plan.runner.format)?;
        let mut watching = pin!(self.watch(watched, progress).fuse());
        let end = loop {
            tokio::select! {
                end = helm.wait() => break end?,
                is_out_of_time = &mut watching => if is_out_of_time && self.plan.command.can_be_cancelled() {
                    self.is_cancelled.set(true);
                    helm.send(Signal::TERM);
                },
            }
        };
        if end.code != 0 && end.signal.is_none() && !watching.is_terminated() {
            let catching_up = async {
                let own = self.own_record().await?;
                if own.map_or(self.revision.get().is_some(), |record| !record.is_pending()) {
                    watching.await;
                }
                Ok::<_, Error>(())
            };
            unless_signalled(timeout(TO_CATCH_UP, catching_up).map(|_| Ok(()))).await?;
        }
        Ok(end)
    }

    /// Says whether a limit has run out while Helm is still at work.
    async fn watch(&self, watched: &mut Option<Gate>, progress: &mut ProgressView) -> bool {
        let begun = async {
            loop {
                let _ = self.own_record().await;
                match self.revision.get() {
                    Some(revision) => return revision,
                    None => sleep(LOOK_AGAIN).await,
                }
            }
        };
        let Ok(revision) = timeout(self.plan.given_budget().unwrap_or(UNBOUNDED), begun).await else { return true };
        let gate = watched.insert(self.plan.beside_helm(vec![self.target(revision)], Duration::ZERO));
        matches!(self.plan.runner.drive(gate, None, progress, false).await, Ok(Exit::Failure))
            && self.own_record().await.is_ok_and(|own| own.is_some_and(|record| record.is_pending()))
    }

    /// Notes its revision the first time that it is there.
    async fn own_record(&self) -> Result<Option<ReleaseRecord>, Error> {
        let mut records = self.records.list().await?;
        records.retain(|record| self.before.iter().all(|old| old.uid != record.uid));
        self.revision.update(|known| known.or(records.first().map(|record| record.revision)));
        Ok(records.into_iter().find(|record| Some(record.revision) == self.revision.get()))
    }

    fn target(&self, revision: i64) -> Target {
        let mut target = self.plan.releases()[0].clone();
        target.helm_release.iter_mut().for_each(|release| release.revision = revision.try_into().ok());
        target
    }

    /// Says what was done, or why nothing was.
    async fn roll_back(&self, end: HelmEnd, is_unjudged: bool) -> Result<String, Error> {
        let latest = unless_signalled(self.records.list()).await?.pop();
        let previous = self.before.iter().rfind(|record| record.status == "deployed");
        let why_not = match (self.revision.get(), latest, previous) {
            (None, ..) => "Helm made no revision".to_owned(),
            (_, _, None) => "no revision was deployed before".to_owned(),
            _ if is_unjudged => "the revision could not be judged".to_owned(),
            (Some(own), Some(latest), Some(previous)) if latest.revision == own => {
                if end.code == 0 || latest.status == "failed" {
                    let words = self.plan.command.rollback_to(previous.revision);
                    return match Helm::start(&words, self.plan.runner.format)?.wait().await?.error() {
                        None => Ok(format!("Rolled back to revision {}.", previous.revision)),
                        Some(Error::Helm(..)) => Ok(format!("The rollback to revision {} failed.", previous.revision)),
                        Some(signalled) => Err(signalled),
                    };
                }
                format!("revision {own} has not failed")
            }
            (Some(own), ..) => format!("revision {own} has already been replaced"),
        };
        Ok(format!("Not rolled back, as {why_not}."))
    }
}
