//! A run as a JUnit report.

use jiff::Timestamp;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Style, evidence::evidence, full_name, page::TextPage, verdict::verdict};
use crate::{
    api::{FailureReason, Gate, LinkPhase, LinkStatus, Phase},
    text,
};

/// `error` is what ended the command before a verdict.
pub fn junit(gate: Option<&Gate>, error: Option<&str>, now: Timestamp) -> String {
    let mut suite = TestSuite::new(line(&gate.map_or_else(|| "installgate".into(), full_name)));
    if let Some(gate) = gate {
        suite.add_test_cases(gate.status.links.iter().map(|link| of_link(gate, link, error, now)));
    }
    let invalid =
        gate.filter(|gate| gate.status.phase == Some(Phase::Invalid)).and_then(|it| it.status.condition("Ready"));
    let unreported = invalid.map(|ready| ready.message.as_str()).or(error);
    if let Some(message) = unreported.filter(|_| suite.errors == 0) {
        suite.add_test_case(TestCase::new("gate", non_success(NonSuccessKind::Error, None, message, "")));
    }
    for case in &mut suite.test_cases {
        case.set_classname(suite.name.as_str());
    }
    let time = suite.test_cases.iter().filter_map(|case| case.time).sum();
    suite.set_time(time);
    // Writing to a string cannot fail.
    Report::unnamed().set_time(time).add_test_suite(suite).to_string().unwrap_or_default()
}

fn of_link(gate: &Gate, link: &LinkStatus, error: Option<&str>, now: Timestamp) -> TestCase {
    let (status, mut details) = (&gate.status, TextPage::new(Style::PLAIN));
    let is_current = status.current_link.as_ref() == Some(&link.name);
    if is_current {
        verdict(&mut details, gate, now);
    }
    if status.diagnostics.as_ref().is_some_and(|found| found.link == link.name) {
        evidence(&mut details, status, now);
    }
    let cause =
        status.cause.as_ref().filter(|_| is_current).map(|it| format!("; cause: {}: {}", it.reason, it.message));
    let seen = format!("{}{}", link.message, cause.unwrap_or_default());
    let (reason, details) = (link.reason.as_ref(), details.finish());
    let skipped = |why: &str| TestCaseStatus::Skipped { message: Some(why.into()), ty: None, description: None };
    let outcome = match (&link.phase, error) {
        (LinkPhase::Passed, _) => TestCaseStatus::success(),
        (LinkPhase::Failed, _) => non_success(NonSuccessKind::Failure, reason, &seen, &details),
        (LinkPhase::Waiting, Some(error)) => {
            non_success(NonSuccessKind::Error, reason, &format!("{error}: {seen}"), &details)
        }
        (LinkPhase::Waiting, None) => skipped("not waited for"),
        (LinkPhase::Pending | LinkPhase::Other(_), _) => skipped("not started"),
    };
    let mut test_case = TestCase::new(line(&link.name), outcome);
    test_case.set_time(link.spent(now).unwrap_or_default().unsigned_abs());
    if link.phase == LinkPhase::Passed {
        test_case.set_system_out(line(&link.warnings.iter().fold(seen, |seen, it| format!("{seen}; warning: {it}"))));
    }
    test_case
}

fn non_success(kind: NonSuccessKind, reason: Option<&FailureReason>, message: &str, details: &str) -> TestCaseStatus {
    let (mut status, message) = (TestCaseStatus::non_success(kind), line(message));
    // GitLab shows the body and no attribute, so the message is repeated there.
    let body = if details.is_empty() { message.clone() } else { format!("{message}\n\n{}", visible(details)) };
    status.set_type(line(reason.map_or("NoVerdict", FailureReason::as_str))).set_message(message).set_description(body);
    status
}

fn line(text: &str) -> String {
    visible(&text::line(text, 4096))
}

/// quick-junit drops control characters and tabs without a trace, and writes two characters that XML forbids.
fn visible(text: &str) -> String {
    text::block(text).replace('\t', "    ").replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}
