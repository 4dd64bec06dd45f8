//! What the operator does not do: write without news, or watch what no gate waits for.

use crate::support::{Kind, Namespace, Proxy, Request, WIDGET_API, holds_for, json, wait_until};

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
    let failed = ns.gate_on_widget("failed", "a", "budget: 1s");
    failed.wait_for_evidence();
    // It is sent once the operator knows that its write was stored.
    failed.wait_for_event("LinkFailed");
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
fn a_gate_holds_no_watch_once_it_is_deleted_or_has_passed_its_only_run() {
    let ns = Namespace::new();
    let widget = ns.widget("a");
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let wait_for_a_watch = || wait_until("the widget to be watched", || target_watches(&proxy) > 0);
    let wait_for_no_watch = || {
        wait_until("the watch to be closed", || target_watches(&proxy) == 0);
        // There is also a moment with none before a gate that has passed begins to watch versions.
        holds_for(2, "no watch is open", || target_watches(&proxy) == 0);
    };

    let waiting = ns.gate_on_widget("waiting", "a", "budget: 1h");
    wait_for_a_watch();
    waiting.delete();
    wait_for_no_watch();

    let target = format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: a}}");
    let once = ns.gate("once", &format!("{{rerun: Never, budget: 1h, links: [{{name: only, waitFor: [{target}]}}]}}"));
    wait_for_a_watch();
    widget.set_ready(true);
    once.wait_for_phase("Passed");
    wait_for_no_watch();

    let following = ns.gate_on_widget("following", "a", "budget: 1h");
    following.wait_for_phase("Passed");
    wait_for_a_watch();
    following.delete();
    wait_for_no_watch();
}

#[test]
fn gates_on_unserved_groups_share_one_poll() {
    let ns = Namespace::new();
    let proxy = Proxy::start(&ns.cluster);
    let _operator = ns.operator().through(&proxy).start();
    let api = |number| format!("g{number}-{}", ns.own_api());
    let gate_on = |number| {
        let target = format!("{{apiVersion: {}, kind: Pool, name: main, state: Exists}}", api(number));
        ns.gate_on(&format!("gate-{number}"), "1h", &target)
    };
    let gates: Vec<_> = (0..30).map(gate_on).collect();
    for gate in &gates {
        gate.wait_for_cause("KindNotServed");
        gate.wait_for_event("CauseFound");
    }

    let (before, start) = (proxy.requests().len(), std::time::Instant::now());
    holds_for(10, "there are at most 5 requests a second", || {
        (proxy.requests().len() - before) as u64 <= 5 * start.elapsed().as_secs().max(10)
    });

    Kind::new(&api(7), "Pool").install(&ns.cluster);
    ns.apply(&format!("{{apiVersion: {}, kind: Pool, metadata: {{name: main}}}}", api(7)));
    gates[7].wait_for_phase("Passed");
}

#[test]
fn a_change_to_an_object_that_no_selector_picks_wakes_no_gate() {
    let ns = Namespace::new();
    let config_map = |name: &str| ns.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"));
    let (bystander, picked) = (config_map("bystander"), config_map("picked"));
    let operator = ns.operator().start();
    let gate_on = |number| {
        let target = format!("{{apiVersion: v1, kind: ConfigMap, selector: {{matchLabels: {{team: t{number}}}}}}}");
        ns.gate_on(&format!("gate-{number}"), "1h", &target)
    };
    let gates: Vec<_> = (0..50).map(gate_on).collect();
    for gate in &gates {
        gate.wait_for_cause("NotFound");
    }
    let (evaluations, start) = (|| operator.metric("installgate_reconciles_total", &[]), std::time::Instant::now());
    let before = evaluations();

    for number in 0..100 {
        bystander.patch(&json!({"data": {"number": number.to_string()}}));
    }
    // It comes after the others on the same watch.
    picked.patch(&json!({"metadata": {"labels": {"team": "t0"}}}));
    gates[0].wait_for_phase("Passed");

    // Each gate still looks for a cause, at most every 4 s, which wakes it twice.
    let searches = 50.0 * 2.0 * (2.0 + start.elapsed().as_secs_f64() / 4.0);
    assert!(evaluations() - before <= searches, "{} evaluations in {:?}", evaluations() - before, start.elapsed());
}
