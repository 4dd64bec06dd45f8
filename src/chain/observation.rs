//! What the chain is told about the cluster.

use jiff::Timestamp;

use super::{Preflight, Priority};
use crate::{
    api::{Diagnostics, Explanation, JobOutcome, MemberJob, Status},
    evaluate::LinkState,
};

/// One link's turn at waiting. An observation carries the attempt that it was made for, so one that was begun before
/// the link started, or for another run, decides nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub run: i64,
    pub link: usize,
    pub started: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// A consistent read of all the link's targets. Only this passes or fails a link.
    Read {
        began: Timestamp,
        state: LinkState,
    },
    /// What watches and polls show after one change.
    Change(LinkState),
    Gap(GapReason),
    /// A search has ended. Without an explanation it was inconclusive, and an empty one withdraws the last.
    Searched {
        explanation: Option<Explanation>,
        recheck_at: Option<Timestamp>,
    },
    /// A pod or a Warning Event may have changed what the last search found.
    Clue(Priority),
    /// The evidence for a failure. It comes a second time if it was incomplete at first.
    Evidence {
        explanation: Explanation,
        diagnostics: Box<Diagnostics>,
    },
    Remembered(Remembered),
    Preflight(Box<Preflight>),
}

/// Why changes may have been missed, or were seen late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapReason {
    /// The watch could not be resumed from where it was.
    WatchExpired,
    /// The server does not allow the watch, so polls take over.
    WatchRefused,
    /// A watch takes over from polls.
    WatchRegained,
    /// The shared watch was already past the list.
    JoinedLate,
    /// The change that made the target ready was seen late: after an outage or a stall, or by a poll.
    LateChange,
    /// A list showed something that the watch had not.
    WatchMissedChange,
    /// The replay that shows that the watch missed nothing did not work.
    ReplayFailed,
    /// A polled target was not looked at for too long.
    PollsLapsed,
}

/// What was seen earlier in the run and can no longer be read, so status keeps it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remembered {
    pub jobs: Vec<JobOutcome>,
    pub jobs_watched_from: Option<String>,
    pub served_kinds: Vec<String>,
    pub member_jobs: Vec<MemberJob>,
}

impl Remembered {
    pub fn of(status: &Status) -> Self {
        Self {
            jobs: status.jobs.clone(),
            jobs_watched_from: status.jobs_watched_from.clone(),
            served_kinds: status.served_kinds.clone(),
            member_jobs: status.member_jobs.clone(),
        }
    }
}
