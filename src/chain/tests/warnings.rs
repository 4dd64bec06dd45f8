//! What a pass says of its warnings.

use serde_json::json;

use super::simulator::{READY, Simulator};
use crate::{
    api::{Phase, limits},
    health::{Warning, WarningKind},
};

fn passed_with(links: usize, warnings: usize, message: &str) -> Simulator {
    let mut gate = Simulator::unread(&vec![json!({}); links], &vec![&[(0, READY)][..]; links]);
    let warning = |number| Warning::new(WarningKind::NotChecked, message).about(format!("Job/j{number}"));
    gate.warnings = (0..warnings).map(warning).collect();
    gate.settle();
    gate
}

#[test]
fn a_warning_changes_the_reason_and_is_in_the_summary_the_condition_and_the_events() {
    assert_eq!(passed_with(1, 0, "").verdict(), (Phase::Passed, "Passed"));
    let gate = passed_with(1, 1, "not\nchecked");
    assert_eq!(gate.verdict(), (Phase::Passed, "PassedWithWarnings"));
    assert_eq!(gate.status.links[0].warnings, ["Job/j0: not checked"]);
    assert_eq!(gate.status.summary.as_deref(), Some("passed in 0s, with warnings: Job/j0: not checked"));
    assert_eq!(Some(&gate.status.condition("Ready").unwrap().message), gate.status.summary.as_ref());
    assert_eq!(gate.events.iter().filter(|(_, event)| event.note.contains("Job/j0: not checked")).count(), 2);
}

#[test]
fn the_rest_are_counted_and_the_longest_chain_stays_small() {
    let lines = &passed_with(1, 31, "no").status.links[0].warnings;
    assert_eq!((lines.len(), lines[10].as_str()), (11, "and 21 more"));
    let status = passed_with(limits::LINKS, 5000, &"x".repeat(1000)).status;
    assert!(status.links.iter().all(|link| link.warnings.last().unwrap() == "and 4999 more"));
    assert!(serde_json::to_vec(&status).unwrap().len() < limits::STATUS_BYTES / 2);
}
