//! The metrics and the example alerts, as Prometheus reads them.

use std::process::Command;

use regex::Regex;

use super::read;
use crate::support::{Namespace, ROOT, Run, assert_contains, has_program, wait_until};

fn promtool_accepts(arguments: &[&str], input: &str) {
    if has_program("promtool") {
        Command::new("promtool").current_dir(ROOT).args(arguments).run_with_input(input).succeeds();
    }
}

#[test]
fn the_alerts_fire_when_they_should() {
    promtool_accepts(&["check", "rules", "deploy/examples/alerts.yaml"], "");
    promtool_accepts(&["test", "rules", "tests/cluster/packaging/alerts.test.yaml"], "");
}

#[test]
fn promtool_accepts_the_metrics_and_they_are_the_ones_documented_and_alerted_on() {
    let ns = Namespace::new();
    let mut operator = ns.operator().start();
    let spec = |name| {
        format!("links: [{{name: a, budget: 1s, waitFor: [{{apiVersion: v1, kind: ServiceAccount, name: {name}}}]}}]")
    };
    ns.gate("passes", &spec("default")).wait_for_phase("Passed");
    ns.gate("fails", &spec("missing")).wait_for_phase("Failed");
    wait_until("both gates are counted", || {
        operator.metric("installgate_link_duration_seconds_count", &[]) > 1.5
            && operator.metric("installgate_gates", &["phase=\"Failed\""]) > 0.5
    });

    let counts = operator.metrics();
    assert!(!counts.contains(&ns.name), "a label holds a namespace:\n{counts}");
    operator.terminate();
    let operator = ns.operator().args(&["--per-gate-metrics"]).start();
    let failed = format!(r#"{{cause="NotFound",link="a",name="fails",namespace="{}",phase="Failed"}} 1"#, ns.name);
    wait_until("the failed gate has a series", || operator.metrics().contains(&failed));
    let per_gate = operator.metrics();
    assert!(!per_gate.contains("passes"), "a gate that passed has a series:\n{per_gate}");
    ns.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: missing}}");
    wait_until("its series is gone", || !operator.metrics().contains(&ns.name));

    for metrics in [&counts, &per_gate] {
        promtool_accepts(&["check", "metrics"], metrics);
    }
    let metrics = counts + &per_gate;
    assert_contains(&metrics, &[r#"installgate_link_budget_used_ratio_bucket{outcome="passed",le="0.9"}"#]);

    let name = Regex::new(r"installgate_\w+").unwrap();
    let docs = read("docs/metrics.md");
    for mentioned in name.find_iter(&(read("deploy/examples/alerts.yaml") + &docs)) {
        assert_contains(&metrics, &[mentioned.as_str()]);
    }
    for served in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert_contains(&docs, &[&format!("`{served}`")]);
    }
}
