//! Holds, restarts, relations, and the states that rest on them.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{NOW, assert_says, counted, facts, object, yaml};
use crate::{
    api::Target,
    graph::{Edge, Relation},
    health::{Check, Details, Facts, Membership, Tracking, Verdict},
    projects::rules,
};

const HOLDS: Tracking = Tracking { holds: true, restarts: false, progress: false, clocks: false };

fn judge(target: &Target, tracking: Tracking, relation: Option<Relation>, object: &Value) -> Membership {
    Check { target, kind_script: None, facts: &Facts { tracking, relation, ..facts() } }.judge(object, &|_| {})
}

fn details(fields: &str, tracking: Tracking, object: &Value) -> Details {
    *counted(judge(&yaml(&format!("{{name: it, {fields}}}")), tracking, None, object)).details.unwrap_or_default()
}

fn at_end_of(edge: &Edge, object: &Value) -> Membership {
    judge(&edge.target(), HOLDS, Some(edge.relation.clone()), object)
}

fn ago(seconds: i64) -> String {
    (NOW - SignedDuration::from_secs(seconds)).to_string()
}

/// A ready pod whose container started `age` seconds ago, after an instance that ended with a code and a lifetime.
fn pod(spec: &str, age: i64, earlier: Option<(i64, i64)>) -> Value {
    let last =
        earlier.map(|(code, lived)| json!({"exitCode": code, "startedAt": ago(age + lived), "finishedAt": ago(age)}));
    let status = json!({
        "name": "app", "restartCount": u8::from(earlier.is_some()),
        "state": {"running": {"startedAt": ago(age)}}, "lastState": {"terminated": last},
    });
    object(
        "v1 Pod",
        json!({
            "metadata": {"generation": 1, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d9f", "uid": "rs"}]},
            "spec": {"containers": [yaml::<Value>(&format!("{{name: app, {spec}}}"))]},
            "status": {"phase": "Running", "conditions": ["Ready"], "containerStatuses": [status]},
        }),
    )
}

fn workload(kind: &str, pod_spec: &str) -> Value {
    object(
        kind,
        yaml(&format!(
            "{{metadata: {{name: web, namespace: shop, uid: web}},
           spec: {{selector: {{matchLabels: {{app: web}}}}, template: {{spec: {pod_spec}}}}}}}"
        )),
    )
}

#[test]
fn a_container_with_no_probe_is_held_until_it_has_outlived_its_last_crash() {
    for (spec, age, earlier, seconds_left) in [
        ("", 0, None, Some(6)),
        ("", 6, None, None),
        ("livenessProbe: {}", 2, None, Some(4)),
        ("readinessProbe: {}", 0, None, None),
        ("startupProbe: {}", 0, Some((1, 2)), None),
        ("", 0, Some((1, 20)), Some(26)),
        ("", 0, Some((1, 5000)), Some(61)),
        ("", 0, Some((0, 20)), Some(6)),
    ] {
        let hold = details("", HOLDS, &pod(spec, age, earlier)).hold;
        assert_eq!(hold.map(|hold| hold.until.duration_since(NOW).as_secs()), seconds_left, "{spec} {age} {earlier:?}");
    }
}

#[test]
fn the_hold_counts_from_when_the_api_server_heard_of_the_start() {
    for (age, stored, created, seconds_left) in
        [(10, 0, 99, Some(6)), (12, 2, 99, Some(4)), (10, 10, 1, Some(5)), (17, 7, 99, None), (-30, 0, 1, Some(36))]
    {
        let mut pod = pod("", age, None);
        pod["metadata"]["managedFields"] = json!([{"time": ago(stored)}]);
        pod["metadata"]["creationTimestamp"] = ago(created).into();
        let hold = details("", HOLDS, &pod).hold;
        assert_eq!(hold.map(|hold| hold.until.duration_since(NOW).as_secs()), seconds_left, "{age} {stored} {created}");
    }
}

#[test]
fn a_container_that_has_long_run_is_not_held_when_its_probed_neighbour_turns_ready() {
    let mut pod = pod("", 30, None);
    pod["spec"]["containers"] = yaml("[{name: app}, {name: slow, readinessProbe: {}}]");
    pod["status"]["containerStatuses"].as_array_mut().unwrap().push(json!({"name": "slow"}));
    pod["status"]["conditions"][0]["lastTransitionTime"] = ago(0).into();
    pod["metadata"]["managedFields"] = json!([{"time": ago(0)}]);
    assert_eq!(details("", HOLDS, &pod).hold, None);
}

#[test]
fn a_pod_counts_only_while_its_workload_wants_its_revision() {
    let owned = |kind: &str, owner: &str, labels: &str, spec: &str| {
        let (api_version, owner) = owner.split_once(' ').unwrap();
        let reference = format!("{{apiVersion: {api_version}, kind: {owner}, name: web, controller: true}}");
        object(
            kind,
            yaml(&format!("{{metadata: {{labels: {{{labels}}}, ownerReferences: [{reference}]}}, spec: {{{spec}}}}}")),
        )
    };
    let of_pod = |owner, labels| {
        let target = yaml("{apiVersion: v1, kind: Pod, all: true}");
        counted(judge(&target, HOLDS, None, &owned("v1 Pod", owner, labels, ""))).details.unwrap().edges.remove(0)
    };
    let through_replica_set = |owner| {
        let template = "template: {metadata: {labels: {app: web, pod-template-hash: a}}, spec: {image: old}}";
        let set = owned("apps/v1 ReplicaSet", owner, "rollouts-pod-template-hash: a", template);
        counted(at_end_of(&of_pod("apps/v1 ReplicaSet", "pod-template-hash: a"), &set)).details.unwrap().edges.remove(0)
    };
    let (deployment, stateful, daemon, rollout) =
        ("apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "argoproj.io/v1alpha1 Rollout");
    let moved = "status: {observedGeneration: 2, updateRevision: b, updatedReplicas: 1}";
    let daemon_status = |updated| {
        format!("status: {{observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: {updated}}}")
    };
    for (kind, body, is_ready, warns) in [
        (deployment, "spec: {template: {metadata: {labels: {app: web}}, spec: {image: old}}}".to_owned(), true, false),
        (deployment, "spec: {template: {metadata: {labels: {app: web}}, spec: {image: new}}}".into(), false, false),
        (rollout, "status: {observedGeneration: '2', currentPodHash: a}".into(), true, false),
        (rollout, "status: {observedGeneration: '2', currentPodHash: b}".into(), false, false),
        (stateful, "status: {observedGeneration: 2, updateRevision: a}".into(), true, false),
        (stateful, "status: {observedGeneration: 1, updateRevision: a}".into(), false, false),
        (stateful, format!("spec: {{replicas: 3}}, {moved}"), false, false),
        (
            stateful,
            format!("spec: {{replicas: 3, updateStrategy: {{rollingUpdate: {{partition: 1}}}}}}, {moved}"),
            false,
            false,
        ),
        (
            stateful,
            format!("spec: {{replicas: 3, updateStrategy: {{rollingUpdate: {{partition: 2}}}}}}, {moved}"),
            true,
            false,
        ),
        (stateful, format!("spec: {{replicas: 3, updateStrategy: {{type: OnDelete}}}}, {moved}"), true, true),
        (daemon, daemon_status(1), false, false),
        (daemon, daemon_status(2), true, false),
    ] {
        let relation = match kind.split_once(' ').unwrap().1 {
            "Deployment" | "Rollout" => through_replica_set(kind),
            _ => of_pod(kind, "controller-revision-hash: a, pod-template-generation: '1'"),
        };
        let judgement = counted(at_end_of(&relation, &object(kind, yaml(&format!("{{{body}}}")))));
        let has_warning = judgement.details.is_some_and(|details| details.warning.is_some());
        assert_eq!((judgement.verdict == Verdict::Ready, has_warning), (is_ready, warns), "{kind} {body}");
    }
}

#[test]
fn a_sidecar_is_held_and_an_init_container_is_not() {
    for (policy, is_held) in [(json!("Always"), true), (Value::Null, false)] {
        let mut pod = pod("", 0, None);
        pod["spec"] = json!({"initContainers": [{"name": "app", "restartPolicy": policy}]});
        pod["status"]["initContainerStatuses"] = pod["status"]["containerStatuses"].take();
        assert_eq!(details("", HOLDS, &pod).hold.is_some(), is_held);
    }
}

#[test]
fn a_check_of_the_targets_own_and_a_precondition_skip_the_hold() {
    let (young, deployment) = (pod("", 0, Some((1, 2))), workload("apps/v1 Deployment", "{containers: [{name: app}]}"));
    for (fields, tracking) in
        [("condition: Ready", HOLDS), ("cel: 'true'", HOLDS), ("state: Exists", HOLDS), ("", Tracking::default())]
    {
        assert_eq!(details(fields, tracking, &young), Details::default(), "{fields}");
        let awaits_rollout = fields == "condition: Ready";
        assert_eq!(details(fields, tracking, &deployment) != Details::default(), awaits_rollout, "{fields}");
    }
    let stable = details("condition: Ready", Tracking { restarts: true, ..HOLDS }, &young);
    assert_eq!((stable.hold, stable.instance), (None, 1));
    assert_eq!(stable.restart.unwrap(), "container app restarted after it exited with code 1");
}

#[test]
fn a_workloads_pods_are_read_only_if_they_can_change_its_verdict() {
    let (probed, job) =
        ("{containers: [{name: app, readinessProbe: {}}]}", "{restartPolicy: Never, containers: [{name: app}]}");
    for (kind, spec, tracking, relations) in [
        ("apps/v1 Deployment", "{containers: [{name: app}]}", HOLDS, 1),
        ("apps.kruise.io/v1alpha1 CloneSet", "{containers: [{name: app}]}", HOLDS, 1),
        ("apps/v1 Deployment", probed, HOLDS, 0),
        ("apps/v1 Deployment", probed, Tracking { restarts: true, ..HOLDS }, 1),
        ("batch/v1 Job", job, Tracking { restarts: true, ..HOLDS }, 0),
        ("batch/v1 Job", job, Tracking { progress: true, ..HOLDS }, 1),
    ] {
        assert_eq!(details("", tracking, &workload(kind, spec)).edges.len(), relations, "{kind} {spec} {tracking:?}");
    }
}

#[test]
fn only_its_own_live_pods_count_for_a_workload() {
    let relation = &details("", HOLDS, &workload("apps/v1 Deployment", "{containers: [{name: app}]}")).edges[0];
    let edited = |pointer: &str, value: Value| {
        let mut pod = pod("", 0, None);
        *pod.pointer_mut(pointer).unwrap() = value;
        at_end_of(relation, &pod)
    };
    assert!(counted(at_end_of(relation, &pod("", 0, None))).details.unwrap().hold.is_some());
    assert_eq!(counted(edited("/metadata/ownerReferences/0/name", "web-canary-5d9f".into())).details, None);
    assert_eq!(edited("/metadata/ownerReferences/0/kind", "Job".into()), Membership::Excluded);
    assert_eq!(relation.target().min_count(), 1);
    assert_says(&counted(edited("/status/phase", "Pending".into())), Verdict::Progressing, "has not started yet");
    assert_eq!(edited("/status/phase", "Failed".into()), Membership::Excluded);
    let crashed = counted(edited("/status/containerStatuses/0/state", json!({"terminated": {"exitCode": 3}})));
    assert_says(&crashed, Verdict::Degraded, "container app exited with code 3");
}

#[test]
fn a_rule_names_what_its_object_stands_for() {
    for (kind, body, expected) in [
        (
            "operators.coreos.com/v1alpha1 Subscription",
            "{status: {installedCSV: etcd.v1}}",
            Some("ClusterServiceVersion/etcd.v1"),
        ),
        ("operators.coreos.com/v1alpha1 Subscription", "{}", None),
        ("postgresql.cnpg.io/v1 Pooler", "{metadata: {name: rw}}", Some("Deployment/rw")),
        ("redis.redis.opstreelabs.in/v1beta2 RedisReplication", "{metadata: {name: a}}", Some("StatefulSet/a")),
        (
            "kafka.strimzi.io/v1beta2 KafkaNodePool",
            "{metadata: {name: a, labels: {strimzi.io/cluster: k}}}",
            Some("StrimziPodSet/k-a"),
        ),
    ] {
        let object = object(kind, yaml(body));
        assert_eq!(details("", HOLDS, &object).edges.pop().map(|it| it.target().to_string()).as_deref(), expected);
        assert_eq!(details("condition: Ready", HOLDS, &object).edges, []);
    }
}

#[test]
fn no_stand_in_has_a_stand_in_so_none_can_form_a_loop() {
    let all = rules::all().unwrap();
    for stand_in in all.iter().filter_map(|rule| rule.stands_for.as_ref()) {
        let kind = (stand_in.api_version.split('/').next().unwrap(), stand_in.kind.as_str());
        assert!(all.iter().find(|rule| rule.covers(kind)).is_none_or(|rule| rule.stands_for.is_none()), "{kind:?}");
    }
}

#[test]
fn serving_follows_every_route_to_its_service_and_port() {
    let hook = "{service: {namespace: system, name: hook}}";
    for (kind, body, expected) in [
        (
            "networking.k8s.io/v1 Ingress",
            "spec: {defaultBackend: {service: {name: a, port: {name: http}}}, rules: [{http: {paths: [
               {backend: {service: {name: b, port: {number: 80}}}}, {backend: {service: {name: b, port: {number: 80}}}},
               {backend: {service: {name: redirect, port: {name: use-annotation}}}}, {backend: {resource: {name: c}}}]}}]}",
            &["shop/b:80", "shop/a:http"][..],
        ),
        (
            "gateway.networking.k8s.io/v1 HTTPRoute",
            "spec: {rules: [{backendRefs: [{name: a, port: 80, namespace: other}, {name: idle, port: 80, weight: 0},
               {name: bucket, group: example.com, kind: Bucket}]}]}",
            &["other/a:80"],
        ),
        (
            "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration",
            &format!("webhooks: [{{clientConfig: {hook}}}, {{clientConfig: {{url: 'https://example.com'}}}}]"),
            &["system/hook:443"],
        ),
        ("apiregistration.k8s.io/v1 APIService", "spec: {service: {namespace: system, name: api, port: 6443}}", &["system/api:6443"]),
        ("apiregistration.k8s.io/v1 APIService", "spec: {}", &[]),
        (
            "apiextensions.k8s.io/v1 CustomResourceDefinition",
            &format!("spec: {{conversion: {{webhook: {{clientConfig: {hook}}}}}}}"),
            &["system/hook:443"],
        ),
    ] {
        let object = object(kind, yaml(&format!("{{metadata: {{namespace: shop}}, {body}}}")));
        let backends = details("state: Serving", HOLDS, &object).edges.into_iter().map(|edge| match &edge.relation {
            Relation::RoutesTo { port } => format!("{}/{}:{}", edge.to.namespace(), edge.target().name.unwrap(), port.as_ref().unwrap()),
            other => panic!("{other:?}"),
        });
        assert_eq!(backends.collect::<Vec<_>>(), expected, "{kind}");
    }
}

#[test]
fn a_backend_needs_a_ready_endpoint_on_its_own_port() {
    let backend =
        |port: &str| Edge::named(Relation::RoutesTo { port: Some(port.into()) }, ("v1", "Service"), "shop", "web");
    let service = object(
        "v1 Service",
        yaml("spec: {type: LoadBalancer, ports: [{name: http, port: 80}, {name: admin, port: 81}]}"),
    );
    assert_says(&counted(at_end_of(&backend("82"), &service)), Verdict::Degraded, "has no port 82");
    assert_eq!(details("state: Serving", HOLDS, &service).edges.len(), 2);

    let endpoints = counted(at_end_of(&backend("80"), &service)).details.unwrap().edges;
    for (port, conditions, counts) in [
        ("http", "{}", true),
        ("http", "{ready: true, serving: true}", true),
        ("admin", "{ready: true}", false),
        ("http", "{ready: false}", false),
        ("http", "{ready: true, serving: false}", false),
        ("http", "{terminating: true}", false),
    ] {
        let slice = yaml(&format!("{{ports: [{{name: {port}}}], endpoints: [{{conditions: {conditions}}}]}}"));
        assert_eq!(at_end_of(&endpoints[0], &slice) != Membership::Excluded, counts, "{port} {conditions}");
    }
}

#[test]
fn succeeded_wants_the_end_and_keeps_finished_members() {
    for (phase, verdict, says) in [
        ("Running", Verdict::Progressing, "still running"),
        ("Succeeded", Verdict::Ready, "succeeded"),
        ("Failed", Verdict::Failed, "phase is Failed"),
    ] {
        let mut pod = pod("", 0, None);
        pod["status"]["phase"] = phase.into();
        assert_says(&counted(judge(&yaml("{all: true, state: Succeeded}"), HOLDS, None, &pod)), verdict, says);
    }
}

#[test]
fn replicas_count_as_updated_only_once_the_controller_has_seen_the_new_template() {
    let milestones = |seen: i64| {
        let status = json!({"observedGeneration": seen, "updatedNumberScheduled": 10});
        crate::health::milestones::of(&json!({"metadata": {"generation": 2}, "status": status}), false)
    };
    assert_eq!([1, 2].map(|seen| milestones(seen).iter().any(|it| it.amount == 10)), [false, true]);
}
