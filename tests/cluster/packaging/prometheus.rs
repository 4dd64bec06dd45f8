//! The metrics, the example alerts and the dashboard, as Prometheus reads them.

use std::{fs, net::TcpListener, process::Command};

use regex::Regex;
use tempfile::TempDir;

use super::read;
use crate::support::{Namespace, ROOT, Run, Value, assert_contains, has_program, items, json, text, wait_until};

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

#[test]
fn every_query_of_the_dashboard_finds_data_in_prometheus() {
    if !has_program("prometheus") || !has_program("promtool") {
        return;
    }
    let ns = Namespace::new();
    let operator = ns.operator().args(&["--per-gate-metrics"]).start();
    let folder = TempDir::new().unwrap();
    let scrape =
        json!({"job_name": "gates", "honor_labels": true, "static_configs": [{"targets": [operator.address()]}]});
    let config = json!({"global": {"scrape_interval": "250ms"}, "scrape_configs": [scrape]});
    fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.current_dir(&folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let mut prometheus = prometheus.arg(format!("--web.listen-address={address}")).start();
    prometheus.wait_for_output("Server is ready");
    let query = |expression: &str, job: &str| {
        let expression = expression.replace("$job", job).replace("$__rate_interval", "10m");
        let arguments = ["query", "instant", "--format=json", &format!("http://{address}"), &expression];
        let answer = Command::new("promtool").args(arguments).run();
        answer.exits_with(0).json()
    };

    // A rate needs a sample from before the links end.
    wait_until("the first scrape", || !items(&query("installgate_leader", "")).is_empty());
    for (gate, account, phase) in [("passes", "default", "Passed"), ("fails", "missing", "Failed")] {
        let target = format!("{{apiVersion: v1, kind: ServiceAccount, name: {account}}}");
        ns.gate(gate, &format!("links: [{{name: a, budget: 1s, waitFor: [{target}]}}]")).wait_for_phase(phase);
    }

    let dashboard: Value = serde_json::from_str(&read("deploy/chart/files/dashboard.json")).unwrap();
    let targets: Vec<_> = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])).collect();
    assert!(targets.len() >= 10, "the queries were not found");
    let (legend_label, is_positive) = (Regex::new(r"\{\{(\w+)\}\}").unwrap(), |series: &Value| {
        text(&series["value"][1]).parse::<f64>().unwrap() > 0.0
    });
    for target in targets {
        let expression = text(&target["expr"]);
        wait_until(&format!("{expression} to be above 0"), || {
            items(&query(expression, "gates")).iter().any(is_positive)
        });
        let series = query(expression, "gates");
        for label in legend_label.captures_iter(text(&target["legendFormat"])) {
            assert!(series[0]["metric"][&label[1]].is_string(), "{expression} has no label {}", &label[1]);
        }
        assert!(!items(&query(expression, "other")).iter().any(is_positive), "{expression} ignores the job");
    }
    assert_eq!(dashboard["templating"]["list"][1]["query"], "label_values(installgate_leader, job)");
    assert_eq!(query("installgate_leader", "")[0]["metric"]["job"], "gates");
}
