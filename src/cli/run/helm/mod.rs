//! `run -- helm …`: runs Helm, and judges what it did.
//!
//! There are two runs. The first, beside Helm, only finds out why Helm blocks or fails. The second begins once Helm has
//! succeeded, on a budget of its own, and alone can pass. `command` reads Helm's arguments and `process` runs them.
//! `deploy` finds the revision that Helm makes among the `records`, and `uninstall` what must be gone.

mod command;
mod deploy;
mod process;
mod records;
mod uninstall;

use std::{sync::Arc, time::Duration};

use command::Action;
pub use command::HelmCommand;
use process::Helm;

use super::{runner::Runner, timings::span};
use crate::{
    api::{Gate, Link, Phase, Spec, Target},
    cli::{Error, Exit, output, output::Format, progress::ProgressView},
};

/// With no budget given, only Helm's own timeouts bound it.
const UNBOUNDED: Duration = Duration::from_hours(24);

/// `gate` has Helm's releases as its first targets. `last_seen` is left with the gate that says most of the end.
pub async fn run(
    command: &HelmCommand,
    runner: &Runner,
    gate: Gate,
    given_budget: Option<Duration>,
    last_seen: &mut Option<Gate>,
) -> Result<Exit, Error> {
    let spec = Spec::clone(gate.spec.as_ref().map_err(|problem| Error::BadInput(problem.to_string()))?);
    // A budget of 0 is for the look after Helm.
    let plan = Plan { command, runner, gate, spec, given_budget: given_budget.filter(|budget| !budget.is_zero()) };
    match command.action {
        Action::Uninstall => uninstall::run(&plan, last_seen).await,
        Action::Install | Action::Upgrade | Action::Rollback => deploy::run(&plan, last_seen).await,
    }
}

/// For a dry run.
pub async fn pass_through(command: &HelmCommand, format: Format) -> Result<Exit, Error> {
    let end = Helm::start(&command.words, format)?.wait().await?;
    end.error().map_or(Ok(()), Err)?;
    output::eprint("warning: this Helm command changes nothing, so nothing was waited for\n");
    Ok(Exit::Success)
}

struct Plan<'a> {
    command: &'a HelmCommand,
    runner: &'a Runner,
    gate: Gate,
    spec: Spec,
    /// The first link's, unless that is only Helm's `--timeout`.
    given_budget: Option<Duration>,
}

impl Plan<'_> {
    fn releases(&self) -> &[Target] {
        &self.spec.links[0].wait_for[..self.command.releases.len()]
    }

    fn beside_helm(&self, targets: Vec<Target>, fail_after: Duration) -> Gate {
        let link = Link {
            name: "helm".into(),
            wait_for: targets,
            budget: Some(span(self.given_budget.unwrap_or(UNBOUNDED))),
            fail_after: Some(span(fail_after)),
            stable_for: None,
            ..self.spec.links[0].clone()
        };
        self.with_links(vec![link])
    }

    /// With `targets` in place of the releases.
    fn after_helm(&self, targets: Vec<Target>) -> Gate {
        let mut links = self.spec.links.clone();
        links[0].wait_for.splice(..self.releases().len(), targets);
        links.retain(|link| !link.wait_for.is_empty());
        self.with_links(links)
    }

    fn with_links(&self, links: Vec<Link>) -> Gate {
        Gate { spec: Ok(Arc::new(Spec { links, ..self.spec.clone() })), ..self.gate.clone() }
    }

    /// Ends the run beside a Helm that has failed. One that has passed says nothing of why.
    async fn explain(&self, gate: Option<Gate>, mut progress: ProgressView, last_seen: &mut Option<Gate>) {
        let Some(mut gate) = gate.filter(|gate| matches!(gate.status.phase, Some(Phase::Waiting | Phase::Failed)))
        else {
            return;
        };
        if gate.status.phase == Some(Phase::Waiting) {
            self.runner.add_evidence(&mut gate, &mut progress).await;
        }
        progress.with_detail(self.runner.detail).finish();
        *last_seen = Some(gate);
    }
}
