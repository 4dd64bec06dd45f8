//! Gates that ask for far more than the operator may hold at once.

use std::time::Instant;

use crate::{
    fleet::LONGEST_WAIT,
    report::{Report, note},
    stage::{self, GATE_API, Stage},
    support::{Namespace, Value, WIDGET_API, json, text, wait_within},
    usage::Usage,
};

const LIMIT_MIB: f64 = 384.0;

pub fn measure(stage: &Stage, report: &mut Report) {
    let set = |number: usize| {
        let filter = format!("metadata.name != 'other-{number}'");
        json!({"apiVersion": WIDGET_API, "kind": "Widget", "all": true, "where": filter})
    };
    let with_widgets = |count, bytes| {
        let ns = stage.ns.cluster.namespace();
        stage::in_parallel(count, |number| stage::create(&ns, &stage::bulky_widget(&format!("w{number}"), bytes)));
        ns
    };
    let ns = with_widgets(100, 30 * 1024);
    stage::create(&ns, &stage::wide_gate("wide", (0..32).map(set)));
    report.at_most("greedy: MiB, 32 sets of 100 objects of 30 KiB", peak(stage, &[ns]), LIMIT_MIB);

    let ns = with_widgets(100, 30 * 1024);
    (0..50).for_each(|number| stage::create(&ns, &stage::wide_gate(&format!("g{number}"), [set(number)])));
    report.at_most("greedy: MiB, 50 such gates at a restart", peak(stage, &[ns]), LIMIT_MIB);

    // Several tenants fill the byte budget and all the workers.
    let tenants: Vec<_> = (0..4).map(|_| with_widgets(8, 700 * 1024)).collect();
    for ns in &tenants {
        stage::create(ns, &stage::wide_gate("wide", (0..8).map(set)));
        for number in 0..10 {
            let mut target = stage::widget_target("w0");
            target["lua"] =
                format!("local all = {{}} while true do all[#all + 1] = string.rep('{number}', 2^20) end").into();
            stage::create(ns, &stage::wide_gate(&format!("hog-{number}"), [target]));
        }
    }
    report.at_most("greedy: MiB, 4 tenants, 700 KiB objects and memory hogs", peak(stage, &tenants), LIMIT_MIB);
}

/// Of a new operator, until it has judged every gate of these namespaces. The gates are then deleted.
fn peak(stage: &Stage, tenants: &[Namespace]) -> f64 {
    let (began, mut operator) = (Instant::now(), stage.operator().start());
    let is_judged = |gate: &Value| {
        let message = text(&gate["status"]["links"][0]["message"]);
        message.contains("Widget") && !message.contains("the read failed")
    };
    let peak = Usage::peak_during(operator.id(), || {
        for ns in tenants {
            let all_judged = || ns.list(GATE_API, "InstallGate", "").iter().all(is_judged).then_some(());
            wait_within(LONGEST_WAIT, "every gate to be judged", all_judged);
        }
    });
    note(&format!("judged after {:.0?}", began.elapsed()), Usage::of(operator.id()));
    operator.terminate();
    tenants.iter().for_each(stage::delete_gates);
    peak
}
