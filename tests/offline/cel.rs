//! Top-level fields as variables of CEL.

use crate::{installgate, support::*};

#[test]
fn an_unknown_name_may_be_a_field_of_a_custom_resource_but_not_of_a_built_in_kind() {
    let lint = |kind: &str| {
        let gate = gate_file(&format!("links: [{{name: it, waitFor: [{{{kind}, name: a, cel: report.ok}}]}}]"));
        installgate(&["lint", "-f", "-"]).start_with_input(gate.as_bytes()).wait()
    };
    assert_contains(
        &lint("apiVersion: example.com/v1, kind: Scan").exits_with(0).stderr,
        &["warning: ", "self.report"],
    );
    assert_contains(&lint("apiVersion: v1, kind: Secret").fails(), &["report is no variable"]);
}

#[test]
fn a_top_level_field_is_read_and_quoted_or_waited_for() {
    for (fields, code, message) in [
        ("report: {ok: true}", 0, "cel is true"),
        ("report: {ok: false}", 1, "report.ok is false"),
        ("spec: {}", 1, "waiting for report.ok"),
    ] {
        let object = format!("apiVersion: example.com/v1\nkind: Scan\nmetadata: {{name: a}}\n{fields}");
        let output =
            installgate(&["health", "-f", "-", "--cel", "report.ok"]).start_with_input(object.as_bytes()).wait();
        assert_contains(&output.exits_with(code).stdout, &[message]);
    }
}
