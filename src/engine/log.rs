//! The debug log of what the chain is told and what it decides. It has no messages, which may quote users' objects.

use tracing::debug;

use crate::{
    chain::{GapReason, Observation, OpenWindow, Step},
    health::{Verdict, Why},
};

/// What is kept of an observation, to say why a window closed.
#[derive(Clone, Copy)]
pub enum ChainInput {
    State(Verdict, Why),
    Gap(GapReason),
    Other,
}

pub fn observation(observation: &Observation) -> ChainInput {
    match observation {
        Observation::Read { state, .. } | Observation::Change(state) => {
            let by = if matches!(observation, Observation::Change(_)) { "change" } else { "read" };
            let (existing, ready) = (state.progress.existing, state.progress.ready);
            debug!(by, verdict = ?state.verdict, why = ?state.why, existing, ready, "observed the link");
            return ChainInput::State(state.verdict, state.why);
        }
        Observation::Gap(reason) => {
            debug!(?reason, "changes may have been missed");
            return ChainInput::Gap(*reason);
        }
        Observation::Searched { explanation: Some(found), .. } => {
            debug!(cause = found.cause.as_ref().map(|it| it.reason.as_str()), "the search ended");
        }
        Observation::Searched { explanation: None, .. } => debug!("the search was inconclusive"),
        Observation::Clue(priority) => debug!(?priority, "a pod or a Warning Event may have changed the cause"),
        Observation::Evidence { .. } | Observation::EarlyEvidence { .. } => debug!("gathered the evidence"),
        Observation::Members(it) => debug!(members = it.members().len(), "observed the members"),
        Observation::Preflight(it) => {
            debug!(refusals = it.refusals.len(), mistakes = it.mistakes.len(), "checked every link");
        }
        Observation::Versions(_) => debug!("a target's version may have changed"),
        Observation::Compared(..) => debug!("read the targets' versions"),
        Observation::Kustomization(it) => debug!(stage = ?it.as_ref().map(|it| it.stage), "read the Kustomization"),
        Observation::Remembered(it) => debug!(jobs = it.jobs.len(), served_kinds = it.served_kinds.len(), "remembered"),
    }
    ChainInput::Other
}

/// Logs how `new`, which is the chain's answer to `input`, differs from its last answer.
pub fn decision(old: &Step, new: &Step, input: Option<ChainInput>) {
    if !tracing::enabled!(tracing::Level::DEBUG) {
        return;
    }
    for event in &new.events {
        debug!(event = %event.reason, "decided");
    }
    if let Some(attempt) = new.attempt.filter(|_| old.attempt != new.attempt) {
        debug!(run = attempt.run, link = attempt.link, "waiting for a link");
    }
    if let Some(window) = old.window.filter(|_| old.window != new.window && new.events.is_empty()) {
        let because = match input {
            Some(ChainInput::Gap(reason)) => format!("{reason:?}"),
            Some(ChainInput::State(..)) if new.window.map(field) == Some(field(window)) => "ObjectReplaced".to_owned(),
            Some(ChainInput::State(verdict, why)) => format!("{verdict:?} ({why:?})"),
            Some(ChainInput::Other) | None => "GateChanged".to_owned(),
        };
        debug!(window = field(window), because, "the window was broken, and must start again");
    }
    if let Some(window) = new.window.filter(|_| old.window != new.window) {
        debug!(window = field(window), "the window opened");
    }
    if let Some(action) = new.action.filter(|_| old.action != new.action) {
        debug!(?action, "next action");
    }
}

fn field(window: OpenWindow) -> &'static str {
    match window {
        OpenWindow::StableFor(_) => "stableFor",
        OpenWindow::FailAfter(_) => "failAfter",
    }
}
