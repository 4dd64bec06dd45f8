//! Causes that lie further from the target, with real pods at the end of each edge.

use crate::{
    causes::{assert_cause, namespace},
    support::{Kind, Namespace, Object, assert_contains, json},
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
