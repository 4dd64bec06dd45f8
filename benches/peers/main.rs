//! Measures the shipped binary beside other ways of waiting, on a real API server: `make bench`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::cast_precision_loss)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod chain;
mod deadline;
mod feed;
mod fleet;
mod greedy;
mod haystack;
mod install;
mod large_file;
mod neighbours;
mod passed;
mod platform;
mod reaction;
mod report;
mod scale;
mod set;
mod slow_link;
mod stage;
mod usage;

use std::{env, fs, process::ExitCode, time::Instant};

use report::Report;
use stage::Stage;

type Scenario = (&'static str, fn(&Stage, &mut Report));

const USUAL: [Scenario; 14] = [
    ("reaction", reaction::measure),
    ("chain", chain::measure),
    ("deadline", deadline::measure),
    ("set", set::measure),
    ("install", install::measure),
    ("platform", platform::measure),
    ("why", platform::measure_why),
    ("haystack", haystack::measure),
    ("greedy", greedy::measure),
    ("neighbours", neighbours::measure),
    ("slow-link", slow_link::measure),
    ("large-file", large_file::measure),
    ("passed", passed::measure),
    ("fleet", scale::measure),
];
const ON_REQUEST: [Scenario; 1] = [("limit", scale::find_limit)];

fn main() -> ExitCode {
    let Some(binary) = env::var_os("INSTALLGATE_BINARY").filter(|path| !path.is_empty()) else {
        eprintln!("INSTALLGATE_BINARY must name the binary to measure: run `make bench`");
        return ExitCode::from(2);
    };
    let known = || USUAL.into_iter().chain(ON_REQUEST);
    // Cargo adds --bench.
    let names = env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(chosen) = names.map(|name| known().find(|it| it.0 == name)).collect::<Option<Vec<_>>>() else {
        eprintln!("the scenarios are: {}", known().map(|it| it.0).collect::<Vec<_>>().join(", "));
        return ExitCode::from(2);
    };

    let mut report = Report::default();
    for (name, measure) in if chosen.is_empty() { USUAL.to_vec() } else { chosen } {
        let load = fs::read_to_string("/proc/loadavg").unwrap();
        println!("\n== {name} (load average {})", load.split(' ').next().unwrap());
        let began = Instant::now();
        measure(&Stage::new(binary.as_ref()), &mut report);
        println!("   took {:.0?}", began.elapsed());
    }
    report.conclude();
    ExitCode::SUCCESS
}
