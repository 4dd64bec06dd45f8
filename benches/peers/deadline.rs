//! How closely a verdict follows its deadline.

use std::{thread::sleep, time::Duration};

use jiff::Timestamp;

use crate::{
    report::{Report, note},
    stage::{self, Stage},
    support::{seconds_between, timestamp},
};

const SAMPLES: usize = 20;
/// Longer than a verdict may take, so that no two overlap.
const SPACING: Duration = Duration::from_millis(600);

pub fn measure(stage: &Stage, report: &mut Report) {
    let (ns, _operator) = (&stage.ns, stage.operator().start());
    ns.deployment("stuck");
    let target = serde_json::json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "stuck"});
    let gates = stage::gates(ns);
    for sample in 0..SAMPLES {
        stage::create(ns, &stage::gate(&format!("late-{sample}"), "3s", [target.clone()]));
        sleep(SPACING);
    }
    let (mut earliest, mut lateness) = (f64::MAX, Vec::new());
    for sample in 0..SAMPLES {
        let name = format!("late-{sample}");
        let (seen, gate) = gates.until(|gate| gate["metadata"]["name"] == *name && gate["status"]["phase"] == "Failed");
        let link = &gate["status"]["links"][0];
        earliest = earliest.min(seconds_between(&link["deadline"], &link["finishedAt"]) * 1000.0);
        let late = (Timestamp::now() - seen.elapsed()).duration_since(timestamp(&link["deadline"]));
        lateness.push(late.as_secs_f64() * 1000.0);
    }
    lateness.sort_by(f64::total_cmp);
    note(
        "deadline until seen Failed, with evidence",
        format!("median {:.1} ms, {SAMPLES} samples", lateness[SAMPLES / 2]),
    );
    report.at_least("deadline: earliest verdict, ms after it", earliest.min(lateness[0]), 0.0);
    report.at_most("deadline: latest verdict seen, ms after it", lateness[SAMPLES - 1], 500.0);
}
