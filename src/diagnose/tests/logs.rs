//! Where the text that a container wrote may go.

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    EvidenceError, NOW, Report, StuckLink, World, ago, crashing,
    grades::warning,
    object, pod,
    walks::{owned_by, workload},
};
use crate::{
    api::{Diagnostics, Explanation, ReadOutcome},
    diagnose::{LogStep, find_cause, gate_events},
};

const SECRET: &str = "hunter2";

fn running(seconds: i64) -> Value {
    let probe = "readinessProbe: {exec: {command: [check]}}";
    pod("a", probe, &format!("state: {{running: {{startedAt: {}}}}}", ago(seconds)))
}

fn failure(world: &World, link: &StuckLink) -> (Explanation, Diagnostics) {
    let link = StuckLink { has_failed: true, ..link.clone() };
    let evidence = world.gather(&link);
    let report = Report::new(&link, &evidence, NOW);
    (report.explanation(), report.diagnostics(NOW))
}

/// Each source of text, and a world in which it contains the secret.
fn worlds() -> Vec<(&'static str, World)> {
    let told = |reason, message: &str| {
        World::of([running(99), warning(&running(99), reason, &format!("{message}{SECRET}"), 1)])
    };
    let with = |status: String| World::of([pod("a", "", &status)]);
    vec![
        ("readiness probe", told("Unhealthy", "Readiness probe failed: ")),
        ("readiness probe", told("Unhealthy", "(combined from similar events): Readiness probe failed: timed out ")),
        ("liveness probe", told("Unhealthy", "Liveness probe errored and resulted in unknown state: ")),
        ("startup probe", told("ProbeWarning", "Startup probe warning: Probe terminated redirects, Response body: ")),
        ("probe", told("Unhealthy", "")),
        ("preStop hook", told("FailedPreStopHook", "Exec lifecycle hook failed: ")),
        ("postStart hook", with(format!("state: {{waiting: {{reason: PostStartHookError, message: {SECRET}}}}}"))),
        ("termination message", with(format!("state: {{terminated: {{exitCode: 1, message: {SECRET}}}}}"))),
    ]
}

#[test]
fn a_containers_other_output_is_only_in_the_log_fields() {
    for (source, world) in worlds() {
        let link = world.link(1);
        let (mut explanation, mut diagnostics) = failure(&world, &link);
        let log = explanation.cause.as_mut().unwrap().log.take().unwrap();
        assert!(log.starts_with(&format!("[{source}] ")) && log.ends_with(SECRET), "{log}");
        let kept = diagnostics.logs.pop().unwrap();
        assert!(kept.source.as_deref() == Some(source) && kept.text.ends_with(SECRET), "{kept:?}");
        let rest = format!("{link:?} {explanation:?} {diagnostics:?} {:?}", gate_events(&diagnostics));
        assert!(!rest.contains(SECRET), "{rest}");
    }
}

#[test]
fn it_is_not_shown_where_the_log_may_not_be_read() {
    for (_, world) in worlds() {
        let mut off = world.link(1);
        off.settings.log_lines = Some(0);
        let elsewhere = StuckLink { is_stored: true, gate_namespace: "other".into(), ..world.link(1) };
        for link in [off, elsewhere] {
            assert!(!format!("{:?}", failure(&world, &link)).contains(SECRET), "{link:?}");
        }

        let link = world.link(1);
        let mut evidence = world.gather(&link);
        evidence.logs.values_mut().for_each(|read| *read = Err(EvidenceError::Forbidden("grant it".into())));
        let report = Report::new(&link, &evidence, NOW);
        let told = format!("{:?} {:?}", report.explanation(), report.diagnostics(NOW));
        assert!(!told.contains(SECRET) && told.contains("log_withheld: Some(\"grant it\")"), "{told}");
    }
}

#[test]
fn a_termination_message_that_copies_the_log_is_not_repeated() {
    let ended = pod("a", "", "state: {terminated: {exitCode: 1, message: 'no key'}}");
    let world = World { log: b"start\nno key\n".into(), ..World::of([ended]) };
    assert_eq!(failure(&world, &world.link(1)).0.cause.unwrap().log.unwrap(), "start\nno key");
}

#[test]
fn only_a_stored_gate_must_ask_for_the_logs_of_another_namespace() {
    let world = World { log: b"boom".into(), ..World::of([crashing("a")]) };
    for (is_stored, log_lines, is_shown) in [(true, None, false), (true, Some(20), true), (false, None, true)] {
        let mut link = StuckLink { is_stored, gate_namespace: "other".into(), ..world.link(1) };
        link.settings.log_lines = log_lines;
        let (explanation, diagnostics) = failure(&world, &link);
        let cause = explanation.cause.unwrap();
        assert_eq!((cause.log.is_some(), diagnostics.logs.len()), (is_shown, usize::from(is_shown)));
        let withheld = diagnostics.reads.into_iter().find(|read| read.outcome == ReadOutcome::Withheld);
        assert_eq!((withheld.is_none(), withheld.map(|read| read.message)), (is_shown, cause.log_withheld));
    }
}

#[test]
fn a_pod_that_no_target_leads_to_gives_no_log_even_as_a_likely_cause() {
    let resource = object("acid.zalan.do/v1", "postgresql", "orders", "");
    for (name, is_named) in [("postgres-operator", true), ("billing", false)] {
        let objects = [resource.clone(), workload("apps/v1", "StatefulSet", name), owned_by(name, crashing("p"))];
        let world = World { log: SECRET.into(), ..World::of(objects) };
        let (explanation, diagnostics) = failure(&world, &world.link(1));
        assert!(!format!("{explanation:?} {diagnostics:?}").contains(SECRET));
        let hint = "no target leads to this pod; run kubectl logs -n web p -c main --previous";
        assert_eq!(explanation.cause.unwrap().log_withheld.as_deref(), is_named.then_some(hint));

        // The workload is a target too.
        assert_eq!(failure(&world, &world.link(2)).0.cause.unwrap().log.as_deref(), Some(SECRET));
    }
}

#[test]
fn a_slow_container_shows_its_log_once_it_has_been_unready_for_ten_seconds() {
    let step = |pod: Value| {
        let world = World::of([pod]);
        let link = world.link(1);
        LogStep::of(&link, &find_cause(&link, &world.gather(&link), NOW), NOW)
    };
    let after = |seconds| Some(LogStep::WaitUntil(NOW + SignedDuration::from_secs(seconds)));
    assert_eq!(step(running(3)), after(7));
    assert!(matches!(step(running(10)), Some(LogStep::Read(_))));
    let mut was_ready = running(20);
    was_ready["status"]["conditions"] =
        super::yaml(&format!("[{{type: ContainersReady, status: 'False', lastTransitionTime: {}}}]", ago(2)));
    assert_eq!(step(was_ready), after(8));
}

#[test]
fn a_stored_excerpt_is_taken_again_only_for_the_first_output_of_a_probe() {
    let log_of = |world: World| {
        let link = world.link(1);
        let step = LogStep::of(&link, &find_cause(&link, &world.gather(&link), NOW), NOW);
        let Some(LogStep::Read(log)) = step else { panic!("{step:?}") };
        log
    };
    assert!(!log_of(World::of([running(99)])).has_output_since("starting"));

    let probed = log_of(World::of([running(99), warning(&running(99), "Unhealthy", "Readiness probe failed: no", 1)]));
    assert!(probed.has_output_since("starting"));
    assert!(probed.has_output_since("[webhook] starting"), "that is the container's own line");
    assert!(!probed.has_output_since("starting\n[readiness probe] an earlier output"));
}

#[test]
fn the_reason_for_an_exit_is_kept_above_a_stack_trace_or_a_page_of_usage() {
    let shown = |log: String| {
        let world = World { log: log.into(), ..World::of([crashing("a")]) };
        failure(&world, &world.link(1)).0.cause.unwrap().log.unwrap()
    };
    let indented: Vec<_> = (0..30).map(|number| format!("  at error{number}()")).collect();
    let indented = indented.join("\n");
    assert!(
        shown(format!("starting\nSQLException: no table\n{indented}")).starts_with("SQLException: no table\n...\n  at")
    );
    assert!(shown(format!("no flag -x\n\nUsage of app:\n{indented}")).starts_with("no flag -x\n...\n"));
    assert_eq!(shown("starting\nfatal: no table\nbye".into()), "starting\nfatal: no table\nbye");
}
