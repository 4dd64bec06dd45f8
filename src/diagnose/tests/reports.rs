//! What a failure's diagnostics and Events contain.

use proptest::prelude::*;
use serde_json::json;

use super::{Evidence, NOW, Report, StuckLink, World, ago, crashing, event, object, pod};
use crate::{
    api::{Diagnostics, EventReason, ReadOutcome, TargetReport, limits},
    diagnose::gate_events,
};

fn diagnostics(world: &World, link: &StuckLink) -> Diagnostics {
    Report::new(link, &world.gather(link), NOW).diagnostics(NOW)
}

#[test]
fn events_are_ordered_by_when_they_were_last_seen_and_gates_own_are_left_out() {
    let with = |name: &str, times: &str| object("v1", "Event", name, &format!("message: {name}, {times}"));
    let world = World::of([
        with("timeless", "lastTimestamp: null, eventTime: null"),
        with("created", &format!("metadata: {{creationTimestamp: {}}}", ago(4))),
        with("once", &format!("eventTime: {}, metadata: {{creationTimestamp: {}}}", ago(3), ago(0))),
        with("counted", &format!("lastTimestamp: {}, eventTime: {}", ago(2), ago(600))),
        with("series", &format!("series: {{lastObservedTime: {}}}, lastTimestamp: {}", ago(1), ago(600))),
        with("own", &format!("lastTimestamp: {}, involvedObject: {{kind: InstallGate}}", ago(0))),
    ]);
    let events = diagnostics(&world, &world.link(0)).events;
    let order: Vec<_> = events.iter().map(|event| event.message.as_str()).collect();
    assert_eq!(order, ["series", "counted", "once", "created", "timeless"]);
}

#[test]
fn the_targets_pod_comes_first_then_other_unhealthy_ones_and_only_its_log_is_read() {
    let mut healthy = pod("a-healthy", "", "ready: true");
    healthy["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    let world = World { log: b"boom\n".into(), ..World::of([crashing("z-target"), healthy, crashing("neighbour")]) };
    let diagnostics = diagnostics(&world, &world.link(1));
    assert_eq!(
        diagnostics.pods.iter().map(|pod| &pod.name).collect::<Vec<_>>(),
        ["z-target", "neighbour", "a-healthy"]
    );
    assert_eq!(diagnostics.logs.iter().map(|log| (&*log.pod, log.previous)).collect::<Vec<_>>(), [("z-target", true)]);
    let outcomes: Vec<_> =
        diagnostics.reads.iter().take(3).map(|read| format!("{} {}", read.name, read.outcome)).collect();
    assert_eq!(outcomes, ["pods Complete", "events Empty", "previous log of z-target/main Complete"]);
}

#[test]
fn before_any_answer_every_read_has_timed_out() {
    let link = World::of([crashing("a")]).link(1);
    let reads = Report::new(&link, &Evidence::default(), NOW).diagnostics(NOW).reads;
    assert_eq!(reads.iter().map(|read| &read.outcome).collect::<Vec<_>>(), [&ReadOutcome::TimedOut; 3]);
}

#[test]
fn long_evidence_spans_several_events_each_one_line_of_whole_entries() {
    let events = (0..30).map(|age| event(&crashing("a"), "Noise", &format!("{:é<100} end{age}", ""), age));
    let world = World::of(events);
    let notes = gate_events(&diagnostics(&world, &world.link(0)));
    assert!(notes.len() > 1 && notes.iter().all(|it| it.reason == EventReason::DiagnosticEvents));
    let lines: Vec<_> = notes.iter().flat_map(|event| event.note.split(" | ")).collect();
    assert_eq!(lines.len(), 30);
    assert!(notes.iter().all(|event| !event.note.contains('\n')));
    assert!(lines.iter().enumerate().all(|(age, line)| line.ends_with(&format!(" end{age}"))));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn diagnostics_fit_their_room_whatever_the_cluster_holds(
        unit in "[a\"\\\\\\x1b\\né😀]{1,4}",
        length in 1usize..2000,
        targets in 1usize..=limits::TARGETS_PER_LINK,
    ) {
        let words = unit.repeat(length);
        let pods = (0..25).map(|number| {
            let mut pod = crashing(&format!("pod-{number:0>240}"));
            pod["status"]["message"] = words.as_str().into();
            pod
        });
        let events = (0..210).map(|age| event(&crashing("a"), "Noise", &words, age));
        let world = World { log: format!("{}\nthe end", words.repeat(9)).into(), ..World::of(pods.chain(events)) };
        let mut link = world.link(3);
        link.settings.max_events = Some(200);
        let line = crate::text::line(&words, limits::MESSAGE_BYTES);
        let (target, seen, stragglers) = (line.clone(), line.clone(), vec![line; 5]);
        link.targets = vec![TargetReport { target, seen, stragglers, ..TargetReport::default() }; targets];

        let diagnostics = diagnostics(&world, &link);
        prop_assert!(serde_json::to_vec(&diagnostics).unwrap().len() <= 48 * 1024);
        prop_assert_eq!((diagnostics.targets.len(), diagnostics.logs.len()), (targets, 3));
        prop_assert!(diagnostics.logs.iter().all(|log| log.text.ends_with("the end") && !log.text.contains('\x1b')));
        prop_assert!(!diagnostics.pods.is_empty() && !diagnostics.events.is_empty());
        prop_assert!(diagnostics.reads[..2].iter().all(|read| read.outcome == ReadOutcome::Truncated));
        prop_assert!(gate_events(&diagnostics).iter().all(|it| it.note.len() <= limits::NOTE_BYTES && !it.note.contains("the end")));
    }
}
