//! A cluster that goes back to a backup, and so to lower resource versions.

use crate::support::{Cluster, json, link, wait_for};

#[test]
fn gates_go_on_from_their_restored_state() {
    let ns = Cluster::private().namespace();
    let (first, second) = (ns.widget("first"), ns.widget("second"));
    let _operator = ns.operator().start();
    let (passed_since, waiting) =
        (ns.gate_on_widget("passed", "first", "budget: 1h"), ns.gate_on_widget("waiting", "second", "budget: 1h"));
    for gate in [&passed_since, &waiting] {
        gate.wait_for_message("only", "still working");
    }
    ns.cluster.back_up_etcd();
    // Far more than the restored cluster will write during the test.
    for number in 0..1000 {
        second.patch_status(&json!({"heartbeat": number}));
    }
    first.set_ready(true);
    passed_since.wait_for_phase("Passed");
    second.set_condition("Ready", "False", "Progressing", "after the backup");
    waiting.wait_for_message("only", "after the backup");

    ns.cluster.restore_etcd();

    assert_eq!(link(&wait_for("the gate", || passed_since.try_get())["status"], "only")["phase"], "Waiting");
    second.set_condition("Ready", "False", "Progressing", "after the restore");
    waiting.wait_for_message("only", "after the restore");
    for (widget, gate) in [(first, passed_since), (second, waiting)] {
        widget.set_ready(true);
        assert_eq!(gate.wait_for_phase("Passed")["run"], 1);
    }
}
