//! What a container wrote, where another controller has copied it.

use crate::support::{Kind, Namespace, assert_contains};

#[test]
fn a_termination_message_that_argo_cd_copied_from_a_hook_is_not_quoted() {
    let ns = Namespace::new();
    Kind::new("argoproj.io/v1alpha1", "Application").install(&ns.cluster);
    ns.apply(
        "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {},
          status: {sync: {status: Synced}, health: {status: Healthy}, operationState: {phase: Failed, syncResult:
            {resources: [{version: v1, kind: Pod, name: migrate, hookType: PreSync, hookPhase: Failed,
                          status: Synced, message: hunter2}]}}}}",
    );
    let operator = ns.operator().start();
    let gate = ns.gate_on("gate", "1s", "{apiVersion: argoproj.io/v1alpha1, kind: Application, name: shop}");
    gate.wait_for_event("LinkFailed");

    let told = format!("{} {:?} {}", gate.status(), gate.events(), operator.log());
    assert!(!told.contains("hunter2"), "{told}");
    assert_contains(&gate.cause("ConditionFailing"), &["Pod/migrate failed"]);
}
