//! Turns what was found beneath each unmet target into the independent roots, the most telling first.

use std::collections::HashSet;

use super::{
    StuckLink, UnmetTarget,
    candidate::{CandidateCause, Grade, Stage},
};
use crate::{
    api::{Cause, CauseContext, CauseReason, Explanation, WaitingOn, group_of, limits},
    health::{Verdict, Why},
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
            let is_only_slow = it.reason().is_none() && !(target.is_hook() && it.is_of_pod());
            is_only_slow || (target.why == Why::NoRule && it.reason() == Some(&CauseReason::NotReconciled))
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
        // The members of a release have its verdict, whatever their own.
        let has_failed =
            link.is_exhaustive && target.verdict == Verdict::Failed && !(target.is_of_release && target.name.is_some());
        let grade = if has_failed { Grade::Fault(CauseReason::ConditionFailing) } else { Grade::Slow(Stage::Unknown) };
        let own = || target.candidate(grade, &target.message);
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
    let at_least = |verdict| link.unmet.iter().filter(|it| it.verdict >= verdict).map(|it| it.origin.clone()).collect();
    let (troubled, failed) = (at_least(Verdict::Degraded), at_least(Verdict::Failed));
    let context = CauseContext { origins: origins.collect(), troubled, failed, unready_pods };
    // One grant is likely to fix them all, and the link's message names them.
    let is_forbidden = |cause: &Cause| cause.reason == CauseReason::Forbidden;
    let others = causes.filter(|other| !(is_forbidden(other) && cause.as_ref().is_some_and(is_forbidden)));
    Explanation { other_causes: others.take(limits::OTHER_CAUSES).collect(), cause, waiting_on, context }
}

/// What does not exist may be made by what is still stuck, so it is no cause until then. Says whether any is excused.
fn excuse_missing(link: &StuckLink, found: &mut [Option<CandidateCause>]) -> bool {
    let exists = |it: &UnmetTarget| {
        (it.name.is_some() || it.is_of_release) && !it.is_missing() && !it.why.is_unknown() && !it.is_doubtful
    };
    let is_any_stuck = link.unmet.iter().any(exists);
    // What is no member may not be on its way at all, so only what applies things, and does not wait itself, excuses it.
    let is_applier_stuck = link.unmet.iter().zip(&*found).any(|(it, found)| {
        let is_applier = it.is_of_release || projects::applier((group_of(&it.api_version), &it.kind)).is_some();
        exists(it) && is_applier && it.why != Why::Blocked && !found.as_ref().is_some_and(|it| it.is_missing_release)
    });
    let mut has_excused = false;
    for (target, found) in link.unmet.iter().zip(found).filter(|(target, _)| !target.is_overdue) {
        let is_excused = if target.is_named { is_applier_stuck } else { is_any_stuck };
        if target.is_missing() && !target.is_dependency && is_excused {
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
            // The root's own owners do not count, and neither does another pod with the same fault.
            let is_owner = self.candidate.path.contains(&target.label) && target.why != Why::Blocked;
            let waits = !is_owner && target.label != self.candidate.object && target.kind != "Pod";
            blocked.extend(target.blocked.iter().chain(target.member.iter().filter(|_| waits)));
        }
        blocked.len()
    }
}
