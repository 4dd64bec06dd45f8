//! What the operator does not do: write without news, or watch what no gate waits for.

use crate::support::{Namespace, Proxy, Request, holds_for, json, wait_until};

fn target_watches(proxy: &Proxy) -> usize {
    proxy.open_watches().iter().filter(|watch| watch.resource == "widgets").count()
}

#[test]
fn nothing_is_written_while_nothing_changes_not_even_after_a_restart() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let mut operator = ns.operator().through(&proxy).start();
    ns.gate_on_widget("waiting", "a", "budget: 1h").wait_for_message("only", "still working");
    ns.gate_on_widget("failed", "a", "budget: 1s").wait_for_evidence();
    let writes = proxy.count(Request::is_status_write);

    // Longer than both the first search for a cause and the pause between writes of a message.
    holds_for(12, "nothing is written", || {
        widget.patch_status(&json!({"heartbeat": fastrand::u32(..)}));
        proxy.count(Request::is_status_write) == writes
    });
    operator.restart();
    holds_for(12, "nothing is written", || proxy.count(Request::is_status_write) == writes);
}

#[test]
fn a_message_that_keeps_changing_is_written_at_most_every_ten_seconds() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let gate = ns.gate_on_widget("gate", "a", "budget: 1h");
    gate.wait_for_message("only", "still working");
    let (before, start) = (proxy.count(Request::is_status_write), std::time::Instant::now());

    for step in 1..=20 {
        widget.set_condition("Ready", "False", "Progressing", &format!("step {step}"));
    }
    gate.wait_for_message("only", "step 20");

    let writes = proxy.count(Request::is_status_write) - before;
    assert!(writes as u64 <= 1 + start.elapsed().as_secs() / 10, "{writes} writes in {:?}", start.elapsed());
}

#[test]
fn a_gate_that_has_passed_or_is_deleted_holds_no_watch() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();

    let deleted = ns.gate_on_widget("deleted", "a", "budget: 1h");
    wait_until("the widget to be watched", || target_watches(&proxy) > 0);
    deleted.delete();
    wait_until("the watch to be closed", || target_watches(&proxy) == 0);

    let passing = ns.gate_on_widget("passing", "a", "budget: 1h");
    wait_until("the widget to be watched", || target_watches(&proxy) > 0);
    widget.set_ready(true);
    passing.wait_for_phase("Passed");
    wait_until("the watch to be closed", || target_watches(&proxy) == 0);
}
