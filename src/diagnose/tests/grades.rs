//! What is only slow, what is wrong, and when the one becomes the other.

use serde_json::Value;

use super::{
    NOW, World, ago, crashing, event, object, pod,
    walks::{owned_by, release, workload},
    yaml,
};
use crate::{
    api::CauseReason,
    diagnose::{Clue, LogTail, StuckLink},
};

fn aged(seconds: i64, mut object: Value) -> Value {
    object["metadata"]["creationTimestamp"] = ago(seconds).into();
    object
}

fn running(seconds: i64) -> String {
    format!("state: {{running: {{startedAt: {}}}}}", ago(seconds))
}

pub(super) fn warning(about: &Value, reason: &str, message: &str, age: i64) -> Value {
    let mut warning = event(about, reason, message, age);
    warning["type"] = "Warning".into();
    warning
}

#[track_caller]
fn assert_begins(world: &World, start: &str) {
    assert!(world.answer_in_words().starts_with(start), "{:?} is not {start:?}", world.answer_in_words());
}

#[test]
fn a_probe_is_only_waited_on_within_its_allowance_unless_the_server_turns_it_down() {
    let (startup, readiness) = ("startupProbe: {tcpSocket: {}, failureThreshold: 30}", "readinessProbe: {httpGet: {}}");
    for (probe, failure, seconds, seconds_left) in [
        (startup, "Startup probe failed: connection refused", 100, Some(200)),
        (startup, "Startup probe failed: connection refused", 301, None),
        (readiness, "Readiness probe failed: HTTP probe failed with statuscode: 503", 20, Some(40)),
        (readiness, "Readiness probe failed: HTTP probe failed with statuscode: 503", 61, None),
        (readiness, "Readiness probe failed: HTTP probe failed with statuscode: 404", 2, Some(58)),
        (readiness, "Readiness probe failed: HTTP probe failed with statuscode: 404", 61, None),
        (readiness, "Readiness probe failed: HTTP probe failed with statuscode: 401", 2, None),
        (readiness, "Readiness probe errored: exec: \"mongo\": executable file not found in $PATH", 2, None),
    ] {
        let pod = pod("a", probe, &format!("started: false, {}", running(seconds)));
        let world = World::of([pod.clone(), event(&pod, "Unhealthy", failure, 1)]);
        assert_begins(
            &world,
            if seconds_left.is_some() { "Waiting Pod/a: container main fails" } else { "ProbeFailing" },
        );
        assert_eq!(world.walk().recheck_at.map(|time| time.duration_since(NOW).as_secs()), seconds_left);
        assert!(world.cause_at_failure().starts_with("ProbeFailing"));
    }
}

#[test]
fn a_command_that_a_probes_shell_lacks_is_told_without_the_probes_output() {
    let pod = pod("a", "readinessProbe: {exec: {command: [sh]}}", &running(61));
    for output in ["sh: curl: not found", "/bin/sh: 1: curl: not found", "bash: line 1: curl: command not found"] {
        let failure = event(&pod, "Unhealthy", &format!("Readiness probe failed: {output}"), 1);
        assert_eq!(
            World::of([pod.clone(), failure]).cause(),
            "ProbeFailing Pod/a: container main fails its readiness probe (command sh): its shell does not find a command"
        );
    }
}

#[test]
fn a_dependency_that_is_being_installed_has_five_minutes() {
    for (ready, age, grade) in
        [("Unknown", 299, "Waiting"), ("Unknown", 300, "DependencyNotReady"), ("False", 20, "DependencyNotReady")]
    {
        let mut needed = aged(age, release("db", "Progressing", ""));
        needed["status"]["conditions"] =
            yaml(&format!("[{{type: Reconciling, status: 'True'}}, {{type: Ready, status: '{ready}'}}]"));
        let world = World::of([aged(age, release("app", "DependencyNotReady", "dependsOn: [{name: db}]")), needed]);
        assert_begins(&world, &format!("{grade} HelmRelease/db: is not ready, and HelmRelease app needs it"));
    }
}

#[test]
fn a_claim_has_a_minute_with_its_provisioner_unless_that_reports_a_failure() {
    let pvc = |age| aged(age, object("v1", "PersistentVolumeClaim", "data", "spec: {storageClassName: fast}"));
    let class = object("storage.k8s.io/v1", "StorageClass", "fast", "provisioner: csi.example.com");
    assert_begins(&World::of([pvc(59), class.clone()]), "Waiting PersistentVolumeClaim/data: is not bound");
    assert_begins(&World::of([pvc(60), class.clone()]), "VolumeNotReady");
    assert_begins(&World::of([pvc(5), class, warning(&pvc(5), "ProvisioningFailed", "quota", 1)]), "VolumeNotReady");
}

#[test]
fn the_least_advanced_pod_is_waited_on_and_never_becomes_a_cause() {
    let spec = "spec: {nodeName: node, initContainers: [{name: migrate}], containers: [{name: main}]}";
    let status = format!("status: {{phase: Pending, initContainerStatuses: [{{name: migrate, {}}}]}}", running(900));
    let pods = [pod("db-0", "", &running(9)), object("v1", "Pod", "db-1", &format!("{spec}, {status}"))];
    let world =
        World::of([workload("apps/v1", "StatefulSet", "db")].into_iter().chain(pods.map(|it| owned_by("db", it))));
    assert_eq!(world.answer_in_words(), "Waiting Pod/db-1: init container migrate is still running");
    assert_eq!(world.walk().log.map(|log| (log.query.container, log.query.previous)), Some(("migrate".into(), false)));
    assert_eq!(world.cause_at_failure(), "");
}

#[test]
fn an_error_in_a_status_is_a_cause_at_once_and_mere_unreadiness_after_a_minute() {
    for (reason, age, grade) in [
        ("InvalidSpec", 1, "ConditionFailing"),
        ("NotReady", 1, "Waiting"),
        ("Unavailable", 1, "Waiting"),
        ("NotReady", 60, "ConditionFailing"),
    ] {
        let status =
            format!("status: {{conditions: [{{type: Ready, status: 'False', reason: {reason}, message: words}}]}}");
        let world = World::of([aged(age, object("example.test/v1", "Database", "a", &status))]);
        assert_eq!(world.answer_in_words(), format!("{grade} Database/a: Ready is False ({reason}): words"));
    }
}

#[test]
fn the_latest_warning_is_quoted_until_the_object_moves_on() {
    let creating = pod("a", "", "state: {waiting: {reason: ContainerCreating}}");
    let failure = warning(
        &creating,
        "FailedCreatePodSandBox",
        &format!("no network for sandbox \"{}\": no IP", "a1".repeat(32)),
        30,
    );
    let mut pulling = event(&creating, "Pulling", "", 10);
    pulling["type"] = "Normal".into();
    assert_eq!(
        World::of([creating.clone(), failure.clone()]).cause(),
        "WarningEvent Pod/a: FailedCreatePodSandBox: no network for sandbox: no IP"
    );
    assert_begins(&World::of([creating, failure, pulling]), "Waiting Pod/a: container main is pulling image app");
}

#[test]
fn a_readiness_gate_a_silent_kubelet_and_a_missing_address_are_named() {
    let mut gated = pod("a", "", &format!("ready: true, {}", running(99)));
    gated["spec"]["readinessGates"] = yaml("[{conditionType: example.test/registered}]");
    assert_begins(&World::of([gated]), "ConditionFailing Pod/a: waits for its readiness gate example.test/registered");
    let unseen = object("v1", "Pod", "a", "spec: {nodeName: down, containers: [{name: main}]}");
    assert_begins(&World::of([unseen]), "NodeNotReady Pod/a: the kubelet of its node down has not taken it up");
    let balancer = aged(9, object("v1", "Service", "a", "spec: {type: LoadBalancer}"));
    assert_begins(&World::of([balancer.clone()]), "Waiting Service/a: no load balancer controller");
    let refusal = warning(&balancer, "SyncLoadBalancerFailed", "no subnet", 1);
    assert_begins(&World::of([balancer, refusal]), "WarningEvent Service/a: SyncLoadBalancerFailed: no subnet");
}

#[test]
fn a_controller_is_not_doubted_over_an_object_one_second_old() {
    let blank = |age| World::of([aged(age, object("example.test/v1", "Database", "a", ""))]);
    assert_eq!(blank(1).answer_in_words(), "Waiting Database/a: no controller has acted on it yet");
    assert_eq!(blank(1).cause_at_failure(), "NotReconciled Database/a: no controller has acted on it yet");
    assert!(blank(20).cause().ends_with("check that its controller is running"));
}

#[test]
fn a_crash_has_the_log_of_the_instance_that_ended() {
    assert!(World::of([crashing("a")]).walk().log.unwrap().query.previous);
    assert!(!World::of([pod("a", "", "state: {terminated: {exitCode: 1}}")]).walk().log.unwrap().query.previous);
    let container = World::of([crashing("a")]).walk().log.unwrap();
    let excerpt = |log: &str| container.excerpt(&Ok(LogTail::new(log.as_bytes(), 20)), 20).unwrap();
    let numbers: Vec<_> = (0..99).map(|number| number.to_string()).collect();
    assert_eq!(excerpt(&numbers.join("\n")).unwrap().lines().count(), 10);
    assert_eq!((excerpt(&"é".repeat(9999)).unwrap().len(), excerpt("\n")), (1024, None));
}

#[test]
fn a_search_is_woken_by_its_own_pods_and_by_others_only_if_they_could_be_its_own() {
    let touches =
        |world: &World, pod: &Value, is_new| world.walk().leads.are_touched_by(&Clue::of_pod(pod, false, NOW), is_new);
    let mut own = pod("db-0", "", &running(1));
    own["metadata"]["ownerReferences"] = yaml("[{kind: StatefulSet, name: db}]");
    let set = World::of([workload("apps/v1", "StatefulSet", "db")]);
    assert!(touches(&set, &own, false) && !touches(&set, &crashing("other"), true));

    let resource = World::of([object("example.test/v1", "Database", "a", "status: {phase: Creating}")]);
    assert!(touches(&resource, &crashing("other"), true));
    assert!(!touches(&resource, &crashing("other"), false) && !touches(&resource, &own, true));
}

#[test]
fn a_pod_that_fits_no_node_is_waited_on_while_one_is_being_added() {
    let status = "status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: full}]}";
    let pending = |age| aged(age, object("v1", "Pod", "a", status));
    assert_begins(&World::of([pending(3)]), "Waiting Pod/a: fits no node");
    assert_begins(&World::of([pending(10)]), "Unschedulable");
    for (age, cause) in [(20, ""), (300, "Unschedulable Pod/a: fits no node: full; a node is being added")] {
        let world = World::of([pending(age), event(&pending(age), "TriggeredScaleUp", "", 1)]);
        let known_cause = Some((CauseReason::Unschedulable, "Pod/a".into()));
        assert_eq!(world.cause_of(&StuckLink { known_causes: Vec::from_iter(known_cause), ..world.link(1) }), cause);
    }
}

#[test]
fn a_warning_from_long_before_the_link_is_no_cause_at_first() {
    let database = object("example.test/v1", "Database", "a", "status: {phase: Creating}");
    for (age, cause) in [(900, ""), (30, "WarningEvent Database/a: Refused: bad spec")] {
        let world = World::of([database.clone(), warning(&database, "Refused", "bad spec", age)]);
        assert_eq!(world.cause_of(&StuckLink { started: NOW, ..world.link(1) }), cause);
    }
}

#[test]
fn a_stopped_namesake_of_an_operator_that_runs_is_not_blamed_at_first() {
    let [mut running, mut stopped] =
        ["", "-ui"].map(|end| workload("apps/v1", "Deployment", &format!("postgres-operator{end}")));
    (running["status"]["readyReplicas"], stopped["spec"]["replicas"]) = (1.into(), 0.into());
    let new = aged(3, object("acid.zalan.do/v1", "postgresql", "orders", ""));
    assert_eq!(World::of([new.clone(), running, stopped.clone()]).cause(), "");
    assert_begins(&World::of([new, stopped]), "ControllerDown");
}

#[test]
fn a_scheduling_gate_has_a_minute_to_be_lifted() {
    let fields = "spec: {schedulingGates: [{name: queue}]}, \
                  status: {conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]}";
    for (age, grade) in [(59, "Waiting"), (60, "Unschedulable")] {
        let world = World::of([aged(age, object("v1", "Pod", "a", fields))]);
        assert_eq!(world.answer_in_words(), format!("{grade} Pod/a: is held back by scheduling gates: queue"));
    }
}
