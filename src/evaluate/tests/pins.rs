//! Objects that `run --manifests` pins.

use serde_json::{Value, json};

use super::{install::key, *};
use crate::{
    api::{ObjectRef, Status},
    evaluate::install::{Roster, pin_of},
    health::Membership,
    object::RawObject,
};

const DEPLOYMENT: &str = "apps/v1 Deployment";
const CUSTOM: &str = "example.test/v1 Widget";

fn version(kind: &str, generation: i64, spec: &str) -> Value {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let spec: Value = serde_saphyr::from_str(&format!("{{{spec}}}")).unwrap();
    let metadata = json!({"name": "m0", "uid": "a", "generation": generation});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// The verdict, and the message or else the warning.
fn judged(applied: &Value, found: &Value) -> (Verdict, String) {
    let pinned = ObjectRef { pin: pin_of(applied).map(Box::new), ..ObjectRef::new("v1", "Pod", "", "m0") };
    let target = Target { objects: Some([pinned].into()), ..Target::default() };
    let roster = Roster::new(&key("v1", "Pod"), &target, &Status::default()).unwrap();
    let ready = Membership::Member(Judgement::new(Ready, ""));
    let Membership::Member(judgement) = roster.admit(&RawObject::from_value(found).unwrap(), ready) else { panic!() };
    (judgement.verdict, judgement.details.and_then(|it| it.warning).map_or(judgement.message, |it| it.message))
}

#[test]
fn a_pin_refuses_another_object_and_waits_for_an_older_one() {
    let applied = version(CUSTOM, 2, "size: 2");
    let mut other = applied.clone();
    other["metadata"]["uid"] = "b".into();
    assert_eq!(judged(&applied, &applied), (Ready, String::new()));
    assert_eq!(judged(&applied, &other).0, Failed);
    assert_eq!(judged(&applied, &version(CUSTOM, 1, "size: 1")).0, Progressing);
}

#[test]
fn a_later_generation_counts_only_if_it_keeps_what_was_applied() {
    let pods = |container: &str| format!("template: {{spec: {{containers: [{{{container}}}]}}}}");
    let marked =
        |value: &str| format!("template: {{metadata: {{annotations: {{{value}}}}}, spec: {{containers: []}}}}");
    let cpu = |amount: &str| pods(&format!("image: a, resources: {{limits: {{cpu: {amount}}}}}"));
    for (kind, applied, found, verdict, said) in [
        (DEPLOYMENT, "replicas: 2".into(), "replicas: 5".into(), Ready, ""),
        (DEPLOYMENT, "replicas: 0".into(), "replicas: 0".into(), Ready, ""),
        (DEPLOYMENT, "replicas: 2".into(), "replicas: 0".into(), Failed, "has scaled it to zero"),
        (DEPLOYMENT, pods("image: new"), pods("image: old"), Failed, "has replaced its pods"),
        (DEPLOYMENT, marked("sum: new"), marked("sum: old"), Failed, "changed spec.template.metadata.annotations.sum"),
        (DEPLOYMENT, marked("sum: new"), marked(""), Failed, "changed spec.template.metadata.annotations.sum"),
        (DEPLOYMENT, marked(""), marked("restartedAt: now"), Ready, ""),
        (DEPLOYMENT, marked(""), marked("sum: old"), Failed, "changed spec.template.metadata.annotations.sum"),
        (CUSTOM, "size: 2".into(), "size: 1".into(), Failed, "has changed spec.size"),
        (CUSTOM, "tls: false".into(), "tls: true".into(), Failed, "has changed spec.tls"),
        (CUSTOM, "version: '1.10'".into(), "version: '1.1'".into(), Failed, "has changed spec.version"),
        (CUSTOM, "hosts: [a, b]".into(), "hosts: [a]".into(), Failed, "has changed spec.hosts"),
        (CUSTOM, "hosts: [a]".into(), "hosts: [a, b]".into(), Failed, "has changed spec.hosts"),
        (CUSTOM, "hosts: [a, b]".into(), "hosts: [a, c]".into(), Failed, "has changed spec.hosts[1]"),
        (CUSTOM, "every: 1h, disk: 1024Mi".into(), "every: 1h0m0s, disk: 1Gi".into(), Ready, ""),
        (CUSTOM, "hook: {caBundle: Cg==}".into(), "hook: {caBundle: Y2E=}".into(), Ready, ""),
        (
            CUSTOM,
            "ports: [{port: 1}]".into(),
            "ports: [{port: 1, protocol: TCP}]".into(),
            Ready,
            "spec.ports[0].protocol",
        ),
        (CUSTOM, pods("image: a, tty: false, args: []"), pods("image: a"), Ready, ""),
        (CUSTOM, pods("image: a"), pods("image: a, args: ['']"), Failed, "has replaced its pods"),
        (CUSTOM, cpu("0.5"), cpu("500m"), Ready, ""),
        (CUSTOM, cpu("0.5"), cpu("250m"), Failed, "has replaced its pods"),
    ] {
        let (applied, found): (String, String) = (applied, found);
        let (got, message) = judged(&version(kind, 2, &applied), &version(kind, 3, &found));
        assert!(
            got == verdict && message.contains(said) && message.is_empty() == said.is_empty(),
            "{found}: {message}"
        );
    }
}

#[test]
fn the_manifest_that_kubectl_keeps_tells_which_fields_were_applied() {
    let kept = |generation, spec: &str, manifest: &str| {
        let mut object = version(CUSTOM, generation, spec);
        object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            version(CUSTOM, 0, manifest).to_string().into();
        object
    };
    let applied = kept(2, "size: 2, chosen: a", "size: 2");
    assert_eq!(judged(&applied, &kept(3, "size: 2, chosen: b", "size: 2")).0, Ready);
    assert_eq!(judged(&applied, &kept(3, "size: 1, chosen: a", "size: 2")).0, Failed);
    assert_eq!(judged(&applied, &kept(3, "size: 2, chosen: a, debug: true", "size: 2, debug: true")).0, Failed);
    let three = kept(2, "replicas: 3", "replicas: 3");
    assert_eq!(judged(&three, &kept(3, "replicas: 1", "replicas: 3")).0, Ready);
    assert_eq!(judged(&three, &kept(3, "replicas: 1", "replicas: 1")).0, Failed);
}

#[test]
fn an_object_with_no_generation_is_compared_too_unless_controllers_rewrite_it() {
    let map = |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m0", "uid": "a"}, "data": data});
    let applied = map(json!({"mode": "new", "ca.crt": ""}));
    assert_eq!(judged(&applied, &applied), (Ready, String::new()));
    assert_eq!(judged(&applied, &map(json!({"mode": "new", "ca.crt": "injected"}))).0, Ready);
    assert_eq!(judged(&applied, &map(json!({"mode": "old", "ca.crt": ""}))).0, Failed);
    for (kind, verdict) in [("Service", Failed), ("Secret", Ready), ("Endpoints", Ready)] {
        let [green, blue] = ["green", "blue"].map(|colour| {
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "m0", "uid": "a"}, "spec": {"selector": {"app": colour}}})
        });
        assert_eq!(judged(&green, &blue).0, verdict, "{kind}");
        assert_eq!(pin_of(&green).unwrap().desired_state.contains("green"), verdict == Failed, "{kind}");
    }
}

#[test]
fn a_generation_that_is_left_in_a_manifest_pins_nothing() {
    let mut manifest = version(CUSTOM, 4, "size: 1");
    manifest["metadata"]["uid"].take();
    assert_eq!(judged(&manifest, &version(CUSTOM, 1, "size: 1")), (Ready, String::new()));
}

#[test]
fn a_queue_may_tell_a_job_where_to_run() {
    let job = |generation, more: &str| {
        version("batch/v1 Job", generation, &format!("template: {{spec: {{containers: [{{image: a}}], {more}}}}}"))
    };
    assert_eq!(judged(&job(1, ""), &job(2, "nodeSelector: {pool: spot}")), (Ready, String::new()));
}
