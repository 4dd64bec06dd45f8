//! The members of a whole install, and what an applier says that it applied.

use serde_json::{Value, json};

use super::{counted, facts, membership, object, yaml};
use crate::{
    api::Target,
    graph::{Edge, Relation, Subset},
    health::{
        Check, Facts, Judgement, Membership, StatusSchema,
        Verdict::{Degraded, Failed, Progressing, Ready},
        built_in_kind, group_kind,
    },
    projects,
};

const WIDGET: &str = "example.test/v1 Widget";
const RELEASE: &str = "helm.toolkit.fluxcd.io/v2 HelmRelease";

fn as_member(object: &Value, has_readable_status: bool) -> Judgement {
    let facts = Facts { relation: Some(Relation::APPLIED), has_readable_status, ..facts() };
    counted(Check { target: &Target::default(), kind_script: None, facts: &facts }.judge(object, &|_| {}))
}

fn edges(judgement: &Judgement) -> Vec<Edge> {
    judgement.details.as_ref().map(|details| details.edges.clone()).unwrap_or_default()
}

fn has_warning(judgement: &Judgement) -> bool {
    judgement.details.as_ref().is_some_and(|details| details.warning.is_some())
}

#[test]
fn a_member_is_ready_where_a_healthy_install_would_otherwise_hang() {
    for (kind, body, verdict, warns) in [
        ("policy/v1 PodDisruptionBudget", "status: {desiredHealthy: 1}", Ready, false),
        ("policy/v1 PodDisruptionBudget", "metadata: {deletionTimestamp: now}", Progressing, false),
        (
            "autoscaling/v2 HorizontalPodAutoscaler",
            "status: {conditions: [AbleToScale, ScalingActive=False]}",
            Ready,
            false,
        ),
        ("v1 Pod", "spec: {restartPolicy: Never}, status: {phase: Running, conditions: [Ready]}", Progressing, false),
        ("v1 Pod", "spec: {restartPolicy: Never}, status: {phase: Succeeded}", Ready, false),
        ("v1 Pod", "spec: {restartPolicy: Never}, status: {phase: Failed}", Failed, false),
        ("v1 Pod", "spec: {restartPolicy: Always}, status: {phase: Running, conditions: [Ready]}", Ready, false),
        ("batch/v1 Job", "spec: {suspend: true}", Progressing, false),
        ("batch/v1 Job", "metadata: {deletionTimestamp: now}, status: {conditions: [Failed]}", Failed, false),
        ("batch/v1 Job", "metadata: {deletionTimestamp: now}, status: {conditions: [Complete]}", Ready, false),
        ("batch/v1 Job", "metadata: {deletionTimestamp: now}", Progressing, false),
        (WIDGET, "spec: {suspend: true}", Ready, true),
        (WIDGET, "spec: {suspend: true}, status: {observedGeneration: 1, conditions: [Ready@1]}", Ready, true),
        (
            WIDGET,
            "spec: {suspend: true}, status: {observedGeneration: 1, conditions: ['Ready=False:Error@1']}",
            Degraded,
            false,
        ),
        (RELEASE, "status: {observedGeneration: 2, conditions: [Ready@2]}", Ready, true),
    ] {
        let judgement = as_member(&object(kind, yaml(&format!("{{{body}}}"))), true);
        assert_eq!((judgement.verdict, has_warning(&judgement)), (verdict, warns), "{kind} {body}");
    }
}

#[test]
fn one_that_no_rule_can_judge_is_ready_only_if_its_schema_has_nothing_to_read() {
    let blank = object(WIDGET, yaml("metadata: {name: a, uid: u}"));
    let holding = as_member(&blank, false);
    assert_eq!(
        (holding.verdict, has_warning(&holding), &edges(&holding)[0].to.subset),
        (Ready, true, &Subset::owned_by("u"))
    );
    let waiting = as_member(&blank, true);
    assert!(waiting.verdict == Progressing && waiting.message.contains("add Widget/a to except"), "{waiting:?}");
    assert_eq!(as_member(&object(WIDGET, yaml("status: {phase: Failed}")), false).verdict, Degraded);
    let balancer = object("v1 Service", yaml("{metadata: {name: a}, spec: {type: LoadBalancer}}"));
    assert!(as_member(&balancer, true).message.contains("add Service/a to except"));
}

#[test]
fn a_status_is_readable_if_its_schema_leaves_room_for_a_sign() {
    let open = "x-kubernetes-preserve-unknown-fields: true";
    for (schema, subresources, expected) in [
        ("properties: {spec: {}}".to_owned(), "", false),
        ("properties: {status: {type: object}}".into(), "status: {}", false),
        ("properties: {status: {properties: {lastSync: {}, observedGeneration: {}}}}".into(), "status: {}", false),
        ("properties: {status: {properties: {conditions: {}}}}".into(), "", true),
        ("properties: {status: {properties: {readyReplicas: {}}}}".into(), "", true),
        ("properties: {status: {properties: {nodes: {items: {properties: {phase: {}}}}}}}".into(), "", true),
        (format!("properties: {{status: {{{open}}}}}"), "", true),
        (open.into(), "status: {}", true),
        (open.into(), "", false),
    ] {
        let version =
            format!("{{name: v1, subresources: {{{subresources}}}, schema: {{openAPIV3Schema: {{{schema}}}}}}}");
        let crd = json!({"spec": {"versions": [yaml::<Value>(&version)]}});
        assert_eq!(StatusSchema::of(&crd, "v1").is_readable, expected, "{version}");
    }
}

#[test]
fn only_a_pvc_that_no_pod_has_asked_for_rests_on_its_class() {
    let pvc = |metadata: &str| {
        let body =
            format!("{{metadata: {{{metadata}}}, spec: {{storageClassName: local}}, status: {{phase: Pending}}}}");
        as_member(&object("v1 PersistentVolumeClaim", yaml(&body)), true)
    };
    let class =
        Edge::named(Relation::BindsBy { claim: "data".into() }, ("storage.k8s.io/v1", "StorageClass"), "", "local");
    assert_eq!(edges(&pvc("name: data")), [class]);
    let annotated = edges(&pvc("name: data, annotations: {volume.beta.kubernetes.io/storage-class: old}"));
    assert_eq!(annotated[0].to.subset, Subset::Named("old".into()));
    assert_eq!(pvc("annotations: {volume.kubernetes.io/selected-node: a}").verdict, Progressing);
}

#[test]
fn a_helm_release_that_skips_crds_may_list_what_it_never_applied() {
    for (policy, expected) in [("Create", false), ("Skip", true)] {
        let inventory = "{entries: [{id: _a.example.com_apiextensions.k8s.io_CustomResourceDefinition, v: v1}]}";
        let body = format!("{{spec: {{install: {{crds: {policy}}}}}, status: {{inventory: {inventory}}}}}");
        let release = object("helm.toolkit.fluxcd.io/v2 HelmRelease", yaml(&body));
        let members = projects::applier(group_kind(&release)).unwrap().members(&release).unwrap();
        assert_eq!(matches!(members[0].relation, Relation::Applied { may_skip: true, .. }), expected);
    }
}

#[test]
fn an_inventory_has_what_was_applied_to_this_cluster() {
    let names = |kind, body: &str| {
        let applier = object(kind, yaml(&format!("{{{body}}}")));
        projects::applier(group_kind(&applier)).unwrap().members(&applier)?;
        let members = edges(&as_member(&applier, true)).into_iter().filter(|edge| edge.relation.leads_to_members());
        Some(
            members
                .rev()
                .map(|Edge { to, .. }| format!("{} {to} {:?}", to.api_version, to.namespace))
                .collect::<Vec<_>>()
                .join("; "),
        )
    };
    let entries = "status: {inventory: {entries: [{id: web_a_b__Service, v: v1}, {id: _system__x_rbac.authorization.k8s.io_ClusterRole, v: v1}]}}";
    let expected = r#"v1 Service/a_b Some("web"); rbac.authorization.k8s.io/v1 ClusterRole/system:x None"#;
    assert_eq!(names(RELEASE, entries).unwrap(), expected);
    assert_eq!(names(RELEASE, &format!("spec: {{kubeConfig: {{}}}}, {entries}")).unwrap(), "");
    assert_eq!(names(RELEASE, "status: {inventory: {entries: [{id: damaged}]}}"), None);

    let resource = |name, more| format!("{{version: v1, kind: Pod, name: {name}, {more}}}");
    let resources = [
        ("a", "status: Synced"),
        ("b", "status: Synced, hook: true"),
        ("c", "status: OutOfSync, requiresPruning: true"),
        ("d", ""),
    ];
    let resources = resources.map(|(name, more)| resource(name, more)).join(", ");
    for (cluster, expected) in [("in-cluster", "v1 Pod/a None"), ("other", "")] {
        let body = format!("spec: {{destination: {{name: {cluster}}}}}, status: {{resources: [{resources}]}}");
        assert_eq!(names("argoproj.io/v1alpha1 Application", &body).unwrap(), expected);
    }
}

#[test]
fn an_applier_that_names_a_cluster_leads_to_its_members_if_one_here_carries_its_labels() {
    let resources = "[{version: v1, kind: ConfigMap, name: a, status: Synced}, {group: apps, kind: Deployment, name: b, status: Synced}]";
    let application = (
        "argoproj.io/v1alpha1 Application",
        format!("spec: {{destination: {{name: prod}}}}, status: {{resources: {resources}}}"),
    );
    let release = (
        RELEASE,
        "spec: {kubeConfig: {}}, status: {inventory: {entries: [{id: web_a__ConfigMap}, {id: web_b_apps_Deployment}]}}"
            .into(),
    );
    for ((kind, body), marks, is_here) in [
        (&application, "", false),
        (&application, "annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:web/b'}", true),
        (&application, "annotations: {argocd.argoproj.io/tracking-id: 'team_shop:apps/Deployment:web/b'}", true),
        (&application, "labels: {app.kubernetes.io/instance: shop}", true),
        (
            &application,
            "labels: {app.kubernetes.io/instance: shop}, annotations: {argocd.argoproj.io/tracking-id: 'shop-2:a:b'}",
            false,
        ),
        (
            &application,
            "labels: {app.kubernetes.io/instance: shop}, annotations: {meta.helm.sh/release-name: shop}",
            false,
        ),
        (&release, "labels: {helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: team}", true),
        (&release, "labels: {helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: other}", false),
        (&release, "annotations: {meta.helm.sh/release-name: shop}", false),
    ] {
        let applier = object(kind, yaml(&format!("{{metadata: {{name: shop, namespace: team}}, {body}}}")));
        let [sample] = &edges(&as_member(&applier, true))[..] else { panic!() };
        assert_eq!(sample.to.to_string(), "Deployment/b");
        let facts = Facts { relation: Some(sample.relation.clone()), ..facts() };
        let member = object("apps/v1 Deployment", yaml(&format!("metadata: {{{marks}}}")));
        let membership = Check { target: &sample.target(), kind_script: None, facts: &facts }.judge(&member, &|_| {});
        let groups = if let Membership::Member(judgement) = membership { edges(&judgement).len() } else { 0 };
        assert_eq!(groups, if is_here { 2 } else { 0 }, "{kind} {marks}");
    }
}

#[test]
fn an_applier_says_when_its_version_was_applied() {
    let (early, middle, late) = ("2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z", "2030-01-01T03:00:00Z");
    let flux = |history: &str| {
        format!(
            "status: {{inventory: {{entries: [{{id: web_a_batch_Job}}]}}, history: [{history}], conditions: [{{type: Ready, lastTransitionTime: '{late}'}}]}}"
        )
    };
    let reconciles = format!(
        "{{digest: b, lastReconciled: '{late}'}}, {{digest: b, lastReconciled: '{middle}'}}, {{digest: a, lastReconciled: '{early}'}}"
    );
    let application = format!(
        "{{spec: {{destination: {{name: in-cluster}}}}, status: {{resources: [{{kind: Job, name: a, status: Synced}}], operationState: {{startedAt: '{early}'}}}}}}"
    );
    for (kind, body, expected) in [
        (RELEASE, flux(&format!("{{lastDeployed: '{middle}'}}, {{lastDeployed: '{early}'}}")), [middle, middle]),
        ("kustomize.toolkit.fluxcd.io/v1 Kustomization", flux(&reconciles), [early, late]),
        ("kustomize.toolkit.fluxcd.io/v1 Kustomization", flux(""), ["1970-01-01T00:00:00Z", late]),
        ("argoproj.io/v1alpha1 Application", application, [early, early]),
    ] {
        let apply = edges(&as_member(&object(kind, yaml(&body)), true))[0].relation.apply().unwrap();
        assert_eq!([apply.began, apply.latest].map(|time| time.to_string()), expected, "{body}");
    }
}

#[test]
fn contents_cannot_hold_without_an_inventory() {
    let ready = object(RELEASE, yaml("status: {observedGeneration: 2, conditions: [Ready@2]}"));
    let judgement = counted(membership(&yaml("{name: a, contents: true}"), &ready));
    assert!(judgement.verdict == Progressing && judgement.message.contains("has no status.inventory"), "{judgement:?}");
}

#[test]
fn a_built_in_kind_is_known_in_the_wrong_group() {
    assert_eq!(built_in_kind("", "Deployment"), Some(("apps/v1".into(), "Deployment")));
    assert_eq!(built_in_kind("apps", "configmap"), Some(("v1".into(), "ConfigMap")));
    for (group, kind) in
        [("apps", "Deployment"), ("serving.knative.dev", "Service"), ("events.k8s.io", "Event"), ("", "Binding")]
    {
        assert_eq!(built_in_kind(group, kind), None);
    }
}
