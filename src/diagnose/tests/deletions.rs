//! What blocks a deletion.

use serde_json::{Value, json};

use super::{
    EvidenceError, World, ago, object, pod,
    walks::{owned_by, workload},
    yaml,
};

fn deleted(seconds: i64, finalizer: &str, mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = ago(seconds).into();
    object["metadata"]["finalizers"] = json!([finalizer]);
    object
}

#[test]
fn a_finalizer_has_a_minute_to_clean_up() {
    let world = |age| World::of([deleted(age, "example.test/drain", object("example.test/v1", "Cache", "a", ""))]);
    let held = "Cache/a: its deletion waits for finalizer example.test/drain";
    assert_eq!(world(59).answer_in_words(), format!("Waiting {held}"));
    assert_eq!(world(60).answer_in_words(), format!("FinalizerPending {held}"));
    assert_eq!(world(1).cause_at_failure(), format!("FinalizerPending {held}"));
}

#[test]
fn a_claim_names_the_pod_that_uses_it_if_the_gate_may_see_that() {
    let pvc = deleted(90, "kubernetes.io/pvc-protection", object("v1", "PersistentVolumeClaim", "data", ""));
    let using = |name, pvc: &str| {
        let mut pod = pod(name, "", "");
        pod["spec"]["volumes"] = yaml(&format!("[{{persistentVolumeClaim: {{claimName: {pvc}}}}}]"));
        pod
    };
    let world = World::of([pvc.clone(), using("other", "data-2"), using("shell", "data")]);
    assert!(world.cause().ends_with("a pod still uses it; Pod shell has to go first"), "{}", world.cause());
    assert!(world.failing("Pod", EvidenceError::Forbidden(String::new())).cause().ends_with("a pod still uses it"));
    let draining = deleted(-200, "example.test/a", using("db", "data"));
    assert_eq!(World::of([pvc, draining]).answer_in_words(), "Waiting Pod/db: is still shutting down");
}

#[test]
fn a_pod_that_cannot_go_holds_up_its_stateful_set_and_a_deletion_in_the_foreground() {
    let mut stuck = deleted(90, "example.test/snapshot", owned_by("db", pod("db-0", "", "")));
    stuck["status"]["phase"] = "Failed".into();
    let under = |owner| World::of([owner, stuck.clone()]).cause();
    let held = "FinalizerPending Pod/db-0: its deletion waits for finalizer example.test/snapshot";
    assert_eq!(under(workload("apps/v1", "StatefulSet", "db")), held);
    assert_eq!(under(workload("apps/v1", "ReplicaSet", "db")), "");
    assert_eq!(under(deleted(90, "foregroundDeletion", workload("apps/v1", "ReplicaSet", "db"))), held);
}
