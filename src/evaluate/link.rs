//! All of a link's targets, taken together.

use std::{collections::BTreeMap, fmt::Write};

use super::{Decision, Progress, TargetState};
use crate::{
    api::Target,
    health::{Hold, Verdict, Warning, Why},
};

const TARGETS_NAMED: usize = 3;

/// A link is ready if all its targets are, and is otherwise as bad as the worst of them.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkState {
    pub verdict: Verdict,
    pub why: Why,
    pub progress: Progress,
    /// Names the worst targets and what was seen of them.
    pub message: String,
    /// The worst target, which the message begins with.
    pub subject: Option<String>,
    /// Changes when other objects are behind the same verdict.
    pub identity: u64,
    /// Empty unless the link is ready.
    pub captured: BTreeMap<String, String>,
    /// Most important first. Empty unless the link is ready.
    pub warnings: Vec<Warning>,
    /// While it is ready: the container that will be the last to show that it stays up.
    pub hold: Option<Box<Hold>>,
    /// Changes when other containers run for its targets, which starts the hold again.
    pub instances: u64,
    /// The restarts that break a stability window, and the latest of them in words.
    pub breaking_restarts: u64,
    pub last_restart: Option<String>,
}

impl LinkState {
    /// `states` has one entry for each of `targets`.
    pub fn of(targets: &[Target], states: &[TargetState]) -> Self {
        let mut worst_first: Vec<_> = targets.iter().zip(states).collect();
        worst_first.sort_by_key(|(_, state)| rank(state));
        let unread = TargetState::unread();
        let worst = worst_first.first().map_or(&unread, |(_, state)| state);
        let relevant = worst_first.iter().take_while(|(_, state)| worst.is_ready() || !state.is_ready()).count();
        let mut link = Self {
            verdict: worst.verdict,
            why: worst.why,
            progress: Progress {
                existing: states.iter().map(|state| state.progress.existing).sum(),
                ready: states.iter().map(|state| state.progress.ready).sum(),
                advances: states.iter().map(|state| state.progress.advances).fold(0, u64::wrapping_add),
            },
            message: message(&worst_first[..relevant]),
            subject: worst_first.first().map(|(target, _)| target.to_string()),
            identity: worst.identity,
            captured: BTreeMap::new(),
            warnings: Vec::new(),
            hold: None,
            instances: 0,
            breaking_restarts: states.iter().map(|state| state.restarts.breaking).sum(),
            last_restart: states.iter().find_map(|state| state.restarts.last.as_ref()).map(ToString::to_string),
        };
        if link.is_ready() {
            link.identity = states.iter().fold(link.breaking_restarts, |sum, state| sum.wrapping_add(state.identity));
            link.hold = states.iter().filter_map(|state| state.hold.as_ref()).max_by_key(|hold| hold.until).cloned();
            // A pod that joins a set is not held, but one that replaces a named object is.
            let replacements =
                worst_first.iter().filter(|(target, _)| !target.is_set()).map(|(_, state)| state.identity);
            link.instances =
                states.iter().map(|state| state.restarts.all).chain(replacements).fold(0, u64::wrapping_add);
            link.captured = states.iter().flat_map(|state| state.captured.clone()).collect();
            for (target, state) in &worst_first {
                link.warnings.extend(state.warnings.iter().map(|warning| warning.clone().about(target)));
            }
            link.warnings.sort();
            link.warnings.dedup();
        }
        link
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }
}

impl Decision for LinkState {
    fn decision(&self) -> (Verdict, Why, u64) {
        (self.verdict, self.why, self.identity)
    }
}

/// Lowest is worst. A failure is final whatever else is unknown, and what is unknown may hide anything else.
pub(super) fn rank(state: &TargetState) -> u8 {
    match (state.verdict, state.why) {
        (Verdict::Failed, _) => 0,
        (_, Why::Unreachable) => 1,
        (_, Why::Unreadable) => 2,
        (_, why) if why.is_unknown() => 3,
        (Verdict::Ready, _) => u8::MAX,
        (_, why) if why.lateness() > 0 => 5 + why.lateness(),
        (Verdict::Degraded, _) => 4,
        (Verdict::Progressing, _) => 5,
    }
}

fn message(targets: &[(&Target, &TargetState)]) -> String {
    let named = targets.iter().take(TARGETS_NAMED).map(|(target, state)| format!("{target}: {}", state.message));
    let mut message = named.collect::<Vec<_>>().join("; ");
    if targets.len() > TARGETS_NAMED {
        let _ = write!(message, "; and {} more", targets.len() - TARGETS_NAMED);
    }
    message
}
