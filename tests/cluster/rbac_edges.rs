//! For each kind with edges, the roles that `rbac` prints give the same verdict and cause as full access.

use crate::{
    causes::crash,
    edges::{ARGO, FLUX_OPERATOR, application, application_set, contents, custom, kustomization, resource_set},
    support::{
        Chart, HELM_RELEASE, KUSTOMIZATION, Kind, Namespace, Object, Run, Value, assert_contains, documents, items,
        json, text, wait_until, yaml,
    },
};

const CERT_MANAGER: &str = "cert-manager.io/v1";

fn manifest(name: &str, spec: &Value) -> String {
    json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

fn printed(ns: &Namespace, name: &str, spec: &Value) -> String {
    ns.installgate(&["rbac", "-f", "-"]).run_with_input(manifest(name, spec)).succeeds()
}

fn named(api_version: &str, kind: &str, name: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, name: {name}}}")
}

/// Checks that a link on `target` fails alike under both, and with a cause that has the `expected` parts. Gives the roles.
#[track_caller]
fn assert_same(ns: &Namespace, target: &str, expected: &[&str]) -> String {
    let mut spec = yaml(&format!("{{links: [{{name: it, budget: 1s, failAfter: 0s, waitFor: [{target}]}}]}}"));
    let full = spec.clone();
    spec["serviceAccountName"] = "narrow".into();
    let roles = printed(ns, "narrow", &spec);
    ns.kubectl(&["apply", "-f", "-"]).run_with_input(&roles).succeeds();
    let account = format!("--as=system:serviceaccount:{}:narrow", ns.name);
    // The last binding is the last to take effect.
    let role = documents(&roles).into_iter().rev().nth(1).unwrap();
    let first = &role["rules"][0];
    let resource = format!("{}.{}", text(&first["resources"][0]), text(&first["apiGroups"][0]));
    let can_list =
        ["auth", "can-i", "list", resource.trim_end_matches('.'), &account, "-n", text(&role["metadata"]["namespace"])];
    wait_until("the roles to take effect", || ns.kubectl(&can_list).run().code == Some(0));

    let _operator = ns.operator().start();
    let [full, narrow] =
        [("full", full), ("narrow", spec)].map(|(name, spec)| ns.try_gate(name, &spec).unwrap()).map(|gate| {
            gate.wait_for_evidence();
            let status = gate.status();
            let (link, cause) = (&status["links"][0], &status["cause"]);
            [&link["reason"], &link["message"], &cause["reason"], &cause["message"]].map(text).join(" | ")
        });
    assert_eq!(narrow, full);
    assert_contains(&full, expected);
    roles
}

/// A namespace with the Deployment `web`, whose pod crashes.
fn with_crashing_web() -> (Namespace, Object) {
    let ns = Namespace::new();
    let web = ns.deployment("web");
    crash(&ns, "app=web");
    web.wait_until("it counts its pod", |it| it["status"]["updatedReplicas"] == 1);
    (ns, web)
}

fn failing(object: &Object) {
    object.set_condition("Ready", "False", "Failed", "it is broken");
}

fn give_owner(object: &Object, owner: &Object) {
    let owner = owner.get();
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    object.patch(&json!({"metadata": {"ownerReferences": [reference]}}));
}

fn certificate(ns: &Namespace, issuer: &Value) -> Object {
    let certificate = ns.pending_certificate("web", "tls");
    certificate.patch(&json!({"spec": {"issuerRef": issuer}}));
    certificate.set_condition("Ready", "False", "DoesNotExist", "Issuing certificate as Secret does not exist");
    certificate
}

#[test]
fn a_deployment() {
    assert_same(&with_crashing_web().0, &named("apps/v1", "Deployment", "web"), &["ContainerCrashing"]);
}

#[test]
fn a_set_of_pods() {
    assert_same(&with_crashing_web().0, "{apiVersion: v1, kind: Pod, all: true}", &["ContainerCrashing"]);
}

#[test]
fn what_selects_or_routes_to_pods() {
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}";
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
        spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.9}]}}}";
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web},
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}";
    for target in [
        named("v1", "Service", "web"),
        named("networking.k8s.io/v1", "Ingress", "web, state: Serving"),
        named("policy/v1", "PodDisruptionBudget", "web"),
    ] {
        let (ns, _) = with_crashing_web();
        let [.., budget] = [service, ingress, budget].map(|it| ns.apply(it));
        budget.wait_until("it has counted", |it| it["status"]["expectedPods"] == 1);
        assert_same(&ns, &target, &["ContainerCrashing"]);
    }
}

#[test]
fn what_has_a_class() {
    for (target, fields, expected) in [
        (
            "apiVersion: v1, kind: PersistentVolumeClaim",
            "storageClassName: typo, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}",
            "StorageClass typo does not exist",
        ),
        (
            "apiVersion: networking.k8s.io/v1, kind: Ingress",
            "ingressClassName: typo, defaultBackend: {service: {name: web, port: {number: 80}}}",
            "IngressClass/typo: does not exist",
        ),
    ] {
        let ns = Namespace::new();
        ns.apply(&format!("{{{target}, metadata: {{name: a}}, spec: {{{fields}}}}}"));
        assert_same(&ns, &format!("{{{target}, name: a}}"), &[expected]);
    }
}

#[test]
fn a_subscription() {
    let (ns, olm) = (Namespace::new(), "operators.coreos.com/v1alpha1");
    custom(
        &ns,
        olm,
        "Subscription",
        "etcd",
        "status: {state: AtLatestKnown, installedCSV: etcd.v2, currentCSV: etcd.v2}",
    );
    custom(&ns, olm, "ClusterServiceVersion", "etcd.v2", "status: {phase: Failed, message: it is broken}");
    assert_same(&ns, &named(olm, "Subscription", "etcd"), &["ClusterServiceVersion/etcd.v2", "it is broken"]);
}

#[test]
fn a_certificate_and_its_issuer() {
    let ns = Namespace::new();
    certificate(&ns, &json!({"name": "ca"}));
    failing(&custom(&ns, CERT_MANAGER, "Issuer", "ca", "spec: {}"));
    let roles = assert_same(
        &ns,
        &named(CERT_MANAGER, "Certificate", "web"),
        &["DependencyNotReady | Issuer/ca", "it is broken"],
    );
    assert!(!roles.contains("daemonsets") && !roles.contains("ClusterRole"), "{roles}");
}

#[test]
fn a_certificate_and_its_cluster_issuer() {
    let ns = Namespace::new();
    Kind::new(CERT_MANAGER, "ClusterIssuer").cluster_scoped().install(&ns.cluster);
    certificate(&ns, &json!({"kind": "ClusterIssuer", "name": "absent"}));
    assert_same(&ns, &named(CERT_MANAGER, "Certificate", "web"), &["ClusterIssuer/absent: does not exist"]);
}

#[test]
fn a_secret_and_the_request_of_its_certificate() {
    let ns = Namespace::new();
    let request = custom(&ns, CERT_MANAGER, "CertificateRequest", "web-1", "spec: {}");
    give_owner(&request, &certificate(&ns, &json!({})));
    failing(&request);
    assert_same(&ns, &named("v1", "Secret", "tls"), &["MissingSecret", "CertificateRequest/web-1", "it is broken"]);
}

#[test]
fn an_external_secret() {
    let (ns, api) = (Namespace::new(), "external-secrets.io/v1beta1");
    failing(&custom(&ns, api, "SecretStore", "vault", "spec: {}"));
    failing(&custom(&ns, api, "ExternalSecret", "db", "spec: {secretStoreRef: {name: vault}}"));
    assert_same(&ns, &named(api, "ExternalSecret", "db"), &["DependencyNotReady | SecretStore/vault"]);
}

#[test]
fn a_release_and_its_source_in_another_namespace() {
    let (ns, sources) = (Namespace::new(), Namespace::new());
    let release = ns.installing_release("web", "");
    release.patch(&json!({"spec": {"chartRef": {"namespace": sources.name}}}));
    release.set_condition("Ready", "False", "SourceNotReady", "not ready");
    failing(&sources.apply(
        "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: charts},
          spec: {interval: 1m, url: 'oci://local.test/charts'}}",
    ));
    assert_same(
        &ns,
        &named(HELM_RELEASE, "HelmRelease", "web"),
        &["OCIRepository/charts: is not ready", "it is broken"],
    );
}

#[test]
fn a_kustomization_and_a_custom_member() {
    let ns = Namespace::new();
    failing(&ns.widget("a"));
    kustomization(&ns, "a_example.com_Widget").set_condition("Ready", "False", "HealthCheckFailed", "timeout");
    assert_same(&ns, &named(KUSTOMIZATION, "Kustomization", "apps"), &["Widget/a", "it is broken"]);
}

#[test]
fn an_application() {
    let (ns, _) = with_crashing_web();
    application(&ns, "shop", "in-cluster", "Degraded");
    assert_same(&ns, &named(ARGO, "Application", "shop"), &["ContainerCrashing"]);
}

#[test]
fn the_contents_of_an_application_set() {
    let (ns, _) = with_crashing_web();
    application(&ns, "shop", "in-cluster", "Healthy");
    application_set(&ns, "shop");
    assert_same(&ns, &contents(ARGO, "ApplicationSet", "set"), &["1 of 2 ready", "ContainerCrashing"]);
}

#[test]
fn the_contents_of_a_resource_set() {
    let (ns, _) = with_crashing_web();
    resource_set(&ns, "").set_ready(true);
    assert_same(&ns, &contents(FLUX_OPERATOR, "ResourceSet", "set"), &["0 of 1 ready", "ContainerCrashing"]);
}

#[test]
fn a_helm_release_with_a_certificate() {
    let ns = Namespace::new();
    Kind::new(CERT_MANAGER, "Certificate").install(&ns.cluster);
    let chart = format!(
        "{{apiVersion: {CERT_MANAGER}, kind: Certificate, metadata: {{name: web}}, spec: {{issuerRef: {{name: ca}}}}}}"
    );
    Chart::new(&chart).upgrade(&ns, &[]).run().succeeds();
    failing(&custom(&ns, CERT_MANAGER, "Issuer", "ca", "spec: {}"));
    assert_same(&ns, "{helmRelease: {name: shop}}", &["DependencyNotReady | Issuer/ca"]);
}

#[test]
fn a_custom_resource_and_what_it_owns() {
    let (ns, web) = with_crashing_web();
    let api = "databases.rbac-owner.test/v1";
    let [database, shard] = ["Database", "Shard"].map(|kind| custom(&ns, api, kind, "db", "status: {phase: Creating}"));
    give_owner(&shard, &database);
    give_owner(&web, &shard);
    assert_same(&ns, &named(api, "Database", "db"), &["ContainerCrashing"]);
}

#[test]
fn a_custom_resource_and_what_it_refers_to_but_no_wildcard_or_secret() {
    let (ns, api) = (Namespace::new(), "queues.rbac-user.test/v1");
    failing(&ns.widget("a"));
    let references = "brokerRef: {apiVersion: example.com/v1, kind: Widget, name: a}, aRef: {group: '*', kind: Secret, name: a, namespace: kube-system},
        bRef: {kind: '*', name: a}, cRef: {kind: Secret, name: a, namespace: kube-system, optional: true}";
    custom(&ns, api, "Queue", "q", &format!("spec: {{{references}}}, status: {{phase: Creating}}"));
    let roles = assert_same(&ns, &named(api, "Queue", "q"), &["DependencyNotReady | Widget/a"]);
    assert!(!roles.contains('*') && !roles.contains("secrets"), "{roles}");
}

#[test]
fn a_gate_that_is_named_like_a_chart_gets_a_service_account_of_its_own() {
    let ns = Namespace::new();
    let roles = printed(&ns, "shop", &yaml("links: [{name: it, waitFor: [{helmRelease: {name: shop}}]}]"));
    ns.kubectl(&["apply", "-f", "-"]).run_with_input(&roles).succeeds();
    Chart::new("{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}}").upgrade(&ns, &[]).run().succeeds();
    let binding = documents(&roles).pop().unwrap();
    assert_eq!(items(&binding["subjects"])[0]["name"], "installgate-shop");
}

#[test]
fn an_inventory_cannot_ask_for_a_wildcard() {
    let ns = Namespace::new();
    kustomization(&ns, "a_*_Secret");
    let links = format!("links: [{{name: it, waitFor: [{}]}}]", contents(KUSTOMIZATION, "Kustomization", "apps"));
    let roles = printed(&ns, "gate", &yaml(&links));
    assert!(roles.contains("kustomizations") && !roles.contains('*'), "{roles}");
}
