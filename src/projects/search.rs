//! How a project tells the search for a cause where to look.

use serde_json::Value;

use crate::{
    api::CauseReason,
    graph::{Edge, ObjectQuery},
};

/// What the search knows beside the object.
pub struct Search<'a> {
    pub gate_namespace: &'a str,
    pub gate_name: &'a str,
    /// The labels and annotations that name what applied the gate.
    pub gate_marks: &'a [(String, String)],
    /// The object's own explanation of why it is not ready.
    pub own_explanation: &'a str,
}

/// A step is taken only if those before it found no cause.
pub enum Step {
    /// The deepest cause at the end of any of the edges. If that is a missing object, `if_missing` is added to it.
    Follow {
        edges: Vec<Edge>,
        if_missing: Option<String>,
    },
    /// Its status says that it waits for these. It is the cause itself only if they show none, and it goes on waiting.
    Await(Vec<Edge>),
    Blame(Hint),
    /// The same, if the object that is named exists and passes the test.
    BlameIf(ObjectQuery, fn(&Value) -> bool, Hint),
}

/// What to say of the object itself.
pub enum Hint {
    Fault(CauseReason, String),
    /// Healthy installs pass through it, so it is a cause only once the object has been like this for a while.
    IfItLasts(CauseReason, String),
    /// Nothing is wrong.
    Slow(String),
}

impl Step {
    pub fn follow(edges: impl IntoIterator<Item = Edge>) -> Self {
        Self::Follow { edges: edges.into_iter().collect(), if_missing: None }
    }
}

impl<'a> Search<'a> {
    pub fn gate_mark(&self, key: &str) -> Option<&'a str> {
        self.gate_marks.iter().find(|(it, _)| it == key).map(|(_, value)| value.as_str())
    }
}
