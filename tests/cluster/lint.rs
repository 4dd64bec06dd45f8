//! `lint` and the API server, through the real kubectl, accept the same gates.

use std::{collections::BTreeSet, fs};

use crate::support::*;

const TARGET: &str = "apiVersion: v1, kind: Pod";

/// A gate in flow YAML, with more fields at one of its levels. `NAME` is filled in later.
fn gate(metadata: &str, spec: &str, link: &str, target: &str) -> String {
    format!(
        "apiVersion: installgate.io/v1alpha1\nkind: InstallGate\nmetadata: {{name: NAME, {metadata}}}\n\
         spec: {{links: [{{name: a, waitFor: [{{{TARGET}, {target}}}], {link}}}], {spec}}}\n"
    )
}

/// Each `|`-separated piece, put in its place by `build`.
fn each(pieces: &str, build: impl Fn(&str) -> String) -> Vec<String> {
    pieces.split('|').map(|piece| build(piece.trim())).collect()
}

fn cases(metadata: &str, spec: &str, link: &str, target: &str) -> Vec<String> {
    [
        each(metadata, |piece| gate(piece, "", "", "name: p")),
        each(spec, |piece| gate("", piece, "", "name: p")),
        each(link, |piece| gate("", "", piece, "name: p")),
        each(target, |piece| gate("", "", "", piece)),
    ]
    .concat()
}

/// The positions of the gates that `lint` accepts, and of those that the server does.
fn accepted(ns: &Namespace, gates: &[String], create: &[&str]) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let folder = tempfile::tempdir().unwrap();
    for (index, gate) in gates.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.yaml")), gate.replace("NAME", &format!("g-{index}"))).unwrap();
    }
    let index = |name: &str| name.rsplit('-').next().unwrap().parse::<usize>().unwrap();
    let report = ns.installgate(&["lint", "-o", "json", "-f"]).arg(folder.path()).run().json();
    let valid = items(&report["gates"]).iter().filter(|gate| gate["valid"] == true);
    // Validating the largest gate costs the server over a second of CPU, and a timeout is not a refusal.
    let mut created = String::new();
    wait_until("the server to answer for every gate", || {
        let output = ns.kubectl(&["create", "-o", "name", "-f"]).arg(folder.path()).args(create).run();
        created += &output.stdout;
        !output.stderr.contains("Error from server (Timeout)")
    });
    (valid.map(|gate| index(text(&gate["name"]))).collect(), created.lines().map(index).collect())
}

fn sized(links: usize, targets: usize) -> String {
    let targets = vec![format!("{{{TARGET}, name: p}}"); targets].join(", ");
    let links: Vec<_> = (0..links).map(|index| format!("{{name: l{index}, waitFor: [{targets}]}}")).collect();
    gate("", "", "", "").split("spec:").next().unwrap().to_owned() + &format!("spec: {{links: [{}]}}", links.join(", "))
}

fn expression(bytes: usize) -> String {
    gate("", "", "", &format!("name: p, cel: \"kind != '{}'\"", "x".repeat(bytes - "kind != ''".len())))
}

#[test]
fn both_accept_what_is_valid_and_refuse_what_is_not() {
    let mut valid = cases(
        "labels: {example.com/a: ''} | annotations: {Example.com/Note: 'any text'} | labels: null | finalizers: []",
        "revision: '1.10' | revision: 1.2.3 | revision: 2026-03-01 | revision: 12:30 | revision: !!str yes | \
         revision: null | budget: 720h | budget: 0s | budget: 1.5h | serviceAccountName: a.b | \
         diagnostics: {maxEvents: 200, logLines: 0, namespaces: [a]} | diagnostics: {}",
        "budget: 0s, onFailure: Continue | stableFor: 4m59s | failAfter: 0s | <<: {budget: 1m} | \
         budget: 5, <<: {budget: 1m}",
        "all: yes | all: on, minCount: 0 | all: true, minCount: 3.0 | all: true, minCount: 010, maxCount: 8 | \
         all: true, maxCount: 5e4 | name: p, all: false | name: 'system:a' | name: p, condition: Ready=False | \
         name: p, state: Absent, allowUnserved: true | selector: {matchLabels: {a: b, c: null}} | \
         selector: {matchExpressions: [{key: a, operator: Exists}]} | name: p, capture: {a: metadata.uid}",
    );
    valid.extend([sized(64, 32), expression(4096)]);
    let mut invalid = cases(
        "labels: {a: 1} | labels: {a: 'b c'} | annotations: {'a b': c} | lables: {} | namespace: A",
        "revision: 1.10 | revision: yes | revision: 0755 | revision: 1e3 | revision: 1_0 | timeout: 5m | timeout: null | \
         budget: 900 | budget: '900' | budget: 720h1s | budget: -1s | budget: 1d | budget: '' | budget: [] | \
         serviceAccountName: '' | diagnostics: {maxEvents: 201} | diagnostics: {logLines: -1} | \
         diagnostics: {namespaces: [null]} | diagnostics: {namespaces: [A]}",
        "budget: 0s, onFailure: Recover | budget: 0s, failAfter: 1s | stableFor: 5m | onFailure: stop | \
         onFailure: ''",
        "| name: '' | name: null | name: no | all: false | all: 'true' | name: p, all: true | selector: {} | \
         selector: {app: a} | selector: {matchLabels: {a: null}} | selector: {matchLabels: {a: 1}} | \
         selector: {matchExpressions: [{key: a}]} | all: true, minCount: 1.5 | all: true, minCount: 50001 | \
         all: true, minCount: 4294967297 | all: true, maxCount: 0 | name: p, minCount: 1 | name: p, state: Gone | \
         name: p, state: Exists, cel: 'true' | name: p, state: Absent, require: 'true' | name: p, condition: 'a=b=c' | \
         name: p, namespace: a, allNamespaces: true | all: true, capture: {a: kind} | name: p, allowUnserved: true",
    );
    let plain = gate("", "", "", "name: p");
    invalid.extend([sized(0, 1), sized(1, 0), sized(65, 1), sized(1, 33), expression(4097)]);
    invalid.extend([plain.replace("NAME", "A-NAME"), plain.replace("spec:", "specs:"), plain.replace("alpha", "beta")]);

    let gates = [&valid[..], &invalid[..]].concat();
    let (by_lint, by_server) = accepted(&Namespace::new(), &gates, &["--dry-run=server"]);
    for (index, gate) in gates.iter().enumerate() {
        let expected = index < valid.len();
        let found = (by_lint.contains(&index), by_server.contains(&index));
        assert_eq!(found, (expected, expected), "accepted by lint, and by the server:\n{gate:.500}");
    }
}

#[test]
fn both_agree_on_random_mixtures_of_fields() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut mix = |fields: &[&str], one_in: u8| {
        let chosen = fields.iter().filter_map(|choices| {
            let choices: Vec<_> = choices.split('|').collect();
            random.choice(choices).filter(|_| random.u8(..one_in) == 0)
        });
        chosen.collect::<Vec<_>>().join(", ")
    };
    let mut mixture = || {
        let spec = mix(&["budget: 0s|budget: 1m"], 3);
        let link = [
            "budget: 0s|budget: 2m",
            "stableFor: 0s|stableFor: 1m",
            "failAfter: 1s",
            "onFailure: Recover|onFailure: Stop",
        ];
        let link = mix(&link, 4);
        let which = mix(&["name: p|all: true|selector: {matchLabels: {a: b}}"], 1);
        let target = [
            "namespace: a",
            "allNamespaces: true|allNamespaces: false",
            "where: 'true'",
            "minCount: 0|minCount: 2",
            "maxCount: 0|maxCount: 1",
            "state: Ready|state: Exists|state: Absent",
            "condition: A",
            "cel: 'true'",
            "require: 'true'",
            "failWhen: 'false'",
            "capture: {a: kind}|capture: {}",
            "allowUnserved: true|allowUnserved: false",
        ];
        gate("", &spec, &link, &format!("{which}, {}", mix(&target, 4)))
    };
    let gates: Vec<_> = (0..150).map(|_| mixture()).collect();
    let (by_lint, by_server) = accepted(&Namespace::new(), &gates, &["--dry-run=server"]);
    let disputed: Vec<_> = by_lint.symmetric_difference(&by_server).map(|index| &gates[*index]).collect();
    assert!(disputed.is_empty(), "{disputed:#?}");
    assert!((25..125).contains(&by_lint.len()), "{} of 150 are valid, which tests little", by_lint.len());
}

#[test]
fn what_lint_refuses_beyond_the_schema_the_operator_calls_invalid() {
    let ns = Namespace::new();
    let _operator = ns.operator().start();
    let targets = "name: p, cel: 'a ==' | name: p, lua: 'if' | selector: {matchLabels: {a: 'b,c'}} | \
                   selector: {matchExpressions: [{key: a, operator: In}]} | name: p, capture: {'a b': kind}";
    let gates = each(targets, |target| gate(&format!("labels: {{test: {}}}", ns.name), "", "", target));
    let (by_lint, by_server) = accepted(&ns, &gates, &[]);
    assert_eq!((by_lint.len(), by_server.len()), (0, gates.len()));
    for index in by_server {
        ns.gate_named(&format!("g-{index}")).wait_for_phase("Invalid");
    }
}

#[test]
fn a_namespaces_admin_can_lint_against_the_cluster() {
    let ns = Namespace::new();
    ns.lister("narrow", "pods, nodes");
    ns.kubectl(&["create", "rolebinding", "admin", "--clusterrole=admin", "--user=owner"]).run().succeeds();
    wait_until("the role to count", || ns.kubectl(&["get", "secrets", "--as=owner"]).run().code == Some(0));
    let lint = |account: &str, kind: &str| {
        let spec = format!("{{{account} links: [{{name: a, waitFor: [{{apiVersion: v1, kind: {kind}, name: a}}]}}]}}");
        ns.installgate(&["lint", "--cluster", "-f", "-", "--as=owner"]).run_with_input(gate_file(&spec))
    };

    let narrow = "serviceAccountName: narrow,";
    assert!(!lint(narrow, "Pod").exits_with(0).stderr.contains("not checked"));
    assert_contains(&lint(narrow, "ConfigMap").exits_with(1).stderr, &["forbidden to list configmaps"]);
    assert_contains(&lint(narrow, "PersistentVolume").exits_with(1).stderr, &["forbidden to list persistentvolumes"]);
    // The Role names nodes, which grants nothing, and the admin cannot tell it from a ClusterRole.
    assert_contains(&lint(narrow, "Node").exits_with(0).stderr, &["permission to list Node was not checked"]);
    assert_contains(&lint("serviceAccountName: gone,", "Pod").exits_with(1).stderr, &["gone does not exist"]);

    assert_contains(&lint("", "Pod").exits_with(0).stderr, &["permission to list Pod was not checked", "clusterroles"]);
    assert_contains(&lint("", "Node").exits_with(1).stderr, &["forbidden to list nodes"]);
}
