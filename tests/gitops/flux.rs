//! The recipes of docs/flux.md, from the first install to a rollback.

use crate::{
    harness::{SOURCE, Story, is_held},
    support::{
        HELM_RELEASE, KUSTOMIZATION, Namespace, Object, Run, Value, assert_contains, condition, json, link, text,
    },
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

#[test]
fn a_kustomization_waits_for_its_gate_and_holds_back_the_next() {
    let story = Story::new("flux-kustomization", &[KUSTOMIZATION, HELM_RELEASE]);
    let (shop, git) = (&story.shop, &story.repository);
    let (gate, release) = (shop.gate_named("database"), shop.object(HELM_RELEASE, "HelmRelease", "database"));
    let run = |number: u8| move |status: &Value| status["run"] == number;
    let web = || story.version_of("apps/v1", "Deployment", "web");
    let bump = |database: [&str; 2], web: [&str; 2]| {
        git.edit("database/kustomization.yaml", database[0], database[1]);
        git.edit(&format!("{}/web.yaml", shop.name), web[0], web[1]);
    };
    publish_database(&story, "1.7.0");
    git.write_folder(".", &story.example_folder("flux"));
    let first = git.commit();
    let flux = bootstrap(&story);
    let last = flux.apply(&story.example("flux/kustomizations.yaml"));
    let is_deployed = |commit: &str, database: &str, wanted: &str| {
        last.wait_until("the commit to be applied", |it| text(&it["status"]["lastAppliedRevision"]).ends_with(commit));
        story.runs("database", database);
        assert_eq!((text(&gate.status()["phase"]), web().as_str()), ("Passed", wanted));
    };

    is_held(&gate, run(1), "workloads", "1.7.0");
    assert_eq!(web(), "");
    story.licence("1.7.0");
    is_deployed(&first, "1.7.0", "2.4.0");

    // New values, and a chart that Flux has not found yet.
    bump(["1.7.0", "1.8.0"], ["2.4.0", "2.5.0"]);
    git.edit("database/values.yaml", "3", "2");
    let upgrade = git.commit();
    story.expect_cause("chart-version-missing", &gate, &release, "DependencyNotReady HelmChart/", &["1.8.0"]);
    assert_eq!(link(&gate.status(), "release")["phase"], "Waiting");
    for version in ["1.8.0", "1.9.0", "1.9.1"] {
        publish_database(&story, version);
    }
    reconcile(&shop.object(SOURCE, "HelmRepository", "charts"));
    let upgraded = is_held(&gate, run(2), "workloads", "1.8.0");
    assert_eq!(web(), "2.4.0");
    story.licence("1.8.0");
    is_deployed(&upgrade, "1.8.0", "2.5.0");

    // Flux's own timeout is 30m, so only the gate can end this wait.
    bump(["1.8.0", "1.9.0"], ["2.5.0", "2.6.0"]);
    git.edit("database/gate.yaml", "budget: 15m", "budget: 30s");
    git.commit();
    let said = wait_for_reason(&flux.object(KUSTOMIZATION, "Kustomization", "database"), "Ready", "HealthCheckFailed");
    assert_contains(&said, &["failed early", "InstallGate"]);
    let status = shop.installgate(&["status", "database"]).run();
    assert_contains(&status.stdout, &["MissingSecret", "Secret licence-1.9.0 does not exist"]);
    assert_eq!(web(), "2.5.0");
    assert_eq!(condition(&release.status(), "Ready")["reason"], "UpgradeSucceeded", "so Flux rolls nothing back");

    story.licence("1.9.1");
    git.edit("database/kustomization.yaml", "1.9.0", "1.9.1");
    git.edit("database/gate.yaml", "budget: 30s", "budget: 15m");
    is_deployed(&git.commit(), "1.9.1", "2.6.0");

    is_deployed(&git.revert_to(&upgrade), "1.8.0", "2.5.0");
    let status = gate.status();
    assert_eq!((&status["run"], &status["revision"]), (&json!(5), &upgraded["revision"]));
}

#[test]
fn a_release_waits_for_the_gate_in_its_chart_and_rolls_back_when_it_fails() {
    let story = Story::new("flux-chart-gate", &[HELM_RELEASE]);
    story.create_namespace();
    story.repository.publish("helm-wait", "0.1.0", &story.example_folder("helm-wait"));
    let gate = story.shop.gate_named("web");
    let revision = |number: &'static str| move |status: &Value| status["revision"] == number;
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
    assert_eq!((text(&status["revision"]), text(&status["history"][0]["outcome"])), ("2", "Failed"));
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
