//! What the chain is told about the cluster.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Preflight, Priority};
use crate::{
    api::{Diagnostics, Explanation, JobOutcome, MemberJob, Status},
    evaluate::{GapReason, LinkState, Listing, MemberGraph},
    projects::flux::progress::ApplyProgress,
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
        /// The versions of the objects that it judged.
        listings: Vec<Listing>,
    },
    /// What watches and polls show after one change.
    Change(LinkState),
    Gap(GapReason),
    /// Under a `memberBudget`, all the link's members: before each read, and soon after any change.
    Members(Arc<MemberGraph>),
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
    /// What `Step::captures_early` asked for.
    EarlyEvidence {
        explanation: Explanation,
        diagnostics: Box<Diagnostics>,
    },
    Remembered(Remembered),
    Preflight(Box<Preflight>),
    /// The versions that the targets of each finished link have now, by a watch or a first list.
    Versions(Vec<Vec<Listing>>),
    /// `None` if no Kustomization is known to have applied the gate.
    Kustomization(Option<Box<ApplyProgress>>),
    /// Both, from the reads of `Action::Compare`. The error is for an API server that does not answer.
    Compared(Vec<Vec<Listing>>, Result<Option<Box<ApplyProgress>>, String>),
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
