//! One named ConfigMap among very many.

use std::{thread::sleep, time::Duration};

use crate::{
    report::{Report, note},
    stage::{self, Stage},
    support::{Value, json},
    usage::Usage,
};

const STRAWS: usize = 10_000;
const STRAW_BYTES: usize = 10 * 1024;

pub fn measure(stage: &Stage, report: &mut Report) {
    let alone = wait_for_needle(stage, "alone", || {});
    note("alone", alone);
    let data = "x".repeat(STRAW_BYTES);
    let add = |first, count| {
        stage::in_parallel(count, |index| {
            stage::create(&stage.ns, &config_map(&format!("straw-{}", first + index), &data));
        });
    };
    // Most are there when the gate lists, and the rest arrive while it watches.
    add(0, STRAWS * 9 / 10);
    let among = wait_for_needle(stage, "among", || add(STRAWS * 9 / 10, STRAWS / 10));
    note("among 10,000 of 10 KiB", among);
    report.at_most("haystack: MiB more than alone, at the peak", among.peak - alone.peak, 10.0);
}

/// What a new operator takes to wait for a ConfigMap, find the cause, and pass.
fn wait_for_needle(stage: &Stage, name: &str, meanwhile: impl FnOnce()) -> Usage {
    let (ns, mut operator) = (&stage.ns, stage.operator().start());
    stage::create(ns, &stage::gate(name, "1h", [json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name})]));
    let gate = ns.gate_named(name);
    gate.wait_for_phase("Waiting");
    meanwhile();
    gate.wait_for_cause("NotFound");
    stage::create(ns, &config_map(name, ""));
    gate.wait_for_phase("Passed");
    sleep(Duration::from_millis(200));
    let usage = Usage::of(operator.id());
    operator.terminate();
    usage
}

pub fn config_map(name: &str, data: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": data}})
}
