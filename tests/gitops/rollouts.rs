//! An Argo Rollout in a chart, through `installgate run --helm-release` and through the hook Job of docs/helm.md.

use crate::{
    harness::{APPLICATION, Story, is_held},
    support::{Chart, Namespace, Object, Process, Run, Value, assert_contains, holds_for, json, text, wait_until},
};

const CANARY: &str = "canary: {steps: [{setWeight: 50}, {pause: {}}]}\n  replicas: 2";

fn printed(process: &Process) -> String {
    process.stdout() + &process.stderr()
}

/// What `kubectl argo rollouts promote` does.
fn promote(rollout: &Object) {
    rollout.patch_status(&json!({"pauseConditions": null}));
}

#[test]
fn a_release_waits_through_a_canary_until_it_is_promoted() {
    let story = Story::new("rollout-canary", &[APPLICATION]);
    let shop = &story.shop;
    story.create_namespace();
    let chart = Chart::new(&story.example("helm-hook/templates/rollout.yaml").replace("canary: {}", CANARY));
    let rollout = shop.object(APPLICATION, "Rollout", "shop");
    let wait = |budget: &str| shop.installgate(&["run", "--helm-release=shop", "--budget", budget]).start();
    let upgrade = |version: &str| drop(chart.upgrade(shop, &[&format!("--set=image=web:{version}")]).run().succeeds());
    let pauses = |run: &mut Process| {
        rollout.wait_until("it pauses", |it| it["status"]["phase"] == "Paused");
        wait_until("the pause to be reported", || printed(run).contains("CanaryPauseStep"));
        holds_for(3, "the release is waited for", || run.is_running());
    };
    for version in ["2.4.0", "2.5.0", "2.6.0"] {
        story.licence(version);
    }

    upgrade("2.4.0");
    wait("10m").wait().succeeds();
    story.runs("shop", "2.4.0");

    upgrade("2.5.0");
    let mut run = wait("10m");
    pauses(&mut run);
    promote(&rollout);
    run.wait().succeeds();
    story.runs("shop", "2.5.0");

    upgrade("2.6.0");
    pauses(&mut wait("10m"));
    rollout.patch_status(&json!({"abort": true}));
    let gate = shop.gate_on("it", "10m", &format!("{{apiVersion: {APPLICATION}, kind: Rollout, name: shop}}"));
    story.expect_cause("rollout-aborted", &gate, &rollout, "ConditionFailing Rollout/shop", &["aborted"]);
    let mut run = wait("3s");
    run.wait().exits_with(1);
    assert_contains(&printed(&run), &["Rollout/shop", "aborted"]);

    upgrade("2.7.0");
    story.expect_cause("canary-stuck", &gate, &rollout, "MissingSecret Pod/shop-", &["licence-2.7.0"]);

    shop.helm(&["rollback", "shop", "2"]).run().succeeds();
    wait("10m").wait().succeeds();
    story.runs("shop", "2.5.0");
}

#[test]
fn a_hook_job_gives_helm_the_verdict_on_a_rollout() {
    let story = Story::new("rollout-hook", &[APPLICATION]);
    let shop = &story.shop;
    story.create_namespace();
    let chart =
        story.example_folder("helm-hook").iter().fold(Chart::new(""), |chart, (path, text)| chart.with(path, text));
    let operator =
        Namespace::existing(story.cluster(), "installgate-system").object("apps/v1", "Deployment", "installgate");
    let image = text(&operator.get()["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned();
    let upgrade = |version: &str, budget: &str| {
        let values = format!("--set=installgateImage={image},image=web:{version},budget={budget}");
        chart.upgrade(shop, &["--wait=legacy", "--timeout=15m", &values]).start()
    };
    let gate = shop.gate_named("shop");
    let deploy = |revision: &str, version: &str| {
        let mut helm = upgrade(version, "10m");
        is_held(&gate, |status: &Value| status["sourceRevision"] == revision, "web", version);
        assert!(helm.is_running());
        story.licence(version);
        helm.wait().succeeds();
        story.runs("shop", version);
    };

    deploy("1", "2.4.0");
    deploy("2", "2.5.0");

    let mut helm = upgrade("2.6.0", "30s");
    helm.wait().exits_with(1);
    assert_contains(&printed(&helm), &["shop-wait", "Secret licence-2.6.0 does not exist"]);

    shop.helm(&["rollback", "shop", "--wait=legacy"]).run().succeeds();
    story.runs("shop", "2.5.0");
    deploy("5", "2.6.1");
}

#[test]
fn a_rollout_that_its_controller_writes_back_is_still_the_one_that_was_applied() {
    let story = Story::new("rollout-applied", &[APPLICATION]);
    let shop = &story.shop;
    story.create_namespace();
    let manifest =
        story.example("argocd/manifests/web.yaml").replace("apps/v1", APPLICATION).replace("Deployment", "Rollout");
    let manifest = manifest + "        resources: {limits: {cpu: '0.5'}}\n  strategy: {canary: {}}\n";
    story.licence("2.4.0");
    let applied = shop.kubectl(&["apply", "-f=-", "-o=json"]).run_with_input(manifest).succeeds();
    let rewritten =
        |it: &Value| it["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "500m";
    shop.object(APPLICATION, "Rollout", "web").wait_until("its controller writes it back", rewritten);
    shop.installgate(&["run", "--manifests=-"]).run_with_input(applied).succeeds();
    story.runs("web", "2.4.0");
}
