//! What has been read so far.

use std::{collections::HashMap, sync::Arc};

use serde::de::DeserializeOwned;

use super::{LogQuery, LogTail, ObjectQuery};
use crate::health::Judgement;

/// A query that is not here has not been asked for.
#[derive(Debug, Default)]
pub struct Evidence {
    pub lists: HashMap<ObjectQuery, ReadResult<Sample>>,
    pub logs: HashMap<LogQuery, ReadResult<LogTail>>,
}

pub type ReadResult<T> = Result<T, EvidenceError>;

/// Why there is nothing to look at. None of these means that an object is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvidenceError {
    /// Asked for, and not answered yet.
    Pending,
    Unserved,
    Forbidden(String),
    TimedOut(String),
    Error(String),
}

/// The few objects that were kept of a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    /// As JSON, which takes a tenth of the room of a decoded object while a search waits for its next read.
    pub kept: Vec<Arc<str>>,
    /// The judgement that each would get as a target. Empty if the object alone decides that.
    pub judgements: Vec<Judgement>,
    /// How many were wanted, kept or not.
    pub matched: usize,
    /// The first of the names that were asked for that does not exist.
    pub missing: Option<String>,
    /// The list was read to its end.
    pub whole: bool,
    /// A controller is expected to report on objects of this kind.
    pub kind_has_status: bool,
}

impl Evidence {
    /// `None` unless the read has succeeded.
    pub(super) fn sample(&self, query: &ObjectQuery) -> Option<&Sample> {
        self.lists.get(query)?.as_ref().ok()
    }
}

impl Sample {
    pub fn decode<T: DeserializeOwned>(&self) -> Vec<T> {
        self.kept.iter().filter_map(|json| serde_json::from_str(json).ok()).collect()
    }
}
