//! What counts as a new version.

use serde_json::{Value, json};

use crate::{
    api::LinkStatus,
    evaluate::{Comparison, Listed, Listing, Versions},
    graph::{Edge, Relation},
    health::Why,
    object::RawObject,
    projects::version::ObjectVersion,
    readiness::Fields,
};

/// For objects of one kind in the namespace `ns`.
pub fn listing_of(objects: &[Value]) -> Listing {
    let kind = objects.first().map_or(("apps/v1", "Deployment"), |it| (it.text("apiVersion"), it.text("kind")));
    let raw = objects.iter().map(|object| RawObject::from_value(object).unwrap());
    let objects = Listed::Each(raw.map(|object| (object.key.clone(), ObjectVersion::of(&object))).collect());
    Listing { edge: Edge::named(Relation::Target, kind, "ns", ""), objects, last_arrival: None, signs: Vec::new() }
}

fn object(yaml: &str) -> Value {
    let mut object: Value = serde_saphyr::from_str(yaml).unwrap();
    for (field, default) in [("name", "web"), ("namespace", "ns"), ("uid", "1")] {
        if object["metadata"][field].is_null() {
            object["metadata"][field] = default.into();
        }
    }
    object
}

fn merged(mut object: Value, patch: &Value) -> Value {
    match patch.as_object().filter(|_| object.is_object()) {
        Some(fields) => fields.iter().for_each(|(name, inner)| object[name] = merged(object[name].take(), inner)),
        None => object = patch.clone(),
    }
    object
}

fn link(listings: &[Listing], room: usize) -> LinkStatus {
    LinkStatus { versions: Some(Versions::of(listings, room).to_string().into()), ..LinkStatus::pending("app") }
}

fn news(links: &[LinkStatus], listings: &[Vec<Listing>]) -> Vec<String> {
    Comparison::of(links, listings).new.into_iter().map(|it| it.message).collect()
}

const DEPLOYMENT: &str =
    "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1, template: {spec: {containers: [{image: a}]}}}}";

#[test]
fn only_a_deploy_makes_a_new_version() {
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, status: {lastAttemptedRevision: 1.0.0}}";
    let kustomization =
        "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, status: {history: [{digest: a}]}}";
    let application = "{apiVersion: argoproj.io/v1alpha1, kind: Application, status: {sync: {revisions: [a, b]}}}";
    let synced = "{apiVersion: argoproj.io/v1alpha1, kind: Application,
        status: {sync: {revision: a}, operationState: {syncResult: {revision: a}}}}";
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository}";
    let gate = "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, status: {run: 1}}";
    let revision = Some("has a new revision or new values");
    let cases = [
        (DEPLOYMENT, "{spec: {template: {spec: {containers: [{image: b}]}}}}", Some("has a new pod template")),
        (
            DEPLOYMENT,
            "{spec: {template: {metadata: {annotations: {restartedAt: now}}}}}",
            Some("has a new pod template"),
        ),
        (DEPLOYMENT, "{spec: {minReadySeconds: 5}}", Some("has a new spec")),
        (DEPLOYMENT, "{metadata: {uid: '2'}}", Some("has joined the set")),
        (DEPLOYMENT, "{spec: {replicas: 0}, metadata: {generation: 2}}", None),
        (DEPLOYMENT, "{status: {readyReplicas: 0}, metadata: {labels: {a: b}, resourceVersion: '9'}}", None),
        (DEPLOYMENT, "{metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, spec: {paused: true}}", None),
        ("{apiVersion: v1, kind: ConfigMap}", "{data: {a: b}}", Some("has new data")),
        ("{apiVersion: v1, kind: ConfigMap, data: {a: b}}", "{data: {a: c}}", Some("has new data")),
        ("{apiVersion: v1, kind: Pod}", "{spec: {nodeName: a}}", None),
        ("{apiVersion: v1, kind: Pod}", "{metadata: {uid: '2'}}", Some("has joined the set")),
        ("{apiVersion: v1, kind: Node}", "{spec: {taints: [{key: a}]}}", None),
        ("{apiVersion: v1, kind: Endpoints}", "{subsets: [{}]}", None),
        ("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice}", "{endpoints: [{}]}", None),
        ("{apiVersion: coordination.k8s.io/v1, kind: Lease}", "{spec: {renewTime: now}}", None),
        (release, "{status: {lastAttemptedRevision: 1.1.0}}", revision),
        (release, "{status: {lastAttemptedConfigDigest: b}}", revision),
        (release, "{spec: {values: {replicas: 2}}}", Some("has a new spec")),
        (release, "{status: {history: [{version: 3, digest: b}], failures: 1}}", None),
        (kustomization, "{status: {lastAttemptedRevision: b}}", revision),
        (kustomization, "{status: {history: [{digest: b}, {digest: a}]}}", revision),
        (kustomization, "{status: {history: [{digest: a, totalReconciliations: 2}, {digest: z}]}}", None),
        (application, "{status: {sync: {revisions: [a, c]}}}", revision),
        (application, "{operation: {sync: {}}, status: {reconciledAt: now, sync: {status: OutOfSync}}}", None),
        (synced, "{status: {operationState: {syncResult: null}}}", None),
        (synced, "{status: {operationState: {syncResult: {revision: b}}}}", revision),
        (gate, "{status: {recheck: {trigger: it is due}}}", Some("has started a new run")),
        (source, "{status: {artifact: {revision: b}}}", revision),
        (gate, "{status: {run: 2}}", Some("has started a new run")),
        (gate, "{spec: {budget: 1m, sourceRevision: b}, status: {phase: Waiting}}", None),
    ];
    for (before, patch, expected) in cases {
        let before = object(before);
        let after = merged(before.clone(), &serde_saphyr::from_str(patch).unwrap());
        let expected = Vec::from_iter(expected.map(|words| format!("{}/web {words}", before.text("kind"))));
        assert_eq!(news(&[link(&[listing_of(&[before])], 100)], &[vec![listing_of(&[after])]]), expected, "{patch}");
    }
}

#[test]
fn to_remove_the_last_field_or_the_template_is_a_change() {
    for (before, after, expected) in [
        ("{apiVersion: v1, kind: ConfigMap, data: {a: b}}", "{apiVersion: v1, kind: ConfigMap}", "has new data"),
        (DEPLOYMENT, "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}}", "has a new spec"),
    ] {
        let (before, after) = (object(before), object(after));
        let expected = format!("{}/web {expected}", before.text("kind"));
        assert_eq!(news(&[link(&[listing_of(&[before])], 100)], &[vec![listing_of(&[after])]]), [expected]);
    }
}

/// Stored gates have such text, and other text for the same object would start a run of each on upgrade.
#[test]
fn the_stored_form_never_changes() {
    let listings = [listing_of(&[object(DEPLOYMENT)])];
    assert_eq!(Versions::of(&listings, 100).to_string(), "each:clp-qKpMCoHJ5yWWJ8P-OXP0XxhJdvwu");
}

fn named(name: &str, image: &str) -> Value {
    let patch = json!({"metadata": {"name": name, "uid": name}, "spec": {"template": {"spec": {"containers": [{"image": image}]}}}});
    merged(object(DEPLOYMENT), &patch)
}

#[test]
fn a_member_that_leaves_a_set_is_no_change_and_hides_none() {
    let judged = [link(&[listing_of(&[named("a", "1"), named("b", "1")])], 100)];
    let now = |members: &[Value]| news(&judged, &[vec![listing_of(members)]]);
    assert_eq!(now(&[named("b", "1")]), [""; 0]);
    assert_eq!(now(&[named("b", "2")]), ["Deployment/b has a new pod template"]);
    assert_eq!(now(&[named("a", "1"), named("c", "1")]), ["Deployment/c has joined the set"]);
}

#[test]
fn a_link_with_too_many_objects_stores_one_hash_that_shows_any_change() {
    let members: Vec<_> = (0..50).map(|number| named(&number.to_string(), "1")).collect();
    // Two targets that name the same objects must not cancel out.
    let twice = |members: &[Value]| vec![listing_of(members), listing_of(members)];
    let judged = [link(&twice(&members), 100)];
    assert!(judged[0].versions.as_ref().unwrap().len() < 20);
    assert_eq!(news(&judged, &[twice(&members)]), [""; 0]);
    let changed = [&members[1..], &[named("0", "2")]].concat();
    assert_eq!(news(&judged, &[twice(&changed)]), ["the objects of link app have changed"]);
}

#[test]
fn an_object_that_two_links_name_has_the_version_that_the_last_saw() {
    let judged = ["1", "2"].map(|image| link(&[listing_of(&[named("a", image)])], 100));
    let now = |image| news(&judged, &vec![vec![listing_of(&[named("a", image)])]; 2]);
    assert_eq!(now("2"), [""; 0]);
    assert_eq!(now("1"), ["Deployment/a has a new pod template"]);
}

#[test]
fn what_was_not_read_is_never_new_and_what_cannot_be_read_now_is_reported() {
    let seen = listing_of(&[named("a", "1")]);
    let forbidden = Listing { objects: Listed::Unread(Why::Forbidden, "no".into()), ..seen.clone() };
    for now in [&seen, &forbidden] {
        let listings = [vec![now.clone()]];
        assert_eq!(Comparison::of(&[link(std::slice::from_ref(&forbidden), 100)], &listings), Comparison::default());
    }
    let listings = [vec![forbidden]];
    assert_eq!(
        Comparison::of(&[link(&[seen], 100)], &listings).unread,
        Some((Why::Forbidden, "the Deployments: no".into()))
    );
}
