//! The verdict and message for each state in the YAML files beside this one, and for each recorded one. All are
//! model-labelled.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use super::{NOW, Verdict, object, yaml};
use crate::{
    health::{StatusSchema, group_kind, standard},
    projects::{kubernetes, rules},
};

pub struct Case {
    pub verdict: Verdict,
    pub says: String,
    pub object: Value,
}

fn all() -> Vec<Case> {
    written().into_iter().chain(recorded()).collect()
}

pub fn written() -> Vec<Case> {
    let files = [
        include_str!("kubernetes.yaml"),
        include_str!("projects.yaml"),
        include_str!("gitops.yaml"),
        include_str!("generic.yaml"),
    ];
    let kinds = files.into_iter().flat_map(yaml::<BTreeMap<String, Vec<(Verdict, String, Value)>>>);
    let cases = kinds.flat_map(|(kind, states)| {
        states.into_iter().map(move |(verdict, says, body)| Case { verdict, says, object: object(&kind, body) })
    });
    cases.collect()
}

/// What the real controllers wrote in the stories of `tests/gitops`.
fn recorded() -> Vec<Case> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gitops/recorded/statuses")).unwrap();
    let lines: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let steps = lines.lines().map(|line| serde_json::from_str(line).unwrap());
    let cases: Vec<_> = steps.map(|(verdict, says, object)| Case { verdict, says, object }).collect();
    assert!(cases.len() > 100, "only {} statuses are recorded", cases.len());
    cases
}

#[test]
fn every_state_gets_its_verdict_and_message() {
    let mut wrong = Vec::new();
    for Case { verdict, says, object } in all() {
        let got = standard(&object, NOW);
        if got.verdict != verdict || !got.message.contains(&says) {
            wrong
                .push(format!("{}: not {verdict:?} {says:?}, but {:?} {:?}", object["kind"], got.verdict, got.message));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_is_shown_to_pass_something() {
    let (cases, rules) = (all(), rules::all().unwrap());
    let ready = cases.iter().filter(|case| case.verdict == Verdict::Ready);
    let kinds: Vec<_> = ready.map(|case| group_kind(&case.object)).collect();
    let used: Vec<_> = kinds.iter().filter_map(|kind| rules.iter().position(|rule| rule.covers(*kind))).collect();
    let unused = rules.iter().enumerate().filter(|(position, _)| !used.contains(position));
    let unused: Vec<_> = unused.map(|(_, rule)| format!("{} {}", rule.groups[0], rule.kinds[0])).collect();
    assert!(unused.is_empty(), "add a Ready state to projects.yaml for: {unused:#?}");
    assert!(kubernetes::KINDS.iter().all(|known| kinds.contains(&(known.group, known.kind))));
}

#[test]
fn only_a_rule_that_says_exists_passes_an_object_with_no_status() {
    for rule in rules::all().unwrap() {
        let (group, kind) = (rule.groups[0].replace('*', "any"), rule.kinds[0].replace('*', "Any"));
        let fresh = object(&format!("{group}/v1beta1 {kind}"), json!({"spec": {}}));
        let only_exists = rule.ready.iter().any(|test| test.to_string() == "exists");
        assert_eq!(standard(&fresh, NOW).verdict == Verdict::Ready, only_exists, "{group} {kind}");
    }
}

#[test]
fn a_kind_that_is_only_configuration_passes_with_no_status() {
    for (group, kinds) in rules::configuration::all().unwrap() {
        for kind in kinds {
            let fresh = object(&format!("{group}/v1 {}", kind.replace('*', "Any")), json!({"spec": {}}));
            assert_eq!(standard(&fresh, NOW).verdict, Verdict::Ready, "{group} {kind}");
        }
    }
}

#[test]
fn a_mistake_in_a_rule_is_refused() {
    for test in ["", "status.phase == Ready", ".status..phase", ".a >= many", ".a != .b", "Ready and", ".a is empty"] {
        assert!(rules::Predicate::try_from(test.to_owned()).is_err(), "{test:?}");
    }
}

#[test]
fn a_custom_kind_has_a_status_unless_its_schema_rules_one_out() {
    for (schema, expected) in [
        ("{properties: {spec: {}}}", false),
        ("{properties: {spec: {x-kubernetes-preserve-unknown-fields: true}}}", false),
        ("{properties: {status: {}}}", true),
        ("{x-kubernetes-preserve-unknown-fields: true}", true),
        ("null", true),
    ] {
        let crd = yaml(&format!("spec: {{versions: [{{name: v1, schema: {{openAPIV3Schema: {schema}}}}}]}}"));
        assert_eq!(StatusSchema::of(&crd, "v1").exists, Some(expected), "{schema}");
        assert_eq!(StatusSchema::of(&crd, "v2").exists, Some(true));
    }
}
