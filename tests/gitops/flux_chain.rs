//! Five releases in a `dependsOn` chain, each on its own budget, through three deploys.

use crate::{
    flux_causes::release,
    harness::{Story, busybox},
    support::{HELM_RELEASE, Run, Value, assert_contains, items, json, link, seconds_between, text},
};

/// Its pod takes 10 s to be ready.
const TEMPLATE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: '{{ .Release.Name }}'}
spec:
  selector: {matchLabels: {app: '{{ .Release.Name }}'}}
  template:
    metadata: {labels: {app: '{{ .Release.Name }}', deploy: '{{ .Values.deploy }}'}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: BUSYBOX
        command: [sh, -c, '{{ .Values.command | default \"sleep 1d\" }}']
        readinessProbe: {exec: {command: ['true']}, initialDelaySeconds: 10, periodSeconds: 1}
";

fn critical_path(status: &Value) -> Vec<&str> {
    items(&link(status, "all")["criticalPath"]).iter().map(|step| text(&step["object"])).collect()
}

#[test]
fn each_release_of_a_chain_has_its_own_budget_on_every_deploy() {
    let story = Story::new("flux-chain", &[HELM_RELEASE]);
    story.create_namespace();
    story.repository.publish(
        "database",
        "1.7.0",
        &[("templates/all.yaml".into(), TEMPLATE.replace("BUSYBOX", &busybox()))],
    );
    let releases: Vec<_> = (1..=5)
        .map(|number| {
            let depends_on =
                if number > 1 { format!("dependsOn: [{{name: r{}}}],", number - 1) } else { String::new() };
            release(&story, &format!("r{number}"), &format!("{depends_on} values: {{deploy: a}},"))
        })
        .collect();
    // Flux may take 30 s to notice that a dependency is ready.
    let target = format!("{{apiVersion: {HELM_RELEASE}, kind: HelmRelease, all: true}}");
    let gate = story.shop.gate("chain", &format!("links: [{{name: all, memberBudget: 50s, waitFor: [{target}]}}]"));
    let whole_chain = ["r1", "r2", "r3", "r4", "r5"].map(|name| format!("HelmRelease/{name}"));
    let passes = |run| {
        for release in &releases {
            release
                .wait_until("it is released", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
        }
        let status = gate.wait_for_run(run, "Passed");
        assert!(seconds_between(&link(&status, "all")["startedAt"], &link(&status, "all")["finishedAt"]) > 50.0);
        assert_eq!(
            (critical_path(&status), &link(&status, "all")["overran"]),
            (whole_chain.iter().map(String::as_str).collect(), &Value::Null)
        );
    };
    passes(1);
    for release in &releases {
        release.patch(&json!({"spec": {"values": {"deploy": "b"}}}));
    }
    passes(2);

    for (number, release) in (1..).zip(&releases) {
        let command = if number == 2 { "echo no licence; exit 3" } else { "sleep 1d" };
        release.patch(&json!({"spec": {"values": {"deploy": "c", "command": command}}}));
    }
    let status = gate.wait_for_run(3, "Failed");
    assert_contains(text(&link(&status, "all")["message"]), &["HelmRelease/r2 exceeded its 50s budget"]);
    assert_eq!(critical_path(&status), whole_chain[..2]);
    assert_contains(text(&status["cause"]["message"]), &["Pod/r2-", "code 3; blocks 3"]);
    let found = story.shop.installgate(&["why", "hr", "--all", "-o", "json"]).run().exits_with(1).json();
    let [root] = items(&found["roots"]) else { panic!("{found}") };
    assert_eq!(
        (&root["log"], &root["blocks"], &root["path"][0]),
        (&json!("no licence"), &json!(3), &json!("HelmRelease/r2"))
    );
}
