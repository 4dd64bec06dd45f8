//! The Argo CD health script, on gates that the operator wrote.

use std::fs;

use super::read;
use crate::support::{Gate, Namespace, Run, Value, assert_contains, json, text, yaml};

fn health(ns: &Namespace, gate: &Gate) -> Value {
    let arguments = ["health", "--lua", "deploy/argocd/health.lua", "-o", "json", "-f", "-"];
    ns.installgate(&arguments).run_with_input(gate.get().to_string()).json()
}

#[test]
fn the_script_follows_a_gate_through_every_phase() {
    let ns = Namespace::new();
    let widget = ns.widget("w");
    let spec = |budget: &str, check: &str| {
        let target = format!("{{apiVersion: example.com/v1, kind: Widget, name: w, {check}}}");
        format!("links: [{{name: database, budget: {budget}, waitFor: [{target}]}}]")
    };
    let gate = ns.gate("g", &spec("1h", ""));
    assert_eq!(health(&ns, &gate)["luaStatus"], "Progressing", "new");

    let mut operator = ns.operator().start();
    gate.wait_for_phase("Waiting");
    assert_eq!(health(&ns, &gate)["luaStatus"], "Progressing", "waiting");

    ns.gate("g", &spec("1s", ""));
    gate.wait_for_phase("Failed");
    let failed = health(&ns, &gate);
    assert_eq!(failed["luaStatus"], "Degraded", "failed");
    assert_contains(text(&failed["message"]), &["database", "Widget/w"]);

    ns.gate("g", &spec("1h", "cel: '1 +'"));
    gate.wait_for_phase("Invalid");
    assert_eq!(health(&ns, &gate)["luaStatus"], "Degraded", "invalid");

    widget.set_ready(true);
    ns.gate("g", &spec("1h", ""));
    gate.wait_for_phase("Passed");
    assert_eq!(health(&ns, &gate)["luaStatus"], "Healthy", "passed");

    operator.kill();
    gate.patch(&json!({"spec": {"revision": "next"}}));
    assert_eq!(gate.status()["phase"], "Passed");
    assert_eq!(health(&ns, &gate)["luaStatus"], "Progressing", "stale");
}

#[test]
fn the_component_adds_the_script_to_argocd_cm() {
    let ns = Namespace::new();
    let folder = tempfile::tempdir().unwrap();
    ns.command("cp", &["-R", "deploy/argocd"]).arg(folder.path()).run().succeeds();
    let script = read("deploy/argocd/health.lua");
    let key = "resource.customizations.health.installgate.io_InstallGate";
    for (metadata, data, kustomization) in [
        ("name: argocd-cm", json!({"url": "kept"}), "namespace: argocd"),
        ("name: argocd-cm, namespace: argocd", json!({"url": "kept", key: "replaced"}), ""),
        ("name: argocd-cm, namespace: base", Value::Null, "namespace: argocd"),
    ] {
        let mut settings = yaml(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}}}"));
        settings.as_object_mut().unwrap().extend(data.is_object().then(|| ("data".into(), data)));
        fs::write(folder.path().join("settings.yaml"), settings.to_string()).unwrap();
        let kustomization = format!("{kustomization}\nresources: [settings.yaml]\ncomponents: [argocd]");
        fs::write(folder.path().join("kustomization.yaml"), kustomization).unwrap();

        let built = yaml(&(ns.kubectl(&["kustomize"]).arg(folder.path()).run().succeeds()));
        (settings["metadata"]["namespace"], settings["data"][key]) = ("argocd".into(), script.as_str().into());
        assert_eq!(built, settings);
    }
}
