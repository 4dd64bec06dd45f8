//! The state of a target that is an object or a set.

use std::sync::Arc;

use super::{Collection, Members, Progress, TargetState, UnreadyObject};
use crate::{
    api::{State, Target, limits},
    health::{Verdict, Why},
};

/// What a look at a target's objects gave.
pub enum Reading {
    Listed {
        collection: Arc<Collection>,
        members: Members,
    },
    Unserved {
        kind: UnservedKind,
        /// It was served earlier in this run, so its name is no typo.
        was_served: bool,
    },
    /// Says what was refused and how to grant it.
    Forbidden(String),
    Failed {
        error: String,
        is_server_reachable: bool,
    },
}

/// Why a kind cannot be listed as the target names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnservedKind {
    NotInstalled,
    NotListable,
    /// This is served, and is probably what was meant.
    Misspelt {
        api_version: String,
        kind: String,
    },
}

impl Reading {
    pub fn state(&self, target: &Target) -> TargetState {
        match self {
            Self::Listed { collection, members } => TargetState {
                progress: Progress { existing: members.count(), ready: members.ready(), advances: members.advances() },
                restarts: members.restarts(collection),
                collection: Some(collection.clone()),
                ..of_members(target, collection, members)
            },
            Self::Unserved { kind, was_served } => of_unserved(target, kind, *was_served),
            Self::Forbidden(message) => TargetState::new(Why::Forbidden, message),
            Self::Failed { error, is_server_reachable } => {
                let why = if *is_server_reachable { Why::Unreadable } else { Why::Unreachable };
                TargetState::new(why, format!("the read failed: {error}"))
            }
        }
    }
}

/// How many of a target's members there are, are ready and have failed.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub count: usize,
    pub needed: usize,
    pub ready: usize,
    pub failed: usize,
}

impl Tally {
    pub fn of(members: &Members) -> Self {
        Self { count: members.count(), needed: members.needed(), ready: members.ready(), failed: members.failed() }
    }
}

fn of_members(target: &Target, collection: &Arc<Collection>, members: &Members) -> TargetState {
    if members.count() > limits::SET_MEMBERS {
        let message = format!("has more than {} members, which is the limit: narrow the selector", limits::SET_MEMBERS);
        return TargetState::new(Why::TooManyMembers, message);
    }
    let tally = Tally::of(members);
    if let Some(worst) = members.worst().filter(|_| tally.ready < tally.needed) {
        return with_unready(target, tally, worst, members.unready(collection).collect());
    }
    let mut state = by_count(target, collection, tally, members.finished());
    if state.is_ready() {
        // Under `minReady` members may come and go, so long as enough are ready.
        state.identity = if target.min_ready.is_some() { 0 } else { members.arrivals() };
        state.captured = members.captured().clone();
        state.hold = members.hold().map(|(key, hold)| Box::new(hold.about(&collection.label(key))));
    }
    state
}

/// Too few members are ready. `worst` is the verdict and identity of the first that is not.
pub(super) fn with_unready(
    target: &Target,
    tally: Tally,
    (verdict, identity): (Verdict, u64),
    unready: Vec<UnreadyObject>,
) -> TargetState {
    let (Tally { count, needed, ready, failed }, worst, adjective) = (tally, &unready[0], adjective(target));
    let min = if count < target.min_count() { target.min_count().max(needed) } else { needed };
    let message = match target.state() {
        _ if !target.is_set() && target.all_namespaces != Some(true) => worst.message.clone(),
        State::Absent => format!("{count} left; {worst}"),
        _ if min != count => format!("{ready} of {count} {adjective}, at least {min} needed; {worst}"),
        _ => format!("{ready} of {count} {adjective}; {worst}"),
    };
    let state = TargetState::new(worst.why, message);
    let verdict = if can_spare(target, count, failed) { verdict.min(Verdict::Degraded) } else { verdict };
    TargetState { verdict, identity, unready, ..state }
}

/// Whether enough members can still be ready without those that failed, counting the ones that are yet to come.
fn can_spare(target: &Target, count: usize, failed: usize) -> bool {
    let (quorum, mut expected) = (target.quorum(), count.max(target.min_count()));
    // More must come, and nothing says how many will.
    if expected < quorum.of(expected) {
        expected = target.max_count().unwrap_or(limits::SET_MEMBERS).max(count);
    }
    expected - failed >= quorum.of(expected)
}

/// No member stands in the way, so only their number can be wrong.
pub(super) fn by_count(target: &Target, collection: &Collection, tally: Tally, finished: usize) -> TargetState {
    let Tally { count, needed, ready, .. } = tally;
    let (min, max) = (target.min_count().max(needed), target.max_count().unwrap_or(usize::MAX));
    let adjective = adjective(target);
    let place = collection.namespace.as_ref().map(|name| format!(" in namespace {name}")).unwrap_or_default();
    let (why, message) = match (target.state(), target.is_set()) {
        (State::Absent, _) if count == 0 => (Why::Ready, adjective.into()),
        (State::Absent, _) => (Why::StillPresent, format!("{count} left")),
        (_, false) if count == 0 => (Why::Missing, format!("does not exist{place}")),
        (_, false) => (Why::Ready, adjective.into()),
        _ if count == 0 && min > 0 && finished > 0 => (
            Why::AllFinished,
            format!("every pod that matches{place} has finished: write state: Succeeded if that is what should happen"),
        ),
        _ if count == 0 && min > 0 => (Why::Missing, format!("no object matches{place}, 0 of at least {min} needed")),
        _ if count < min => (Why::WrongCount, format!("{ready} of {min} {adjective}: too few match{place}")),
        _ if count > max => (Why::WrongCount, format!("{count} match{place}, and at most {max} may")),
        _ => (Why::Ready, format!("{ready} of {count} {adjective}")),
    };
    TargetState::new(why, message)
}

fn adjective(target: &Target) -> &'static str {
    match target.state() {
        State::Ready => "ready",
        State::Exists => "present",
        State::Absent => "absent",
        State::Serving => "serving",
        State::Succeeded => "succeeded",
    }
}

fn of_unserved(target: &Target, kind: &UnservedKind, was_served: bool) -> TargetState {
    let missing = format!("kind {} is not served at {}", target.kind, target.api_version);
    let message = match kind {
        UnservedKind::Misspelt { api_version, kind } => {
            format!("{missing}: write apiVersion: {api_version}, kind: {kind}")
        }
        UnservedKind::NotListable => format!("kind {} cannot be listed, so it cannot be waited for", target.kind),
        UnservedKind::NotInstalled if target.state() != State::Absent => {
            format!("{missing}: its CRD or API is not installed yet")
        }
        UnservedKind::NotInstalled if was_served || target.allow_unserved == Some(true) => {
            return TargetState::new(Why::Ready, "absent, as its kind is not served");
        }
        UnservedKind::NotInstalled => {
            format!("{missing}, which a typo would explain too: set allowUnserved if that counts as absent")
        }
    };
    TargetState::new(Why::Unserved, message)
}
