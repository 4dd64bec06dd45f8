//! Objects that wait for a controller which says nothing on them.

use serde_json::{Value, json};

use super::{
    NOW, Report, StuckLink, World, ago, object, pod,
    walks::{owned_by, workload},
    yaml,
};
use crate::api::{Explanation, ObjectRef};

/// A Deployment that is up, with its pod.
fn running(name: &str) -> [Value; 2] {
    let mut deployment = workload("apps/v1", "Deployment", name);
    deployment["status"]["readyReplicas"] = 1.into();
    let state = format!("ready: true, state: {{running: {{startedAt: {}}}}}", ago(99));
    let mut pod = owned_by(&format!("{name}-1"), pod(&format!("{name}-1-x"), "", &state));
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": format!("{name}-1"), "controller": true}]);
    [deployment, pod]
}

fn explained(resource: &str, operator: &str, is_named: bool, log: &str) -> Explanation {
    let database = object("postgres.example.test/v1", "Database", "orders", resource);
    let world = World { log: log.into(), ..World::of([database].into_iter().chain(running(operator))) };
    let named = is_named.then(|| ObjectRef::new("apps/v1", "Deployment", "web", operator));
    let link = StuckLink { workloads: named.into_iter().collect(), ..world.link(1) };
    let evidence = world.gather(&link);
    let report = Report::new(&link, &evidence, NOW);
    assert!(report.diagnostics(NOW).logs.iter().all(|log| log.text.lines().count() == 1));
    report.explanation()
}

#[test]
fn a_running_operator_s_last_error_is_shown_only_if_the_gate_names_it() {
    let log = "cannot list pods\nE1231 databases is forbidden\nretry failed\n";
    let named = explained("", "postgres-operator", true, log).cause.unwrap();
    assert_eq!(
        named.message,
        "Database/orders: no controller has acted on it yet; Deployment postgres-operator runs, and may be its controller"
    );
    assert_eq!(named.log.unwrap(), "[postgres-operator-1-x] E1231 databases is forbidden");
    assert_eq!(explained("", "postgres-operator", true, "level=info failed=0\n").cause.unwrap().log, None);

    let guessed = explained("", "postgres-operator", false, log).cause.unwrap();
    assert_eq!(guessed.log, None);
    assert!(guessed.log_withheld.unwrap().ends_with("kubectl logs -n web postgres-operator-1-x -c main"));

    let slow = explained("status: {phase: Pending}", "acme-operator", true, log).waiting_on.unwrap();
    assert!(slow.log.unwrap().ends_with("databases is forbidden"));
    assert_eq!(
        explained("status: {phase: Pending}", "ingress-controller", true, log),
        explained("status: {phase: Pending}", "x", false, "")
    );
}

#[test]
fn a_webhook_with_no_ca_says_who_should_inject_it() {
    let cause = |annotations: &str, others: &[Value]| {
        let fields = format!(
            "metadata: {{annotations: {{{annotations}}}}}, \
             webhooks: [{{name: check, clientConfig: {{service: {{namespace: web, name: hook}}}}}}]"
        );
        let webhook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "w", &fields);
        World::of([webhook].into_iter().chain(others.iter().cloned())).cause()
    };
    let from = "cert-manager.io/inject-ca-from: web/serving";
    assert!(cause(from, &[]).starts_with("DependencyNotReady Certificate/serving: does not exist"));
    let issued =
        object("cert-manager.io/v1", "Certificate", "serving", "status: {conditions: [{type: Ready, status: 'True'}]}");
    let absent = cause(from, std::slice::from_ref(&issued));
    assert!(absent.ends_with("cert-manager's cainjector should inject it: check that it is installed and running"));
    let off = object("apps/v1", "Deployment", "cert-manager-cainjector", "spec: {replicas: 0}");
    assert!(
        cause(from, &[issued, off]).starts_with("ControllerDown Deployment/cert-manager-cainjector: is scaled to zero")
    );
    let own = cause("", &[object("v1", "Service", "hook", "")]);
    assert!(own.ends_with("so the pods of Service hook or a hook must write it"), "{own}");
}

#[test]
fn a_composite_names_its_child_that_has_no_conditions() {
    let of = |reason: &str, child: Value| {
        let fields = format!(
            "spec: {{resourceRefs: [{{apiVersion: s3.cloud.test/v1, kind: Bucket, name: files}}]}}, \
             status: {{conditions: [{{type: Ready, status: 'False', reason: {reason}}}]}}"
        );
        World::of([object("platform.example.test/v1", "Storage", "store", &fields), child]).answer_in_words()
    };
    let bucket = object("s3.cloud.test/v1", "Bucket", "files", "status: {atProvider: {}}");
    let named = of("Creating", owned_by("store", bucket.clone()));
    assert!(named.starts_with("NotReconciled Bucket/files: no controller has acted on it yet"), "{named}");
    assert!(named.ends_with("it has no conditions, and Storage store waits for it"));
    assert!(of("ComposeFailed", owned_by("store", bucket.clone())).starts_with("ConditionFailing Storage/store"));
    assert_eq!(of("Creating", bucket), named);
}

#[test]
fn a_parent_s_error_does_not_hide_a_child_s_finalizer() {
    let under = |message: &str| {
        let status =
            format!("status: {{conditions: [{{type: Ready, status: 'False', reason: Failed, message: {message}}}]}}");
        let mut child = owned_by("store", object("example.test/v1", "Bucket", "files", ""));
        child["metadata"]["deletionTimestamp"] = ago(3).into();
        child["metadata"]["finalizers"] = yaml("[example.test/empty]");
        World::of([object("example.test/v1", "Storage", "store", &status), child]).cause()
    };
    let pending = "Bucket/files: its deletion waits for finalizer example.test/empty";
    assert_eq!(under("timed out on Bucket/web/files"), format!("FinalizerPending {pending}"));
    assert_eq!(
        under("no quota"),
        format!("ConditionFailing Storage/store: Ready is False (Failed): no quota; {pending}")
    );
}

#[test]
fn a_certificate_that_is_being_issued_is_no_cause_for_five_minutes() {
    let after = |seconds| {
        let mut user = pod("app", "envFrom: [{secretRef: {name: tls}}]", "");
        user["metadata"]["creationTimestamp"] = ago(seconds).into();
        let fields = "spec: {secretName: tls, issuerRef: {group: ca.test}}, status: {conditions: [{type: Issuing, status: 'True'}]}";
        World::of([user, object("cert-manager.io/v1", "Certificate", "app", fields)]).answer_in_words()
    };
    assert!(after(90).starts_with("Waiting Pod/app: Secret tls does not exist; Certificate app should produce it"));
    assert!(after(301).starts_with("MissingSecret Pod/app"));
}

#[test]
fn a_secret_and_a_pvc_lead_to_what_should_fill_them() {
    let status = "status: {conditions: [{type: Synced, status: 'False', message: no key could decrypt it}]}";
    let sealed = object("bitnami.com/v1alpha1", "SealedSecret", "token", status);
    let cause = World::of([pod("app", "envFrom: [{secretRef: {name: token}}]", ""), sealed]).cause();
    assert!(cause.contains("SealedSecret token should produce it") && cause.contains("no key could"), "{cause}");

    let source = "dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: night}";
    let pvc =
        |spec: &str| object("v1", "PersistentVolumeClaim", "data", &format!("spec: {{storageClassName: a, {spec}}}"));
    let class = object("storage.k8s.io/v1", "StorageClass", "a", "");
    let snapshot =
        object("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "night", "status: {error: {message: no class}}");
    let cause = World::of([pvc(source), class, snapshot]).cause();
    assert!(cause.contains("is not bound: VolumeSnapshot/night: ") && cause.contains("no class"), "{cause}");

    let retained = pvc("volumeName: old");
    let refusal = super::grades::warning(&retained, "FailedBinding", "already bound to a different claim", 1);
    assert!(
        World::of([retained, refusal]).cause().ends_with("PersistentVolume old: already bound to a different claim")
    );
}

#[test]
fn naming_one_operator_that_is_down_does_not_show_the_log_of_a_guessed_one() {
    let database = object("postgres.example.test/v1", "Database", "orders", "");
    let down = workload("apps/v1", "Deployment", "acme-operator");
    let objects = [database, down].into_iter().chain(running("postgres-operator"));
    let world = World { log: "databases is forbidden".into(), ..World::of(objects) };
    let workloads = vec![ObjectRef::new("apps/v1", "Deployment", "web", "acme-operator")];
    let link = StuckLink { workloads, ..world.link(1) };
    let cause = Report::new(&link, &world.gather(&link), NOW).explanation().cause.unwrap();
    assert_eq!(cause.log, None);
    assert!(cause.log_withheld.unwrap().contains("postgres-operator-1-x"));
}
