//! The way from a target to its cause.

use serde_json::{Value, json};

use super::{Evidence, EvidenceError, NOW, Why, World, ago, crashing, event, object, pod, yaml};
use crate::{
    api::CauseReason,
    diagnose::{
        candidate::{CandidateCause, deepest},
        find_cause,
    },
};

pub(super) const CRASH: &str = "container main keeps exiting with code 1";

pub(super) fn workload(api_version: &str, kind: &str, name: &str) -> Value {
    let fields =
        "metadata: {generation: 1}, spec: {selector: {matchLabels: {app: a}}}, status: {observedGeneration: 1}";
    object(api_version, kind, name, fields)
}

pub(super) fn owned_by(owner: &str, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([{"uid": owner}]);
    object["metadata"]["labels"] = json!({"app": "a", "pod-template-hash": owner.rsplit('-').next()});
    object
}

pub(super) fn release(name: &str, reason: &str, spec: &str) -> Value {
    let status = format!("status: {{conditions: [{{type: Ready, status: 'False', reason: {reason}}}]}}");
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, &format!("spec: {{{spec}}}, {status}"))
}

#[test]
fn the_deepest_cause_wins_whatever_the_order_of_the_targets() {
    let blocked = pod("db", "envFrom: [{secretRef: {name: password}}]", "");
    for pods in [[crashing("app"), blocked.clone()], [blocked, crashing("app")]] {
        let world = World::of(pods);
        assert_eq!(world.cause_of(&world.link(2)), "MissingSecret Pod/db: Secret password does not exist");
    }
}

#[test]
fn a_selector_that_two_workloads_share_blames_neither_for_the_other() {
    let others = (0..50).map(|number| owned_by("other", crashing(&format!("a-{number}"))));
    let mut world = World::of([workload("apps/v1", "StatefulSet", "db")].into_iter().chain(others));
    assert_eq!(world.cause(), "");
    world.objects.extend(["db-1", "db-0"].map(|name| owned_by("db", crashing(name))));
    assert_eq!(world.cause(), format!("ContainerCrashing Pod/db-0: {CRASH}"));
}

#[test]
fn after_a_rollback_the_current_replica_set_is_the_older_one() {
    let mut deployment = workload("apps/v1", "Deployment", "web");
    deployment["status"]["conditions"] =
        yaml("[{type: Progressing, message: 'ReplicaSet \"web-old\" is progressing.'}]");
    let sets = [("web-new", "9", 10), ("web-old", "10", 900)].map(|(name, revision, age)| {
        let mut set = owned_by("web", workload("apps/v1", "ReplicaSet", name));
        set["metadata"]["annotations"] = json!({"deployment.kubernetes.io/revision": revision});
        set["metadata"]["creationTimestamp"] = ago(age).into();
        [set, owned_by(name, crashing(&format!("{name}-x")))]
    });
    let world = World::of([deployment].into_iter().chain(sets.concat()));
    let expected = format!("ContainerCrashing Pod/web-old-x: {CRASH}");
    assert_eq!(world.cause(), expected);
    assert_eq!(world.failing("ReplicaSet", EvidenceError::Forbidden(String::new())).cause(), expected);
}

#[test]
fn a_refusal_is_over_once_a_pod_has_been_created_since() {
    let set = workload("apps/v1", "StatefulSet", "db");
    let refusal =
        event(&set, "FailedCreate", "create Pod db-0 failed error: pods \"db-0\" is forbidden: exceeded quota", 60);
    let created = |age| World::of([set.clone(), refusal.clone(), event(&set, "SuccessfulCreate", "", age)]).cause();
    assert_eq!(created(90), "PodsRefused StatefulSet/db: its pods are refused: exceeded quota");
    assert_eq!(created(30), "");

    let mut of_namesake = refusal.clone();
    of_namesake["involvedObject"]["uid"] = "deleted".into();
    assert_eq!(World::of([set.clone(), of_namesake]).cause(), "");
}

#[test]
fn a_jobs_failed_attempt_counts_until_the_next_has_run_for_a_while() {
    let mut failed = owned_by("job", pod("first", "", "state: {terminated: {exitCode: 7}}"));
    failed["status"]["phase"] = "Failed".into();
    let next_running_for = |seconds| {
        let mut next = owned_by("job", pod("second", "", "state: {running: {}}"));
        next["status"]["startTime"] = ago(seconds).into();
        World::of([workload("batch/v1", "Job", "job"), failed.clone(), next]).cause_at_failure()
    };
    assert_eq!(next_running_for(5), "ContainerCrashing Pod/first: container main exited with code 7");
    assert_eq!(next_running_for(120), "");
}

#[test]
fn releases_that_depend_on_each_other_are_found_out() {
    let waits_for = |name, other| release(name, "DependencyNotReady", &format!("dependsOn: [{{name: {other}}}]"));
    let cause = World::of([waits_for("a", "b"), waits_for("b", "a")]).cause();
    assert_eq!(
        cause,
        "DependencyNotReady HelmRelease/a: waits for itself, through HelmRelease b: their dependencies form a circle"
    );
}

#[test]
fn a_dense_web_of_dependencies_is_walked_within_bounds() {
    let releases = (0..300).map(|number| {
        let later: Vec<_> = (1..=20).map(|step| format!("{{name: r{}}}", number + step)).collect();
        release(&format!("r{number}"), "DependencyNotReady", &format!("dependsOn: [{}]", later.join(", ")))
    });
    let world = World::of(releases);
    let (link, evidence) = (world.link(1), world.gather(&world.link(1)));
    assert!(find_cause(&link, &evidence, NOW).queries.len() <= 64);
    assert!(world.cause().starts_with("DependencyNotReady HelmRelease/r"));
}

#[test]
fn workloads_are_blamed_only_where_their_release_waits_for_them() {
    let mut member = workload("apps/v1", "StatefulSet", "db");
    member["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "web"});
    let under = |release| World::of([release, member.clone(), owned_by("db", crashing("db-0"))]).cause();
    assert_eq!(under(release("db", "UpgradeFailed", "")), format!("ContainerCrashing Pod/db-0: {CRASH}"));
    for spec in ["releaseName: another", "install: {disableWait: true}", "kubeConfig: {secretRef: {name: remote}}"] {
        assert_eq!(
            under(release("db", "InstallFailed", spec)),
            "ConditionFailing HelmRelease/db: Ready is False (InstallFailed)"
        );
    }
    let values = release("db", "ValuesError", "valuesFrom: [{kind: ConfigMap, name: values}]");
    assert_eq!(under(values), "MissingConfigMap HelmRelease/db: ConfigMap values does not exist");
}

#[test]
fn a_release_that_flux_has_not_seen_is_not_blamed_on_its_source() {
    let fields = "metadata: {generation: 1}, spec: {chartRef: {kind: OCIRepository, name: absent}}, status: {observedGeneration: -1}";
    let cause = World::of([object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", fields)]).cause();
    assert!(cause.starts_with("NotReconciled HelmRelease/a: "), "{cause}");
}

#[test]
fn a_kustomization_waits_for_its_gate_only_if_it_checks_health() {
    let with = |spec: &str| {
        let status = "status: {conditions: [{type: Ready, status: Unknown, reason: Progressing}]}";
        let world = World::of([object(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            "apps",
            &format!("spec: {{{spec}}}, {status}"),
        )]);
        let mut link = world.link(1);
        let marks = [("name", "apps"), ("namespace", "web")];
        link.owner_marks =
            marks.map(|(key, value)| (format!("kustomize.toolkit.fluxcd.io/{key}"), value.into())).into();
        world.cause_of(&link).starts_with("WaitsOnItself Kustomization/apps: ")
    };
    assert!(with("wait: true") && with("healthChecks: [{kind: InstallGate, name: gate, namespace: web}]"));
    assert!(!with("") && !with("healthChecks: [{kind: InstallGate, name: another}]"));
}

#[test]
fn a_certificate_is_followed_to_its_issuer() {
    let unready = |kind, name, spec: &str, message: &str| {
        let status = format!("status: {{conditions: [{{type: Ready, status: 'False', message: {message}}}]}}");
        object("cert-manager.io/v1", kind, name, &format!("spec: {{{spec}}}, {status}"))
    };
    let world = World::of([
        pod("a", "envFrom: [{secretRef: {name: tls}}]", ""),
        unready("Certificate", "another", "secretName: another", "unrelated"),
        unready("Certificate", "client", "secretName: tls, issuerRef: {name: ca}", "issuing"),
        unready("Issuer", "ca", "", "no key pair"),
    ]);
    assert_eq!(
        world.cause(),
        "MissingSecret Pod/a: Secret tls does not exist; Certificate client should produce it: Ready is False: issuing; \
         Issuer/ca: is not ready, and Certificate client needs it: Ready is False: no key pair"
    );
}

#[test]
fn a_read_that_fails_is_not_a_missing_object() {
    let world = World::of([pod("a", "envFrom: [{secretRef: {name: tls}}]", "")])
        .failing("Secret", EvidenceError::Error("500".into()));
    let walked = find_cause(&world.link(1), &world.gather(&world.link(1)), NOW);
    assert_eq!((walked.explanation.cause, walked.is_inconclusive), (None, true));
}

#[test]
fn another_gates_message_is_never_passed_on() {
    let status =
        "status: {phase: Failed, currentLink: a, conditions: [{type: Ready, status: 'False', message: private}]}";
    let mut parent = release("apps", "InstallFailed", "");
    parent["status"]["inventory"] = yaml("entries: [{id: web_other_installgate.io_InstallGate, v: v1alpha1}]");
    let cause = World::of([parent, object("installgate.io/v1alpha1", "InstallGate", "other", status)]).cause();
    assert_eq!(
        cause,
        "DependencyNotReady InstallGate/other: is not ready, and HelmRelease apps needs it: Failed at link a"
    );
}

#[test]
fn what_the_verdict_already_shows_needs_no_read() {
    for why in [Why::Missing, Why::Forbidden, Why::WrongCount] {
        let mut link = World::of([crashing("a")]).link(1);
        link.unmet[0].why = why;
        assert_eq!(find_cause(&link, &Evidence::default(), NOW).queries, []);
    }
}

#[test]
fn an_ignored_generation_is_never_the_cause_whatever_the_message_says() {
    let status = "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'False'}]}";
    let world = World::of([object("example.test/v1", "Key", "a", &format!("metadata: {{generation: 2}}, {status}"))]);
    let mut link = world.link(1);
    link.unmet[0].message = "key generation failed".into();
    assert!(world.cause_of(&link).starts_with("NotReconciled "));
    link.unmet[0].ignores_generation = true;
    assert_eq!(world.cause_of(&link), "ConditionFailing Key/a: Ready is False");
}

#[test]
fn while_require_is_false_only_what_holds_up_the_version_is_blamed() {
    let cause = |world: World| {
        let mut link = world.link(1);
        (link.unmet[0].why, link.unmet[0].message) = (Why::RequireUnmet, "require is false".into());
        world.cause_of(&link)
    };
    assert_eq!(
        cause(World::of([workload("apps/v1", "StatefulSet", "db"), owned_by("db", crashing("db-0"))])),
        "VersionNotArrived StatefulSet/db: the version has not arrived: require is false"
    );
    assert_eq!(
        cause(World::of([release("app", "UpgradeFailed", "")])),
        "VersionNotArrived HelmRelease/app: the version has not arrived: require is false; Ready is False (UpgradeFailed)"
    );
    assert_eq!(
        cause(World::of([release("app", "DependencyNotReady", "dependsOn: [{name: db}]")])),
        "DependencyNotReady HelmRelease/db: does not exist, and HelmRelease app needs it"
    );
    assert!(cause(World::of([release("app", "UpgradeFailed", "suspend: true")])).starts_with("Suspended "));
}

#[test]
fn a_reason_that_has_no_rank_of_its_own_is_the_shallowest() {
    let candidate = |reason| CandidateCause::new(reason, &crashing("a"), "");
    let found = deepest([CauseReason::Other("New".into()), CauseReason::NotReconciled].map(candidate));
    assert_eq!(found.unwrap().reason(), Some(&CauseReason::NotReconciled));
}
