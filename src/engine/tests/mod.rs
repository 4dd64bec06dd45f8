//! The driver, with scripted observers on paused time.

mod script;

use std::{io::Write, sync::Arc};

use parking_lot::Mutex;
use script::{Cue, Script};

use crate::{
    api::{EventReason, FailureReason, LinkPhase, Phase},
    chain::GapReason,
    health::Why,
};

const WAITS: Cue = Cue::Is(Why::Unhealthy);
const HOLDS: Cue = Cue::Is(Why::Ready);

#[tokio::test(start_paused = true)]
async fn a_chain_that_is_ready_costs_one_read_for_each_target_and_one_write() {
    let run = Script::new("[{}, {}, {}]").target("l0", &[(0, HOLDS)]).target("l1", &[(0, HOLDS)]);
    let run = run.target("l2", &[(0, HOLDS)]).start().finish().await;
    assert_eq!(run.reads(), [(0, "l0".into()), (0, "l1".into()), (0, "l2".into())]);
    assert_eq!(run.phases(), [(0, Phase::Passed)]);
}

#[tokio::test(start_paused = true)]
async fn each_link_gets_its_own_budget_and_is_decided_by_a_read() {
    let run = Script::new("[{budget: 60s}, {budget: 30s, onFailure: Stop}]").target("l0", &[(0, WAITS), (50, HOLDS)]);
    let run = run.target("l1", &[(0, WAITS)]).start().finish().await;
    assert_eq!(run.reads(), [(0, "l0".into()), (50, "l0".into()), (50, "l1".into()), (80, "l1".into())]);
    assert_eq!(run.phases().last(), Some(&(80, Phase::Failed)));
    assert_eq!(run.status().links[1].reason, Some(FailureReason::BudgetExceeded));
    assert_eq!(run.events(), [EventReason::RunStarted, EventReason::LinkPassed, EventReason::LinkFailed]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_a_read_does_not_confirm_passes_nothing() {
    let run = Script::new("[{budget: 30s, onFailure: Stop}]").target("l0", &[(0, WAITS), (5, Cue::Claims(Why::Ready))]);
    let run = run.start().finish().await;
    assert_eq!(run.reads().len(), 3);
    assert_eq!(run.phases().last(), Some(&(30, Phase::Failed)));
}

#[tokio::test(start_paused = true)]
async fn a_flap_or_a_gap_restarts_the_window_and_the_log_says_which() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber =
        tracing_subscriber::fmt().with_env_filter("debug").with_ansi(false).with_writer(move || writer.clone());
    // While there is only one subscriber, tracing lets the first thread to reach a log line turn it off for all.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::default());
    let _guard = tracing::subscriber::set_default(subscriber.finish());

    let cues = [(0, HOLDS), (8, WAITS), (8, HOLDS), (15, Cue::Gap(GapReason::WatchExpired)), (16, HOLDS)];
    let run = Script::new("[{stableFor: 10s}]").target("l0", &cues).start().finish().await;

    assert_eq!(run.phases().last(), Some(&(26, Phase::Passed)));
    let log = String::from_utf8(log.0.lock().clone()).unwrap();
    let broken: Vec<_> = log.lines().filter(|line| line.contains("the window was broken")).collect();
    assert_eq!(broken.len(), 2, "{log}");
    assert!(broken[0].contains("Progressing (Unhealthy)") && broken[1].contains("WatchExpired"), "{log}");
    assert!(log.lines().all(|line| line.contains(r#"gate{namespace="ns" name="gate"}"#)), "{log}");
}

#[tokio::test(start_paused = true)]
async fn no_window_opens_while_a_neighbour_is_out_of_sight() {
    let run = Script::new("[{stableFor: 10s, waitFor: [a, b]}]").target("a", &[(0, WAITS), (5, HOLDS)]);
    let run = run.target("b", &[(0, HOLDS), (3, Cue::Gap(GapReason::WatchExpired)), (9, HOLDS)]);
    assert_eq!(run.start().finish().await.phases().last(), Some(&(19, Phase::Passed)));
}

#[tokio::test(start_paused = true)]
async fn a_change_of_one_target_reads_no_other() {
    let flaps: Vec<_> = (0..20).map(|second| (second, if second % 2 == 0 { WAITS } else { HOLDS })).collect();
    let run = Script::new("[{budget: 30s, onFailure: Stop, waitFor: [a, b]}]").target("a", &flaps);
    let run = run.target("b", &[(0, WAITS)]).start().finish().await;
    assert_eq!(run.reads().iter().map(|(second, _)| *second).collect::<Vec<_>>(), [0, 0, 30, 30]);
}

#[tokio::test(start_paused = true)]
async fn a_target_that_was_read_long_before_the_slowest_is_read_again() {
    let run = Script::new("[{budget: 5s, onFailure: Stop, waitFor: [quick, slow]}]");
    let run = run.target("quick", &[(0, HOLDS), (4, Cue::Silently(Why::Forbidden))]).target("slow", &[(0, HOLDS)]);
    let run = run.read_takes("slow", 8).start().finish().await;
    assert_eq!(run.status().phase, Some(Phase::Failed));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_waits_for_a_slow_neighbour_is_not_held_against_the_window() {
    let run = Script::new("[{budget: 30s, stableFor: 20s, onFailure: Stop, waitFor: [a, b]}]");
    let run = run.target("a", &[(0, WAITS), (5, HOLDS)]).target("b", &[(0, HOLDS), (5, Cue::SlowPoll(10))]);
    assert_eq!(run.start().finish().await.phases().last(), Some(&(35, Phase::Passed)));
}

#[tokio::test(start_paused = true)]
async fn an_outage_at_the_deadline_is_decided_as_soon_as_it_ends() {
    for (after, phase) in [(HOLDS, Phase::Passed), (WAITS, Phase::Failed)] {
        let cues = [(0, WAITS), (5, Cue::Is(Why::Unreachable)), (207, after)];
        let run = Script::new("[{budget: 10s, onFailure: Stop}]").target("l0", &cues).start().finish().await;
        assert_eq!(run.phases().last(), Some(&(207, phase)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_write_holds_up_no_link_and_events_follow_their_status() {
    let run = Script::new("[{}, {}]").target("l0", &[(0, WAITS), (1, HOLDS)]).target("l1", &[(0, WAITS), (2, HOLDS)]);
    let run = run.write_takes(20).start();
    run.until(19).await;
    assert_eq!(run.events(), []);
    let run = run.finish().await;
    assert_eq!(run.phases(), [(20, Phase::Waiting), (40, Phase::Passed)]);
    assert_eq!(run.status().links[1].spent(jiff::Timestamp::MAX).map(|spent| spent.as_secs()), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_raised_budget_keeps_the_run_and_its_window() {
    let run = Script::new("[{budget: 12s, stableFor: 10s}]").target("l0", &[(0, WAITS), (5, HOLDS)]).start();
    run.until(8).await;
    run.edit("[{budget: 60s, stableFor: 10s}]");
    let run = run.finish().await;
    assert_eq!((run.status().run, run.phases().last()), (1, Some(&(15, Phase::Passed))));
}

#[tokio::test(start_paused = true)]
async fn a_pass_for_an_old_spec_is_never_written() {
    let run = Script::new("[{waitFor: [old]}]").target("old", &[(0, HOLDS)]).target("new", &[(0, WAITS)]);
    let run = run.write_takes(5).start();
    run.until(2).await;
    run.edit("[{budget: 10s, onFailure: Stop, waitFor: [new]}]");
    let run = run.finish().await;
    assert!(run.phases().iter().all(|(_, phase)| *phase != Phase::Passed));
    assert_eq!(run.status().links[0].phase, LinkPhase::Failed);
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
