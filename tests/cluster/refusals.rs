//! Mistakes that the API server refuses, as kubectl shows them.

use crate::support::{Namespace, Output, Run, assert_contains};

const TARGET: &str = "apiVersion: apps/v1, kind: Deployment";

fn apply(spec: &str) -> Output {
    let gate =
        format!("{{apiVersion: installgate.io/v1alpha1, kind: InstallGate, metadata: {{name: g}}, spec: {spec}}}");
    Namespace::new().kubectl(&["apply", "--filename=-"]).run_with_input(format!("---\n{gate}"))
}

fn with_link(settings: &str, target: &str) -> String {
    format!("{{links: [{{name: web, waitFor: [{{{TARGET}, {target}}}], {settings}}}]}}")
}

#[test]
fn the_gate_that_the_others_spoil_is_accepted() {
    apply(&with_link("budget: 900s", "name: web")).succeeds();
}

#[test]
fn no_links() {
    for spec in ["{}", "{links: []}"] {
        assert_contains(&apply(spec).fails(), &["spec.links", "list at least one link, such as"]);
    }
}

#[test]
fn a_duplicate_link_name() {
    let link = format!("{{name: web, waitFor: [{{{TARGET}, name: web}}]}}");
    assert_contains(&apply(&format!("{{links: [{link}, {link}]}}")).fails(), &["spec.links", "rename the duplicate"]);
}

#[test]
fn a_budget_with_no_unit_or_below_zero() {
    for budget in ["'900'", "-5m"] {
        let error = apply(&with_link(&format!("budget: {budget}"), "name: web")).fails();
        assert_contains(&error, &["spec.links[0].budget", "write a duration with a unit", "900s"]);
    }
}

/// The server checks types before any rule, so the advice is left to `lint`.
#[test]
fn a_budget_that_is_a_number() {
    let error = apply(&with_link("budget: 900", "name: web")).fails();
    assert_contains(&error, &["spec.links[0].budget", "must be of type string"]);
}

#[test]
fn an_empty_name() {
    let error = apply(&with_link("", "name: ''")).fails();
    assert_contains(&error, &["spec.links[0].waitFor[0].name", "write the object's name, or all: true"]);
}

#[test]
fn a_name_that_a_template_lost_or_both_name_and_selector() {
    for target in ["name: null", "name: web, selector: {matchLabels: {app: web}}"] {
        let error = apply(&with_link("", target)).fails();
        assert_contains(&error, &["spec.links[0].waitFor[0]", "write exactly one of name, selector and all: true"]);
    }
}

#[test]
fn an_empty_selector() {
    assert_contains(&apply(&with_link("", "selector: {}")).fails(), &["write matchLabels or matchExpressions"]);
}

#[test]
fn min_ready_is_a_count_or_a_percentage_of_a_set() {
    for accepted in ["3", "75%", "100%"] {
        apply(&with_link("", &format!("all: true, minReady: {accepted}"))).succeeds();
    }
    for refused in
        ["all: true, minReady: 0", "all: true, minReady: 101%", "all: true, minReady: most", "name: web, minReady: 1"]
    {
        assert_contains(&apply(&with_link("", refused)).fails(), &["spec.links[0].waitFor[0].minReady"]);
    }
}
