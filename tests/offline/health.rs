//! `installgate health`, and through it the worker processes.

use std::{fs, path::Path};

use super::installgate;
use crate::support::{Output, Run, Value, assert_contains, json};

const WIDGET: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}";

fn health(flags: &[&str], input: &str) -> Output {
    installgate(&["health", "-f", "-"]).args(flags).run_with_input(input)
}

fn lines(output: &Output) -> Vec<Value> {
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_script(script: &str, input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, script).unwrap();
    health(&["--lua", file.path().to_str().unwrap(), "-o", "json"], input)
}

fn write_script(root: &Path, name: &str, status: &str) {
    fs::create_dir_all(root.join(name)).unwrap();
    fs::write(root.join(name).join("health.lua"), format!("return {{status = '{status}'}}")).unwrap();
}

#[test]
fn each_object_gets_a_line_and_all_must_be_ready() {
    let ready = "{apiVersion: v1, kind: ConfigMap, metadata: {name: \"a\\e[2J\", namespace: shop}}";
    assert_eq!(health(&[], ready).succeeds(), "Ready        ConfigMap/shop/a\\x1b[2J: exists\n");

    let list = format!("{{apiVersion: v1, kind: List, items: [{{apiVersion: v1, kind: Namespace}}, {ready}]}}");
    let lines = lines(&health(&["-o", "json"], &list).exits_with(1));
    assert_eq!(
        lines[0],
        json!({"verdict": "Progressing", "message": "no phase yet", "apiVersion": "v1", "kind": "Namespace"})
    );
    assert_eq!((lines.len(), &lines[1]["verdict"]), (2, &json!("Ready")));
}

#[test]
fn bad_input_is_named() {
    for (output, error) in [
        (health(&[], ""), "no objects in <stdin>"),
        (health(&[], "replicas: 3"), "<stdin>:1: not a Kubernetes object"),
        (health(&[], "{apiVersion: apps/v1, kind: deployment}"), "is spelt Deployment"),
        (health(&[], "{apiVersion: apps/v1, kind: Deployment.}"), "is not a kind"),
        (health(&["--lua", "absent.lua"], WIDGET), "cannot read absent.lua"),
        (health(&["--health-dir", "absent"], WIDGET), "cannot read the health scripts: absent"),
        (with_script("\nreturn {", WIDGET), "does not parse: line 2"),
    ] {
        assert_contains(&output.exits_with(2).stderr, &[error]);
    }
}

#[test]
fn a_directory_of_scripts_outranks_the_built_in_rules() {
    let root = tempfile::tempdir().unwrap();
    write_script(root.path(), "_.com/_", "Healthy");
    write_script(root.path(), "ConfigMap", "Suspended");
    let stale =
        "{apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}, status: {observedGeneration: 1}}";
    let input = [WIDGET, stale, "{apiVersion: v1, kind: ConfigMap}", "{apiVersion: v1, kind: Secret}"].join("\n---\n");
    let output = health(&["--health-dir", root.path().to_str().unwrap(), "-o", "json"], &input).exits_with(1);
    let seen: Value = lines(&output).iter().map(|line| json!([line["verdict"], line["luaStatus"]])).collect();
    assert_eq!(
        seen,
        json!([["Ready", "Healthy"], ["Progressing", "Healthy"], ["Progressing", "Suspended"], ["Ready", null]])
    );
}

#[test]
fn a_runaway_is_an_error_on_its_object_alone() {
    let input = [WIDGET, "{apiVersion: v1, kind: ConfigMap}"].join("\n---\n");
    for (runaway, limit) in [
        ("while true do pcall(function() while true do end end) end", "time limit of 1 s"),
        ("string.find(string.rep('a', 99), string.rep('a*', 30) .. 'b')", "time limit of 1 s"),
        ("keep = setmetatable({}, {__gc = function() while true do end end})", "time limit of 1 s"),
        ("local s = 'x' while true do pcall(function() s = s .. s end) end", "memory limit of 64 MiB"),
        ("local s = string.rep('x', 2^30)", "memory limit of 64 MiB"),
    ] {
        let script = format!("if obj.kind == 'Widget' then {runaway} end print('noise') return {{status = 'Healthy'}}");
        let lines = lines(&with_script(&script, &input).exits_with(1));
        assert_eq!(lines[0]["message"], format!("error in lua: it ran past the {limit} and was stopped"), "{runaway}");
        assert_eq!(lines[1]["verdict"], "Ready");
    }
}

#[test]
fn a_script_that_outgrows_its_trial_gets_the_full_limits() {
    with_script("local s = string.rep('x', 20 * 2^20) return {status = 'Healthy'}", WIDGET).succeeds();
}

#[test]
fn an_expression_is_tried_on_each_object() {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, status: {phase: Pending}}";
    for (source, code, said) in [
        ("status.phase == 'Pending'", 0, "cel is true"),
        ("status.phase == 'Bound'", 1, "status.phase is \"Pending\""),
        ("status.capacity.storage != ''", 1, "waiting for status.capacity.storage"),
        ("status.phase == Bound", 2, "Bound is no variable"),
        ("status.phase ==", 2, "--cel does not parse"),
    ] {
        let output = installgate(&["health", "-f", "-", "--cel", source]).run_with_input(claim).exits_with(code);
        assert_contains(&(output.stdout + &output.stderr), &[said]);
    }
}
