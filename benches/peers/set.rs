//! One gate on a set whose members turn ready one by one.

use crate::{
    report::{Report, note},
    stage::{self, Stage},
    support::{WIDGET_API, json},
    usage::Usage,
};

pub fn measure(stage: &Stage, report: &mut Report) {
    let [small, large] = [500, 5000].map(|members| cost(stage, members));
    report.at_most("set: CPU, 5,000 members / 500", large.0 / small.0, 10.0);
    report.at_most("set: memory, 5,000 members / 500", large.1 / small.1, 10.0);
}

/// The CPU of a new operator, and its peak memory above what it had when idle.
fn cost(stage: &Stage, members: usize) -> (f64, f64) {
    let ns = stage.ns.cluster.namespace();
    stage::in_parallel(members, |index| stage::create_widget(&ns, &format!("member-{index}")));
    let mut operator = stage.operator().start();
    let idle = Usage::of(operator.id());
    let target = json!({"apiVersion": WIDGET_API, "kind": "Widget", "all": true, "minCount": members});
    stage::create(&ns, &stage::gate("set", "1h", [target]));
    let gate = ns.gate_named("set");
    gate.wait_for_phase("Waiting");
    for index in 0..members {
        stage::set_ready(&ns, &format!("member-{index}"), true);
    }
    gate.wait_for_phase("Passed");
    let usage = Usage::of(operator.id());
    note(&format!("{members} members"), usage);
    operator.terminate();
    (usage.cpu, usage.peak - idle.resident)
}
