//! `installgate health` on one List of 111 MiB.

use std::fs;

use crate::{
    report::Report,
    stage::{self, Stage},
    support::Run,
    usage::Usage,
};

const MIB: usize = 1024 * 1024;

pub fn measure(stage: &Stage, report: &mut Report) {
    let widget = stage::bulky_widget("a", 10 * 1024);
    let (json, yaml) = (format!("{widget},"), serde_saphyr::to_string(&[&widget]).unwrap());
    let repeated = |item: &str| item.repeat(111 * MIB / item.len());
    for (format, text) in [
        ("JSON", format!(r#"{{"items": [{}{widget}], "kind": "List"}}"#, repeated(&json))),
        ("YAML", format!("items:\n{}kind: List\n", repeated(&yaml))),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut health = stage.ns.command(&stage.binary, &["health", "-f"]).arg(file.path()).start();
        let peak = Usage::peak_during(health.id(), || drop(health.wait().exits_with(1)));
        report.at_most(&format!("large file: MiB for a {format} List of 111 MiB"), peak, 256.0);
    }
}
