//! The inside of a worker process.

use std::{
    cell::RefCell,
    io::{self, BufRead, Write},
    process::ExitCode,
    time::Duration,
};

use super::{
    judge::judge_json,
    limits::{Watchdog, processor_time},
    protocol::{Code, ItemResult, Operation, Tier, WorkerReply, WorkerRequest},
};
use crate::{
    health::{self, Check},
    projects::helm::release,
};

/// After this much of one request, other gates get the worker.
const TURN: Duration = Duration::from_millis(100);

/// Answers requests on standard input until it is closed.
pub fn serve() -> ExitCode {
    match answer_requests() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            ExitCode::FAILURE
        }
    }
}

fn answer_requests() -> io::Result<()> {
    let mut lines = io::stdin().lock().lines();
    let mut watchdog = None;
    while let Some(line) = lines.next() {
        let request: WorkerRequest<'_> = serde_json::from_str(&line?)?;
        let items = lines.by_ref().take(request.items).collect::<io::Result<Vec<_>>>()?;
        let watchdog = if let Some(started) = &watchdog {
            started
        } else {
            if !matches!(*request.operation, Operation::UnpackRelease) {
                health::warm_up();
            }
            &*watchdog.insert(Watchdog::start(request.tier)?)
        };
        answer_request(&request, items, watchdog)?;
    }
    Ok(())
}

fn answer_request(request: &WorkerRequest<'_>, items: Vec<String>, watchdog: &Watchdog) -> io::Result<()> {
    let end_of_turn = processor_time() + TURN;
    let running = RefCell::new(String::new());
    let starting = |field: &str| {
        if request.tier == Tier::Full {
            watchdog.arm();
            if running.replace(field.to_owned()) != field {
                // If the pool has gone, the answer will not get through either.
                let _ = send(&WorkerReply::Running(field.to_owned()));
            }
        }
    };
    for item in items {
        watchdog.arm();
        let answer = answer(&request.operation, &item, &starting);
        send(&WorkerReply::ItemResult(answer.unwrap_or_else(|error| ItemResult::Unreadable(error.to_string()))))?;
        if processor_time() > end_of_turn {
            break;
        }
    }
    watchdog.disarm();
    send(&WorkerReply::End)
}

fn answer(operation: &Operation<'_>, item: &str, starting: &dyn Fn(&str)) -> serde_json::Result<ItemResult> {
    Ok(match operation {
        Operation::Judge { target, kind_script, facts } => {
            let check = Check { target, kind_script: kind_script.as_deref(), facts };
            ItemResult::Judged(judge_json(check, item, starting))
        }
        Operation::FindMistakes => {
            let (source, must_be_true): (String, bool) = serde_json::from_str(item)?;
            ItemResult::Mistake(health::find_cel_mistake(&source, must_be_true))
        }
        Operation::UnpackRelease => {
            ItemResult::Unpacked(release::unpack(item.trim_matches('"'), &|| starting("helmRelease")).map(Box::new))
        }
        Operation::Parse => ItemResult::Parsed(match serde_json::from_str(item)? {
            Code::Cel(source) => health::parse_cel(&source),
            Code::Lua(source) => health::parse_lua(&source),
        }),
    })
}

fn send(reply: &WorkerReply) -> io::Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}
