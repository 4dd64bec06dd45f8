//! The real Helm's `--wait` on a chart that holds a gate.

use crate::support::{Chart, Namespace, Process, Run, assert_contains, holds_for};

const GATE_TEMPLATE: &str = "
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop
  labels:
    test: {{ .Release.Namespace }}
spec:
  links:
  - name: database
    budget: {{ .Values.budget }}
    waitFor: [{apiVersion: example.com/v1, kind: Widget, name: postgres}]
";

/// Helm's own timeout is far beyond the test's patience, so only the gate can end the wait.
fn install(ns: &Namespace, chart: &Chart, budget: &str) -> Process {
    let budget = format!("--set=budget={budget}");
    chart.upgrade(ns, &["--wait", "--timeout=1h", &budget]).start()
}

#[test]
fn helm_blocks_with_no_operator_and_while_the_gate_waits_and_succeeds_when_it_passes() {
    let (ns, chart) = (Namespace::new(), Chart::new(GATE_TEMPLATE));
    let widget = ns.widget("postgres");
    let mut helm = install(&ns, &chart, "10m");
    let gate = ns.gate_named("shop");
    gate.wait_until("Helm has created it", |_| true);
    holds_for(5, "Helm waits for an operator", || helm.is_running());

    let _operator = ns.operator().start();
    gate.wait_for_phase("Waiting");
    holds_for(3, "Helm waits for the gate", || helm.is_running());

    widget.set_ready(true);
    assert_contains(&helm.wait().succeeds(), &["STATUS: deployed"]);
    assert_eq!(gate.status()["phase"], "Passed");
}

#[test]
fn helm_fails_as_soon_as_the_gate_does_and_names_the_link() {
    let (ns, chart) = (Namespace::new(), Chart::new(GATE_TEMPLATE));
    ns.widget("postgres");
    let _operator = ns.operator().start();

    let error = install(&ns, &chart, "2s").wait().fails();
    assert_contains(&error, &["database", "2s", "Widget/postgres", "still working"]);
}
