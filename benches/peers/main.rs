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

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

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
/// These are measured for the binary in `INSTALLGATE_BASELINE` too, as far as every release can play them.
const COMPARED: [Scenario; 5] = [
    ("reaction", reaction::measure),
    ("chain", chain::measure),
    ("install", install::measure),
    ("passed", passed::measure_waiting),
    ("fleet", scale::measure_settled),
];

fn main() -> ExitCode {
    let path_in = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(binary) = path_in("INSTALLGATE_BINARY") else {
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
        play(name, measure, &binary, &mut report);
        if let Some((baseline, (_, measure))) =
            path_in("INSTALLGATE_BASELINE").zip(COMPARED.iter().find(|it| it.0 == name))
        {
            play(&format!("{name}, for the baseline"), *measure, &baseline, &mut Report::default());
        }
    }
    report.conclude();
    ExitCode::SUCCESS
}

fn play(title: &str, measure: fn(&Stage, &mut Report), binary: &Path, report: &mut Report) {
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    println!("\n== {title} (load average {})", load.split(' ').next().unwrap());
    let began = Instant::now();
    measure(&Stage::new(binary), report);
    println!("   took {:.0?}", began.elapsed());
}
