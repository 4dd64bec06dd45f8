//! A pass says what it did not check.

use std::fs;

use tempfile::TempDir;

use crate::support::{
    Chart, Gate, KUSTOMIZATION, Namespace, Run, Value, assert_contains, condition, items, json, link, text, wait_for,
};

/// The warnings of a gate that passes with some.
#[track_caller]
pub fn warnings_of(gate: &Gate) -> Vec<String> {
    let status = gate.wait_for_phase("Passed");
    assert_eq!(condition(&status, "Ready")["reason"], "PassedWithWarnings", "{status}");
    items(&link(&status, "it")["warnings"]).iter().map(|warning| text(warning).to_owned()).collect()
}

fn named(kind: &str, name: &str) -> String {
    format!("{{apiVersion: apps/v1, kind: {kind}, name: {name}}}")
}

fn workload(kind: &str, name: &str, image: &str, more: &str) -> String {
    let template =
        format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: main, image: {image}}}]}}}}");
    let spec = format!("{{selector: {{matchLabels: {{app: {name}}}}}, template: {template}, {more}}}");
    format!("{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {spec}}}")
}

#[test]
fn a_warning_is_printed_wherever_the_pass_is() {
    let (ns, folder) = (Namespace::new(), TempDir::new().unwrap());
    let mut agent = crate::support::yaml(&workload("DaemonSet", "agent", "a", ""));
    agent["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "node"});
    ns.try_apply(agent).unwrap();
    let _operator = ns.operator().start();
    let gate = ns.gate_on("gate", "5m", &named("DaemonSet", "agent"));
    let warning = "DaemonSet/agent: matches no node, so it has no pods";
    assert_eq!(warnings_of(&gate), [warning]);

    let mut told = vec![
        text(&condition(&gate.status(), "Ready")["message"]).to_owned(),
        gate.wait_for_event("GatePassed").note,
        gate.wait_for_event("LinkPassed").note,
        ns.kubectl(&["get", "installgate"]).run().succeeds(),
        ns.installgate(&["status"]).run().succeeds(),
        ns.installgate(&["status", "gate"]).run().succeeds(),
    ];
    for command in [["wait", "gate"], ["run", "ds/agent"]] {
        let reports = ["xml", "md"].map(|format| folder.path().join(format!("{}.{format}", command[0])));
        let mut command = ns.installgate(&command);
        told.push(command.arg("--junit").arg(&reports[0]).arg("--summary").arg(&reports[1]).run().succeeds());
        told.extend(reports.map(|report| fs::read_to_string(report).unwrap()));
    }
    for text in told {
        assert_contains(&text, &[warning]);
    }
    let outer = ns.gate_on("outer", "5m", "{apiVersion: installgate.io/v1alpha1, kind: InstallGate, name: gate}");
    assert_eq!(warnings_of(&outer), ["InstallGate/gate: passed with warnings"]);
}

#[test]
fn a_forbidden_webhook_waits_and_forbidden_roles_are_counted_after_what_matters_more() {
    let ns = Namespace::new();
    let _operator = ns.operator().trusting(&[]).start();
    let entry =
        |api_version: &str, kind: &str, name: &str| json!({"apiVersion": api_version, "kind": kind, "name": name});
    let roles = (0..30).map(|number| entry("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("role-{number}")));
    let with = |other: Value| json!({"objects": roles.clone().chain([other]).collect::<Value>()}).to_string();
    let webhook = entry("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "cert-manager");
    let waiting = ns.gate_on("waiting", "5m", &with(webhook));
    assert_contains(&waiting.cause("Forbidden"), &["forbidden to list validatingwebhookconfigurations"]);
    assert_contains(&waiting.wait_for_event("AccessMissing").note, &["validatingwebhookconfigurations"]);

    ns.apply(&workload("StatefulSet", "db", "old", "updateStrategy: {type: OnDelete}"));
    ns.make_pods_ready("app=db", 1);
    ns.apply(&workload("StatefulSet", "db", "new", "updateStrategy: {type: OnDelete}"));
    let warnings = warnings_of(&ns.gate_on("passing", "5m", &with(entry("apps/v1", "StatefulSet", "db"))));
    assert_contains(&warnings[0], &["StatefulSet/db: 1 of 1 pods run an older revision"]);
    assert_contains(&warnings[1], &["ClusterRole/role-0: not checked"]);
    assert_eq!(warnings[10..], ["and 21 more"]);
}

#[test]
fn an_install_with_nothing_in_this_cluster_says_so() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    let _operator = ns.operator().start();
    for (name, more, said) in [
        ("empty", "", "has no members to check"),
        ("remote", "kubeConfig: {secretRef: {name: a}}", "in another cluster"),
    ] {
        let spec = format!("{{interval: 1m, prune: true, sourceRef: {{kind: GitRepository, name: a}}, {more}}}");
        let applier = format!("apiVersion: {KUSTOMIZATION}, kind: Kustomization");
        let status = "{inventory: {entries: []}}";
        ns.apply(&format!("{{{applier}, metadata: {{name: {name}}}, spec: {spec}, status: {status}}}")).set_ready(true);
        let warnings = warnings_of(&ns.gate_on(name, "5m", &format!("{{{applier}, name: {name}, contents: true}}")));
        assert!(warnings.len() == 1 && warnings[0].contains(said), "{warnings:?}");
    }
}

#[test]
fn an_object_whose_name_was_generated_is_not_checked() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let hook =
        "{apiVersion: batch/v1, kind: Job,
                 metadata: {generateName: check-, annotations: {helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-failed}},
                 spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let chart =
        Chart::new(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}\n---\n{hook}")).for_helm_3();
    let mut helm = chart.upgrade(&ns, &[]).start();
    let pod = wait_for("the hook's pod", || ns.list("v1", "Pod", "").pop());
    let early = ns.gate_on("early", "5m", "{helmRelease: {name: shop}}");
    early.wait_until("it sees the release", |it| text(&it["status"]["summary"]).contains("pending-install"));
    ns.object("v1", "Pod", text(&pod["metadata"]["name"])).patch_status(&json!({"phase": "Succeeded"}));
    helm.wait().succeeds();
    for gate in [early, ns.gate_on("late", "5m", "{helmRelease: {name: shop}}")] {
        assert_eq!(warnings_of(&gate), ["Job/check-*: not checked, as its name was generated"]);
    }
}
