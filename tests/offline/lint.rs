//! `installgate lint`.

use std::fs;

use crate::{GATE, installgate, support::*};

fn lint(input: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    installgate(&["lint", "-f", "-"]).args(flags).run_with_input(input)
}

fn edited(from: &str, to: &str) -> String {
    assert!(GATE.contains(from), "the gate has no {from:?}");
    GATE.replacen(from, to, 1)
}

#[test]
fn prints_the_chain_and_its_worst_case() {
    let output = lint(GATE, &[]).exits_with(0);
    let expected = "\
Gate shop is valid: 2 links, worst case 11m30s
LINK      BUDGET  ENDS BY  WAITS FOR
database  10m     10m      StatefulSet/postgres: Ready
web       1m30s   11m30s   Pod[app=web]: at least 3, all Ready and metadata.labels.version == gate.revision
                           (stableFor 10s)
";
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), (expected, ""));
}

#[test]
fn files_as_people_have_them_give_the_same_result() {
    let windows = format!("\u{feff}{}", GATE.replace('\n', "\r\n"));
    let mut stored = yaml(GATE);
    stored["status"] = json!({"observedGeneration": 4, "phase": "Passed", "fromALaterRelease": true});
    stored["metadata"]["managedFields"] = json!([{"manager": "helm", "fieldsV1": {"f:spec": {".": {}}}}]);
    stored["metadata"]["creationTimestamp"] = Value::Null;
    let other = "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n    ---\n    kind: InstallGate\n";
    let expected = lint(GATE, &[]).succeeds();
    for input in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        stored.to_string().into(),
        serde_saphyr::to_string(&json!({"kind": "List", "items": [stored]})).unwrap().into(),
        format!("Pulled: chart:1\n---\n# Source: a.yaml\n---\n{other}---\n{GATE}---\n{other}").into(),
        edited("kind: StatefulSet", "<<: &shared {kind: StatefulSet} # a comment").into(),
    ] {
        let output = lint(&input, &[]).exits_with(0);
        assert_eq!((&output.stdout, output.stderr.as_str()), (&expected, ""));
    }
}

#[test]
fn a_mistake_gets_its_line_its_path_and_what_to_write() {
    let (link, target) = ("spec.links[1]", "spec.links[1].waitFor[0]");
    for (from, to, expected) in [
        ("budget: 90s", "timeout: 90s", format!("16: error: {link}.timeout: unknown field: did you mean budget?")),
        ("budget: 90s", "budget: 90", format!("16: error: {link}.budget: write a duration with a unit")),
        ("budget: 10m", "budget: 900", "8: error: spec.budget: write a duration with a unit".into()),
        ("stableFor: 10s", "stableFor: [10s]", format!("17: error: {link}.stableFor: write a duration with a unit")),
        ("stableFor", "stable_for", format!("17: error: {link}.stable_for: unknown field: did you mean stableFor?")),
        (
            "stableFor: 10s",
            "onFailure: stop",
            format!("17: error: {link}.onFailure: unknown value \"stop\" (did you mean Stop?)"),
        ),
        ("stableFor: 10s", "budget: 5m", format!("17: error: {link}.budget: is written twice")),
        ("minCount: 3", "budget: 1m", format!("24: error: {target}.budget: unknown field: budget belongs on a link")),
        ("minCount: 3", "minCount: '3'", format!("24: error: {target}.minCount: found the text \"3\": write a whole")),
        (
            "app: web",
            "app: yes",
            format!("23: error: {target}.selector.matchLabels.app: YAML reads this as the boolean true"),
        ),
        ("selector:", "labels:", format!("21: error: {target}.labels: unknown field: did you mean selector?")),
        ("== gate.revision", "== (", format!("25: error: {target}.require: ")),
        ("\"2.4.0\"", "2.40", "7: error: spec.revision: YAML reads this as the number 2.4".into()),
        (
            "  budget: 10m",
            "  \u{a0}budget: 10m",
            "8: error: spec.\u{a0}budget: unknown field: it has a no-break".into(),
        ),
        ("links:", "steps:", "9: error: spec.steps: unknown field: did you mean links?".into()),
        ("v1alpha1", "v1", "1: error: apiVersion: write apiVersion: installgate.io/v1alpha1".into()),
        ("InstallGate", "Installgate", "2: error: kind: write kind: InstallGate".into()),
        ("name: shop", "name: My Shop", "4: error: metadata.name: give the gate a name".into()),
        ("namespace:", "namesapce:", "5: error: metadata.namesapce: unknown field: did you mean namespace?".into()),
    ] {
        let output = lint(edited(from, to), &[]).exits_with(2);
        let errors: Vec<_> = output.stderr.lines().collect();
        assert!(errors.len() == 1 && errors[0].starts_with(&format!("<stdin>:{expected}")), "{to}: {errors:#?}");
    }
}

#[test]
fn every_mistake_in_every_file_is_reported_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let twice_wrong = edited("budget: 90s", "timeout: 90s").replace("budget: 10m", "budget: 1d");
    for (name, content) in [("a.yaml", twice_wrong.as_str()), ("b.yml", "a: ["), ("c.yaml", GATE), ("README", "[")] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let report = installgate(&["lint", "-o", "json", "-f"]).arg(folder.path()).run().exits_with(2).json();
    let problems = items(&report["gates"][0]["problems"]).iter().map(|it| json!([it["line"], it["path"]]));
    assert_eq!(problems.collect::<Value>(), json!([[8, "spec.budget"], [16, "spec.links[1].timeout"]]));
    assert_eq!((&report["valid"], &report["gates"][1]["totalBudget"]), (&json!(false), &json!("11m30s")));
    assert_eq!(items(&report["errors"]).len(), 1);
    assert_contains(text(&report["errors"][0]), &["b.yml:"]);
}

#[test]
fn warns_of_what_would_let_a_gate_pass_too_soon() {
    let unpinned = edited("require: metadata.labels.version == gate.revision", "require:");
    let warnings = lint(unpinned, &[]).exits_with(0).stderr;
    assert_contains(&warnings, &["require: has no value"]);
    assert_contains(&lint(edited("revision: \"2.4.0\"", ""), &[]).exits_with(0).stderr, &["spec.revision: is not set"]);
}

#[test]
fn the_callers_timeout_must_exceed_the_worst_case() {
    assert_contains(&lint(GATE, &["--timeout", "11m30s"]).exits_with(1).stderr, &["worst case of 11m30s"]);
    lint(GATE, &["--timeout", "11m31s"]).exits_with(0);
    assert_contains(&lint(GATE, &["--timeout", "900"]).exits_with(2).stderr, &["with a unit"]);
}

#[test]
fn input_without_a_gate_is_not_valid() {
    for input in ["", "# nothing\n---\n", "apiVersion: v1\nkind: Service\n"] {
        assert_contains(&lint(input, &[]).exits_with(2).stderr, &["no InstallGate in <stdin>"]);
    }
    assert_contains(&installgate(&["lint", "-f", "nowhere.yaml"]).run().exits_with(2).stderr, &["nowhere.yaml"]);
}

#[test]
fn oversized_input_is_refused() {
    for comment_bytes in [300_000, 600_000] {
        let gate = edited("minCount: 3", &format!("lua: '--{}'", "x".repeat(comment_bytes)));
        assert_contains(&lint(gate, &[]).exits_with(2).stderr, &["error: spec: has", "the limit is 262144"]);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(32 * 1024 * 1024 + 1).unwrap();
    assert_contains(&installgate(&["lint", "-f"]).arg(file.path()).run().exits_with(2).stderr, &["limit of 32 MiB"]);
    assert_contains(&lint(vec![b'#'; 33 * 1024 * 1024], &[]).exits_with(2).stderr, &["limit of 32 MiB"]);
}

#[test]
fn a_files_text_cannot_steer_the_terminal() {
    let errors = lint(edited("minCount", "\"\\e[2J\\nx\""), &[]).exits_with(2).stderr;
    assert_contains(&errors, &["\\x1b[2J x: unknown field"]);
}

#[test]
fn what_can_never_hold_is_refused_with_what_to_write() {
    let gate = |target: &str| {
        json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "a"},
               "spec": {"links": [{"name": "a", "waitFor": [yaml(target)]}]}})
        .to_string()
    };
    let checked = |cel: &str| format!("{{apiVersion: v1, kind: Namespace, name: a, cel: \"{cel}\"}}");
    for (target, advice) in [
        (checked("status.phase == Active"), "write 'Active' for text"),
        (checked("size(replicas) > 0"), "self.replicas"),
        (checked("metadata.name.startswith('d')"), "did you mean startsWith?"),
        ("{apiVersion: v1, kind: Deployment, name: a}".into(), "write apiVersion: apps/v1, kind: Deployment"),
        ("objects: [{apiVersion: v1, kind: Job, name: a}]".into(), "objects[0].apiVersion: v1 has no kind Job"),
        ("objects: [{apiVersion: v1, kind: Pod}]".into(), "name"),
        ("{apiVersion: v1, kind: Pod, name: a, contents: true}".into(), "contents is for a Flux"),
        ("{helmRelease: {name: a}, except: ['a/b/c']}".into(), "write Kind or Kind/name"),
    ] {
        assert_contains(&lint(gate(&target), &[]).exits_with(2).stderr, &[advice]);
    }
    let skippable = lint(gate(&checked("true || status.phase == Active")), &[]).exits_with(0);
    assert_contains(&skippable.stderr, &["warning: ", "Active is no variable"]);
}
