//! Turns what was found beneath each unmet target into the independent roots, the most telling first.

use std::collections::HashSet;

use super::{
    StuckLink, UnmetTarget,
    candidate::{CandidateCause, Grade, Stage},
};
use crate::{
    api::{CauseContext, CauseReason, Explanation, WaitingOn, group_of, limits},
    health::Why,
    projects,
};

/// One fault, or one thing that is slow, however many targets lead to it.
#[derive(Clone, Debug)]
pub struct Root {
    pub candidate: CandidateCause,
    /// The positions in `StuckLink::unmet` that lead to it.
    targets: Vec<usize>,
    /// How many members wait for it, beside those on its path.
    pub blocks: usize,
}

/// `found` has one entry for each of the link's `unmet`.
pub fn roots(link: &StuckLink, mut found: Vec<Option<CandidateCause>>) -> Vec<Root> {
    for (target, found) in link.unmet.iter().zip(&mut found).filter(|(target, _)| target.is_doubtful) {
        found.take_if(|it| {
            !it.is_cause() || (target.why == Why::NoRule && it.reason() == Some(&CauseReason::NotReconciled))
        });
    }
    let has_excused = excuse_missing(link, &mut found);
    let mut candidates = Vec::new();
    for (position, (target, found)) in link.unmet.iter().zip(found).enumerate() {
        // Otherwise the link's own message says as much.
        let is_named = link.is_exhaustive
            || target.is_overdue
            || !target.blocked.is_empty()
            || (has_excused && !target.is_missing());
        let own = || target.candidate(Grade::Slow(Stage::Unknown), &target.message);
        let found = found.or_else(|| (is_named && !target.is_doubtful).then(own));
        candidates
            .extend(found.into_iter().flat_map(CandidateCause::flatten).map(|it| (position, with_ends(it, target))));
    }
    candidates.sort_by_key(|(position, candidate)| {
        let target = &link.unmet[*position];
        let is_yet_to_come = !candidate.is_cause() && (target.is_missing() || candidate.is_missing_release);
        (!candidate.is_cause(), !target.is_overdue, is_yet_to_come, candidate.depth())
    });

    let mut roots: Vec<Root> = Vec::new();
    for (position, candidate) in candidates {
        match roots.iter_mut().find(|root| root.candidate.is_same_root(&candidate)) {
            Some(root) => root.join(position, candidate),
            None => roots.push(Root { candidate, targets: vec![position], blocks: 0 }),
        }
    }
    for root in &mut roots {
        root.blocks = root.count_blocked(link);
    }
    roots
}

/// The first root, and the causes after it.
pub fn explanation(link: &StuckLink, roots: &[Root], unready_pods: Vec<String>) -> Explanation {
    let mut causes = roots.iter().filter_map(|root| root.candidate.to_cause(&link.gate_namespace, root.blocks));
    let (cause, first) = (causes.next(), roots.first());
    let waiting_on = first.filter(|_| cause.is_none()).map(|Root { candidate, blocks, .. }| WaitingOn {
        object: candidate.label(),
        message: candidate.message(&link.gate_namespace, *blocks),
        log: None,
        log_withheld: None,
    });
    let origins = first.iter().flat_map(|root| &root.targets).map(|position| link.unmet[*position].origin.clone());
    let failed = link.unmet.iter().filter(|target| target.has_failed).map(|target| target.origin.clone());
    let context = CauseContext { origins: origins.collect(), failed: failed.collect(), unready_pods };
    Explanation { cause, other_causes: causes.take(limits::OTHER_CAUSES).collect(), waiting_on, context }
}

/// What does not exist may be made by what is still stuck, so it is no cause until then. Says whether any is excused.
fn excuse_missing(link: &StuckLink, found: &mut [Option<CandidateCause>]) -> bool {
    let stuck = || {
        link.unmet.iter().filter(|it| it.name.is_some() && !it.is_missing() && !it.why.is_unknown() && !it.is_doubtful)
    };
    let is_applier = |target: &UnmetTarget| projects::applier((group_of(&target.api_version), &target.kind)).is_some();
    // Nothing says that a dependency is on its way, so only what applies things can excuse it.
    let (is_any_stuck, is_applier_stuck) =
        (stuck().next().is_some(), stuck().any(|it| is_applier(it) && it.why != Why::Blocked));
    let mut has_excused = false;
    for (target, found) in link.unmet.iter().zip(found).filter(|(target, _)| !target.is_overdue) {
        if target.is_missing() && !target.is_dependency && is_any_stuck {
            found.take_if(|it| it.object == target.label && it.reason() != Some(&CauseReason::MissingSecret));
            has_excused = true;
        } else if let Some(found) = found.as_mut().filter(|_| is_applier_stuck) {
            found.others.retain(|other| !other.is_missing_release);
            if found.is_missing_release {
                (found.grade, has_excused) = (Grade::Slow(Stage::Unknown), true);
            }
        }
    }
    has_excused
}

/// Makes its path go from the target to the object.
fn with_ends(mut candidate: CandidateCause, target: &UnmetTarget) -> CandidateCause {
    candidate.path.insert(0, target.label.clone());
    candidate.path.push(candidate.object.clone());
    candidate.path.dedup();
    candidate
}

impl Root {
    fn join(&mut self, target: usize, mut other: CandidateCause) {
        self.targets.push(target);
        if other.object != self.candidate.object {
            return;
        }
        // An object's own word says more than that another needs it.
        if self.candidate.reason() == Some(&CauseReason::DependencyNotReady) && other.is_cause() {
            std::mem::swap(&mut self.candidate, &mut other);
        }
        if other.path.len() > self.candidate.path.len() {
            self.candidate.path = other.path;
        }
    }

    fn count_blocked(&self, link: &StuckLink) -> usize {
        let mut blocked: HashSet<usize> = HashSet::new();
        for target in self.targets.iter().map(|position| &link.unmet[*position]) {
            // Another pod with the same fault does not wait for this one.
            let waits = !self.candidate.path.contains(&target.label) && target.kind != "Pod";
            blocked.extend(target.blocked.iter().chain(target.member.iter().filter(|_| waits)));
        }
        blocked.len()
    }
}
