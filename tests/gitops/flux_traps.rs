//! What docs/flux.md warns of, under Flux's default feature gates. If one fails, Flux has changed, and so must the page.

use crate::{
    flux::{Layers, wait_for_reason},
    harness::{SOURCE, Story, is_held},
    support::{HELM_RELEASE, KUSTOMIZATION, holds_for, json, text},
};

#[test]
fn a_mending_commit_waits_for_the_health_check() {
    let story = Story::new("flux-mend-waits", &[KUSTOMIZATION, HELM_RELEASE]);
    let layers = Layers::install(&story);
    let (gate, first) = (layers.certs.gate_named(&layers.certs.name), layers.kustomization(&layers.certs.name));
    is_held(&gate, |_| true, "release", "1.21.1");

    story.repository.edit(&format!("{}/release.yaml", layers.certs.name), "1.21.1", "1.21.2");
    let mend = story.repository.commit();
    let source = layers.flux.object(SOURCE, "GitRepository", &layers.flux.name);
    source.wait_until("it has the commit", |it| text(&it["status"]["artifact"]["revision"]).ends_with(&mend));
    holds_for(15, "the commit waits", || text(&first.status()["lastAttemptedRevision"]).ends_with(&layers.commit));

    let mut links = gate.get()["spec"]["links"].take();
    links[0]["budget"] = "1s".into();
    gate.patch(&json!({"spec": {"links": links}}));
    first.wait_until("the commit is taken up", |it| text(&it["status"]["lastAttemptedRevision"]).ends_with(&mend));
}

#[test]
fn the_legacy_wait_ignores_a_gate() {
    let story = Story::new("flux-legacy-wait", &[HELM_RELEASE]);
    story.create_namespace();
    // Without the Deployment that it waits for.
    let mut chart = story.example_folder("helm-wait");
    chart.retain(|(path, _)| path != "templates/deployment.yaml");
    story.repository.publish("helm-wait", "0.1.0", &chart);
    let manifests =
        story.example("flux-chart-gate.yaml").replace("  upgrade:", "  waitStrategy: {name: legacy}\n  upgrade:");
    wait_for_reason(&story.shop.apply(&manifests), "Ready", "InstallSucceeded");
    story.shop.gate_named("web").wait_for_phase("Waiting");
}
