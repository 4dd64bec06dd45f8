//! `install`, `upgrade` and `rollback`.
//!
//! Helm does not say which revision is its own, and someone else may deploy while it fetches its chart. Its last act
//! is to store how its revision ended, so one that ends long before Helm does is another's.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::Duration,
};

use futures::FutureExt;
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
/// For Helm to exit once its revision has ended.
const TO_EXIT: Duration = Duration::from_secs(3);
/// For the run beside Helm to see that the revision has failed, and gather the evidence.
const TO_CATCH_UP: Duration = Duration::from_secs(15);

struct Deploy<'a> {
    plan: &'a Plan<'a>,
    records: Records<'a>,
    before: Vec<ReleaseRecord>,
    /// The revisions that others have made since.
    foreign: RefCell<Vec<i64>>,
    /// The one that is taken to be Helm's own.
    revision: Cell<Option<i64>>,
    /// Helm was told to stop, since a timing that was given has run out.
    is_cancelled: Cell<bool>,
}

pub async fn run(plan: &Plan<'_>, last_seen: &mut Option<Gate>) -> Result<Exit, Error> {
    let namespace = &plan.gate.namespace;
    let release = plan.releases()[0].helm_release.as_deref().ok_or(Error::Failed("there is no release".into()))?;
    let records = Records { reader: &plan.runner.observers.own_reader(namespace), namespace, release };
    let before = unless_signalled(records.list()).await?;
    let deploy = Deploy {
        plan,
        records,
        before,
        foreign: RefCell::default(),
        revision: Cell::default(),
        is_cancelled: Cell::default(),
    };

    let (mut watched, mut progress) = (None, ProgressView::new(plan.runner.format, Detail::BesideHelm));
    let end = deploy.run_helm(&mut watched, &mut progress).await?;
    let result = if let Some(error) = end.error() {
        plan.explain(watched.filter(|_| deploy.revision.get().is_some()), progress, last_seen).await;
        match (end.signal, deploy.is_cancelled.get()) {
            (None, true) => Err(Error::Helm(1, "Helm was cancelled, as a limit such as --budget ran out".into())),
            _ => Err(error),
        }
    } else {
        let new = unless_signalled(deploy.new_records()).await?;
        let last_deployed = new.iter().filter(|it| it.status == "deployed").max_by_key(|it| it.resource_version);
        deploy.revision.set(last_deployed.or(new.first()).map(|record| record.revision));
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
        let command = self.plan.command;
        let mut helm = Helm::start(&command.words, self.plan.runner.format)?;
        loop {
            let mut watching = pin!(self.watch(watched, progress));
            let is_out_of_time = tokio::select! {
                end = helm.wait() => return self.catch_up(end?, watching).await,
                is_out_of_time = &mut watching => is_out_of_time,
            };
            if is_out_of_time && command.can_be_cancelled() {
                self.is_cancelled.set(true);
                helm.send(Signal::TERM);
            }
            let may_be_busy = is_out_of_time || command.undoes_its_failure() || helm.is_signalled();
            match timeout(if may_be_busy { Duration::MAX } else { TO_EXIT }, helm.wait()).await {
                Ok(end) => return end,
                Err(_) => self.foreign.borrow_mut().extend(self.revision.take()),
            }
        }
    }

    /// Lets the run beside a Helm that has failed come to its verdict.
    async fn catch_up(&self, end: HelmEnd, watching: impl Future<Output = bool>) -> Result<HelmEnd, Error> {
        let catching_up = async {
            let is_over = |record: ReleaseRecord| !record.is_pending() && record.status != "deployed";
            if self.own_record().await.is_ok_and(|own| own.map_or(self.revision.get().is_some(), is_over)) {
                watching.await;
            }
        };
        if end.code != 0 && end.signal.is_none() {
            unless_signalled(timeout(TO_CATCH_UP, catching_up).map(|_| Ok(()))).await?;
        }
        Ok(end)
    }

    /// Follows the next new revision. Says whether a timing has run out while that is still pending.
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
        let Ok(revision) = timeout(self.plan.given_budget.unwrap_or(UNBOUNDED), begun).await else { return true };
        let gate = watched.insert(self.plan.beside_helm(vec![self.target(revision)], Duration::ZERO));
        matches!(self.plan.runner.drive(gate, None, progress, false).await, Ok(Exit::Failure))
            && self.own_record().await.is_ok_and(|own| own.is_some_and(|record| record.is_pending()))
    }

    async fn new_records(&self) -> Result<Vec<ReleaseRecord>, Error> {
        let mut records = self.records.list().await?;
        records.retain(|record| self.is_new(record));
        Ok(records)
    }

    fn is_new(&self, record: &ReleaseRecord) -> bool {
        self.before.iter().all(|old| old.uid != record.uid)
    }

    /// Notes its revision the first time that it is there.
    async fn own_record(&self) -> Result<Option<ReleaseRecord>, Error> {
        let mut records = self.new_records().await?;
        records.retain(|record| !self.foreign.borrow().contains(&record.revision));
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
        let mut records = unless_signalled(self.records.list()).await?;
        let latest = records.pop();
        let since = records.iter().rfind(|it| self.is_new(it) && ["deployed", "superseded"].contains(&&*it.status));
        let previous = since.or(self.before.iter().rfind(|record| record.status == "deployed"));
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
