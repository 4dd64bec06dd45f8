//! Every root of what is not ready, each with its log, from one look.

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_with::skip_serializing_none;
use tokio::time::timeout;

use super::{Collector, search::LOG_TIMEOUT};
use crate::{
    api::{CauseReason, limits},
    diagnose::{EvidenceError, LogStep, Root, StuckLink},
    observe::{GateContext, Unread},
    text,
};

#[derive(Debug, Default)]
pub struct Roots {
    /// Causes first, and of those the ones that block most.
    pub roots: Vec<FoundRoot>,
    pub unread: BTreeSet<Unread>,
}

/// As `why -o json` prints it.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundRoot {
    /// `None` for what is only slow.
    pub reason: Option<CauseReason>,
    pub object: String,
    pub namespace: Option<String>,
    pub message: String,
    pub log: Option<String>,
    pub log_withheld: Option<String>,
    pub path: Vec<String>,
    pub blocks: usize,
}

impl FoundRoot {
    /// For an object that was not searched beneath.
    pub fn new(reason: Option<CauseReason>, object: &str, namespace: Option<&str>, detail: &str) -> Self {
        let line = |text: &str| text::line(text, limits::MESSAGE_BYTES);
        Self {
            reason,
            object: line(object),
            namespace: namespace.map(line),
            message: line(&format!("{object}: {detail}")),
            log: None,
            log_withheld: None,
            path: vec![line(object)],
            blocks: 0,
        }
    }

    pub fn is_about(&self, object: &str, namespace: Option<&str>) -> bool {
        self.object == object && self.namespace.as_deref() == namespace
    }
}

impl Collector {
    pub async fn roots(&self, gate: &GateContext, link: &StuckLink) -> Roots {
        let (walked, evidence) = self.walk(&self.for_captures, gate, link).await;
        let mut roots = join_all(walked.roots.iter().map(|root| self.with_log(gate, link, root))).await;
        roots.sort_by_key(|root| (root.reason.is_none(), std::cmp::Reverse(root.blocks)));
        let unread = walked.queries.iter().filter(|query| !query.subset.is_speculative()).filter_map(|query| {
            let error = match evidence.lists.get(query)?.as_ref().err()? {
                EvidenceError::Forbidden(_) => None,
                EvidenceError::TimedOut(error) | EvidenceError::Error(error) => Some(error.clone()),
                EvidenceError::Pending | EvidenceError::Unserved => return None,
            };
            Some(Unread { error, namespace: query.namespace.clone(), kind: query.kind.clone() })
        });
        Roots { roots, unread: unread.collect() }
    }

    async fn with_log(&self, gate: &GateContext, link: &StuckLink, root: &Root) -> FoundRoot {
        let log = match LogStep::of_root(link, root, Timestamp::now()) {
            Some(LogStep::Read(log)) => {
                let (reader, lines) = (self.observers.reader(gate), link.settings.log_lines());
                match timeout(LOG_TIMEOUT, self.logs.read(&reader, &log.query, lines)).await {
                    Ok(Err(EvidenceError::TimedOut(error) | EvidenceError::Error(error))) => Err(error),
                    Ok(read) => log.excerpt(&read, lines),
                    Err(_) => Err("its node did not answer in time".into()),
                }
            }
            Some(LogStep::Withhold(why)) => Err(why),
            Some(LogStep::WaitUntil(_)) | None => Ok(None),
        };
        let (candidate, harmless) = (&root.candidate, |text: &String| text::line(text, limits::MESSAGE_BYTES));
        FoundRoot {
            reason: candidate.reason().filter(|_| candidate.is_cause()).cloned(),
            object: candidate.label(),
            namespace: Some(harmless(&candidate.namespace)).filter(|namespace| !namespace.is_empty()),
            message: candidate.message(&link.gate_namespace, 0),
            log_withheld: log.as_ref().err().map(harmless),
            log: log.ok().flatten(),
            path: candidate.path.iter().map(harmless).collect(),
            blocks: root.blocks,
        }
    }
}
