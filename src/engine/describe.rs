//! Says what is seen of a link's targets, one by one and together.

use std::{collections::BTreeMap, fmt::Write};

use super::{
    members::{Members, Shortfall, Straggler},
    probe::{Listing, Probe, Sight},
    scope::Scope,
};
use crate::{
    api::{State, Target, limits},
    chain::{Finding, Holding},
    cluster::{ReadError, Resolution},
    diagnose::Trouble,
};

const TARGETS_NAMED: usize = 3;

/// One target on its own.
pub struct Seen {
    pub holding: Holding,
    /// `None` when it holds.
    pub trouble: Option<Trouble>,
    /// Without the target's name.
    pub message: String,
}

pub fn seen(scope: &Scope, probe: &Probe) -> Seen {
    let target = scope.target(probe.slot);
    let unknown = |trouble, message| Seen { holding: Holding::Unknown, trouble: Some(trouble), message };
    let unreadable = |message| Seen {
        holding: Holding::Unreadable { server_answers: true },
        trouble: Some(Trouble::Unreadable),
        message,
    };
    match &probe.sight {
        Sight::Listed(listing) if listing.members.count() > limits::SET_MEMBERS => unknown(
            Trouble::WrongCount,
            format!("has more than {} members, which is the limit: narrow the selector", limits::SET_MEMBERS),
        ),
        Sight::Listed(listing) => listed(target, listing),
        Sight::Unserved(Resolution::Unserved)
            if target.state() == State::Absent && (probe.seen_served || target.allow_unserved == Some(true)) =>
        {
            holds(&Members::default(), "absent, as its kind is not served".into())
        }
        Sight::Unserved(resolution) => unknown(Trouble::Unserved, unserved(target, resolution)),
        Sight::Refused(ReadError::Forbidden(message)) => unknown(Trouble::Forbidden, message.clone()),
        Sight::Refused(ReadError::Api(error)) => unreadable(format!("the read failed: {error}")),
        Sight::Unread => unreadable("not read yet".into()),
    }
}

fn holds(members: &Members, message: String) -> Seen {
    Seen {
        holding: Holding::Yes { captured: members.captured.clone(), arrivals: members.arrivals },
        trouble: None,
        message,
    }
}

fn listed(target: &Target, listing: &Listing) -> Seen {
    let (members, count) = (&listing.members, listing.members.count());
    let not_yet = |trouble, message| Seen { holding: Holding::NotYet, trouble: Some(trouble), message };
    let (adjective, trouble) = match target.state() {
        State::Ready => ("ready", Trouble::NotReady),
        State::Exists => ("present", Trouble::NotReady),
        State::Absent => ("absent", Trouble::StillPresent),
    };
    let place =
        listing.query.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    if let Some(worst) = members.stragglers().next() {
        let holding = match worst.shortfall {
            Shortfall::Failed => Holding::Failed { object: worst.identity },
            Shortfall::Degraded => Holding::Degraded,
            Shortfall::Progressing => Holding::NotYet,
        };
        let message = match target.state() {
            _ if !target.is_set() && target.all_namespaces != Some(true) => worst.message.to_owned(),
            State::Absent => format!("{count} left; {}", straggler_line(listing, &worst)),
            _ if count < target.min_count() => {
                format!(
                    "{} of {count} {adjective}, at least {} needed; {}",
                    members.holding(),
                    target.min_count(),
                    straggler_line(listing, &worst)
                )
            }
            _ => format!("{} of {count} {adjective}; {}", members.holding(), straggler_line(listing, &worst)),
        };
        return Seen { holding, trouble: Some(trouble), message };
    }
    let (min, max) = (target.min_count(), target.max_count().unwrap_or(usize::MAX));
    match (target.state(), target.is_set()) {
        (State::Absent, _) if count == 0 => holds(members, adjective.into()),
        (State::Absent, _) => not_yet(trouble, format!("{count} left")),
        (_, false) if count == 0 => not_yet(Trouble::Missing, format!("does not exist{place}")),
        (_, false) => holds(members, adjective.into()),
        _ if count == 0 && min > 0 => {
            not_yet(Trouble::Missing, format!("no object matches{place}, 0 of at least {min} needed"))
        }
        _ if count < min => not_yet(Trouble::WrongCount, format!("{count} of {min} {adjective}: too few match{place}")),
        _ if count > max => not_yet(Trouble::WrongCount, format!("{count} match{place}, and at most {max} may")),
        _ => holds(members, format!("{count} of {count} {adjective}")),
    }
}

pub fn straggler_line(listing: &Listing, straggler: &Straggler) -> String {
    let place = straggler
        .key
        .namespace()
        .filter(|_| listing.query.namespace.is_none())
        .map(|namespace| format!(" in {namespace}"));
    format!(
        "{}/{}{}: {}",
        listing.query.resource.kind,
        straggler.key.name(),
        place.unwrap_or_default(),
        straggler.message
    )
}

fn unserved(target: &Target, resolution: &Resolution) -> String {
    let missing = format!("kind {} is not served at {}", target.kind, target.api_version);
    match resolution {
        Resolution::OtherVersion(meant) | Resolution::NearMiss(meant) | Resolution::Served(meant) => {
            format!("{missing}: write apiVersion: {}, kind: {}", meant.api_version, meant.kind)
        }
        Resolution::NotListable => format!("kind {} cannot be listed, so it cannot be waited for", target.kind),
        Resolution::Unserved if target.state() == State::Absent => {
            format!("{missing}, which a typo would explain too: set allowUnserved if that counts as absent")
        }
        Resolution::Unserved => format!("{missing}: its CRD or API is not installed yet"),
    }
}

/// The link holds if all its targets do, and is otherwise as bad as the worst of them.
pub fn finding(scope: &Scope, probes: &[Probe]) -> Finding {
    let rank = |holding: &Holding| match holding {
        Holding::Failed { .. } => 0,
        Holding::Unreadable { .. } => 1,
        Holding::Unknown => 2,
        Holding::Degraded => 3,
        Holding::NotYet => 4,
        Holding::Yes { .. } => 5,
    };
    let mut targets: Vec<_> = probes.iter().map(|probe| (scope.target(probe.slot), seen(scope, probe))).collect();
    targets.sort_by_key(|(_, seen)| rank(&seen.holding));
    let (mut captured, mut arrivals) = (BTreeMap::new(), 0);
    for (_, seen) in &mut targets {
        if let Holding::Yes { captured: own, arrivals: count } = &mut seen.holding {
            captured.append(own);
            arrivals += *count;
        }
    }
    let troubled = targets.iter().filter(|(_, seen)| seen.trouble.is_some()).count();
    let holding = match targets.first() {
        Some(_) if troubled == 0 => Holding::Yes { captured, arrivals },
        Some((_, worst)) => worst.holding.clone(),
        None => Holding::Unknown,
    };
    let relevant = if troubled == 0 { targets.len() } else { troubled };
    let named =
        targets.iter().take(relevant.min(TARGETS_NAMED)).map(|(target, seen)| format!("{target}: {}", seen.message));
    let mut message = named.collect::<Vec<_>>().join("; ");
    if relevant > TARGETS_NAMED {
        let _ = write!(message, "; and {} more", relevant - TARGETS_NAMED);
    }
    Finding { holding, message }
}
