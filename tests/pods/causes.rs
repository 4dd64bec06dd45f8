//! Real faults get their cause early, while the link goes on waiting.

use std::time::{Duration, Instant};

use crate::{
    support::{Cluster, Gate, HELM_RELEASE, Namespace, Run, Value, assert_contains, holds_for, json, yaml},
    workloads::{WEB, container, deploy, pod_showing, script},
};

const PROMISED: Duration = Duration::from_secs(30);
/// A longer message is cut there.
const STATUS_COLUMN_BYTES: usize = 197;

/// Starts a gate with a long budget on each target of a fault that is already there, and checks that each says so
/// everywhere that people look.
#[track_caller]
pub fn assert_cause(ns: &Namespace, targets: &[&str], reason: &str, parts: &[&str]) -> Vec<Gate> {
    let began = Instant::now();
    let gates = targets.iter().enumerate().map(|(number, target)| ns.gate_on(&format!("gate-{number}"), "15m", target));
    let gates: Vec<_> = gates.collect();
    let messages: Vec<_> = gates.iter().map(|gate| gate.cause(reason)).collect();
    let took = began.elapsed();
    println!("after {took:.1?}: {messages:?}");
    assert!(took < PROMISED, "the cause took {took:?}");
    for (gate, message) in gates.iter().zip(&messages) {
        assert_contains(message, parts);
        let in_column = &message[..message.floor_char_boundary(STATUS_COLUMN_BYTES)];
        assert_contains(&ns.kubectl(&["get", "installgate", &gate.name]).run().succeeds(), &["Waiting", in_column]);
        assert_contains(&gate.wait_for_event("CauseFound").note, &[message]);
    }
    gates
}

/// The fault of a Deployment with this pod, once its pod's status shows `sign`.
#[track_caller]
fn assert_pod_cause(ns: &Namespace, pod: Value, sign: &str, reason: &str, detail: &str) {
    let _operator = ns.operator().trusting(&[]).start();
    deploy(ns, pod);
    assert_cause(ns, &[WEB], reason, &[&format!("Pod/{}: ", pod_showing(ns, sign)), detail]);
}

pub fn namespace() -> Namespace {
    Cluster::with_node().namespace()
}

fn release_above(ns: &Namespace) -> String {
    ns.installing_release("web", "");
    format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: web}}")
}

#[test]
fn a_crashing_migration_is_named_under_its_deployment_and_its_release_and_stays_one_sentence() {
    let ns = namespace();
    let (_operator, release) = (ns.operator().start(), release_above(&ns));
    deploy(&ns, json!({"initContainers": [script("run-migration", "sleep 1; exit 1")]}));
    let pod = pod_showing(&ns, "exitCode");
    let sentence = format!("Pod/{pod}: init container run-migration keeps exiting with code 1");
    let gates = assert_cause(&ns, &[WEB, &release], "InitContainerCrashing", &[&sentence]);
    holds_for(25, "the cause is the same", || gates.iter().all(|gate| gate.status()["cause"]["message"] == *sentence));
    assert_eq!(gates[0].events().iter().filter(|event| event.reason == "CauseFound").count(), 1);
}

#[test]
fn a_tls_secret_that_is_not_issued_is_named_with_its_certificate_until_it_is() {
    let ns = namespace();
    let (_operator, release) = (ns.operator().start(), release_above(&ns));
    ns.pending_certificate("client", "client-tls");
    let migration = container("run-migration", "{command: ['true'], volumeMounts: [{name: tls, mountPath: /tls}]}");
    let volumes = yaml("[{name: tls, secret: {secretName: client-tls}}]");
    deploy(&ns, json!({"initContainers": [migration], "volumes": volumes}));
    let pod = pod_showing(&ns, "PodInitializing");
    let parts = [&*format!("Pod/{pod}: Secret client-tls does not exist"), "Certificate client", "Issuing certificate"];
    let gates = assert_cause(&ns, &[WEB, &release], "MissingSecret", &parts);

    ns.apply("{apiVersion: v1, kind: Secret, metadata: {name: client-tls}}");
    assert_eq!(gates[0].wait_for_phase("Passed")["cause"], Value::Null);
    let status = gates[1].wait_for_status("the cause to go", |status| status["cause"]["reason"] != "MissingSecret");
    assert_eq!(status["phase"], "Waiting");
}

#[test]
fn an_image_that_cannot_be_pulled() {
    let pod = json!({"containers": [container("main", "{image: 'local.test/absent:1'}")]});
    let detail = "container main cannot pull image local.test/absent:1: the node cannot reach the registry";
    assert_pod_cause(&namespace(), pod, "ImagePull", "ImagePullFailed", detail);
}

#[test]
fn a_pod_that_fits_no_node() {
    let pod = json!({"containers": [container("main", "{resources: {requests: {cpu: '4000'}}}")]});
    assert_pod_cause(
        &namespace(),
        pod,
        "Unschedulable",
        "Unschedulable",
        "fits no node: 0/1 nodes are available: 1 Insufficient cpu",
    );
}

#[test]
fn a_claim_that_is_not_bound() {
    let ns = namespace();
    ns.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    let pod = yaml("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]");
    let detail = "PersistentVolumeClaim data is not bound: StorageClass absent does not exist";
    assert_pod_cause(&ns, pod, "Unschedulable", "VolumeNotReady", detail);
}

#[test]
fn a_volume_that_cannot_be_mounted() {
    let main = container("main", "{volumeMounts: [{name: disk, mountPath: /disk}]}");
    let pod =
        json!({"containers": [main], "volumes": yaml("[{name: disk, hostPath: {path: /absent, type: Directory}}]")});
    assert_pod_cause(&namespace(), pod, "ContainerCreating", "VolumeNotReady", "/absent is not a directory");
}

#[test]
fn a_missing_config_map_key() {
    let ns = namespace();
    ns.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {host: db}}");
    let main = container("main", "{env: [{name: PORT, valueFrom: {configMapKeyRef: {name: settings, key: port}}}]}");
    let detail = "ConfigMap settings has no key port";
    assert_pod_cause(&ns, json!({"containers": [main]}), "CreateContainerConfigError", "MissingConfigMap", detail);
}

#[test]
fn a_quota_that_refuses_pods() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let quota = ns.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: '0'}}}");
    quota.wait_until("it is in force", |quota| quota["status"]["used"].is_object());
    deploy(&ns, json!({})).wait_until("it is refused", |web| web["status"].to_string().contains("ReplicaFailure"));
    assert_cause(&ns, &[WEB], "PodsRefused", &["its pods are refused: exceeded quota: none"]);
}

#[test]
fn a_missing_service_account_that_refuses_pods() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let web = deploy(&ns, json!({"serviceAccountName": "absent"}));
    web.wait_until("it is refused", |web| web["status"].to_string().contains("ReplicaFailure"));
    assert_cause(&ns, &[WEB], "PodsRefused", &["its pods are refused", "serviceaccount \"absent\" not found"]);
}

#[test]
fn a_daemon_set_whose_pods_are_refused() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let pod = json!({"serviceAccountName": "absent", "containers": [container("main", "{}")]});
    let labels = json!({"app": "agent"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    ns.try_apply(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}))
        .unwrap();
    let target = "{apiVersion: apps/v1, kind: DaemonSet, name: agent}";
    assert_cause(&ns, &[target], "PodsRefused", &["DaemonSet/agent: its pods are refused", "\"absent\" not found"]);
}

#[test]
fn a_readiness_probe_that_fails() {
    let main = container("main", "{readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1}}");
    let detail = "container main fails its readiness probe (GET /healthz on port 8080): connection refused";
    assert_pod_cause(&namespace(), json!({"containers": [main]}), "running", "ProbeFailing", detail);
}

#[test]
fn a_liveness_probe_that_kills_is_not_taken_for_a_crash() {
    let probes = "{livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 1}, readinessProbe: {tcpSocket: {port: 1}}}";
    let detail = "container main fails its liveness probe (TCP port 1) and is killed";
    assert_pod_cause(
        &namespace(),
        json!({"containers": [container("main", probes)]}),
        "exitCode",
        "ProbeFailing",
        detail,
    );
}

#[test]
fn a_container_killed_for_memory() {
    let hog = "{command: [sh, -c, 'sleep 1; exec tail /dev/zero'], resources: {limits: {memory: 32Mi}},
                readinessProbe: {tcpSocket: {port: 1}}}";
    let detail = "container main keeps being killed for lack of memory: its limit is 32Mi";
    assert_pod_cause(&namespace(), json!({"containers": [container("main", hog)]}), "OOMKilled", "OutOfMemory", detail);
}

#[test]
fn a_command_that_does_not_exist() {
    let pod = json!({"containers": [container("main", "{command: [/absent]}")]});
    assert_pod_cause(&namespace(), pod, "StartError", "ContainerCrashing", "container main cannot be started: exec: ");
}

#[test]
fn a_migration_that_crashes_four_times_and_then_succeeds_passes_with_no_cause() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let mut migration = script("run-migration", "echo >>/state/tries; test $(wc -l </state/tries) -gt 4");
    migration["volumeMounts"] = yaml("[{name: state, mountPath: /state}]");
    deploy(&ns, json!({"initContainers": [migration], "volumes": yaml("[{name: state, emptyDir: {}}]")}));
    let gate = ns.gate_on("gate", "15m", WEB);

    gate.cause("InitContainerCrashing");
    pod_showing(&ns, "\"restartCount\":3");
    let status = gate.wait_for_phase("Passed");
    pod_showing(&ns, "\"restartCount\":4");
    assert_eq!((&status["cause"], &status["links"][0]["overran"]), (&Value::Null, &Value::Null));
    assert!(gate.events().iter().all(|event| event.reason != "LinkFailed"));
}
