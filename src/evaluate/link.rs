//! All of a link's targets, taken together.

use std::{collections::BTreeMap, fmt::Write};

use super::{Progress, TargetState};
use crate::{
    api::Target,
    health::{Verdict, Why},
};

const TARGETS_NAMED: usize = 3;

/// A link holds if all its targets do, and is otherwise as bad as the worst of them.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkState {
    pub verdict: Verdict,
    pub why: Why,
    pub progress: Progress,
    /// Names the worst targets and what was seen of them.
    pub message: String,
    /// Changes when other objects are behind the same verdict.
    pub identity: u64,
    /// Empty unless the link holds.
    pub captured: BTreeMap<String, String>,
}

impl LinkState {
    /// `states` has one entry for each of `targets`.
    pub fn of(targets: &[Target], states: &[TargetState]) -> Self {
        let mut worst_first: Vec<_> = targets.iter().zip(states).collect();
        worst_first.sort_by_key(|(_, state)| rank(state));
        let unread = TargetState::unread();
        let worst = worst_first.first().map_or(&unread, |(_, state)| state);
        let relevant = worst_first.iter().take_while(|(_, state)| worst.holds() || !state.holds()).count();
        let mut link = Self {
            verdict: worst.verdict,
            why: worst.why,
            progress: Progress {
                existing: states.iter().map(|state| state.progress.existing).sum(),
                holding: states.iter().map(|state| state.progress.holding).sum(),
            },
            message: message(&worst_first[..relevant]),
            identity: worst.identity,
            captured: BTreeMap::new(),
        };
        if link.holds() {
            link.identity = states.iter().fold(0, |sum, state| sum.wrapping_add(state.identity));
            link.captured = states.iter().flat_map(|state| state.captured.clone()).collect();
        }
        link
    }

    pub fn holds(&self) -> bool {
        self.verdict == Verdict::Ready
    }

    /// Whether the two would open and close the same windows.
    pub fn decides_like(&self, other: &Self) -> bool {
        (self.verdict, self.why, self.identity) == (other.verdict, other.why, other.identity)
    }
}

/// Lowest is worst. A failure is final whatever else is unknown, and what is unknown may hide anything else.
fn rank(state: &TargetState) -> u8 {
    match (state.verdict, state.why) {
        (Verdict::Failed, _) => 0,
        (_, Why::Unreachable) => 1,
        (_, Why::Unreadable) => 2,
        (_, why) if why.is_unknown() => 3,
        (Verdict::Degraded, _) => 4,
        (Verdict::Progressing, _) => 5,
        (Verdict::Ready, _) => 6,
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
