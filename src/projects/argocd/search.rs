//! From an Argo CD Application to its hooks and resources, as far as its sync has got.

use serde_json::Value;

use super::{Application, resources, verdict::failed_sync_task};
use crate::{
    api::CauseReason,
    graph::Relation,
    projects::{Applier, Hint, Search, Step},
    readiness::{Fields, finding::with_more},
};

pub fn steps(application: &Value, search: &Search<'_>) -> Vec<Step> {
    // What it applies to another cluster is not here, whatever has the same name.
    let is_here = Application.elsewhere(application).is_none();
    let unhealthy = |is_applied: &dyn Fn(&Value) -> bool| {
        let is_wanted = |it: &Value| is_here && is_unhealthy(it) && is_applied(it);
        resources(&Relation::APPLIED, application.items("status.resources"), is_wanted)
    };
    let Some(operation) = unfinished_sync(application) else {
        // Its own status says why an object was not applied.
        let if_missing = (application.text("status.sync.status") != "Synced").then(|| search.own_explanation.into());
        return vec![Step::Follow { edges: unhealthy(&|_| true), if_missing }];
    };
    let tasks = operation.items("syncResult.resources");
    // The rest belong to a later wave, or were refused. They are missing or old because the sync is held up.
    let applied = unhealthy(&|resource| {
        let is_same = |task: &Value| ["kind", "namespace", "name"].iter().all(|it| task.text(it) == resource.text(it));
        resource.text("status") != "OutOfSync" || tasks.iter().any(|it| is_same(it) && it.text("status") == "Synced")
    });
    let hooks = resources(&Relation::Hook { apply: None, precedes_apply: false }, tasks, |task| {
        is_here && !task.text("hookType").is_empty() && ["Running", "Failed", "Error"].contains(&task.text("hookPhase"))
    });
    let own = match (failure(operation), operation.text("message").trim()) {
        (Some(failure), _) => {
            Hint::Fault(CauseReason::ConditionFailing, with_more(search.own_explanation.into(), &failure))
        }
        // Until the last wave its health is Missing, which is no fault.
        (None, "") => Hint::Slow("its sync is under way".into()),
        (None, message) => Hint::Slow(format!("its sync is under way: {message}")),
    };
    vec![Step::follow([hooks, applied].concat()), Step::Blame(own)]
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
