//! An object that no controller has acted on, and the operator that probably should have.

use jiff::Timestamp;
use serde_json::Value;

use super::{TO_BE_RECONCILED, Walk, created, object::is_blank};
use crate::{
    api::CauseReason,
    diagnose::{
        Subset,
        candidate::{CandidateCause, Grade, deepest, mention},
    },
    health::{Fields, group_kind},
    readiness::generation::is_unreconciled,
};

/// Labels of API groups that say nothing of whose they are.
const COMMON_LABELS: [&str; 6] = ["k8s", "x-k8s", "apps", "core", "toolkit", "operator"];

impl Walk<'_> {
    pub(super) fn unreconciled(&mut self, object: &Value, kind_has_status: bool) -> Option<CandidateCause> {
        let (what, since) = match object.number("metadata.generation") {
            _ if self.is_ready(object) => return None,
            // When a later generation was made is not recorded.
            Some(generation) if is_unreconciled(object) => {
                (format!("generation {generation}"), created(object).max((generation > 1).then_some(self.link.started)))
            }
            _ if kind_has_status && is_blank(object) => ("it".to_owned(), created(object)),
            _ => return None,
        };
        self.first_of(
            |walk| walk.broken_operator(object, since),
            |walk| {
                let is_overdue = since.is_none_or(|since| walk.now.duration_since(since) >= TO_BE_RECONCILED);
                let advice = if is_overdue { "; check that its controller is running" } else { "" };
                let detail = format!("no controller has acted on {what} yet{advice}");
                let unreconciled = CandidateCause::new(CauseReason::NotReconciled, object, detail);
                Some(walk.patiently(unreconciled, since, TO_BE_RECONCILED))
            },
        )
    }

    /// Nothing ties an operator to its kinds, so it is known by its name, and is only a likely cause.
    fn broken_operator(&mut self, object: &Value, since: Option<Timestamp>) -> Option<CandidateCause> {
        let (group, kind) = group_kind(object);
        let (owner, _top_level) = group.rsplit_once('.')?;
        let labels = owner.split('.').filter(|label| label.len() > 2 && !COMMON_LABELS.contains(label));
        let subset = Subset::Operators(labels.map(str::to_owned).chain([kind.to_lowercase()]).collect());
        let mut workloads = Vec::new();
        for kind in ["Deployment", "StatefulSet"] {
            let everywhere = self.list(("apps/v1", kind), "", subset.clone());
            let nearby = |_| self.list(("apps/v1", kind), object.text("metadata.namespace"), subset.clone());
            workloads.extend(everywhere.or_else(nearby).unwrap_or_default());
        }
        let fault = deepest(workloads.iter().filter_map(|workload| {
            if workload.number("spec.replicas") == Some(0) {
                return Some(CandidateCause::new(CauseReason::ControllerDown, workload, "is scaled to zero"));
            }
            // One replica is enough to do the work.
            (workload.count("status.readyReplicas") == 0).then(|| self.follow_guess(workload)).flatten()
        }))?;
        let fault = fault
            .and(&format!("this is likely, but not proven, to be why no controller has acted on {}", mention(object)));
        let down =
            fault.is_cause().then_some(CandidateCause { grade: Grade::Fault(CauseReason::ControllerDown), ..fault })?;
        // If another match is running, that may be the operator, and the broken one a dashboard or an old copy.
        let has_running = workloads.iter().any(|workload| workload.count("status.readyReplicas") > 0);
        Some(if has_running { self.patiently(down, since, TO_BE_RECONCILED) } else { down })
    }
}
