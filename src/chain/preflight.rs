//! Reports missing permissions and spec mistakes at the start of a run, so that no budget is spent to find them.

use super::Chain;
use crate::{
    api::{EventReason, GateEvent, LinkPhase, Problem, limits},
    text,
};

/// Leaves room for the remedies.
const LIST_BYTES: usize = 250;
const EVENT_LIST_BYTES: usize = 680;

/// Each finding comes with the position of its link.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preflight {
    pub refusals: Vec<(usize, Refusal)>,
    pub mistakes: Vec<(usize, Problem)>,
    /// Only the first check of a run gets Events.
    pub is_first: bool,
}

/// A permission that a gate lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Such as `list pods in namespace web`.
    pub action: String,
    pub remedy: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "forbidden to {}: {}", self.action, self.remedy)
    }
}

impl Chain<'_> {
    pub(super) fn report_preflight(&mut self, Preflight { refusals, mistakes, is_first }: &Preflight) {
        for (index, link) in self.status.links.iter_mut().enumerate().filter(|(_, it)| it.phase == LinkPhase::Pending) {
            let refused: Vec<_> = refusals.iter().filter(|(at, _)| *at == index).map(|(_, it)| it).collect();
            let wrong = mistakes.iter().filter(|(at, _)| *at == index).map(|(_, problem)| problem.to_string());
            let findings: Vec<_> = wrong.chain(describe(&refused, LIST_BYTES)).collect();
            link.message = text::line(&findings.join("; "), limits::MESSAGE_BYTES);
        }
        if *is_first {
            let refused: Vec<_> = refusals.iter().map(|(_, refusal)| refusal).collect();
            self.events
                .extend(describe(&refused, EVENT_LIST_BYTES).map(|it| GateEvent::new(EventReason::AccessMissing, &it)));
            let wrong: Vec<_> = mistakes.iter().map(|(_, problem)| problem.to_string()).collect();
            self.events
                .extend((!wrong.is_empty()).then(|| GateEvent::new(EventReason::SpecMistake, &wrong.join("; "))));
        }
    }
}

/// Each action once, as many as fit in `bytes`, and then the remedy that covers the most.
fn describe(refusals: &[&Refusal], bytes: usize) -> Option<String> {
    let remedy =
        &refusals.iter().max_by_key(|it| refusals.iter().filter(|other| other.remedy == it.remedy).count())?.remedy;
    let mut actions: Vec<&str> = Vec::new();
    for refusal in refusals {
        if !actions.contains(&refusal.action.as_str()) {
            actions.push(&refusal.action);
        }
    }
    let lengths = actions.iter().scan(0, |length, action| {
        *length += action.len() + ", ".len();
        Some(*length)
    });
    let named = lengths.take_while(|length| *length <= bytes).count().max(1);
    let more = if named < actions.len() { format!(" and {} more", actions.len() - named) } else { String::new() };
    Some(format!("forbidden to {}{more}: {remedy}", actions[..named].join(", ")))
}
