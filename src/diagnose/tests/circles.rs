//! Pods that run, and may wait for what comes only once they are ready.

use std::sync::Arc;

use serde_json::Value;

use super::{
    NOW, StuckLink, UnmetTarget, World, ago, crashing, object, pod,
    walks::{CRASH, owned_by, workload},
    yaml,
};
use crate::{api::ObjectRef, diagnose::find_cause, evaluate::Hooks};

const UNREADY: &str = "container main runs, and is not ready yet";

fn unready(name: &str, container: &str) -> Value {
    pod(name, container, &format!("state: {{running: {{startedAt: {}}}}}", ago(12)))
}

fn answer(world: &World, link: &StuckLink) -> String {
    let explanation = find_cause(link, &world.gather(link), NOW).explanation;
    explanation.cause.map(|it| it.message).or(explanation.waiting_on.map(|it| it.message)).unwrap_or_default()
}

#[test]
fn a_member_that_may_need_a_hook_that_helm_holds_back_names_it() {
    let under = |member: Value, held_back: &[(&str, &str)]| {
        let held_back = held_back.iter().map(|(kind, name)| ObjectRef::new("v1", kind, "", name)).collect();
        let world = World::of([member]);
        let mut link = world.link(1);
        link.unmet[0].hooks = Some(Arc::new(Hooks { held_back, event: "post-install".into(), ..Hooks::default() }));
        answer(&world, &link)
    };
    let hooks = [("ServiceAccount", "init"), ("Job", "init"), ("Secret", "token")];
    assert_eq!(
        under(unready("db", ""), &hooks),
        format!(
            "Pod/db: {UNREADY}; under --wait, Helm runs the post-install hook Job init only once this is ready: if it \
             needs that hook, the two wait for each other"
        )
    );
    assert_eq!(
        under(pod("db", "envFrom: [{secretRef: {name: token}}]", ""), &hooks),
        "Pod/db: Secret token does not exist; under --wait, Helm runs the post-install hook Secret token only once \
         this is ready, so the two wait for each other"
    );
    let unpulled = pod("db", "", "state: {waiting: {reason: ErrImagePull}}");
    assert_eq!(under(unpulled, &hooks), "Pod/db: container main cannot pull image app");
    assert_eq!(under(unready("db", ""), &[]), format!("Pod/db: {UNREADY}"));
}

#[test]
fn a_hook_that_is_no_job_is_followed_and_one_that_is_gone_is_not_missed() {
    let of = |objects: Vec<Value>| {
        let (hook, world) = (ObjectRef::new("v1", "Pod", "", "seed"), World::of(objects));
        let held_back = vec![ObjectRef::new("batch/v1", "Job", "", "later")];
        let hooks = Some(Arc::new(Hooks { started: vec![hook.clone()], held_back, ..Hooks::default() }));
        let unmet = vec![UnmetTarget { hooks, ..UnmetTarget::of_hook(&hook, Some("web")) }];
        answer(&world, &StuckLink { unmet, ..world.link(0) })
    };
    assert_eq!(of(vec![crashing("seed")]), format!("Pod/seed: {CRASH}"));
    let mut hanging = unready("seed", "");
    hanging["spec"]["restartPolicy"] = "Never".into();
    hanging["status"]["containerStatuses"][0]["ready"] = true.into();
    hanging["status"]["conditions"] = yaml("[{type: Ready, status: 'True'}]");
    assert_eq!(of(vec![hanging]), "Pod/seed: container main is still running");
    assert_eq!(of(Vec::new()), "");
}

#[test]
fn a_new_pod_names_what_the_old_one_keeps() {
    let rolling = |spec: &str, status: &str, new_pod: Value| {
        let mut deployment = workload("apps/v1", "Deployment", "app");
        deployment["spec"]["template"]["spec"] = yaml(spec);
        deployment["status"] = yaml(&format!("{{observedGeneration: 1, updatedReplicas: 1, {status}}}"));
        let set = owned_by("app", workload("apps/v1", "ReplicaSet", "app-2"));
        let answer = World::of([deployment, set, owned_by("app-2", new_pod)]).answer_in_words();
        answer.split_once("; ").map(|(_, hint)| hint.to_owned()).unwrap_or_default()
    };
    let mounting = |mount: &str| {
        format!(
            "{{volumes: [{{name: v, persistentVolumeClaim: {{claimName: data}}}}], \
             containers: [{{volumeMounts: [{{name: v, {mount}}}]}}]}}"
        )
    };
    let (both, new) = ("replicas: 2, readyReplicas: 1", || unready("new", ""));
    let keeps = |what| {
        format!("the old pod keeps {what} until this one is ready: if they cannot share it, set strategy Recreate")
    };
    assert_eq!(rolling(&mounting(""), both, new()), keeps("PVC data"));
    assert_eq!(rolling("containers: [{args: [--leader-elect]}]", both, new()), keeps("the leader's lease"));
    assert_eq!(rolling("containers: [{args: [--leader-elect]}]", both, crashing("new")), "");
    assert_eq!(rolling(&mounting(""), both, crashing("new")), keeps("PVC data"));
    let starting = pod("new", "", &format!("state: {{running: {{startedAt: {}}}}}", ago(3)));
    assert_eq!(rolling(&mounting(""), both, starting), "");
    assert_eq!(rolling("containers: [{args: [--leader-elect=false, --leader-namespace=a]}]", both, new()), "");
    assert_eq!(rolling(&mounting("readOnly: true"), both, new()), "");
    assert_eq!(rolling(&mounting(""), "replicas: 1", new()), "");
    let refusal = "{type: PodScheduled, status: 'False', message: 1 node(s) didn't have free ports}";
    let unscheduled = object("v1", "Pod", "new", &format!("status: {{conditions: [{refusal}]}}"));
    assert!(rolling("{}", both, unscheduled).starts_with("the old pod keeps the host port until this one is ready"));
}

#[test]
fn a_stateful_pod_says_what_keeps_its_peers_from_it() {
    let of = |wanted: i64, existing: i64, service: &str| {
        let mut set = workload("apps/v1", "StatefulSet", "db");
        (set["spec"]["replicas"], set["spec"]["serviceName"]) = (wanted.into(), "peers".into());
        set["status"]["replicas"] = existing.into();
        World::of([set, owned_by("db", unready("db-0", "")), object("v1", "Service", "peers", service)])
            .answer_in_words()
    };
    assert!(of(3, 1, "").ends_with("if it waits for its peers, set podManagementPolicy: Parallel"));
    assert!(of(3, 3, "").ends_with("if it waits for its peers, set publishNotReadyAddresses"));
    for plain in [of(1, 1, ""), of(3, 3, "spec: {publishNotReadyAddresses: true}")] {
        assert_eq!(plain, format!("Waiting Pod/db-0: {UNREADY}"));
    }
}

#[test]
fn a_client_names_a_service_that_misses_its_pods() {
    let through = |target_port: &str, server: &str| {
        let spec = format!(
            "spec: {{selector: {{app: a}}, ports: [{{port: 80, targetPort: {target_port}}}, {{targetPort: 9187}}]}}"
        );
        let mut server = owned_by("db", pod("db-0", server, "ready: true"));
        server["status"]["conditions"] = yaml("[{type: Ready, status: 'True'}]");
        let client = unready("app", "env: [{name: DB_HOST, value: db}]");
        let answer = World::of([client, object("v1", "Service", "db", &spec), server]).answer_in_words();
        answer.strip_prefix(&format!("Waiting Pod/app: {UNREADY}")).unwrap().to_owned()
    };
    let declared = "ports: [{name: sql, containerPort: 5432}]";
    assert_eq!(
        through("5433", declared),
        "; it needs Service db, but its targetPort is 5433, and its pods have only 5432"
    );
    assert_eq!(through("http", declared), "; it needs Service db, but its pods have no port named http");
    assert!(through("80", "readinessProbe: {tcpSocket: {port: 8080}}").ends_with("its pods have only 8080"));
    assert_eq!([through("5432", declared), through("sql", declared), through("5433", "")], ["", "", ""]);
}
