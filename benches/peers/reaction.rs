//! From sending the write that makes a Widget ready until each way of waiting has noticed.

use std::{
    fs,
    process::{Command, Stdio},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{
    feed::Feed,
    report::{Report, Samples, note},
    stage::{self, Stage},
    support::{Namespace, WIDGET_API},
};

const SAMPLES: usize = 100;
const PROGRAM_SAMPLES: usize = 10;
/// Lets the watch open, and the last sample's Events go out.
pub const PAUSE: Duration = Duration::from_millis(50);
/// Long enough for kubectl or Helm to start and begin its watch.
pub const START_UP: Duration = Duration::from_millis(1200);

pub fn measure(stage: &Stage, report: &mut Report) {
    let (ns, _operator) = (&stage.ns, stage.operator().start());
    let gate = against_floor(ns, report);
    let chart = chart();
    let kubectl = |name: &str| kubectl_wait(ns, name);
    let helm = |name: &str| {
        let mut command = ns.helm(&["install", "--wait", "--take-ownership", name]);
        command.arg(chart.path());
        command
    };
    for (program, samples) in
        [("kubectl wait", exits(ns, "kubectl", kubectl)), ("helm install --wait", exits(ns, "helm", helm))]
    {
        note(&format!("{program} exits"), &samples);
        note(&format!("{program} / gate"), format!("{:.2}", samples.median() / gate.median()));
    }
}

pub fn against_floor(ns: &Namespace, report: &mut Report) -> Samples {
    let (gate, floor) = beside_floor(ns, of_gate);
    note("gate seen Passed", &gate);
    report.at_most("reaction: gate / floor", gate.median() / floor.median(), 1.8);
    gate
}

/// Takes turns between a gate and the floor, so that both meet the same noise.
pub fn beside_floor(ns: &Namespace, of_gate: fn(&Namespace, &Feed, &str) -> Duration) -> (Samples, Samples) {
    for name in ["cause", "effect"] {
        stage::widget(ns, name, false);
    }
    let [causes, effects] = ["cause", "effect"].map(|name| Feed::open(ns, WIDGET_API, "Widget", Some(name)));
    let gates = stage::gates(ns);
    let (gate, floor): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        // The least that any controller does: see a change, and write one status.
        scope.spawn(move || {
            for sample in 0..SAMPLES {
                causes.until(|_| true);
                stage::set_ready(ns, "effect", sample % 2 == 0);
            }
        });
        let floor = |sample| {
            sleep(PAUSE);
            let began = Instant::now();
            stage::set_ready(ns, "cause", sample % 2 == 0);
            effects.until(|_| true).0 - began
        };
        (0..SAMPLES).map(|sample| (of_gate(ns, &gates, &format!("sample-{sample}")), floor(sample))).unzip()
    });
    let (gate, floor) = (Samples::from_iter(gate), Samples::from_iter(floor));
    note("floor: a change seen, one status written, that seen", &floor);
    (gate, floor)
}

fn of_gate(ns: &Namespace, gates: &Feed, name: &str) -> Duration {
    stage::widget(ns, name, false);
    stage::create(ns, &stage::gate(name, "1h", [stage::widget_target(name)]));
    gates.until_phase(name, "Waiting");
    sleep(PAUSE);
    let began = Instant::now();
    stage::set_ready(ns, name, true);
    gates.until_phase(name, "Passed") - began
}

pub fn kubectl_wait(ns: &Namespace, widget: &str) -> Command {
    ns.kubectl(&["wait", "--for=condition=Ready", "--timeout=5m", &format!("widget/{widget}")])
}

fn exits(ns: &Namespace, prefix: &str, command: impl Fn(&str) -> Command) -> Samples {
    let sample = |index| {
        let name = format!("{prefix}-{index}");
        stage::widget(ns, &name, false);
        let mut program = command(&name).stdout(Stdio::null()).spawn().unwrap();
        sleep(START_UP);
        assert!(program.try_wait().unwrap().is_none(), "{prefix} did not wait");
        let began = Instant::now();
        stage::set_ready(ns, &name, true);
        assert!(program.wait().unwrap().success(), "{prefix} failed");
        began.elapsed()
    };
    (0..PROGRAM_SAMPLES).map(sample).collect()
}

/// It adopts a Widget that is not ready, since Helm would pass a new one that has no status.
fn chart() -> TempDir {
    let chart = TempDir::new().unwrap();
    let widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: {{ .Release.Name }}\nspec: {}\n";
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: widget, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("templates/widget.yaml"), widget).unwrap();
    chart
}
