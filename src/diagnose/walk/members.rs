//! From an applier to the members that it waits for.

use std::cmp::Reverse;

use serde_json::Value;

use super::{TO_BE_RECONCILED, Walk, quote::unready_since};
use crate::{
    api,
    diagnose::candidate::{CandidateCause, deepest_and_others},
    graph::ObjectQuery,
    health::{Fields, Verdict, group_kind, has_nothing_to_check, is_built_in},
    projects::{self, kubernetes::is_workload_kind, order::Order},
};

const MOST_LISTS: usize = 24;
const MOST_FOLLOWED: usize = 6;

#[derive(Default)]
struct Found {
    /// Beneath the members that exist.
    candidates: Vec<CandidateCause>,
    missing: Vec<CandidateCause>,
    has_unready: bool,
}

impl Walk<'_> {
    /// Workloads come first, since they are what most installs wait for. Kinds without a status are read last.
    pub(super) fn members(&mut self, applier: &Value, mut queries: Vec<&ObjectQuery>) -> Option<CandidateCause> {
        // Listing every definition would take megabytes.
        queries.retain(|query| query.kind != "CustomResourceDefinition");
        queries.sort_by_key(|query| (!is_workload_kind(&query.kind), has_nothing_to_check(query.group_kind(), None)));
        let (workloads, mut others): (Vec<_>, Vec<_>) =
            queries.into_iter().take(MOST_LISTS).partition(|query| is_workload_kind(&query.kind));
        let (before, mut found) = (self.unanswered, Found::default());
        self.members_in(applier, &workloads, &mut found);
        let of_workloads = deepest_and_others(std::mem::take(&mut found.candidates));
        if self.unanswered > before {
            return of_workloads;
        }
        if let Some(cause) = of_workloads.clone().filter(CandidateCause::is_cause) {
            // Kubernetes' other kinds serve the workloads, so only custom ones are likely to have faults of their own.
            others.retain(|query| !is_built_in(query.group_kind()));
            self.members_in(applier, &others, &mut found);
            return Some(cause.beside(found.candidates));
        }
        self.members_in(applier, &others, &mut found);
        // What does not exist may be made by what is still stuck.
        let missing = found.missing.into_iter().filter(|_| !found.has_unready);
        deepest_and_others(of_workloads.into_iter().chain(found.candidates).chain(missing))
    }

    fn members_in(&mut self, applier: &Value, queries: &[&ObjectQuery], found: &mut Found) {
        let mut members = Vec::<Value>::new();
        for query in queries {
            let Ok(sample) = self.sample(query) else { continue };
            members.extend(sample.decode());
            // A Job's TTL may have removed it.
            if let Some(name) = sample.missing.as_ref().filter(|_| query.kind != "Job") {
                let missing = self.missing(applier, query, name);
                found.missing.push(self.patiently(missing, unready_since(applier), TO_BE_RECONCILED));
            }
        }
        let link = self.link;
        let is_this_gate = |it: &Value| {
            (it.text("kind"), it.text("metadata.namespace"), it.text("metadata.name"))
                == (api::KIND, &link.gate_namespace, &link.gate_name)
        };
        members.retain(|member| !self.is_ready(member) && !is_this_gate(member));
        // Those may depend on the applier itself, which is no circle unless it waits for them.
        if projects::applier(group_kind(applier)).is_some_and(|it| !it.waits_for_members(applier)) {
            members.retain(|member| !Order::of(member).is_blocked);
        }
        members.sort_by_cached_key(|member| (Order::of(member).is_blocked, Reverse(self.verdict(member))));
        found.has_unready |= !members.is_empty();
        for member in members.iter().take(MOST_FOLLOWED) {
            // A member that is only progressing is not a cause itself.
            let is_stuck = matches!(self.verdict(member), Verdict::Degraded | Verdict::Failed);
            found.candidates.extend(if is_stuck { self.needed(applier, member) } else { self.follow(member) });
        }
    }
}
