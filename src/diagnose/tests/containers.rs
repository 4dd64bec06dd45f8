//! What is said of one pod.

use proptest::prelude::*;
use serde_json::Value;

use super::{EvidenceError, World, ago, crashing, event, object, pod, yaml};
use crate::api::limits;

fn cause(pod: Value) -> String {
    World::of([pod]).cause()
}

fn exit(code: i64) -> String {
    format!(
        "{{terminated: {{exitCode: {code}, message: last words, startedAt: {}, finishedAt: {}}}}}",
        ago(200),
        ago(195)
    )
}

fn running(seconds: i64) -> String {
    format!("state: {{running: {{startedAt: {}}}}}", ago(seconds))
}

#[test]
fn a_crash_loop_reads_the_same_at_every_point_of_its_cycle() {
    let last = format!("lastState: {}", exit(1));
    let states = [
        format!("state: {}", exit(1)),
        format!("restartCount: 1, {last}, state: {{waiting: {{reason: CrashLoopBackOff, message: back-off 20s}}}}"),
        format!("restartCount: 2, {last}, {}", running(3)),
        format!("restartCount: 3, {last}, {}, ready: true", running(3)),
        format!("restartCount: 4, {last}, state: {}", exit(1)),
    ];
    for state in states {
        assert_eq!(
            cause(pod("a", "", &state)),
            "ContainerCrashing Pod/a: container main keeps exiting with code 1",
            "{state}"
        );
    }
}

#[test]
fn a_container_that_has_outlived_its_crashes_is_no_cause() {
    let last = format!("restartCount: 4, lastState: {}", exit(1));
    assert_eq!(cause(pod("a", "", &format!("{last}, {}", running(40)))), "");
    assert_eq!(cause(pod("a", "", &format!("{last}, {}, ready: true", running(10)))), "");
    let spec = "spec: {initContainers: [{name: migrate}], containers: [{name: main}]}";
    let status =
        format!("status: {{phase: Pending, initContainerStatuses: [{{name: migrate, {last}, state: {}}}]}}", exit(0));
    assert_eq!(cause(object("v1", "Pod", "a", &format!("{spec}, {status}"))), "");
}

#[test]
fn a_secret_that_only_a_later_container_needs_does_not_hide_a_crashing_init_container() {
    let spec =
        "spec: {initContainers: [{name: migrate}], containers: [{name: main, envFrom: [{secretRef: {name: later}}]}]}";
    let with = |state: String| {
        cause(object(
            "v1",
            "Pod",
            "a",
            &format!("{spec}, status: {{initContainerStatuses: [{{name: migrate, state: {state}}}]}}"),
        ))
    };
    assert_eq!(with(exit(1)), "InitContainerCrashing Pod/a: init container migrate keeps exiting with code 1");
    assert_eq!(with(exit(0)), "MissingSecret Pod/a: Secret later does not exist");
}

#[test]
fn optional_inputs_are_no_cause_and_projected_ones_are() {
    let with = |volume: &str| {
        let pod = object(
            "v1",
            "Pod",
            "a",
            &format!("spec: {{containers: [{{name: main}}], volumes: [{volume}]}}, status: {{phase: Pending}}"),
        );
        World::of([pod, object("v1", "Secret", "tls", "data: {tls.crt: ''}")]).cause()
    };
    assert_eq!(with("{secret: {secretName: absent, optional: true}}"), "");
    assert_eq!(with("{secret: {secretName: tls, items: [{key: tls.crt}]}}"), "");
    assert_eq!(
        with("{secret: {secretName: tls, items: [{key: ca.crt}]}}"),
        "MissingSecret Pod/a: Secret tls has no key ca.crt"
    );
    assert_eq!(
        with("{projected: {sources: [{configMap: {name: ca}}]}}"),
        "MissingConfigMap Pod/a: ConfigMap ca does not exist"
    );
}

#[test]
fn a_failed_pull_reads_the_same_in_back_off_and_names_a_missing_login() {
    let waiting =
        |reason, message| pod("a", "", &format!("state: {{waiting: {{reason: {reason}, message: '{message}'}}}}"));
    let error = "failed to resolve reference: app: not found";
    let expected = "ImagePullFailed Pod/a: container main cannot pull image app: the registry has no such image";
    assert_eq!(cause(waiting("ErrImagePull", error)), expected);
    let backing_off = waiting("ImagePullBackOff", "Back-off pulling image");
    assert_eq!(World::of([backing_off.clone(), event(&backing_off, "Failed", error, 5)]).cause(), expected);

    let mut denied = waiting("ErrImagePull", "401 Unauthorized");
    denied["spec"]["imagePullSecrets"] = yaml("[{name: login}]");
    assert_eq!(cause(denied), "MissingSecret Pod/a: container main cannot pull image app: Secret login does not exist");
}

#[test]
fn a_probe_is_blamed_only_once_it_has_run_and_its_output_is_not_quoted() {
    let probed =
        |seconds| pod("a", "readinessProbe: {exec: {command: [check]}, initialDelaySeconds: 60}", &running(seconds));
    let expected = "ProbeFailing Pod/a: container main fails its readiness probe (command check)";
    assert_eq!((cause(probed(20)), cause(probed(100))), (String::new(), expected.to_owned()));
    let after = |age| {
        World::of([probed(70), event(&probed(70), "Unhealthy", "Readiness probe failed: hunter2", age)])
            .cause_at_failure()
    };
    assert_eq!((after(5), after(80)), (expected.to_owned(), String::new()));
}

#[test]
fn a_claim_that_waits_for_its_pod_is_not_why_the_pod_fits_no_node() {
    let unscheduled = |message: &str| {
        let conditions = format!("conditions: [{{type: PodScheduled, status: 'False', message: '{message}'}}]");
        let spec = "spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}";
        let pvc =
            object("v1", "PersistentVolumeClaim", "data", "spec: {storageClassName: fast}, status: {phase: Pending}");
        let class = object("storage.k8s.io/v1", "StorageClass", "fast", "provisioner: csi.example.com");
        World::of([object("v1", "Pod", "a", &format!("{spec}, status: {{{conditions}}}")), pvc, class]).cause()
    };
    assert_eq!(
        unscheduled("1 Insufficient cpu. preemption: no victims"),
        "Unschedulable Pod/a: fits no node: 1 Insufficient cpu."
    );
    assert_eq!(
        unscheduled("pod has unbound immediate PersistentVolumeClaims"),
        "VolumeNotReady Pod/a: PersistentVolumeClaim data is not bound: it waits for provisioner csi.example.com"
    );
}

#[test]
fn a_gate_that_may_not_see_nodes_learns_of_a_dead_one_only_from_its_pod() {
    let mut marked = pod("a", "", &format!("ready: true, {}", running(900)));
    marked["status"]["conditions"] = yaml(&format!(
        "[{{type: Ready, status: 'False', lastTransitionTime: {}}}, {{type: ContainersReady, status: 'True'}}]",
        ago(30)
    ));
    let node = object("v1", "Node", "node", "status: {conditions: [{type: Ready, status: Unknown, message: private}]}");
    let after = |age| {
        let world = World::of([marked.clone(), node.clone(), event(&marked, "NodeNotReady", "", age)]);
        world.failing("Node", EvidenceError::Forbidden(String::new())).cause()
    };
    assert_eq!((after(30).as_str(), after(600).as_str()), ("NodeNotReady Pod/a: its node node is not ready", ""));
}

#[test]
fn an_evicted_pod_is_not_taken_for_a_crash() {
    let evicted = |resource| {
        let mut pod = crashing("a");
        pod["status"]["phase"] = "Failed".into();
        pod["status"]["reason"] = "Evicted".into();
        pod["status"]["message"] = format!("The node was low on resource: {resource}.").into();
        cause(pod)
    };
    assert_eq!(evicted("memory"), "OutOfMemory Pod/a: was evicted because its node ran low on memory");
    assert_eq!(
        evicted("ephemeral-storage"),
        "ConditionFailing Pod/a: has failed (Evicted): The node was low on resource: ephemeral-storage."
    );
}

proptest! {
    #[test]
    fn a_message_is_one_bounded_harmless_line_that_begins_with_its_object(
        words in proptest::collection::vec(any::<char>(), 0..700),
        is_elsewhere in any::<bool>(),
    ) {
        let mut stuck = pod("a", "", "state: {waiting: {reason: CreateContainerError}}");
        stuck["status"]["containerStatuses"][0]["state"]["waiting"]["message"] = String::from_iter(words).into();
        stuck["metadata"]["namespace"] = if is_elsewhere { "other" } else { "web" }.into();
        let cause = cause(stuck);
        let message = cause.strip_prefix("ContainerCrashing ").unwrap();
        prop_assert!(message.starts_with("Pod/a: ") && message.len() <= limits::MESSAGE_BYTES);
        prop_assert!(!message.chars().any(char::is_control));
        prop_assert_eq!(message.ends_with(" (in namespace other)"), is_elsewhere);
    }
}

#[test]
fn a_pull_error_is_known_by_the_error_and_not_by_the_images_name() {
    let unreachable = "the node cannot reach the registry";
    for (image, error, expected) in [
        (
            "nginx-tls:1",
            "failed to resolve reference \"docker.io/library/nginx-tls:1\": dial tcp: lookup x: no such host",
            unreachable,
        ),
        (
            "unauthorized:1",
            "Back-off pulling image \"unauthorized:1\": dial tcp 10.0.0.1:443: i/o timeout",
            unreachable,
        ),
        (
            "q.io/a:denied",
            "initializing source docker://q.io/a:denied: reading manifest denied in q.io/a: manifest unknown",
            "no such image",
        ),
        ("q.io/a", "reading manifest latest in q.io/a: requested access to the resource is denied", "denies access"),
        ("q.io/a", "choosing image instance: no image found in image index for architecture arm64", "node's platform"),
        ("a", "short-name \"a\" did not resolve to an alias", "name of its registry"),
        (
            "q.io/a",
            "pinging container registry q.io: Get \"https://q.io/v2/\": tls: failed to verify certificate",
            "does not trust",
        ),
    ] {
        let mut stuck = pod("a", "", "state: {waiting: {reason: ErrImagePull}}");
        stuck["spec"]["containers"][0]["image"] = image.into();
        stuck["status"]["containerStatuses"][0]["state"]["waiting"]["message"] = error.into();
        assert!(cause(stuck.clone()).contains(expected), "{error}: {}", cause(stuck));
    }
}

#[test]
fn an_image_volume_and_a_key_of_a_file_are_named_for_what_they_are() {
    let waiting = |reason: &str, message: &str| {
        let mut pod = pod("a", "", &format!("state: {{waiting: {{reason: {reason}, message: '{message}'}}}}"));
        pod["spec"]["volumes"] = super::yaml("[{name: model, image: {reference: 'app-model:2'}}]");
        World::of([pod]).cause()
    };
    let pulling = |image| waiting("ImagePullBackOff", &format!("Back-off pulling image \"{image}\""));
    assert_eq!(pulling("app-model:2"), "ImagePullFailed Pod/a: container main cannot pull image app-model:2");
    assert_eq!(pulling("app"), "ImagePullFailed Pod/a: container main cannot pull image app");
    let missing = "environment variable key \"URL\" not found in file \"app.env\"";
    assert!(waiting("CreateContainerConfigError", missing).ends_with(&format!("cannot be started: {missing}")));
}

#[test]
fn a_pod_names_the_claim_template_that_it_lacks() {
    let claims = "spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]}";
    let pending = super::object("v1", "Pod", "a", claims);
    let template = super::object("resource.k8s.io/v1", "ResourceClaimTemplate", "one-gpu", "");
    assert_eq!(
        World::of([pending.clone()]).cause(),
        "Unschedulable Pod/a: ResourceClaimTemplate one-gpu does not exist"
    );
    assert_eq!(World::of([pending.clone(), template]).answer_in_words(), "Waiting Pod/a: waits to be scheduled");
    let refusal = super::grades::warning(&pending, "FailedResourceClaimCreation", "no template", 1);
    let forbidden = super::EvidenceError::Forbidden(String::new());
    let blind = World::of([pending, refusal]).failing("ResourceClaimTemplate", forbidden);
    assert_eq!(blind.cause(), "WarningEvent Pod/a: FailedResourceClaimCreation: no template");
}
