//! Whatever YAML Helm installs is read from its record, and gives the objects that Helm created.

use crate::support::{Chart, Namespace, Run, assert_contains, text};

/// What follows the name of a ConfigMap.
const ENDINGS: [&str; 14] = [
    "  labels: {commit: 12e4567}",
    "  annotations: {a: 1e999, b: 0x_, c: 1_2.3.4, d: 2024-01-01, e: =, f: 0o9}",
    "  namespace: ~",
    "  labels: {a: b, a: c}\ndata: {}\ndata: {}",
    "data:\n  a: 'x'#c\n  b: \"y\"#c\n  c: |#c\n    x",
    "data:\n  a:\tb\t# c\n  c: 'x\n\ty'",
    "  finalizers: [\n\"example.com/a\"\n]\ndata: {\na: b,\n\tc: d}",
    "data:\n  a: \"x\nitems:\nkind: Pod\"",
    "data:\n  a: \"it\\'s\"",
    "data: {a: b:, c: http://x:1, d: e:}",
    "data: {?a: b, c: !!str , d: !!null , e: !!str }",
    "data:\n  ? a\n  : b\n  1: c\n  on: d",
    "data:\n  a: |\n    x\n    \ty\n  b: >-\n\n     \n     z",
    "...\nignored: [",
];

/// Each creates one object, in whose name `NAME` is replaced.
const DOCUMENTS: [&str; 14] = [
    "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: NAME}",
    "kind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}]",
    "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}]",
    "apiVersion: /v1\nkind: ConfigMap\nmetadata: {name: NAME}",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: !a\n  name: !!str NAME\ndata: {a: !!binary eA==, b: !x y, c: !!str 1}",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: !!binary YmluYXJ5}",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: 12e4567}",
    "apiVersion: v1\nkind: ConfigMap\ndata: &a {name: NAME}\nmetadata:\n  name: other\n  <<: [*a, {name: last}]",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other, namespace: other}\nmetadata: {name: NAME}",
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}} ignored",
    "null\n---\n~\n---\n# c\n--- # c\n--- {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}}\n---",
    "apiVersion: v1\rkind: ConfigMap\rmetadata: {name: NAME}\r---\rignored: true",
    "apiVersion: v1\u{2028}kind: ConfigMap\u{2028}metadata: {name: NAME}",
    "apiVersion: v1\nkind: List\nitems:\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: LONG}",
];

fn passes_with(ns: &Namespace, members: usize) {
    let printed =
        ns.installgate(&["run", "--helm-release", "shop", "--budget", "0s", "-o", "json"]).run().exits_with(0);
    let status = &printed.json()["status"];
    assert_contains(text(&status["links"][0]["message"]), &[&format!("{members} of {members} ready")]);
}

#[test]
fn odd_yaml_that_helm_3_and_4_install() {
    let endings = ENDINGS.map(|ending| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\n{ending}"));
    let documents = endings.iter().map(String::as_str).chain(DOCUMENTS).enumerate();
    let named =
        documents.map(|(number, it)| it.replace("NAME", &format!("c{number}")).replace("LONG", &"x".repeat(300)));
    let templates = named.collect::<Vec<_>>().join("\n---\n");
    for chart in [Chart::new(&templates), Chart::new(&templates).for_helm_3()] {
        let ns = Namespace::new();
        chart.upgrade(&ns, &["--disable-openapi-validation"]).run().succeeds();
        passes_with(&ns, ENDINGS.len() + DOCUMENTS.len());
    }
}

#[test]
fn a_generated_name_leaves_the_other_members_to_be_checked() {
    let ns = Namespace::new();
    let config_map = |metadata| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{{metadata}}}\n");
    let chart = Chart::new(&[config_map("name: a"), config_map("generateName: b-")].join("---\n"));
    // Helm 3 and server-side apply both need a name.
    chart.upgrade(&ns, &["--server-side=false"]).run().succeeds();
    passes_with(&ns, 1);
}
