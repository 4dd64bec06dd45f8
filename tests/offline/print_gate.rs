//! The gate that `run` builds from its arguments.

use crate::{installgate, support::*};

const MANIFESTS: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: 'on', uid: u, annotations: {helm.sh/hook: pre-install}}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}}]}
";

fn print(arguments: &str, input: &str) -> Output {
    installgate(&["run", "--print-gate"]).args(arguments.split_whitespace()).run_with_input(input)
}

#[test]
fn each_then_starts_a_link_and_the_result_is_a_valid_gate() {
    let arguments = "--helm-release cm --revision 7 --except Job --then --manifests - --budget 90s --stable-for 5s --except Ingress -n ops";
    let printed = print(arguments, MANIFESTS).succeeds();
    let expected = "
        apiVersion: installgate.io/v1alpha1
        kind: InstallGate
        metadata: {name: wait-for-manifests, namespace: ops}
        spec:
          budget: 1m30s
          links:
          - {name: cm, stableFor: 5s, waitFor: [{helmRelease: {name: cm, revision: 7}, except: [Job]}]}
          - name: manifests
            stableFor: 5s
            waitFor:
            - objects: [{apiVersion: v1, kind: Secret, name: 'on'}, {apiVersion: apps/v1, kind: Deployment, name: web, namespace: shop}]
              except: [Ingress]";
    assert_eq!(yaml(&printed), yaml(expected));
    installgate(&["lint", "-f", "-"]).run_with_input(printed).succeeds();
}

#[test]
fn manifests_are_read_recursively_if_asked() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("inner")).unwrap();
    for (file, name) in [("a.yaml", "top"), ("inner/b.yaml", "deep")] {
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
        std::fs::write(folder.path().join(file), manifest).unwrap();
    }
    let printed = |flag| print(&format!("--manifests {} {flag}", folder.path().display()), "").succeeds();
    assert!(!printed("").contains("name: deep"));
    assert_contains(&printed("-R"), &["name: top", "name: deep"]);
}

#[test]
fn a_namespace_before_the_command_is_never_dropped_from_its_link() {
    let run = |more: &[&str]| {
        let links = ["-n", "a", "run", "--print-gate", "--helm-release", "x", "--then", "--helm-release", "y"];
        installgate(&links).args(more).run()
    };
    assert_contains(&run(&[]).succeeds(), &["namespace: a"]);
    assert_contains(&run(&["-n", "b"]).exits_with(2).stderr, &["-n is given both before and after"]);
}

#[test]
fn arguments_that_make_no_gate_are_refused_before_any_request() {
    for (arguments, input, advice) in [
        ("--manifests -", "", "there is no object in <stdin>"),
        ("--manifests -", "{apiVersion: v1, kind: List, items: []}", "there is no object"),
        ("--manifests -", "{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}", "kubectl create -o json"),
        ("--manifests -", "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: 7}}", "put it in quotes"),
        ("--manifests -", "{apiVersion: apps/v1, kind: deployment, metadata: {name: a}}", "kind: Deployment"),
        ("deploy/a --then", "", "--then needs a target"),
        ("pods --all --state Ready --for=create", "", "cannot be used with"),
        ("deploy/a --then -l a=b --helm-release a", "", "link 2: -l, --all and --field-selector need a type"),
        ("pods --all --then deploy/a --min-ready 2", "", "link 2: --min-ready is for a set"),
        ("--helm-release a --state Absent --then deploy/a", "", "link 1: --state and --for are for"),
        ("deploy/a --then --helm-release a -A", "", "link 2: --contents and -A are for"),
        ("ks/a --then --helm-release a --contents", "", "link 2: --contents and -A are for"),
        ("--helm-release a --then deploy/a --except Job", "", "link 2: --except is for"),
        (
            "deploy/a --then --helm-release a --revision main",
            "",
            "link 2: the --revision of a --helm-release is a number",
        ),
        ("deploy/a --state Absent deploy/b --state Ready", "", "--state is given twice in one link"),
        ("-f - --state Absent", include_str!("gate.yaml"), "cannot be used with"),
        ("pods", "", "pods -l SELECTOR"),
        ("gate.yaml", "", "write -f gate.yaml"),
        ("deploy/a b", "", "TYPE/NAME"),
        ("deploy/a --min-ready 2", "", "--min-ready is for a set"),
        ("deploy/a --except Job", "", "--except is for"),
        ("--helm-release a --state Absent", "", "are for objects, sets and files"),
        ("--helm-release a --budget 5s --stable-for 9s", "", "stableFor must be less"),
        ("--helm-release a --link b", "", "its links are a"),
        ("--helm-release a --helm-release b --revision 3", "", "--revision is for one"),
        ("--budget 5s", "", "name what to wait for"),
        ("-f - --budget 5s", include_str!("gate.yaml"), "cannot be used with"),
        ("-f - deploy/a", include_str!("gate.yaml"), "cannot be used with"),
    ] {
        assert_contains(&print(arguments, input).exits_with(2).stderr, &[advice]);
    }
}
