//! From an applier to the members that it waits for.

use std::cmp::Reverse;

use serde_json::Value;

use super::{TO_BE_RECONCILED, Walk, quote::unready_since};
use crate::{
    api,
    diagnose::candidate::{CandidateCause, deepest},
    graph::ObjectQuery,
    health::{Fields, Verdict, has_nothing_to_check},
    projects::kubernetes::is_workload_kind,
};

const MOST_LISTS: usize = 24;
const MOST_FOLLOWED: usize = 6;

impl Walk<'_> {
    /// Workloads come first, since they are what most installs wait for. Kinds without a status are read last.
    pub(super) fn members(&mut self, applier: &Value, mut queries: Vec<&ObjectQuery>) -> Option<CandidateCause> {
        // Listing every definition would take megabytes.
        queries.retain(|query| query.kind != "CustomResourceDefinition");
        queries.sort_by_key(|query| (!is_workload_kind(&query.kind), has_nothing_to_check(query.group_kind(), None)));
        let (workloads, others): (Vec<_>, Vec<_>) =
            queries.into_iter().take(MOST_LISTS).partition(|query| is_workload_kind(&query.kind));
        let before = self.unanswered;
        let of_workloads = self.members_in(applier, &workloads);
        if self.unanswered > before || of_workloads.as_ref().is_some_and(CandidateCause::is_cause) {
            return of_workloads;
        }
        deepest(of_workloads.into_iter().chain(self.members_in(applier, &others)))
    }

    fn members_in(&mut self, applier: &Value, queries: &[&ObjectQuery]) -> Option<CandidateCause> {
        let (mut members, mut candidates) = (Vec::<Value>::new(), Vec::new());
        for query in queries {
            let Ok(sample) = self.sample(query) else { continue };
            members.extend(sample.decode());
            // A Job's TTL may have removed it.
            if let Some(name) = sample.missing.as_ref().filter(|_| query.kind != "Job") {
                let missing = self.missing(applier, &query.kind, (query.namespace(), name));
                candidates.push(self.patiently(missing, unready_since(applier), TO_BE_RECONCILED));
            }
        }
        let link = self.link;
        let is_this_gate = |it: &Value| {
            (it.text("kind"), it.text("metadata.namespace"), it.text("metadata.name"))
                == (api::KIND, &link.gate_namespace, &link.gate_name)
        };
        members.retain(|member| !self.is_ready(member) && !is_this_gate(member));
        members.sort_by_cached_key(|member| Reverse(self.verdict(member)));
        for member in members.iter().take(MOST_FOLLOWED) {
            // A member that is only progressing is not a cause itself.
            let is_stuck = matches!(self.verdict(member), Verdict::Degraded | Verdict::Failed);
            candidates.extend(if is_stuck { self.needed(applier, member) } else { self.follow(member) });
        }
        deepest(candidates)
    }
}
