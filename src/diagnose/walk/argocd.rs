//! From an Argo CD Application to its hooks and resources, as far as its sync has got.

use serde_json::{Value, json};

use super::{Walk, inventory::by_name, quote::with_more};
use crate::{
    api::{CauseReason, ObjectRef},
    diagnose::candidate::{CandidateCause, Stage, because, deepest},
    health::{Fields, failed_sync_task, inventory},
};

const MOST_HOOKS: usize = 4;

impl Walk<'_> {
    pub(super) fn application(&mut self, application: &Value) -> Option<CandidateCause> {
        let Some(operation) = unfinished_sync(application) else { return self.resources(application) };
        let tasks = operation.items("syncResult.resources");
        // The rest belong to a later wave, or were refused. They are missing or old because the sync is held up.
        let is_applied = |resource: &Value| {
            let is_same =
                |task: &Value| ["kind", "namespace", "name"].iter().all(|it| task.text(it) == resource.text(it));
            resource.text("status") != "OutOfSync"
                || tasks.iter().any(|it| is_same(it) && it.text("status") == "Synced")
        };
        let applied = inventory::of_application(application, |it| is_unhealthy(it) && is_applied(it));
        self.first_of(
            |walk| {
                let of_hooks = walk.hooks(application, tasks);
                deepest(of_hooks.into_iter().chain(walk.members(application, &by_name(applied))))
            },
            |walk| {
                let Some(failure) = failure(operation) else {
                    // Until the last wave its health is Missing, which is no fault.
                    let detail = because("its sync is under way", operation.text("message"));
                    return Some(CandidateCause::slow(Stage::Running, application, detail));
                };
                let words = with_more(walk.own_explanation(application), &failure);
                Some(CandidateCause::new(CauseReason::ConditionFailing, application, words))
            },
        )
    }

    fn resources(&mut self, application: &Value) -> Option<CandidateCause> {
        let applied = self.members(application, &by_name(inventory::of_application(application, is_unhealthy)));
        // Its own status says why an object was not applied.
        let is_missing = |it: &CandidateCause| it.reason() == Some(&CauseReason::DependencyNotReady);
        if applied.as_ref().is_some_and(is_missing) && application.text("status.sync.status") != "Synced" {
            return applied.map(|it| it.and(&self.own_explanation(application)));
        }
        applied
    }

    /// One that is gone was removed by its deletion policy.
    fn hooks(&mut self, application: &Value, tasks: &[Value]) -> Option<CandidateCause> {
        let of_tasks =
            json!({"spec": {"destination": application.at("spec.destination")}, "status": {"resources": tasks}});
        let hooks = inventory::of_application(&of_tasks, |task| {
            !task.text("hookType").is_empty() && ["Running", "Failed", "Error"].contains(&task.text("hookPhase"))
        });
        deepest(hooks.iter().take(MOST_HOOKS).filter_map(|ObjectRef { api_version, kind, namespace, name, .. }| {
            let hook = self.get(api_version, kind, namespace.as_deref().unwrap_or_default(), name).ok()??;
            self.follow(&hook)
        }))
    }
}

fn is_unhealthy(resource: &Value) -> bool {
    resource.text("health.status") != "Healthy"
}

/// A sync that is under way, or that failed on the revision and source that are still wanted.
fn unfinished_sync(application: &Value) -> Option<&Value> {
    let operation = application.at("status.operationState");
    let is_history = ["revision", "revisions", "comparedTo.source", "comparedTo.sources"].iter().any(|field| {
        let tried = operation.at("syncResult").at(field.trim_start_matches("comparedTo."));
        let wanted = application.at("status.sync").at(field);
        !tried.is_null() && !wanted.is_null() && tried != wanted
    });
    let is_unfinished = match operation.text("phase") {
        "Running" | "Terminating" => true,
        "Failed" | "Error" => !is_history,
        _ => false,
    };
    is_unfinished.then_some(operation)
}

/// The task that failed, since the operation's own message says only that one did.
fn failure(operation: &Value) -> Option<String> {
    let has_failed = |phase| ["Failed", "Error"].contains(&phase);
    let mut tasks = operation.items("syncResult.resources").iter();
    match tasks.find(|task| task.text("status") == "SyncFailed" || has_failed(task.text("hookPhase"))) {
        Some(task) => Some(failed_sync_task(task)),
        None => has_failed(operation.text("phase")).then(|| operation.text("message").to_owned()),
    }
}
