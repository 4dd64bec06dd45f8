//! What passes between the pool and a worker: one JSON value a line.
//!
//! A request is a line and then its items, a line each. The worker reads them all before it replies.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    api::Target,
    health::{CelMistake, Facts, Membership},
    projects::helm::release::{RecordError, ReleaseContents},
};

pub const MIB: u64 = 1024 * 1024;

/// The exit codes with which a worker stops itself.
pub const EXIT_OUT_OF_TIME: u8 = 70;
pub const EXIT_OUT_OF_MEMORY: u8 = 71;

/// Nearly every expression needs microseconds. Trying each under small limits first keeps those from queueing behind
/// the few that use up the full ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tier {
    /// Its limits are for a whole item, and to overrun them only moves the item to the other tier.
    Trial,
    /// Its limits are for each expression, and to overrun them is to run away.
    Full,
}

impl Tier {
    /// Of the processor, so that a busy machine does not make an honest expression look like a runaway.
    pub const fn time(self) -> Duration {
        match self {
            Self::Trial => Duration::from_millis(100),
            Self::Full => Duration::from_secs(1),
        }
    }

    pub const fn memory(self) -> u64 {
        match self {
            Self::Trial => 16 * MIB,
            Self::Full => 64 * MIB,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct WorkerRequest<'a> {
    pub operation: Cow<'a, Operation<'a>>,
    pub tier: Tier,
    pub items: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Operation<'a> {
    /// The items are objects.
    Judge { target: Box<Cow<'a, Target>>, kind_script: Option<Cow<'a, str>>, facts: Box<Cow<'a, Facts>> },
    /// The items are `Code`s.
    Parse,
    /// The items are pairs of a CEL expression and whether it must be true for its target to be ready.
    FindMistakes,
    /// The items are the `data.release` of Helm's Secrets, as JSON strings.
    UnpackRelease,
}

#[derive(Serialize, Deserialize)]
pub enum Code<'a> {
    Cel(Cow<'a, str>),
    Lua(Cow<'a, str>),
}

#[derive(Serialize, Deserialize)]
pub enum WorkerReply {
    /// The field that is about to run, if it differs from the last. A worker that dies cannot say where.
    Running(String),
    /// For the next item.
    ItemResult(ItemResult),
    /// The end of the request. A worker that has had its turn ends early, and leaves the other items unanswered.
    End,
}

#[derive(Serialize, Deserialize)]
pub enum ItemResult {
    Judged(Membership),
    Parsed(Result<(), String>),
    Mistake(Option<CelMistake>),
    Unpacked(Result<Box<ReleaseContents>, RecordError>),
    /// The item's line could not be decoded.
    Unreadable(String),
}
