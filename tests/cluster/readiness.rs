//! Kinds with odd statuses, and checks that pin a version.

use std::fs;

use crate::support::{Gate, Kind, Namespace, Object, Run, Value, assert_contains, json, link, text, yaml};

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const GATEWAY_CLASS_SCRIPT: &str = r#"
local health = {status = "Progressing", message = "waiting for the controller"}
for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
  if condition.type ~= "Accepted" or condition.observedGeneration ~= obj.metadata.generation then
    goto continue
  end
  health = {status = ({True = "Healthy", False = "Degraded"})[condition.status] or "Progressing", message = condition.message}
  ::continue::
end
return health
"#;

fn gate_on(ns: &Namespace, name: &str, target: &Value) -> Gate {
    ns.try_gate(name, &json!({"links": [{"name": "only", "waitFor": [target]}]})).unwrap()
}

/// Moves a new object on to generation 3.
fn edit_twice(object: &Object) {
    (1..=2).for_each(|edit| object.patch(&json!({"spec": {"edit": edit}})));
}

#[test]
fn a_rollout_is_judged_by_its_string_generation_and_its_phase() {
    let ns = Namespace::new();
    Kind::new("argoproj.io/v1alpha1", "Rollout").install(&ns.cluster);
    let _operator = ns.operator().start();
    let rollout_at = |name: &str, status| {
        let rollout = ns.apply(&format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {{name: {name}}}, spec: {{}}}}"
        ));
        edit_twice(&rollout);
        rollout.patch_status(&status);
        (rollout, gate_on(&ns, name, &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": name})))
    };
    let behind = rollout_at("behind", json!({"observedGeneration": "2", "phase": "Healthy"}));
    let canary =
        rollout_at("canary", json!({"observedGeneration": "3", "phase": "Paused", "message": "CanaryPauseStep"}));
    behind.1.wait_for_message("only", "generation 2, and the object is at generation 3");
    canary.1.wait_for_message("only", "Paused, not Healthy: CanaryPauseStep");

    for (rollout, gate) in [behind, canary] {
        rollout.patch_status(&json!({"observedGeneration": "3", "phase": "Healthy"}));
        gate.wait_for_phase("Passed");
    }
}

#[test]
fn a_gateway_class_is_judged_alike_by_the_rule_and_by_a_script() {
    let ns = Namespace::new();
    Kind::new(GATEWAY_API, "GatewayClass").cluster_scoped().install(&ns.cluster);
    let _operator = ns.operator().start();
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, GATEWAY_CLASS_SCRIPT).unwrap();
    let accepted = |status: &str, generation: i64| json!([{"type": "Accepted", "status": status, "observedGeneration": generation}]);
    for (case, conditions, verdict) in [
        ("true", accepted("True", 3), "Ready"),
        ("false", accepted("False", 3), "Degraded"),
        ("unknown", accepted("Unknown", 3), "Progressing"),
        ("absent", json!([]), "Progressing"),
        ("stale-true", accepted("True", 2), "Progressing"),
        ("stale-false", accepted("False", 2), "Progressing"),
    ] {
        let name = format!("{}-{case}", ns.name);
        let class = ns.apply(&format!(
            "{{apiVersion: {GATEWAY_API}, kind: GatewayClass, metadata: {{name: {name}}}, spec: {{}}}}"
        ));
        edit_twice(&class);
        class.patch_status(&json!({"conditions": conditions}));
        for (way, lua, flags) in [
            ("rule", None, &[][..]),
            ("script", Some(GATEWAY_CLASS_SCRIPT), &["--lua", script.path().to_str().unwrap()]),
        ] {
            // A precondition gives its answer at once. Only `health` tells Degraded from Progressing.
            let mut target = json!({"apiVersion": GATEWAY_API, "kind": "GatewayClass", "name": name});
            if let Some(lua) = lua {
                target["lua"] = lua.into();
            }
            let spec = json!({"links": [{"name": "only", "budget": "0s", "waitFor": [target]}]});
            let gate = ns.try_gate(&format!("{way}-{case}"), &spec).unwrap();
            let status = gate.wait_for_phase(if verdict == "Ready" { "Passed" } else { "Failed" });
            let mut health = ns.installgate(&["health", "-f", "-", "-o", "json"]);
            let offline = health.args(flags).run_with_input(class.get().to_string()).json();
            assert_eq!(offline["verdict"], verdict, "{way} on {case}");
            if verdict != "Ready" {
                assert_contains(text(&link(&status, "only")["message"]), &[text(&offline["message"])]);
            }
        }
    }
}

#[test]
fn an_upgrade_neither_passes_nor_fails_on_the_old_version() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let upgrades = [("ready", "Ready", "Passed"), ("stalled", "Stalled", "Failed")].map(|(name, condition, end)| {
        let widget = ns.widget(name);
        widget.set_condition(condition, "True", "Old", "from the old version");
        widget.patch_status(&json!({"version": "1.0"}));
        let target = format!(
            "{{apiVersion: example.com/v1, kind: Widget, name: {name}, require: status.version == gate.revision}}"
        );
        let gate =
            ns.gate(name, &format!("{{revision: '2.0', links: [{{name: only, failAfter: 1s, waitFor: [{target}]}}]}}"));
        (widget, gate, end)
    });
    for (widget, gate, end) in upgrades {
        let status = gate.wait_until_link_has_spent("only", 3);
        assert_contains(text(&link(&status, "only")["message"]), &["require is false", r#"status.version is "1.0""#]);
        widget.patch_status(&json!({"version": "2.0"}));
        gate.wait_for_phase(end);
    }
}

#[test]
fn a_kind_whose_schema_has_no_status_is_ready_once_it_exists() {
    let ns = Namespace::new();
    let (api, group) = (ns.own_api(), format!("{}.example.com", ns.name));
    ns.cluster.install_crd(&yaml(&format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: settings.{group}}}, \
          spec: {{group: {group}, scope: Namespaced, names: {{kind: Setting, plural: settings}}, versions: \
          [{{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, \
          schema: {{openAPIV3Schema: {{type: object}}}}}}]}}}}"
    )));
    Kind::new(&api, "Unseen").install(&ns.cluster);
    let _operator = ns.operator().start();
    let [setting, unseen] = ["Setting", "Unseen"].map(|kind| {
        ns.apply(&format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: it}}}}"));
        gate_on(&ns, &kind.to_lowercase(), &json!({"apiVersion": api, "kind": kind, "name": "it"}))
    });
    setting.wait_for_phase("Passed");
    unseen.wait_for_message("only", "use state: Exists, condition or cel");
}

#[test]
fn the_operator_takes_a_kinds_rule_from_its_health_directory() {
    let ns = Namespace::new();
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("example.com/Widget");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("health.lua"), "return {status = obj.status.mood, message = 'by script'}").unwrap();
    let widget = ns.widget("it");
    widget.set_ready(true);
    let _operator = ns.operator().args(&["--health-dir", root.path().to_str().unwrap()]).start();
    let mut target = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "it"});
    let by_script = gate_on(&ns, "script", &target);
    by_script.wait_for_message("only", "by script");

    target["condition"] = "Ready".into();
    gate_on(&ns, "own-check", &target).wait_for_phase("Passed");
    widget.patch_status(&json!({"mood": "Healthy"}));
    by_script.wait_for_phase("Passed");
}
