//! The state of a target that is a whole install: its applier, if it has one, and all its members.
//!
//! The members are listed in groups, of one kind in one namespace. A group's `roster` knows which should exist, compares
//! them with their `pin`, and asks `jobs` how one that is gone had ended. `ended_jobs` does
//! that for a set. `release` stands in for the applier under Helm.

mod ended_jobs;
mod jobs;
mod pin;
pub mod release;
mod roster;

use std::{borrow::Cow, fmt::Write};

pub use ended_jobs::EndedJobs;
pub use jobs::JobEvents;
pub use pin::pin_of;
pub use roster::Roster;

use super::{Progress, TargetState, UnreadyObject, link::rank, members::UNREADY_KEPT};
use crate::{
    graph::{Edge, Relation},
    health::{Verdict, Warning, WarningKind, Why},
    projects::kubernetes::is_workload_kind,
    text,
};

const UNREADY_NAMED: usize = 3;
const NOT_CHECKED_NAMED: usize = 5;
const STRAGGLER_BYTES: usize = 440;

/// The objects of one kind in one namespace, as they were last seen.
pub struct GroupState<'a> {
    pub edge: &'a Edge,
    pub state: Cow<'a, TargetState>,
    /// They are ready once they exist, so there is little to miss if the gate may not list them.
    pub has_nothing_to_check: bool,
    /// What applied them is ready. Until then they may be left from the version before, or not be there yet.
    pub is_applied: bool,
}

impl GroupState<'_> {
    pub fn is_ready(&self) -> bool {
        self.state.is_ready() || self.is_excused()
    }

    fn is_excused(&self) -> bool {
        is_excused(self.edge, &self.state, self.has_nothing_to_check)
    }

    /// For a group that is ready.
    fn warnings(&self) -> Vec<Warning> {
        if !self.is_excused() {
            return self.state.warnings.clone();
        }
        let (kind, namespace) = (&self.edge.to.kind, self.edge.to.namespace());
        let Some(names) = self.edge.to.subset.names() else {
            let place = if namespace.is_empty() { "all namespaces".into() } else { format!("namespace {namespace}") };
            let message =
                format!("the {kind}s that its members own were not checked, as the gate may not list them in {place}");
            return vec![Warning::new(WarningKind::PartlyChecked, message)];
        };
        let warning = Warning::new(WarningKind::NoStatus, "not checked, as the gate may not list its kind");
        names.iter().map(|name| warning.clone().about(format!("{kind}/{name}"))).collect()
    }

    /// How many members it has, and how many of them are ready.
    fn counts(&self) -> (usize, usize) {
        let Progress { existing, ready, .. } = self.state.progress;
        match (&self.edge.relation, self.edge.name_count()) {
            (Relation::Hook { .. }, _) => (0, 0),
            (_, 0) => (existing, ready),
            (_, named) => (named, if self.is_excused() { named } else { ready }),
        }
    }

    /// Where nothing could be listed, its first name stands for the group.
    fn unready(&self) -> Vec<UnreadyObject> {
        if !self.state.unready.is_empty() {
            return self.state.unready.clone();
        }
        let (to, names) = (&self.edge.to, self.edge.to.subset.names().unwrap_or_default());
        let (name, TargetState { why, message, .. }) = (names.first().map_or("*", String::as_str), &*self.state);
        vec![UnreadyObject::named((&to.api_version, &to.kind), to.namespace.as_deref(), name, *why, message)]
    }
}

/// Whether the objects at the end of `edge` count as ready, although listing them is forbidden.
pub fn is_excused(edge: &Edge, state: &TargetState, has_nothing_to_check: bool) -> bool {
    state.why == Why::Forbidden && (has_nothing_to_check || edge.is_optional())
}

pub fn state(applier: Option<&TargetState>, groups: &[GroupState<'_>]) -> TargetState {
    let (count, ready) = groups.iter().map(GroupState::counts).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let parts = || applier.into_iter().chain(groups.iter().map(|group| &*group.state));
    let progress = Progress { existing: count, ready, ..Progress::default() };
    let mut behind: Vec<_> = groups.iter().filter(|group| !group.is_ready()).collect();
    let precedes_apply =
        |group: &&GroupState<'_>| matches!(group.edge.relation, Relation::Hook { precedes_apply: true, .. });
    if behind.iter().any(|group| precedes_apply(group) && !group.is_applied) {
        behind.retain(precedes_apply);
    }
    behind.sort_by_key(|group| {
        (rank(&group.state), !is_workload_kind(&group.edge.to.kind) && group.edge.to.kind != "Pod")
    });

    let mut state = match applier.filter(|applier| !applier.is_ready()) {
        Some(applier) if count == 0 && behind.is_empty() => applier.clone(),
        Some(applier) => {
            let members = unready(&behind);
            let message = format!("{}; {}", applier.message, waiting_message(progress, &members));
            // The search goes on from a Flux or Argo CD object by itself, and knows how far that has got.
            let unready = if applier.unready.is_empty() { members } else { applier.unready.clone() };
            TargetState { message, unready, ..applier.clone() }
        }
        None if let Some(worst) = behind.first() => {
            let (TargetState { verdict, why, identity, .. }, unready) = (&*worst.state, unready(&behind));
            let has_failed = behind.iter().any(|group| group.is_applied && group.state.verdict == Verdict::Failed);
            let verdict = if has_failed { Verdict::Failed } else { Verdict::Degraded.min(*verdict) };
            let state = TargetState::new(*why, waiting_message(progress, &unready));
            TargetState { verdict, identity: *identity, unready, ..state }
        }
        None => {
            let mut warnings = applier.map(|applier| applier.warnings.clone()).unwrap_or_default();
            if count == 0 && !warnings.iter().any(Warning::is_not_checked) {
                warnings.push(Warning::new(WarningKind::NothingToWaitFor, "has no members to check"));
            }
            let of_members: Vec<_> = groups.iter().flat_map(GroupState::warnings).collect();
            let message = ready_message(count, &of_members);
            warnings.extend(of_members);
            // A Job that has ended may go at any time.
            let lasting = groups.iter().filter(|group| !group.edge.is_to_jobs()).map(|group| &*group.state);
            TargetState {
                identity: applier
                    .into_iter()
                    .chain(lasting)
                    .map(|it| it.identity)
                    .fold(count as u64, u64::wrapping_add),
                captured: applier.map(|applier| applier.captured.clone()).unwrap_or_default(),
                hold: parts().filter_map(|it| it.hold.as_ref()).max_by_key(|hold| hold.until).cloned(),
                warnings,
                ..TargetState::new(Why::Ready, message)
            }
        }
    };
    state.restarts.breaking = parts().map(|it| it.restarts.breaking).sum();
    TargetState { progress, collection: applier.and_then(|it| it.collection.clone()), ..state }
}

/// One of each group in turn, so that a crowd of one kind hides no other.
fn unready(behind: &[&GroupState<'_>]) -> Vec<UnreadyObject> {
    let mut ranked = Vec::new();
    for group in behind.iter().take(2 * UNREADY_KEPT) {
        let is_expected = |it: &UnreadyObject| !group.is_applied && matches!(it.why, Why::Missing | Why::Unserved);
        ranked.extend(group.unready().into_iter().filter(|it| !is_expected(it)).enumerate());
    }
    ranked.sort_by_key(|(position, object)| (object.why.lateness(), *position));
    ranked.into_iter().map(|(_, object)| object).take(UNREADY_KEPT).collect()
}

fn waiting_message(Progress { existing, ready, .. }: Progress, unready: &[UnreadyObject]) -> String {
    let (mut message, mut named) = (format!("{ready} of {existing} ready"), 0);
    for object in unready.iter().take(UNREADY_NAMED) {
        let words = object.to_string();
        // The first is told whole, and the others if there is room.
        if named == 0 || message.len() + words.len() <= STRAGGLER_BYTES {
            let _ = write!(message, "; {}", text::line(&words, STRAGGLER_BYTES));
            named += 1;
        }
    }
    if named > 0 && existing - ready > named {
        let _ = write!(message, "; and {} more", existing - ready - named);
    }
    // Hooks are not counted.
    message.trim_start_matches("0 of 0 ready; ").to_owned()
}

fn ready_message(count: usize, warnings: &[Warning]) -> String {
    let mut not_checked: Vec<_> = warnings.iter().filter(|warning| warning.is_not_checked()).collect();
    not_checked.sort();
    let named: Vec<_> = not_checked.iter().take(NOT_CHECKED_NAMED).map(|warning| warning.object.as_str()).collect();
    let mut message = format!("{count} of {count} ready");
    if !named.is_empty() {
        let _ = write!(message, ", {} not checked: {}", not_checked.len(), named.join(", "));
    }
    if not_checked.len() > named.len() {
        let _ = write!(message, " and {} more", not_checked.len() - named.len());
    }
    message
}
