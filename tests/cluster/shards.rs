//! Operators that share a cluster's gates by label.

use crate::support::{Gate, Namespace, Operator, assert_contains, json, link, wait_until};

fn shard(ns: &Namespace, name: &str) -> Operator {
    ns.operator().shard(&format!("{},shard={name}", ns.shard())).args(&["--leader-elect"]).start()
}

fn assign(gate: &Gate, shard: &str) {
    gate.patch(&json!({"metadata": {"labels": {"shard": shard}}}));
}

#[test]
fn each_shard_leads_its_own_gates_and_a_relabelled_gate_keeps_its_deadline() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let (first, second) = (shard(&ns, "first"), shard(&ns, "second"));
    let [moving, staying, orphan] = ["moving", "staying", "orphan"].map(|it| ns.gate_on_widget(it, "a", "budget: 1h"));
    assign(&moving, "first");
    assign(&staying, "second");
    let before = moving.wait_for_phase("Waiting");
    staying.wait_for_phase("Waiting");

    assign(&moving, "second");
    wait_until("the first shard to let go", || {
        first.metric("installgate_gates", &[]) + first.metric("installgate_open_watches", &[]) < 1.0
    });
    widget.set_ready(true);

    let after = moving.wait_for_phase("Passed");
    assert_eq!(link(&after, "only")["deadline"], link(&before, "only")["deadline"]);
    wait_until("the second shard to pass both", || second.log().matches("GatePassed").count() == 2);
    assert!(!first.log().contains("GatePassed"));
    assert_eq!(orphan.status(), json!({"observedGeneration": -1, "summary": "no operator has seen the gate yet"}));
}

#[test]
fn a_selector_that_the_server_refuses_ends_the_operator() {
    let ended = Namespace::new().operator().shard("shard in a").spawn().wait().exits_with(2);
    assert_contains(&ended.stderr, &["--watch-label-selector"]);
}
