//! Each relation that the walk follows.

use serde_json::{Value, json};

use super::{
    EvidenceError, StuckLink, Why, World, ago, crashing, object, pod,
    walks::{CRASH, owned_by, release, workload},
    yaml,
};

fn database() -> Value {
    object("db.example.test/v1", "Database", "orders", "status: {phase: Creating}")
}

fn child_of(owner: &Value, mut child: Value) -> Value {
    let name = &owner["metadata"]["name"];
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": name}]);
    child["metadata"]["labels"] = json!({"app": "a"});
    child
}

fn failing(api_version: &str, kind: &str, name: &str) -> Value {
    object(
        api_version,
        kind,
        name,
        "status: {conditions: [{type: Ready, status: 'False', reason: Rejected, message: words}]}",
    )
}

#[test]
fn what_a_resource_owns_is_followed_through_kinds_of_any_project() {
    let shard = child_of(&database(), object("other.example/v1", "Shard", "shard", ""));
    let set = child_of(&shard, workload("apps/v1", "StatefulSet", "db"));
    let world = World::of([database(), shard, child_of(&set, crashing("db-0")), set, crashing("a-stranger")]);
    assert_eq!(world.cause(), format!("ContainerCrashing Pod/db-0: {CRASH}"));
    assert_eq!(world.failing("Pod", EvidenceError::Forbidden(String::new())).cause(), "");
    assert_eq!(World::of([database(), crashing("a-stranger")]).cause(), "");

    let volume = child_of(&database(), failing("disks.example.test/v1", "Disk", "disk"));
    assert_eq!(World::of([database(), volume]).cause(), "ConditionFailing Disk/disk: Ready is False (Rejected): words");
}

#[test]
fn every_kind_that_was_applied_is_followed_and_a_missing_one_is_named() {
    let mut kustomization = release("apps", "HealthCheckFailed", "wait: true");
    (kustomization["apiVersion"], kustomization["kind"]) =
        ("kustomize.toolkit.fluxcd.io/v1".into(), "Kustomization".into());
    kustomization["status"]["inventory"] =
        yaml("entries: [{id: web_migrate_batch_Job, v: v1}, {id: web_q_example.test_Queue, v: v1}]");
    let application = |server: &str| {
        let resources = "resources: [{group: example.test, version: v1, kind: Queue, namespace: web, name: q}]";
        let fields =
            format!("spec: {{destination: {{server: '{server}'}}}}, status: {{sync: {{status: Synced}}, {resources}}}");
        object("argoproj.io/v1alpha1", "Application", "apps", &fields)
    };
    let queue = failing("example.test/v1", "Queue", "q");
    for applier in [kustomization, application("https://kubernetes.default.svc")] {
        assert!(World::of([applier.clone()]).cause().starts_with("DependencyNotReady Queue/q: does not exist"));
        assert!(
            World::of([applier, queue.clone()]).cause().ends_with("apps needs it: Ready is False (Rejected): words")
        );
    }
    assert_eq!(World::of([application("https://elsewhere.test"), queue]).cause(), "");
}

#[test]
fn what_selects_pods_leads_to_them_or_says_that_it_selects_none() {
    let service = object("v1", "Service", "web", "spec: {selector: {app: a}}");
    let cause = |world: World| {
        let mut link = world.link(1);
        (link.unmet[0].why, link.unmet[0].message) = (Why::NoEndpoint, "has no ready endpoint".into());
        world.cause_of(&link)
    };
    assert_eq!(
        cause(World::of([service.clone()])),
        "NoEndpoints Service/web: has no ready endpoint; its selector app=a matches no pod"
    );
    assert_eq!(cause(World::of([service, owned_by("x", crashing("a"))])), format!("ContainerCrashing Pod/a: {CRASH}"));

    let mut budget = workload("policy/v1", "PodDisruptionBudget", "web");
    budget["status"]["desiredHealthy"] = 1.into();
    assert_eq!(World::of([budget, owned_by("x", crashing("a"))]).cause(), format!("ContainerCrashing Pod/a: {CRASH}"));
}

#[test]
fn what_a_spec_names_is_followed_unless_it_is_an_output() {
    let with = |spec: &str| {
        let mut database = database();
        database["spec"] = yaml(spec);
        World::of([database, failing("db.example.test/v1", "Server", "main")]).cause()
    };
    assert!(with("serverRef: {kind: Server, name: main}").starts_with("DependencyNotReady Server/main: is not ready"));
    assert_eq!(
        with("auth: {passwordSecretRef: {name: login}}"),
        "MissingSecret Database/orders: Secret login does not exist"
    );
    assert_eq!(with("writeConnectionSecretToRef: {name: login}"), "");
    let ingress = object("networking.k8s.io/v1", "Ingress", "web", "spec: {ingressClassName: typo}");
    assert!(World::of([ingress]).cause().starts_with("DependencyNotReady IngressClass/typo: does not exist"));
}

#[test]
fn a_crash_is_put_down_to_a_service_that_it_names_if_that_cannot_start() {
    let mut app = crashing("app");
    app["spec"]["containers"][0]["env"] = yaml("[{name: URL, value: 'postgres://db.web.svc:5432'}]");
    let service = object("v1", "Service", "db", "spec: {selector: {app: a}}");
    let with = |database| World::of([app.clone(), service.clone(), owned_by("db", database)]).cause();
    assert_eq!(
        with(pod("db-0", "envFrom: [{secretRef: {name: password}}]", "")),
        "MissingSecret Pod/db-0: Secret password does not exist; Pod app names its Service db"
    );
    assert_eq!(with(crashing("db-0")), format!("ContainerCrashing Pod/app: {CRASH}"));
}

#[test]
fn a_crashing_operator_is_a_likely_cause_only_of_what_nothing_has_touched() {
    let untouched = object("acid.zalan.do/v1", "postgresql", "orders", "");
    let with = |resource: &Value, name: &str| {
        World::of([resource.clone(), workload("apps/v1", "StatefulSet", name), owned_by(name, crashing("p"))]).cause()
    };
    assert_eq!(
        with(&untouched, "postgres-operator"),
        format!(
            "ControllerDown Pod/p: {CRASH}; this is likely, but not proven, to be why no controller has acted on postgresql orders"
        )
    );
    for stranger in ["redis-operator", "postgres"] {
        assert!(with(&untouched, stranger).starts_with("NotReconciled"), "{stranger}");
    }
    assert_eq!(with(&database(), "database-operator"), "");
}

#[test]
fn a_broken_pod_of_an_old_revision_must_be_deleted_unless_its_set_will_do_that() {
    for (spec, revision, reason) in [
        ("{}", "old", "OutdatedPod"),
        ("{}", "new", "ContainerCrashing"),
        ("{podManagementPolicy: Parallel}", "old", "ContainerCrashing"),
        ("{updateStrategy: {rollingUpdate: {partition: 1}}}", "old", "ContainerCrashing"),
    ] {
        let (mut set, mut pod) = (workload("apps/v1", "StatefulSet", "db"), owned_by("db", crashing("db-0")));
        set["spec"].as_object_mut().unwrap().extend(yaml(spec).as_object().unwrap().clone());
        set["status"]["updateRevision"] = "new".into();
        pod["metadata"]["labels"]["controller-revision-hash"] = revision.into();
        assert!(World::of([set, pod]).cause().starts_with(reason), "{spec} {revision}");
    }
}

#[test]
fn only_a_flux_that_waits_for_gates_can_wait_on_itself() {
    let definition = |fields: &str| {
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "helmreleases.helm.toolkit.fluxcd.io",
            &format!("specFields: [{fields}]"),
        )
    };
    for (spec, schema, is_claimed) in [
        ("", "chart", false),
        ("", "chart, waitStrategy", true),
        ("waitStrategy: {name: legacy}", "chart, waitStrategy", false),
        ("waitStrategy: {name: poller}", "chart, waitStrategy", true),
    ] {
        let mut installing = release("web", "Progressing", spec);
        installing["status"]["conditions"][0]["status"] = "Unknown".into();
        let world = World::of([installing, definition(schema)]);
        let mut link = world.link(1);
        link.owner_marks = vec![("helm.toolkit.fluxcd.io/name".into(), "web".into())];
        assert_eq!(world.cause_of(&link).starts_with("WaitsOnItself"), is_claimed, "{spec} {schema}");
    }
}

#[test]
fn an_error_in_a_part_of_a_status_is_quoted_beside_the_summary() {
    let vague = "{type: Programmed, status: 'False', reason: Invalid, message: not valid}";
    let gateway = |generation| {
        let error = format!(
            "{{type: ResolvedRefs, status: 'False', reason: InvalidCertificateRef, message: no Secret, observedGeneration: {generation}}}"
        );
        let fields = format!(
            "metadata: {{generation: 2}}, status: {{
               conditions: [{{type: Programmed, status: 'False', reason: Invalid, observedGeneration: 2}}],
               listeners: [{{name: http, conditions: [{{type: Conflicted, status: 'False', message: fine}}]}},
                           {{name: https, conditions: [{vague}, {error}]}}]}}"
        );
        object("gateway.networking.k8s.io/v1", "Gateway", "edge", &fields)
    };
    let part = "; https: ResolvedRefs is False (InvalidCertificateRef): no Secret";
    let summary =
        "ConditionFailing Gateway/edge: Programmed is False (Invalid); https: Programmed is False (Invalid): not valid";
    assert_eq!(World::of([gateway(2)]).cause(), format!("{summary}{part}"));
    assert_eq!(World::of([gateway(1)]).cause(), summary);
    let route = object("gateway.networking.k8s.io/v1", "HTTPRoute", "web", "spec: {parentRefs: [{name: edge}]}");
    assert!(World::of([route, gateway(2)]).cause().ends_with(part));
}

#[test]
fn a_release_is_timed_as_waiting_for_the_gate_from_the_start_of_the_link() {
    let ready = format!("{{type: Ready, status: Unknown, reason: Progressing, lastTransitionTime: '{}'}}", ago(100));
    let status = format!("status: {{inventory: {{entries: []}}, conditions: [{ready}]}}");
    let world = World::of([object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", &status)]);
    let cause_after = |seconds| {
        let marks = [("namespace", "web"), ("name", "shop")];
        let owner_marks = marks.map(|(key, value)| (format!("helm.toolkit.fluxcd.io/{key}"), value.to_owned())).into();
        world.cause_of(&StuckLink { owner_marks, started: ago(seconds).parse().unwrap(), ..world.link(1) })
    };
    assert_eq!(cause_after(5), "");
    assert!(cause_after(20).starts_with("WaitsOnItself"));
}
