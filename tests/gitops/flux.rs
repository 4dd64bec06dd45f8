//! The recipes of docs/flux.md, from the first install to a rollback.

use crate::{
    harness::{SOURCE, Story, is_held},
    support::{HELM_RELEASE, KUSTOMIZATION, Namespace, Object, Value, assert_contains, condition, json, link, text},
};

/// A chart of one StatefulSet, whose pods have the chart's version.
pub fn publish_database(story: &Story, version: &str) {
    let template = story.example("argocd/manifests/database.yaml").replace("1.7.0", "{{ .Chart.Version }}");
    let template = template.replace("  serviceName:", "  replicas: {{ .Values.replicas | default 1 }}\n  serviceName:");
    story.repository.publish("database", version, &[("templates/database.yaml".into(), template)]);
}

/// The namespace that stands for flux-system, with a source of the same name.
pub fn bootstrap(story: &Story) -> Namespace {
    let flux = Namespace::named(story.cluster(), story.localise("flux-system").trim());
    flux.apply(&story.localise(&format!(
        "{{apiVersion: {SOURCE}, kind: GitRepository, metadata: {{name: flux-system}},
          spec: {{url: 'https://git.example.com/shop.git', ref: {{branch: main}}, interval: 3s}}}}"
    )));
    flux
}

/// What `flux reconcile` does.
pub fn reconcile(object: &Object) {
    object.patch(&json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": jiff::Timestamp::now()}}}));
}

#[track_caller]
pub fn wait_for_reason(object: &Object, kind: &str, reason: &str) -> String {
    let found = object.wait_until(&format!("{kind} to have the reason {reason}"), |it| {
        let condition = condition(&it["status"], kind);
        condition["reason"] == reason && condition["observedGeneration"] == it["metadata"]["generation"]
    });
    text(&condition(&found["status"], kind)["message"]).to_owned()
}

/// The example's three layers, as far as Git and the chart repository have them.
pub struct Layers {
    pub flux: Namespace,
    /// Stands for cert-manager, as a namespace, a folder and a chart. The cluster's own serves the issuer.
    pub certs: Namespace,
    pub commit: String,
}

impl Layers {
    pub fn install(story: &Story) -> Self {
        let certs = Namespace::existing(story.cluster(), &format!("{}-certs", story.shop.name));
        let rename = |text: &str| {
            text.replace("cert-manager", &certs.name).replace(&format!("{}.io/", certs.name), "cert-manager.io/")
        };
        let role =
            "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: {{ .Chart.Name }}";
        story.repository.publish(&certs.name, "1.21.1", &[("templates/all.yaml".into(), web_template(story) + role)]);
        publish_web(story, "2.4.0");
        let files: Vec<_> =
            story.example_folder("flux").iter().map(|(path, text)| (rename(path), rename(text))).collect();
        story.repository.write_folder(".", &files);
        let commit = story.repository.commit();
        let flux = bootstrap(story);
        flux.apply(&rename(&story.example("flux/kustomizations.yaml")));
        Self { flux, certs, commit }
    }

    pub fn kustomization(&self, name: &str) -> Object {
        self.flux.object(KUSTOMIZATION, "Kustomization", name)
    }
}

fn web_template(story: &Story) -> String {
    story.example("argocd/manifests/web.yaml").replace("2.4.0", "{{ .Chart.Version }}")
}

fn publish_web(story: &Story, version: &str) {
    story.repository.publish("web", version, &[("templates/web.yaml".into(), web_template(story))]);
}

#[track_caller]
pub fn has_applied(kustomization: &Object, commit: &str) {
    kustomization
        .wait_until("the commit to be applied", |it| text(&it["status"]["lastAppliedRevision"]).ends_with(commit));
}

#[test]
fn each_layer_waits_for_the_gate_of_the_one_before() {
    let story = Story::new("flux-kustomization", &[KUSTOMIZATION, HELM_RELEASE, "cert-manager.io/v1"]);
    let (shop, git, layers) = (&story.shop, &story.repository, Layers::install(&story));
    let (gate, release) = (shop.gate_named("web"), shop.object(HELM_RELEASE, "HelmRelease", "web"));
    let (issuer, last) = (layers.certs.gate_named("issuer"), layers.kustomization(&shop.name));
    let edit_release = |from: &str, to: &str| git.edit(&format!("{}/release.yaml", shop.name), from, to);
    let is_deployed = |commit: &str, version: &str| {
        has_applied(&last, commit);
        story.runs("web", version);
        let status = gate.status();
        assert_eq!(status["phase"], "Passed");
        assert!(text(&status["sourceRevision"]).ends_with(commit), "{status}");
    };

    is_held(&layers.certs.gate_named(&layers.certs.name), |_| true, "release", "1.21.1");
    assert!(issuer.try_get().is_none());
    layers.certs.apply("{apiVersion: v1, kind: Secret, metadata: {name: licence-1.21.1}}");
    is_held(&gate, |_| true, "release", "2.4.0");
    assert_eq!(condition(&issuer.status(), "Ready")["reason"], "Passed");
    story.licence("2.4.0");
    is_deployed(&layers.commit, "2.4.0");

    // Until cert-manager looks at the issuer it is Ready, and Flux cannot tell that this is of its last spec.
    git.edit("issuer/issuer.yaml", "selfSigned: {}", "ca: {secretName: missing}");
    edit_release("2.4.0", "2.5.0");
    git.commit();
    issuer.wait_until("a new run has a cause", |it| it["status"]["run"] == 2 && it["status"]["cause"].is_object());
    assert_eq!(release.get()["spec"]["chart"]["spec"]["version"], "2.4.0");
    issuer.patch(&json!({"spec": {"budget": "1s"}}));
    let said = wait_for_reason(&layers.kustomization("issuer"), "Ready", "HealthCheckFailed");
    assert_contains(&said, &["failed early", "InstallGate"]);
    issuer.patch(&json!({"spec": {"budget": null}}));

    // The fix lets through a chart that Flux has not found yet.
    git.edit("issuer/issuer.yaml", "ca: {secretName: missing}", "selfSigned: {}");
    let upgrade = git.commit();
    story.expect_cause("chart-version-missing", &gate, &release, "DependencyNotReady HelmChart/", &["2.5.0"]);
    for version in ["2.5.0", "2.6.0"] {
        publish_web(&story, version);
    }
    reconcile(&shop.object(SOURCE, "HelmRepository", "charts"));
    is_held(&gate, |status| status["run"] == 2, "release", "2.5.0");
    story.licence("2.5.0");
    is_deployed(&upgrade, "2.5.0");
    assert_eq!(layers.certs.gate_named(&layers.certs.name).status()["run"], 1, "no commit has changed its release");

    // Helm gives up and rolls back, and the healthy pods of the last version do not pass.
    edit_release("2.5.0", "2.6.0");
    edit_release("timeout: 10m", "timeout: 20s");
    git.commit();
    wait_for_reason(&release, "Remediated", "RollbackSucceeded");
    assert_eq!(link(&gate.wait_for_phase("Failed"), "release")["reason"], "TargetFailed");
    wait_for_reason(&last, "Ready", "HealthCheckFailed");
    story.runs("web", "2.5.0");

    is_deployed(&git.revert_to(&upgrade), "2.5.0");
}

#[test]
fn a_release_waits_for_the_gate_in_its_chart_and_rolls_back_when_it_fails() {
    let story = Story::new("flux-chart-gate", &[HELM_RELEASE]);
    story.create_namespace();
    story.repository.publish("helm-wait", "0.1.0", &story.example_folder("helm-wait"));
    let gate = story.shop.gate_named("web");
    let revision = |number: &'static str| move |status: &Value| status["sourceRevision"] == number;
    let release = story.shop.apply(&story.example("flux-chart-gate.yaml"));
    let set = |version: &str, budget: &str| {
        let values = json!({"image": format!("web:{version}"), "budget": budget});
        release.patch(&json!({"spec": {"values": values}}));
    };

    is_held(&gate, revision("1"), "web", "2.4.0");
    assert_eq!(condition(&release.status(), "Ready")["status"], "Unknown");
    story.licence("2.4.0");
    wait_for_reason(&release, "Ready", "InstallSucceeded");
    assert_eq!(gate.status()["phase"], "Passed");

    set("2.5.0", "10m");
    is_held(&gate, revision("2"), "web", "2.5.0");
    assert_eq!(condition(&release.status(), "Ready")["status"], "Unknown");
    story.licence("2.5.0");
    wait_for_reason(&release, "Ready", "UpgradeSucceeded");
    story.runs("web", "2.5.0");

    set("2.6.0", "30s");
    assert_contains(&wait_for_reason(&release, "Released", "UpgradeFailed"), &["InstallGate"]);
    wait_for_reason(&release, "Remediated", "RollbackSucceeded");
    let status = gate.wait_for_phase("Passed");
    assert_eq!((text(&status["sourceRevision"]), text(&status["history"][0]["outcome"])), ("2", "Failed"));
    assert_contains(&status["history"][0].to_string(), &["Secret licence-2.6.0 does not exist"]);
    story.runs("web", "2.5.0");
    // A gate outside takes the rollback for the failure that it is.
    let outside =
        story.shop.gate_on("outside", "10m", &format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, name: web}}"));
    story.expect_cause(
        "release-rolled-back",
        &outside,
        &release,
        "ConditionFailing HelmRelease/web",
        &["UpgradeFailed"],
    );
    assert_eq!(link(&outside.wait_for_phase("Failed"), "it")["reason"], "TargetFailed");

    story.licence("2.6.1");
    set("2.6.1", "10m");
    outside.wait_for_phase("Passed");
    story.runs("web", "2.6.1");
}
