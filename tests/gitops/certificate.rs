//! The README's gate: a HelmRelease from a registry, then its Deployment, which a Certificate holds up.

use std::fs;

use crate::{
    flux::reconcile,
    harness::{SOURCE, Story, is_held},
    support::{HELM_RELEASE, ROOT, json, link, seconds_between, text, timestamp},
};

const CHART: &str = "
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: client}
spec: {secretName: client-tls, commonName: client, issuerRef: {name: ca}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: linstor-controller}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      volumes: [{name: tls, secret: {secretName: client-tls}}]
      containers:
      - name: controller
        image: registry.example.com/controller:{{ .Chart.Version | splitList \"+\" | first }}
        volumeMounts: [{name: tls, mountPath: /tls}]
";

#[test]
fn each_link_has_its_own_budget_and_the_cause_is_the_certificate() {
    let story = Story::new("certificate", &[HELM_RELEASE, "cert-manager.io/v1"]);
    let shop = &story.shop;
    story.create_namespace();
    let publish =
        |version| story.repository.publish("linstor", version, &[("templates/all.yaml".into(), story.localise(CHART))]);
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let manifest = readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let gate = shop.gate_named(&shop.apply(manifest).name);
    story.licence("1.7.0");
    publish("1.7.0");
    let release = shop.apply(&format!(
        "{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, metadata: {{name: linstor}}, spec: {{interval: 1h,
          chartRef: {{kind: OCIRepository, name: linstor}}, install: {{disableWait: true}}, upgrade: {{disableWait: true}}}}}}"
    ));
    story.expect_cause(
        "source-missing",
        &gate,
        &release,
        "DependencyNotReady OCIRepository/linstor",
        &["does not exist"],
    );

    let source = shop.apply(&story.localise(&format!(
        "{{apiVersion: {SOURCE}, kind: OCIRepository, metadata: {{name: linstor}}, spec: {{interval: 1h, insecure: true,
          url: 'oci://registry.example.com/charts/linstor', ref: {{tag: 1.7.0}}, layerSelector: {{operation: copy}}}}}}"
    )));
    let deployment = shop.object("apps/v1", "Deployment", "linstor-controller");
    let chain = ["Secret client-tls does not exist", "Certificate client should produce it", "Issuer/ca"];
    story.expect_cause(
        "certificate-without-issuer",
        &gate,
        &deployment,
        "MissingSecret Pod/linstor-controller-",
        &chain,
    );
    assert!(text(&release.status()["lastAttemptedRevision"]).starts_with("1.7.0+"));
    let status = gate.status();
    let (first, second) = (link(&status, "release"), link(&status, "controller"));
    assert!(seconds_between(&first["startedAt"], &first["finishedAt"]) > 5.0, "{first}");
    assert!(timestamp(&second["startedAt"]) >= timestamp(&first["finishedAt"]));
    assert_eq!(timestamp(&second["deadline"]).duration_since(timestamp(&second["startedAt"])).as_secs(), 15 * 60);

    shop.apply("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {selfSigned: {}}}");
    gate.wait_for_phase("Passed");
    story.runs("controller", "1.7.0");

    // The gate comes first, while the old version is healthy, and then a tag that does not exist yet.
    shop.apply(&manifest.replace("name: linstor}", "name: linstor, atRevision: 1.8.0}"));
    gate.wait_for_cause("VersionNotArrived");
    source.patch(&json!({"spec": {"ref": {"tag": "1.8.0"}}}));
    story.expect_cause("tag-missing", &gate, &release, "DependencyNotReady OCIRepository/linstor", &["1.8.0", "404"]);
    publish("1.8.0");
    reconcile(&source);
    is_held(&gate, |status| status["run"] == 2, "controller", "1.8.0");
    story.licence("1.8.0");
    gate.wait_for_phase("Passed");
    story.runs("controller", "1.8.0");
}

#[test]
fn a_certificate_is_followed_to_its_issuer_and_the_old_one_does_not_pass_for_a_new_name() {
    let story = Story::new("certificate-reissued", &["cert-manager.io/v1"]);
    let shop = &story.shop;
    story.create_namespace();
    let apply = |kind: &str, name: &str, spec: &str| {
        shop.apply(&format!(
            "{{apiVersion: cert-manager.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
        ))
    };
    let target = "{apiVersion: cert-manager.io/v1, kind: Certificate, name: web}";
    apply("Issuer", "self", "selfSigned: {}");
    let web = apply("Certificate", "web", "secretName: web, dnsNames: [old.example.com], issuerRef: {name: self}");
    shop.gate_on("first", "10m", target).wait_for_phase("Passed");

    apply("Issuer", "ca", "ca: {secretName: root}");
    apply("Certificate", "web", "secretName: web, dnsNames: [new.example.com], issuerRef: {name: ca}");
    let gate = shop.gate_on("second", "10m", target);
    story.expect_cause("issuer-without-key", &gate, &web, "DependencyNotReady Issuer/ca", &["root", "not found"]);

    apply("Certificate", "root", "secretName: root, isCA: true, commonName: root, issuerRef: {name: self}");
    gate.wait_for_phase("Passed");
    let secret = shop.object("v1", "Secret", "web").get();
    assert_eq!(secret["metadata"]["annotations"]["cert-manager.io/alt-names"], "new.example.com");
}
