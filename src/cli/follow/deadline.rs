//! How long to wait for a gate that gives no answer, and what to say then. Times count from the command's start.

use std::time::Duration;

use crate::{
    api::{Gate, LinkStatus, format_duration},
    cli::{Error, connection::FIRST_CONTACT, remote},
    cluster::ApiError,
};

/// For the first reply, however short the timeout, so that the gate is looked at once.
const FIRST_REPLY: Duration = Duration::from_secs(10);
/// Without a timeout: for an outage, and for an operator that does not act when it should.
const SILENCE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    pub timeout: Option<Duration>,
    /// For a gate, or the permission to read it, to appear.
    pub appear_within: Duration,
}

pub enum GateUpdate {
    Gate(Box<Gate>),
    Missing,
    Error(ApiError),
}

#[derive(PartialEq)]
enum Contact {
    Connecting,
    Present { not_yet: Option<String> },
    Missing { has_crd: bool },
    Lost(ApiError),
}

pub struct WaitDeadline {
    name: String,
    timeouts: Timeouts,
    state: Contact,
    /// When the state began, or the gate last changed.
    since: Duration,
    has_had_contact: bool,
    last_seen: Option<Box<Gate>>,
}

impl WaitDeadline {
    pub fn new(name: String, timeouts: Timeouts) -> Self {
        Self {
            name,
            timeouts,
            state: Contact::Connecting,
            since: Duration::ZERO,
            has_had_contact: false,
            last_seen: None,
        }
    }

    /// `not_yet` says why a gate's status is not the one that is waited for.
    pub fn observe(&mut self, update: GateUpdate, not_yet: Option<String>, now: Duration) {
        let is_absent = self.last_seen.is_none() || matches!(self.state, Contact::Missing { .. });
        let mut has_changed = false;
        let state = match update {
            GateUpdate::Gate(gate) => {
                has_changed = self.last_seen.as_ref().is_none_or(|old| old.status != gate.status);
                self.last_seen = Some(gate);
                Contact::Present { not_yet }
            }
            GateUpdate::Missing => Contact::Missing { has_crd: true },
            // An API server that is starting denies for a moment that it has CRDs.
            GateUpdate::Error(error) if error.code() == Some(404) && is_absent => Contact::Missing { has_crd: false },
            GateUpdate::Error(error) => Contact::Lost(error),
        };
        self.has_had_contact |= !matches!(state, Contact::Lost(_));
        let is_same = match (&self.state, &state) {
            (Contact::Present { .. }, _) => self.state == state && !has_changed,
            (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
        };
        if !is_same {
            self.since = now;
        }
        self.state = state;
    }

    pub fn gives_up_at(&self) -> Duration {
        let Timeouts { timeout, appear_within } = self.timeouts;
        let or_timeout = |limit: Duration| timeout.map_or(limit, |timeout| timeout.min(limit));
        match &self.state {
            Contact::Connecting => timeout.unwrap_or(SILENCE).max(FIRST_REPLY),
            Contact::Missing { .. } => or_timeout(self.since + appear_within),
            Contact::Lost(_) if self.has_had_contact => timeout.unwrap_or(self.since + SILENCE),
            Contact::Lost(error) if error.code() == Some(403) => or_timeout(appear_within),
            Contact::Lost(_) => or_timeout(FIRST_CONTACT),
            Contact::Present { not_yet: Some(_) } => timeout.unwrap_or(self.since + SILENCE),
            Contact::Present { not_yet: None } => {
                let budget = self.current_link().and_then(LinkStatus::budget).unwrap_or_default();
                timeout.unwrap_or(self.since + budget.unsigned_abs() + SILENCE)
            }
        }
    }

    /// What blocks the wait, other than a link.
    pub fn notice(&self) -> Option<String> {
        let name = &self.name;
        match &self.state {
            Contact::Connecting => None,
            Contact::Present { not_yet } => not_yet.as_ref().map(|why| format!("gate {name}: {why}")),
            Contact::Missing { .. } if self.last_seen.is_some() => Some(format!("gate {name} was deleted")),
            Contact::Missing { .. } => Some(format!("gate {name} does not exist yet")),
            Contact::Lost(error) => Some(format!("{error}; trying again")),
        }
    }

    pub fn give_up(&self) -> Error {
        let name = &self.name;
        let outcome = match self.timeouts.timeout.and_then(|timeout| timeout.try_into().ok()) {
            Some(timeout) => format!("timed out after {}", format_duration(timeout)),
            None => "gave up".into(),
        };
        match &self.state {
            Contact::Connecting => Error::Unreachable(ApiError::TimedOut(self.gives_up_at()).to_string()),
            Contact::Lost(error) => Error::Unreachable(error.to_string()),
            Contact::Missing { .. } if self.last_seen.is_some() => {
                Error::Failed(format!("gate {name} was deleted before it had a verdict"))
            }
            Contact::Missing { has_crd } => remote::missing(name, *has_crd),
            Contact::Present { not_yet: Some(why) } => Error::Failed(format!("{outcome} on gate {name}: {why}")),
            Contact::Present { not_yet: None } => {
                let link = self.current_link().map_or("", |link| &link.name);
                Error::Failed(if self.timeouts.timeout.is_some() {
                    format!("{outcome}, with gate {name} still waiting at link {link}")
                } else {
                    format!("{outcome} on gate {name}: link {link} is long past its deadline; is the operator running?")
                })
            }
        }
    }

    fn current_link(&self) -> Option<&LinkStatus> {
        let status = &self.last_seen.as_ref()?.status;
        status.links.get(status.current_index()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::{Exit, render::fixtures};

    fn waiting() -> GateUpdate {
        GateUpdate::Gate(Box::new(fixtures::waiting()))
    }

    fn refused(code: u16) -> GateUpdate {
        GateUpdate::Error(ApiError::Refused { code, message: "no".into(), retry_after: None })
    }

    /// When and how the wait ends if nothing follows these sights.
    fn end<const N: usize>(timeout: Option<u64>, updates: [(u64, GateUpdate); N]) -> (u64, Exit) {
        let timeouts = Timeouts { timeout: timeout.map(Duration::from_secs), appear_within: Duration::from_secs(10) };
        let mut deadline = WaitDeadline::new("shop/db".into(), timeouts);
        for (seconds, update) in updates {
            assert!(deadline.gives_up_at().as_secs() >= seconds, "gave up before {seconds}s");
            deadline.observe(update, None, Duration::from_secs(seconds));
        }
        (deadline.gives_up_at().as_secs(), deadline.give_up().exit())
    }

    #[test]
    fn a_missing_gate_gets_a_moment_to_appear() {
        assert_eq!(end(None, [(1, GateUpdate::Missing)]), (11, Exit::BadInput));
        assert_eq!(
            end(Some(900), [(1, refused(404)), (5, refused(404)), (9, GateUpdate::Missing)]),
            (11, Exit::BadInput)
        );
        assert_eq!(end(Some(3), [(1, GateUpdate::Missing)]), (3, Exit::BadInput));
        assert_eq!(
            end(Some(900), [(1, refused(403)), (7, GateUpdate::Missing), (16, waiting())]),
            (900, Exit::Failure)
        );
    }

    #[test]
    fn a_deleted_gate_gets_a_moment_to_come_back() {
        assert_eq!(end(None, [(0, waiting()), (50, GateUpdate::Missing), (55, refused(404))]), (60, Exit::Failure));
        assert_eq!(end(Some(900), [(0, waiting()), (50, GateUpdate::Missing), (59, waiting())]), (900, Exit::Failure));
    }

    #[test]
    fn an_outage_is_sat_out_only_if_the_cluster_once_answered() {
        assert_eq!(end(None, [(0, refused(503)), (2, refused(503))]), (5, Exit::Unreachable));
        assert_eq!(end(None, [(0, waiting()), (50, refused(503)), (90, refused(404))]), (650, Exit::Unreachable));
        assert_eq!(end(Some(3600), [(0, waiting()), (50, refused(503))]), (3600, Exit::Unreachable));
    }

    #[test]
    fn without_a_timeout_a_link_gets_its_whole_budget_and_the_wait_still_ends() {
        assert_eq!(end(None, [(0, waiting()), (100, waiting())]), (900 + 600, Exit::Failure));
    }

    #[test]
    fn a_timeout_of_zero_still_looks_once() {
        assert_eq!(end(Some(0), []), (10, Exit::Unreachable));
        assert_eq!(end(Some(0), [(1, waiting())]), (0, Exit::Failure));
    }
}
