//! What the chain is told about the cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Cause, Diagnostics, JobOutcome, Status};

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
        finding: Finding,
    },
    /// What the watches show after one change.
    Change(Finding),
    /// Changes may have been missed.
    Gap,
    /// The result of a search. `None` withdraws the cause.
    Cause(Option<Cause>),
    /// A search ended without a result.
    SearchInconclusive,
    /// The evidence for a failure. It comes a second time if it was incomplete at first.
    Evidence {
        cause: Option<Cause>,
        diagnostics: Box<Diagnostics>,
    },
    Remembered(Remembered),
}

/// All of a link's targets, taken together.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub holding: Holding,
    /// Names the object and what was seen.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holding {
    /// `arrivals` changes whenever an object with a new UID joins the targets.
    Yes {
        captured: BTreeMap<String, String>,
        arrivals: u64,
    },
    NotYet,
    Degraded,
    /// `object` stands for the UID of the object that failed.
    Failed {
        object: u64,
    },
    /// The gate may not see a target, or its kind is not served.
    Unknown,
    /// The read failed for a reason that may pass.
    Unreadable {
        server_answers: bool,
    },
}

/// What was seen earlier in the run and can no longer be read, so status keeps it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remembered {
    pub jobs: Vec<JobOutcome>,
    pub served_kinds: Vec<String>,
}

impl Remembered {
    pub fn of(status: &Status) -> Self {
        Self { jobs: status.jobs.clone(), served_kinds: status.served_kinds.clone() }
    }
}
