//! An Argo CD Application whose sync has not got to its end.

use serde_json::Value;

use super::{
    World, crashing, object, pod,
    walks::{CRASH, owned_by, workload},
};

const WEB: &str = "group: apps, version: v1, kind: StatefulSet, namespace: web, name: web";
const HOOK: &str = "group: batch, version: v1, kind: Job, namespace: web, name: migrate, hookType: PreSync";

/// It wants revision `new`, and its one resource is out of sync.
fn application(phase: &str, revision: &str, task: &str) -> Value {
    let fields = format!(
        "spec: {{destination: {{name: in-cluster}}}},
         status: {{sync: {{status: OutOfSync, revision: new}}, health: {{status: Missing}},
           resources: [{{{WEB}, status: OutOfSync}}],
           operationState: {{phase: {phase}, syncResult: {{revision: {revision}, resources: [{{{task}}}]}}}}}}"
    );
    object("argoproj.io/v1alpha1", "Application", "shop", &fields)
}

#[test]
fn a_hook_is_followed_and_what_comes_after_it_is_not_missed() {
    let with = |pod| {
        let syncing = application("Running", "new", &format!("{HOOK}, hookPhase: Running"));
        World::of([syncing, workload("batch/v1", "Job", "migrate"), owned_by("migrate", pod)]).answer_in_words()
    };
    assert_eq!(with(crashing("p")), format!("ContainerCrashing Pod/p: {CRASH}"));
    assert_eq!(
        with(pod("p", "", "ready: true, state: {running: {}}")),
        "Waiting Pod/p: container main is still running"
    );
}

#[test]
fn a_resource_is_followed_once_the_sync_has_applied_it() {
    let answer = |task: &str| {
        let set = workload("apps/v1", "StatefulSet", "web");
        World::of([application("Running", "new", task), set, owned_by("web", crashing("p"))]).answer_in_words()
    };
    assert_eq!(answer(&format!("{WEB}, status: Synced")), format!("ContainerCrashing Pod/p: {CRASH}"));
    assert_eq!(answer(&format!("{HOOK}, hookPhase: Running")), "Waiting Application/shop: its sync is under way");
}

#[test]
fn a_failed_task_is_the_cause_of_what_is_missing_until_another_revision_is_wanted() {
    for (task, words) in [
        (format!("{WEB}, status: SyncFailed, message: denied"), "StatefulSet/web: denied"),
        (format!("{HOOK}, hookPhase: Failed, message: gave up"), "Job/migrate: gave up"),
    ] {
        let cause = |revision| World::of([application("Failed", revision, &task)]).cause();
        assert!(cause("new").starts_with("ConditionFailing Application/shop: "), "{}", cause("new"));
        assert!(cause("new").ends_with(words), "{}", cause("new"));
        assert!(cause("old").starts_with("DependencyNotReady StatefulSet/web: does not exist"), "{}", cause("old"));
    }
}
