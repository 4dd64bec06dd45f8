//! Causes that lie further from the target, with real pods at the end of each edge.

use crate::{
    causes::{assert_cause, namespace},
    support::{Kind, Namespace, Object, Value, assert_contains, json, wait_until, yaml},
    uptime::workload,
    workloads::{WEB, container, deploy, pod_showing, script},
};

const NEVER_PULLED: &str = "{image: 'local.test/absent:1', imagePullPolicy: Never}";

/// A resource of a kind of the test's own, and a target that names it.
fn database(ns: &Namespace, fields: &str) -> (Object, String) {
    Kind::new(&ns.own_api(), "Database").install(&ns.cluster);
    let kind = format!("apiVersion: {}, kind: Database", ns.own_api());
    (ns.apply(&format!("{{{kind}, metadata: {{name: orders}}, {fields}}}")), format!("{{{kind}, name: orders}}"))
}

#[test]
fn the_pod_under_an_operators_resource_is_named_only_to_those_who_may_list_it() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let (orders, target) = database(&ns, "status: {phase: Creating}");
    let owner = json!({"apiVersion": ns.own_api(), "kind": "Database", "name": "orders", "uid": orders.get()["metadata"]["uid"]});
    workload(&ns, "StatefulSet", "web", &container("main", NEVER_PULLED))
        .patch(&json!({"metadata": {"ownerReferences": [owner]}}));
    pod_showing(&ns, "ErrImageNeverPull");
    assert_cause(&ns, &[&target], "ImagePullFailed", &["Pod/web-0: ", "local.test/absent:1"]);

    ns.lister("narrow", "databases");
    let spec = format!("{{budget: 2s, serviceAccountName: narrow, links: [{{name: it, waitFor: [{target}]}}]}}");
    let narrow = ns.gate("narrow", &spec);
    narrow.wait_for_evidence();
    let told = format!("{} {:?}", narrow.status(), narrow.events());
    assert!(!told.contains("web-0") && !told.contains("absent"), "{told}");
}

#[test]
fn an_application_and_a_disruption_budget_lead_to_their_pod() {
    let ns = namespace();
    let _operator = ns.operator().start();
    Kind::new("argoproj.io/v1alpha1", "Application").install(&ns.cluster);
    deploy(&ns, json!({"containers": [container("main", NEVER_PULLED)]}));
    ns.apply(&format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: shop}}, spec: {{destination: {{name: in-cluster}}}},
           status: {{sync: {{status: Synced}}, health: {{status: Progressing}},
                     resources: [{{group: apps, version: v1, kind: Deployment, namespace: {}, name: web}}]}}}}",
        ns.name
    ));
    ns.apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}");
    let targets = [
        "{apiVersion: argoproj.io/v1alpha1, kind: Application, name: shop}",
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, name: web}",
    ];
    assert_cause(&ns, &targets, "ImagePullFailed", &[&pod_showing(&ns, "ErrImageNeverPull")]);
}

#[test]
fn a_crash_leads_to_the_database_that_it_names() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    ns.apply(
        "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 5432}]}}",
    );
    workload(&ns, "StatefulSet", "db", &container("main", NEVER_PULLED));
    deploy(
        &ns,
        json!({"containers": [container("main", "{command: ['false'], env: [{name: HOST, value: 'db:5432'}]}")]}),
    );
    pod_showing(&ns, "exitCode");
    assert_cause(&ns, &[WEB], "ImagePullFailed", &["Pod/db-0: ", "names its Service db"]);
}

#[test]
fn a_crashing_operator_is_named_as_likely() {
    let ns = namespace();
    let _operator = ns.operator().start();
    workload(
        &ns,
        "Deployment",
        "database-operator",
        &container("main", "{command: ['false'], readinessProbe: {tcpSocket: {port: 1}}}"),
    );
    let gate = ns.gate_on("gate", "15m", &database(&ns, "spec: {}").1);
    assert_contains(&gate.cause("ControllerDown"), &["Pod/database-operator-", "likely, but not proven"]);
}

#[test]
fn the_last_error_of_an_operator_that_the_gate_names_is_shown() {
    let ns = namespace();
    let _operator = ns.operator().start();
    let script = "{command: [sh, -c, 'echo databases is forbidden; echo resting; exec sleep 1d']}";
    workload(&ns, "Deployment", "database-operator", &container("main", script));
    let operator = "{apiVersion: apps/v1, kind: Deployment, name: database-operator}";
    let gate = ns.gate_on("gate", "15m", &format!("{operator}, {}", database(&ns, "spec: {}").1));
    let status = gate.wait_for_status("the operator's error", |status| status["cause"]["log"].is_string());
    assert!(status["cause"]["log"].as_str().unwrap().ends_with("] databases is forbidden"), "{status}");
}

#[test]
fn a_sandbox_that_cannot_be_made_is_quoted() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    ns.apply(&format!(
        "{{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {{name: {}}}, handler: absent}}",
        ns.name
    ));
    deploy(&ns, json!({"runtimeClassName": ns.name}));
    pod_showing(&ns, "ContainerCreating");
    assert_cause(&ns, &[WEB], "WarningEvent", &["FailedCreatePodSandBox", "absent"]);
}

#[test]
fn a_stateful_set_that_its_old_pod_holds_passes_once_that_is_deleted() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    workload(&ns, "StatefulSet", "web", &container("main", NEVER_PULLED));
    pod_showing(&ns, "ErrImageNeverPull");
    workload(&ns, "StatefulSet", "web", &script("main", "exec sleep 1d"));
    let target = "{apiVersion: apps/v1, kind: StatefulSet, name: web}";
    let gates = assert_cause(&ns, &[target], "OutdatedPod", &["Pod/web-0: is of an old revision", "delete the pod"]);
    ns.object("v1", "Pod", "web-0").delete();
    gates[0].wait_for_phase("Passed");
}

/// The Job `migrate`, with this pod.
fn migration(ns: &Namespace, mut pod: Value) -> Object {
    pod["restartPolicy"] = "Never".into();
    let spec = json!({"template": {"metadata": {"labels": {"job": "migrate"}}, "spec": pod}});
    ns.try_apply(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": spec}))
        .unwrap()
}

fn wait_for_migration_to_show(ns: &Namespace, sign: &str) {
    wait_until(&format!("the Job's pod to show {sign}"), || {
        ns.list("v1", "Pod", "job=migrate").iter().any(|pod| pod["status"].to_string().contains(sign))
    });
}

#[test]
fn a_sync_leads_to_its_hook_and_not_to_what_it_has_yet_to_apply() {
    let ns = namespace();
    let _operator = ns.operator().start();
    Kind::new("argoproj.io/v1alpha1", "Application").install(&ns.cluster);
    migration(&ns, json!({"containers": [container("main", NEVER_PULLED)]}));
    let at = format!("version: v1, namespace: {}", ns.name);
    ns.apply(&format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: shop}}, spec: {{destination: {{name: in-cluster}}}},
           status: {{sync: {{status: OutOfSync}}, health: {{status: Missing}},
                     resources: [{{group: apps, kind: Deployment, {at}, name: web, status: OutOfSync}}],
                     operationState: {{phase: Running, syncResult: {{resources: [
                       {{group: batch, kind: Job, {at}, name: migrate, hookType: PreSync, hookPhase: Running}}]}}}}}}}}"
    ));
    wait_for_migration_to_show(&ns, "ErrImageNeverPull");
    let target = "{apiVersion: argoproj.io/v1alpha1, kind: Application, name: shop}";
    assert_cause(&ns, &[target], "ImagePullFailed", &["Pod/migrate-"]);
}

#[test]
fn an_init_container_leads_to_the_job_that_it_waits_for() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    migration(&ns, json!({"containers": [container("main", NEVER_PULLED)]}));
    deploy(&ns, json!({"initContainers": [script("wait", "until kubectl wait job/migrate; do sleep 1d; done")]}));
    wait_for_migration_to_show(&ns, "ErrImageNeverPull");
    pod_showing(&ns, "startedAt");
    assert_cause(&ns, &[WEB], "ImagePullFailed", &["Pod/migrate-", "names Job migrate"]);
}

#[test]
fn a_job_that_ran_out_of_time_says_what_held_the_pod_that_it_deleted() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    let job = migration(&ns, json!({"nodeSelector": {"disk": "absent"}, "containers": [container("main", "{}")]}));
    wait_for_migration_to_show(&ns, "Unschedulable");
    job.patch(&json!({"spec": {"activeDeadlineSeconds": 1}}));
    wait_until("the pod to be gone, and the Events to say why", || {
        let events = ns.list("v1", "Event", "");
        let is_reported = |reason: &str| events.iter().any(|event| event["reason"] == reason);
        is_reported("FailedScheduling") && is_reported("SuccessfulDelete") && ns.list("v1", "Pod", "").is_empty()
    });
    let gate = ns.gate_on("gate", "15m", "{apiVersion: batch/v1, kind: Job, name: migrate}");
    assert_contains(&gate.cause("Unschedulable"), &["DeadlineExceeded", "it deleted its pod migrate-", "selector"]);
}

#[test]
fn a_claim_that_is_being_deleted_names_the_pod_that_uses_it() {
    let ns = namespace();
    let _operator = ns.operator().trusting(&[]).start();
    let claim = ns.apply(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {storageClassName: '', accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    ns.apply(&format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {0}}},
           spec: {{capacity: {{storage: 1Gi}}, accessModes: [ReadWriteOnce], hostPath: {{path: /tmp}},
                   claimRef: {{namespace: {0}, name: data}}}}}}",
        ns.name
    ));
    let web = deploy(&ns, yaml("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"));
    let pod = pod_showing(&ns, "startedAt");
    claim.delete();
    let gate = ns.gate_on("gate", "2s", "{apiVersion: v1, kind: PersistentVolumeClaim, name: data, state: Absent}");
    assert_contains(&gate.cause("FinalizerPending"), &["pvc-protection", &format!("Pod {pod} has to go first")]);
    web.delete();
    gate.wait_for_phase("Passed");
}
