//! The JSON schema that a release has for editors. Helm is the validator: the schema is a chart's, and a gate its values.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use super::read;
use crate::support::{Chart, Cluster, ROOT, Run, Value, assert_contains, documents, json, yaml};

#[test]
fn the_schema_takes_the_examples_and_names_mistakes() {
    let dist = TempDir::new().unwrap();
    Command::new(Path::new(ROOT).join("scripts/dist")).arg("schema").env("DIST", dist.path()).run().succeeds();
    let schema = fs::read_to_string(dist.path().join("installgate.schema.json")).unwrap();
    let chart = Chart::new("").with("values.schema.json", &schema);
    let validate = |gate: &Value| {
        Cluster::shared()
            .command("helm")
            .args(["template", chart.path(), "--values=-"])
            .run_with_input(gate.to_string())
    };

    for example in ["pinned-upgrade", "run/bootstrap", "run/cert-manager", "smoke-test", "storage", "teardown"] {
        let objects = documents(&read(format!("deploy/examples/{example}.yaml")));
        validate(objects.iter().find(|object| object["kind"] == "InstallGate").unwrap()).succeeds();
    }

    let gate = |target: &str| {
        let spec = json!({"links": [{"name": "a", "waitFor": [yaml(target)]}]});
        json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "a"}, "spec": spec})
    };
    for target in [
        "{apiVersion: v1, kind: Pod, all: true, minReady: 2}",
        "{apiVersion: v1, kind: Pod, all: true, minReady: 75%}",
        "{http: {service: web, port: http, status: [200, 401]}}",
        "{admits: {apiVersion: v1, kind: ConfigMap, data: {any: thing}}}",
    ] {
        validate(&gate(target)).succeeds();
    }
    for (target, named) in [
        ("{apiVersion: v1, kind: Pod, nmae: a}", "nmae"),
        ("{apiVersion: v1, kind: Pod, all: true, minReady: true}", "minReady"),
        ("{apiVersion: v1, kind: Pod, all: true, minReady: most}", "minReady"),
        ("{http: {service: web, scheme: ftp}}", "scheme"),
    ] {
        assert_contains(&validate(&gate(target)).fails(), &["schema", named]);
    }
    let mut other = gate("{apiVersion: v1, kind: Pod, name: a}");
    other["kind"] = "Deployment".into();
    assert_contains(&validate(&other).fails(), &["schema", "InstallGate"]);
}
