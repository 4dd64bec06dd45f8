//! What docs/flux.md warns of, under Flux's default feature gates. If one fails, Flux has changed, and so must the page.

use crate::{
    flux::{bootstrap, publish_database, wait_for_reason},
    harness::{SOURCE, Story, is_held},
    support::{HELM_RELEASE, KUSTOMIZATION, holds_for, json, text},
};

#[test]
fn a_mending_commit_waits_for_the_health_check() {
    let story = Story::new("flux-mend-waits", &[KUSTOMIZATION, HELM_RELEASE]);
    let (git, gate) = (&story.repository, story.shop.gate_named("database"));
    publish_database(&story, "1.7.0");
    publish_database(&story, "1.7.1");
    git.write_folder(".", &story.example_folder("flux"));
    let stuck = git.commit();
    let flux = bootstrap(&story);
    flux.apply(&story.example("flux/kustomizations.yaml"));
    is_held(&gate, |_| true, "workloads", "1.7.0");

    story.licence("1.7.1");
    git.edit("database/kustomization.yaml", "1.7.0", "1.7.1");
    let mend = git.commit();
    let source = flux.object(SOURCE, "GitRepository", &flux.name);
    source.wait_until("it has the commit", |it| text(&it["status"]["artifact"]["revision"]).ends_with(&mend));
    let database = flux.object(KUSTOMIZATION, "Kustomization", "database");
    holds_for(15, "the commit waits", || text(&database.status()["lastAttemptedRevision"]).ends_with(&stuck));

    gate.patch(&json!({"spec": {"budget": "1s", "revision": "given-up", "links": [{"name": "it", "waitFor": [
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "database"}]}]}}));
    database.wait_until("the commit is applied", |it| text(&it["status"]["lastAppliedRevision"]).ends_with(&mend));
    story.runs("database", "1.7.1");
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
