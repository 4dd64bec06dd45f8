//! A chain whose links are all ready already.

use std::{
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    reaction::kubectl_wait,
    report::{Report, Samples, note},
    stage::{self, Stage},
};

const LINKS: usize = 20;
const SAMPLES: usize = 20;
const SCRIPT_SAMPLES: usize = 5;
/// Lets the last sample's Events go out.
const PAUSE: Duration = Duration::from_millis(250);

pub fn measure(stage: &Stage, report: &mut Report) {
    let (ns, _operator) = (&stage.ns, stage.operator().start());
    let widgets: Vec<_> = (0..LINKS).map(|index| format!("part-{index}")).collect();
    for name in &widgets {
        stage::widget(ns, name, true);
    }
    let manifest = |name: &str| stage::gate(name, "5m", widgets.iter().map(|name| stage::widget_target(name)));

    let script = |_| widgets.iter().map(|name| time(kubectl_wait(ns, name))).sum::<Duration>();
    let script: Samples = (0..SCRIPT_SAMPLES).map(script).collect();
    note("20 calls of kubectl wait", &script);

    let gates = stage::gates(ns);
    let through_operator = |sample| {
        let name = format!("chain-{sample}");
        let gate = manifest(&name);
        sleep(PAUSE);
        let began = Instant::now();
        stage::create(ns, &gate);
        gates.until_phase(&name, "Passed") - began
    };
    let operator: Samples = (0..SAMPLES).map(through_operator).collect();
    note("gate created until seen Passed", &operator);
    report.at_least("chain: kubectl / gate", script.median() / operator.median(), 50.0);

    let file = ns.cluster.folder().join("chain.json");
    fs::write(&file, manifest("chain").to_string()).unwrap();
    sleep(PAUSE);
    let run = |_| time(ns.command(&stage.binary, &["run", "-f", file.to_str().unwrap()]));
    let run: Samples = (0..SAMPLES).map(run).collect();
    note("installgate run, whole process", &run);
    report.at_least("chain: kubectl / installgate run", script.median() / run.median(), 15.0);
}

pub fn time(mut command: Command) -> Duration {
    let began = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    began.elapsed()
}
