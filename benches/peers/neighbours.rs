//! How long a namespace waits for a verdict while another keeps the operator busy.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    report::{Report, note},
    stage::{self, Stage},
    support::{Namespace, Value, json},
    usage::Usage,
};

const GATES: usize = 300;

pub fn measure(stage: &Stage, report: &mut Report) {
    looping_scripts(stage, report);
    one_large_object(stage, report);
}

/// The seconds from creating a gate on a target that holds until it is seen Passed.
fn seconds_to_pass(ns: &Namespace, name: &str, target: Value) -> f64 {
    let (gates, began) = (stage::gates(ns), Instant::now());
    stage::create(ns, &stage::gate(name, "1h", [target]));
    (gates.until_phase(name, "Passed") - began).as_secs_f64()
}

fn looping_scripts(stage: &Stage, report: &mut Report) {
    let (heavy, light, mut operator) = (stage.ns.cluster.namespace(), &stage.ns, stage.operator().start());
    let with = |name: &str, field: &str, source: &str| {
        let mut target = stage::widget_target(name);
        target[field] = source.into();
        target
    };
    let script = "while obj.status.conditions[1].status ~= 'True' do end return {status = 'Healthy'}";
    stage::in_parallel(GATES, |number| {
        let name = format!("w{number}");
        stage::widget(&heavy, &name, false);
        stage::create(&heavy, &stage::gate(&name, "1h", [with(&name, "lua", script)]));
    });
    heavy.gate_named("w0").wait_for_message("link-0", "time limit");
    stage::widget(light, "w0", true);
    let trivial = seconds_to_pass(light, "trivial", with("w0", "cel", "true"));
    report.at_most("300 looping scripts: seconds for another's CEL", trivial, 5.0);
    let same = seconds_to_pass(light, "same", with("w0", "lua", script));
    report.at_most("300 looping scripts: seconds for the same script", same, 5.0);
    operator.terminate();
    stage::delete_gates(&heavy);
}

fn one_large_object(stage: &Stage, report: &mut Report) {
    let (heavy, light, mut operator) = (stage.ns.cluster.namespace(), &stage.ns, stage.operator().start());
    stage::create(&heavy, &stage::bulky_widget("large", 900_000));
    stage::in_parallel(GATES, |number| {
        stage::create(&heavy, &stage::gate(&format!("g{number}"), "1h", [stage::widget_target("large")]));
    });
    let (mut verdict, mut health) = (0.0_f64, 0.0_f64);
    for round in 0..4 {
        heavy.object("example.com/v1", "Widget", "large").patch(&json!({"spec": {"round": round}}));
        let began = Instant::now();
        assert_eq!(operator.http_get("/healthz").unwrap().0, 200);
        health = health.max(began.elapsed().as_secs_f64());
        verdict = verdict.max(seconds_to_pass(light, &format!("round-{round}"), stage::widget_target("w0")));
        sleep(Duration::from_secs(10).saturating_sub(began.elapsed()));
    }
    note("300 gates on one object of 0.9 MB", Usage::of(operator.id()));
    report.at_most("one large object: seconds for another's gate, at worst", verdict, 5.0);
    report.at_most("one large object: seconds for /healthz, at worst", health, 1.0);
    let troubles = operator.log().matches("cannot read or renew the Lease").count();
    report.at_most("one large object: renewals of the Lease that failed", troubles as f64, 0.0);
    operator.terminate();
}
