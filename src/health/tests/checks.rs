//! How a target's checks combine.

use serde_json::Value;

use super::{
    Check, Facts, Judgement, Membership,
    Verdict::{Degraded, Failed, Progressing, Ready},
    Why, assert_says, counted, facts, membership, object, widget, yaml,
};
use crate::api::Target;

#[track_caller]
fn named(fields: &str, object: &Value) -> Judgement {
    counted(membership(&yaml(&format!("{{name: x, {fields}}}")), object))
}

fn member(fields: &str, object: &Value) -> Membership {
    membership(&yaml(&format!("{{all: true, {fields}}}")), object)
}

#[test]
fn a_condition_is_matched_in_any_case_and_only_for_this_generation() {
    let widget = widget("status: {conditions: [Ready=False, Synced@1]}");
    assert_says(&named("condition: ready=FALSE", &widget), Ready, "Ready is False");
    assert_says(&named("condition: Ready", &widget), Progressing, "Ready is False");
    assert_says(&named("condition: Synced", &widget), Progressing, "describes generation 1");
    assert_says(&named("condition: Synced, ignoreGeneration: true", &widget), Ready, "Synced");
    assert_says(&named("condition: Gone=False", &widget), Progressing, "no Gone condition");
    assert_says(&named("cel: size(status.conditions) == 2", &widget), Ready, "");
}

#[test]
fn freshness_comes_before_every_check_but_where_and_existence() {
    let stale = widget("status: {observedGeneration: 1, conditions: [Ready]}");
    for fields in ["cel: 'true'", "failWhen: 'true'", "condition: Ready", "lua: 'return {status=\"Healthy\"}'"] {
        assert_says(&named(fields, &stale), Progressing, "generation 1");
    }
    assert_says(&named("ignoreGeneration: true", &stale), Ready, "");
    assert_says(&named("state: Exists", &stale), Ready, "exists");
    assert_eq!(member("where: 'false'", &stale), Membership::Excluded);
}

#[test]
fn an_object_that_require_refuses_is_neither_ready_nor_failed() {
    let pinned = "require: status.version == gate.revision, failWhen: has(status.broken)";
    for state in ["conditions: [Ready]", "conditions: [Stalled]", "broken: true"] {
        let old = widget(&format!("status: {{version: '1.0', {state}}}"));
        assert_says(&named(pinned, &old), Progressing, r#"(status.version is "1.0", gate.revision is "2.0")"#);
        let unknown = widget(&format!("status: {{{state}}}"));
        assert_says(&named(pinned, &unknown), Progressing, "version, which require reads and is not set");
    }
    assert_says(&named(pinned, &widget("status: {version: '2.0', conditions: [Stalled]}")), Failed, "Stalled");
    assert_says(&named("state: Exists, require: 'false'", &widget("{}")), Progressing, "require is false");
}

#[test]
fn fail_when_outranks_success_and_blocks_it_while_in_error() {
    let ready = widget("status: {conditions: [Ready], errors2: 3}");
    assert_says(&named("failWhen: status.errors2 > 0", &ready), Failed, "status.errors2 is 3");
    assert_says(
        &named("failWhen: status.absent > 0", &ready),
        Progressing,
        "waiting for status.absent, which failWhen reads",
    );
    let stalled = widget("status: {conditions: [Stalled]}");
    assert_says(&named("failWhen: status.absent > 0", &stalled), Failed, "Stalled is True; waiting for status.absent");
}

#[test]
fn own_checks_must_all_hold_and_leave_the_built_in_failure_in_force() {
    let job = object("batch/v1 Job", yaml("status: {conditions: ['Failed:DeadlineExceeded']}"));
    assert_says(&named("condition: Complete", &job), Failed, "DeadlineExceeded");
    assert_says(&named("condition: Failed", &job), Ready, "");
    let ready = widget("status: {conditions: [Ready]}");
    assert_says(&named("condition: Ready, cel: 'false'", &ready), Progressing, "cel is false");
    assert_says(&named("cel: 'false', lua: 'return {status=\"Degraded\"}'", &ready), Degraded, "lua");
}

#[test]
fn spent_pods_leave_a_set_only_under_the_built_in_rule() {
    for body in ["status: {phase: Failed}", "status: {phase: Succeeded}", "metadata: {deletionTimestamp: now}"] {
        let pod = object("v1 Pod", yaml(body));
        assert_eq!(member("where: status.absent", &pod), Membership::Excluded);
        assert_eq!(counted(member("condition: Ready", &pod)).verdict, Progressing, "{body}");
        assert_eq!(counted(member("state: Exists", &pod)).verdict, Ready);
        assert_eq!(counted(member("state: Absent", &pod)).verdict, Progressing);
    }
    assert_says(&named("condition: Ready", &object("v1 Pod", yaml("status: {phase: Failed}"))), Failed, "");
}

#[test]
fn a_where_that_errors_keeps_its_member_from_holding() {
    let ready = widget("status: {conditions: [Ready]}");
    for state in ["Ready", "Exists", "Absent"] {
        let judgement = counted(member(&format!("state: {state}, where: spec.tier == 'db'"), &ready));
        assert_says(&judgement, Progressing, "tier, which where reads and is not set");
    }
}

#[test]
fn a_capture_is_text_and_must_have_a_modest_value() {
    let mut object =
        widget("{spec: {count: 3, none: null, list: [1, a], map: {b: 1, a: true}}, status: {ready: true}}");
    object["spec"]["fits"] = "é".repeat(512).into();
    object["spec"]["controls"] = "\u{1}".repeat(400).into();
    let capture = |source: &str| named(&format!("capture: {{it: \"{source}\"}}"), &object);
    for (source, text) in [
        ("spec.count", "3"),
        ("spec.?count", "3"),
        ("spec.count > 5", "false"),
        ("spec.list", r#"[1,"a"]"#),
        ("spec.map", r#"{"a":true,"b":1}"#),
        ("timestamp('2030-01-01T01:00:00+01:00')", "2030-01-01T00:00:00Z"),
        ("duration('1m30s')", "90s"),
    ] {
        assert_eq!(capture(source).captured["it"], text);
    }
    assert_eq!(capture("spec.fits").captured["it"].len(), 1024);
    for (source, flaw) in [
        ("spec.none", "capture.it has no value"),
        ("''", "has no value"),
        ("spec.?absent", "has no value"),
        ("spec.absent", "waiting for spec.absent, which capture.it reads"),
        ("spec.fits + 'x'", "too long: 1025 bytes"),
        ("spec.controls", "too long"),
    ] {
        assert_says(&capture(source), Progressing, flaw);
    }
    assert!(named("cel: 'false', capture: {it: kind}", &object).captured.is_empty());
}

#[test]
fn a_kind_that_cannot_have_a_status_is_ready_only_if_the_cluster_says_so() {
    let judge = |kind_has_status| {
        let (target, facts) = (Target::default(), Facts { kind_has_status, ..facts() });
        counted(Check { target: &target, kind_script: None, facts: &facts }.judge(&widget("{}"), &|_| {})).verdict
    };
    assert_eq!([Some(false), Some(true), None].map(judge), [Ready, Progressing, Progressing]);
}

#[test]
fn a_script_for_the_kind_replaces_its_rule() {
    let check = Check { target: &yaml("all: true"), kind_script: Some("return {status='Degraded'}"), facts: &facts() };
    let judgement = counted(check.judge(&object("v1 Pod", yaml("status: {phase: Failed}")), &|_| {}));
    assert_says(&judgement, Degraded, "health.lua returned Degraded");
}

#[test]
fn nothing_is_told_of_another_gate_but_its_phase_and_link() {
    let body = "status: {phase: Failed, currentLink: db, summary: private, conditions: ['Ready=False:private']}";
    let gate = object("installgate.io/v1alpha1 InstallGate", yaml(body));
    for fields in ["condition: Ready", "cel: status.summary == ''", "state: Ready"] {
        let message = named(fields, &gate).message;
        assert!(message.contains("Failed at link db") && !message.contains("private"), "{message}");
    }
}

#[test]
fn the_reason_for_a_verdict_is_typed_whatever_the_object_says() {
    let broken = widget("status: {conditions: [{type: Ready, status: 'False', message: key generation failed}]}");
    let stale = widget("status: {observedGeneration: 1, conditions: [Ready]}");
    for (fields, object, why) in [
        ("", &broken, Why::Unhealthy),
        ("require: 'false'", &broken, Why::RequireUnmet),
        ("require: status.version == 2", &broken, Why::RequireUnmet),
        ("state: Absent", &broken, Why::StillPresent),
        ("", &stale, Why::StaleGeneration),
        ("ignoreGeneration: true", &stale, Why::Ready),
    ] {
        assert_eq!(named(fields, object).why, why, "{fields}");
    }
}

#[test]
fn a_verdict_depends_on_captures_only_if_an_expression_can_reach_them() {
    let object = widget("status: {phase: captured}");
    for (source, expected) in [
        ("status.phase == 'captured'", false),
        ("gate.revision != '' // gate.captured", false),
        ("has(gate.captured.digest)", true),
        ("gate['capt' + 'ured'].digest != ''", true),
        ("[gate].all(it, size(it) == 2)", true),
        ("{'a': gate}.a.revision != ''", true),
    ] {
        assert_eq!(named(&format!("cel: \"{source}\""), &object).depends_on_captures, expected, "{source}");
    }
}
