//! Every example, and every gate in the docs, is accepted by `lint` and by the API server.
//!
//! In the docs, a `yaml` block with a top-level `kind: InstallGate` is a whole gate. One that holds `{{` is a Helm
//! template, and must quote a file of an example chart.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::read;
use crate::support::{Kind, Namespace, ROOT, Run, Value, documents, items, text, yaml};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { entries(path).iter().flat_map(|entry| files(entry)).collect() } else { vec![path.to_owned()] }
}

/// The YAML streams under a path, as the tool that owns each folder renders it.
fn rendered(ns: &Namespace, path: &Path) -> Vec<(PathBuf, String)> {
    let stream = if path.join("Chart.yaml").exists() {
        ns.helm(&["template", "web"]).arg(path).run().succeeds()
    } else if path.join("kustomization.yaml").exists() {
        ns.kubectl(&["kustomize"]).arg(path).run().succeeds()
    } else if path.is_dir() {
        return entries(path).iter().flat_map(|entry| rendered(ns, entry)).collect();
    } else {
        read(path)
    };
    vec![(path.to_owned(), stream)]
}

fn yaml_blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next())
}

fn has_gate(stream: &str) -> bool {
    stream.lines().any(|line| line == "kind: InstallGate")
}

fn assert_accepted(ns: &Namespace, source: &Path, stream: &str) {
    println!("checking {}", source.display());
    if has_gate(stream) {
        ns.installgate(&["lint", "-f", "-"]).run_with_input(stream).succeeds();
    }
    // Argo's CRDs are not at hand. Values and rule files have no apiVersion.
    let is_served = |object: &Value| !["", "argoproj.io/v1alpha1"].contains(&text(&object["apiVersion"]));
    let mut objects: Vec<_> = documents(stream).into_iter().filter(is_served).collect();
    for object in &mut objects {
        object["metadata"]["namespace"] = ns.name.as_str().into();
    }
    if !objects.is_empty() {
        // For a List, kubectl downloads every kind's schema, which a busy server cannot build in time.
        let stream: Vec<_> = objects.iter().map(Value::to_string).collect();
        let dry_run =
            ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-"];
        ns.kubectl(&dry_run).run_with_input(stream.join("\n")).succeeds();
    }
}

#[test]
fn every_example_is_accepted() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    Kind::new("cert-manager.io/v1", "ClusterIssuer").cluster_scoped().install(&ns.cluster);
    let examples = rendered(&ns, &Path::new(ROOT).join("deploy/examples"));
    assert!(examples.iter().filter(|(_, stream)| has_gate(stream)).count() >= 8, "the gates were not found");
    for (source, stream) in &examples {
        assert_accepted(&ns, source, stream);
    }
}

#[test]
fn every_gate_in_the_docs_is_accepted() {
    let ns = Namespace::new();
    ns.cluster.install_flux_crds();
    let root = Path::new(ROOT);
    let examples: Vec<_> = files(&root.join("deploy/examples")).iter().map(read).collect();
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    let mut gates = 0;
    for page in entries(root).into_iter().chain(files(&root.join("docs"))).filter(is_page) {
        for block in yaml_blocks(&read(&page)) {
            if block.contains("{{") {
                assert!(examples.iter().any(|file| file == block), "{} misquotes:\n{block}", page.display());
            } else if has_gate(block) {
                assert_accepted(&ns, &page, block);
                gates += 1;
            }
        }
    }
    assert!(gates >= 2, "the gates were not found");
}

/// The fields of `schema` that are written in `value`, or with no value all, as paths from a target or from the spec.
fn fields_used(path: &str, schema: &Value, value: Option<&Value>, used: &mut BTreeSet<String>) {
    if schema["type"] == "array" {
        let members: Vec<_> = value.map_or(vec![None], |list| items(list).iter().map(Some).collect());
        return members.into_iter().for_each(|member| fields_used(path, &schema["items"], member, used));
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if value.is_none_or(|value| value.get(name).is_some()) {
            let path = if name == "waitFor" { "target".into() } else { format!("{path}.{name}") };
            fields_used(&path, field, value.map(|value| &value[name]), used);
            used.insert(path);
        }
    }
}

#[test]
fn every_field_has_an_example_in_the_docs() {
    let crd = yaml(&read("crds/installgate.yaml"));
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let targets = &spec["properties"]["links"]["items"]["properties"]["waitFor"];
    let (mut all, mut shown) = (BTreeSet::new(), BTreeSet::new());
    fields_used("spec", spec, None, &mut all);
    for page in ["reference", "deploys", "checks", "whole-installs", "probes"] {
        for example in yaml_blocks(&read(format!("docs/{page}.md"))).map(yaml) {
            fields_used("spec", spec, Some(&example["spec"]), &mut shown);
            fields_used("target", targets, Some(example.get("waitFor").unwrap_or(&example)), &mut shown);
        }
    }
    assert!(all.contains("target.http.caBundle"), "the fields were not found");
    assert_eq!(all.difference(&shown).collect::<Vec<_>>(), [""; 0]);
}
