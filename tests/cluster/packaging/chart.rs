//! The Helm chart, and its agreement with the kustomization.

use std::{collections::BTreeMap, fs};

use super::read;
use crate::support::{Cluster, Output, Run, Value, assert_contains, documents, items, json, text, yaml};

const CRD: &str = "CustomResourceDefinition/installgates.installgate.io";

fn template(values: &str) -> Output {
    let arguments = ["template", "installgate", "deploy/chart", "--namespace=installgate-system", "--values=-"];
    Cluster::shared().command("helm").args(arguments).run_with_input(yaml(values).to_string())
}

fn by_name(stream: &str) -> BTreeMap<String, Value> {
    let name = |object: &Value| format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
    documents(stream).into_iter().map(|object| (name(&object), object)).collect()
}

fn remove_label(objects: &mut BTreeMap<String, Value>, label: &str) {
    for object in objects.values_mut() {
        object["metadata"]["labels"].as_object_mut().unwrap().remove(label);
    }
}

fn pod_template(values: &str) -> Value {
    by_name(&template(values).succeeds())["Deployment/installgate"]["spec"]["template"].clone()
}

#[test]
fn the_chart_and_the_kustomization_install_the_same_objects() {
    let mut kustomized = by_name(&Cluster::shared().command("kubectl").args(["kustomize", "deploy"]).run().succeeds());
    kustomized.remove("Namespace/installgate-system").unwrap();
    for kept in [CRD, "ClusterRole/installgate-platform"] {
        kustomized.get_mut(kept).unwrap()["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    }

    let mut charted = by_name(&template("{}").succeeds());
    remove_label(&mut charted, "helm.sh/chart");
    assert_eq!(charted.keys().collect::<Vec<_>>(), kustomized.keys().collect::<Vec<_>>());
    for (name, object) in &charted {
        assert_eq!(object, &kustomized[name], "{name} differs");
    }
}

#[test]
fn the_chart_has_the_flux_policy_where_both_apis_are_served() {
    let policies = |apis: &[&str]| {
        let mut helm = Cluster::shared().command("helm");
        helm.args(["template", "installgate", "deploy/chart"])
            .args(apis.iter().map(|it| format!("--api-versions={it}")));
        let mut objects = by_name(&helm.run().succeeds());
        objects.retain(|name, _| name.starts_with("MutatingAdmissionPolicy"));
        remove_label(&mut objects, "helm.sh/chart");
        remove_label(&mut objects, "app.kubernetes.io/version");
        objects
    };
    let flux = "kustomize.toolkit.fluxcd.io/v1/Kustomization";
    let [beta, stable] =
        ["v1beta1", "v1"].map(|it| format!("admissionregistration.k8s.io/{it}/MutatingAdmissionPolicy"));
    for (folder, apis) in [("deploy/flux", vec![flux, &beta]), ("deploy/flux-v1", vec![flux, &beta, &stable])] {
        let kustomized = by_name(&Cluster::shared().command("kubectl").args(["kustomize", folder]).run().succeeds());
        assert_eq!((kustomized.len(), policies(&apis)), (3, kustomized));
    }
    assert!(policies(&[flux]).is_empty() && policies(&[&stable]).is_empty());
}

#[test]
fn the_chart_has_the_current_crd_and_version() {
    assert!(read("deploy/chart/files/crd.yaml") == read("crds/installgate.yaml"), "run `make crds`");
    assert_eq!(yaml(&read("deploy/chart/Chart.yaml"))["appVersion"], env!("CARGO_PKG_VERSION"));
    Cluster::shared().command("helm").args(["lint", "--strict", "deploy/chart"]).run().succeeds();
}

#[test]
fn values_reach_the_pod() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let pod = pod_template(&format!(
        "
        image: {{repository: 'registry.example.com:5000/installgate', tag: ignored, digest: '{digest}'}}
        imagePullSecrets: [{{name: login}}]
        trustedNamespaces: [flux-system, platform]
        requireServiceAccount: true
        probeNamespaces: [shop, web]
        probeNetworks: [10.20.0.0/16, 'fd00::']
        watchLabelSelector: 'shard in (a, b)'
        perGateMetrics: true
        extraArgs: [--probe-namespaces, '30']
        containerSecurityContext: {{readOnlyRootFilesystem: false, runAsGroup: 5}}
        topologySpreadConstraints:
        - {{topologyKey: zone}}
        - {{topologyKey: rack, labelSelector: {{matchLabels: {{a: b}}}}}}
        podLabels: {{app.kubernetes.io/version: mine}}
        log: {{format: json}}
        listen: {{address: '::', port: 9000}}
        apiServer: {{host: api.example.com}}
        podSecurityContext: {{runAsUser: 1000}}
        "
    ));
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], format!("registry.example.com:5000/installgate@{digest}"));
    assert_eq!(pod["spec"]["imagePullSecrets"], json!([{"name": "login"}]));
    let security = yaml("{runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}");
    assert_eq!(pod["spec"]["securityContext"], security);
    assert_eq!(container["ports"][0]["containerPort"], 9000);
    let arguments = json!([
        "operator",
        "--leader-elect",
        "--listen=[::]:9000",
        "--log-format=json",
        "--trusted-namespaces=flux-system,platform",
        "--require-service-account",
        "--probe-namespaces=shop,web",
        "--probe-networks=10.20.0.0/16,fd00::",
        "--watch-label-selector=shard in (a, b)",
        "--per-gate-metrics",
        "--probe-namespaces",
        "30",
    ]);
    let security =
        "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: false, runAsGroup: 5}";
    assert_eq!(container["securityContext"], yaml(security));
    let own = json!({"app.kubernetes.io/name": "installgate", "app.kubernetes.io/instance": "installgate"});
    let spread = json!([
        {"topologyKey": "zone", "labelSelector": {"matchLabels": own}},
        {"topologyKey": "rack", "labelSelector": {"matchLabels": {"a": "b"}}},
    ]);
    assert_eq!(pod["spec"]["topologySpreadConstraints"], spread);
    assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/version"], "mine");
    assert_eq!(container["args"], arguments);
    for (name, value) in [("KUBERNETES_SERVICE_HOST", "api.example.com"), ("KUBERNETES_SERVICE_PORT", "6443")] {
        assert!(items(&container["env"]).contains(&json!({"name": name, "value": value})), "{name} is missing");
    }
}

#[test]
fn a_global_registry_replaces_the_images_own() {
    for (registry, repository, expected) in [
        ("mirror.example.com", "localhost/installgate", "mirror.example.com/installgate"),
        ("mirror:5000/cache/", "ghcr.io/team/installgate", "mirror:5000/cache/team/installgate"),
        ("mirror.example.com", "registry:5000/installgate", "mirror.example.com/installgate"),
        ("mirror.example.com", "team/installgate", "mirror.example.com/team/installgate"),
        ("mirror.example.com", "install.gate", "mirror.example.com/install.gate"),
        ("", "ghcr.io/team/installgate", "ghcr.io/team/installgate"),
    ] {
        let values = json!({"global": {"imageRegistry": registry}, "image": {"repository": repository, "tag": "1"}});
        assert_eq!(pod_template(&values.to_string())["spec"]["containers"][0]["image"], format!("{expected}:1"));
    }
}

#[test]
fn the_service_account_is_named_everywhere() {
    let objects = by_name(&template("serviceAccount: {name: gates, annotations: {example.com/role: a}}").succeeds());
    assert_eq!(objects["ServiceAccount/gates"]["metadata"]["annotations"], json!({"example.com/role": "a"}));
    assert_eq!(objects["Deployment/installgate"]["spec"]["template"]["spec"]["serviceAccountName"], "gates");
    for binding in ["ClusterRoleBinding/installgate", "RoleBinding/installgate-leader-election"] {
        assert_eq!(objects[binding]["subjects"][0]["name"], "gates");
    }
}

#[test]
fn the_dashboard_is_a_config_map_that_grafanas_sidecar_finds() {
    let objects = by_name(&template("dashboard: {install: true, annotations: {grafana_folder: Deploys}}").succeeds());
    let map = &objects["ConfigMap/installgate-dashboard"];
    assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
    assert_eq!(map["metadata"]["annotations"]["grafana_folder"], "Deploys");
    assert_eq!(map["data"]["installgate.json"], read("deploy/chart/files/dashboard.json"));
}

#[test]
fn kubernetes_1_30_or_later_is_needed_whatever_its_suffix() {
    let on =
        |version| Cluster::shared().command("helm").args(["template", "deploy/chart", "--kube-version", version]).run();
    for version in ["1.30.0", "v1.30.0-eks-a737599", "v1.31.5-gke.1023000", "v1.34.1+k3s1"] {
        on(version).succeeds();
    }
    for version in ["1.29.15", "v1.29.8-eks-a737599"] {
        assert_contains(&on(version).fails(), &["kubeVersion"]);
    }
}

#[test]
fn values_that_defeat_each_other_are_refused() {
    for (values, remedy) in [
        ("serviceAccount: {create: false}", "serviceAccount.name"),
        ("rbac: {read: [{apiGroups: [apps], resources: [deployments]}]}", "rbac.narrow"),
        ("{podMonitor: {install: true}, serviceMonitor: {install: true}}", "install one"),
        ("{podMonitor: {install: true}, networkPolicy: {install: true}}", "networkPolicy.from"),
    ] {
        assert_contains(&template(values).fails(), &[remedy]);
    }
}

#[test]
fn the_readme_names_every_value() {
    let readme = read("deploy/chart/README.md");
    for name in yaml(&read("deploy/chart/values.yaml")).as_object().unwrap().keys() {
        assert!(readme.contains(&format!("`{name}`")) || readme.contains(&format!("`{name}.")), "{name} is missing");
    }
}

/// OpenShift's restricted profile refuses IDs that it did not assign.
#[test]
fn the_pod_is_not_root_and_fixes_no_id() {
    let pod = pod_template("{}");
    assert_eq!(pod["spec"]["securityContext"]["runAsNonRoot"], true);
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!pod.to_string().contains(field), "{field} is set");
    }
}

#[test]
fn changing_a_health_script_replaces_the_pods() {
    let with_script = |script: &str| pod_template(&format!("healthScripts: {{_.example.com/_: '{script}'}}"));
    assert_ne!(with_script("return {}"), with_script("return nil"));
}

#[test]
fn mistaken_values_are_refused_by_name() {
    for (values, named) in [
        ("replicaCount: 1", "replicaCount"),
        ("image: {repository: 'registry.example.com/installgate:1.0'}", "repository"),
        ("trustedNamespaces: flux-system", "trustedNamespaces"),
        ("probeNetworks: [example.com]", "probeNetworks"),
        ("probeNamespaces: ['*']", "probeNamespaces"),
        ("global: {imageRegistry: 'https://mirror.example.com'}", "imageRegistry"),
        ("rbac: {narrow: true, read: [{apiGroups: [''], resources: [pods], verbs: [delete]}]}", "verbs"),
        ("log: {format: yaml}", "format"),
        ("apiServer: {host: 'https://api.example.com'}", "host"),
        ("healthScripts: {example.com/Widget/health.lua: 'return {}'}", "health.lua"),
    ] {
        assert_contains(&template(values).fails(), &["schema", named]);
    }
}

#[test]
fn an_upgrade_updates_the_crd_and_an_uninstall_keeps_the_gates() {
    let ns = Cluster::bare().namespace();
    let older = tempfile::tempdir().unwrap();
    let older_chart = older.path().to_str().unwrap();
    ns.command("cp", &["-R", "deploy/chart/.", older_chart]).run().succeeds();
    let mut older_crd = yaml(&read("crds/installgate.yaml"));
    older_crd["spec"]["names"]["shortNames"] = json!(["older"]);
    fs::write(older.path().join("files/crd.yaml"), older_crd.to_string()).unwrap();

    ns.helm(&["install", "installgate", older_chart]).run().succeeds();
    let gate = ns.gate("kept", "links: [{name: a, waitFor: [{apiVersion: v1, kind: ConfigMap, name: a}]}]");
    ns.helm(&["upgrade", "installgate", "deploy/chart"]).run().succeeds();
    ns.helm(&["uninstall", "installgate"]).run().succeeds();

    let crd = ns.kubectl(&["get", CRD, "--output=json"]).run().json();
    assert_eq!(crd["spec"]["names"]["shortNames"], json!(["igate"]));
    assert_eq!(crd["metadata"]["deletionTimestamp"], Value::Null);
    assert!(gate.try_get().is_some());
    ns.helm(&["install", "installgate", "deploy/chart"]).run().succeeds();
}
