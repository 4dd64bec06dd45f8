//! A run as a JUnit report.

use std::fmt::Write;

use jiff::Timestamp;

use super::{Style, evidence::evidence, full_name, page::TextPage, verdict::verdict};
use crate::{
    api::{Gate, LinkPhase, LinkStatus, Phase},
    text,
};

struct Case {
    name: String,
    seconds: f64,
    /// `failure`, `error` or `skipped`. A case that passed has none.
    element: Option<&'static str>,
    reason: String,
    message: String,
    details: String,
}

/// `error` is what ended the command before a verdict.
pub fn junit(gate: Option<&Gate>, error: Option<&str>, now: Timestamp) -> String {
    let links = gate.iter().flat_map(|gate| gate.status.links.iter().map(|link| of_link(gate, link, error, now)));
    let mut cases: Vec<_> = links.collect();
    let invalid =
        gate.filter(|gate| gate.status.phase == Some(Phase::Invalid)).and_then(|it| it.status.condition("Ready"));
    let unreported = invalid.map(|ready| ready.message.as_str()).or(error);
    if let Some(message) = unreported.filter(|_| cases.iter().all(|case| case.element != Some("error"))) {
        let (reason, details) = ("NoVerdict".into(), String::new());
        cases.push(Case {
            name: "gate".into(),
            seconds: 0.0,
            element: Some("error"),
            reason,
            message: message.into(),
            details,
        });
    }

    let suite = escape(&gate.map_or_else(|| "installgate".into(), full_name));
    let [failures, errors, skipped] = ["failure", "error", "skipped"]
        .map(|element| cases.iter().filter(|case| case.element == Some(element)).count());
    let (tests, seconds) = (cases.len(), cases.iter().fold(0.0, |sum, case| sum + case.seconds));
    let counts =
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}""#);
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n");
    let _ = writeln!(xml, r#"  <testsuite name="{suite}" {counts}>"#);
    for Case { name, seconds, element, reason, message, details } in &cases {
        let _ = writeln!(xml, r#"    <testcase classname="{suite}" name="{}" time="{seconds:.3}">"#, escape(name));
        let (reason, message, details) = (escape(reason), escape(&text::line(message, 4096)), escape(details));
        let _ = match *element {
            None => writeln!(xml, "      <system-out>{message}</system-out>"),
            Some("skipped") => writeln!(xml, r#"      <skipped message="{message}"/>"#),
            Some(element) => {
                // GitLab shows the body and no attribute, so the message is repeated there.
                let body = if details.is_empty() { message.clone() } else { format!("{message}\n\n{details}") };
                writeln!(xml, r#"      <{element} type="{reason}" message="{message}">{body}</{element}>"#)
            }
        };
        xml.push_str("    </testcase>\n");
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

fn of_link(gate: &Gate, link: &LinkStatus, error: Option<&str>, now: Timestamp) -> Case {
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
    let (element, message) = match (&link.phase, error) {
        (LinkPhase::Passed, _) => (None, link.warnings.iter().fold(seen, |seen, it| format!("{seen}; warning: {it}"))),
        (LinkPhase::Failed, _) => (Some("failure"), seen),
        (LinkPhase::Waiting, Some(error)) => (Some("error"), format!("{error}: {seen}")),
        (LinkPhase::Waiting, None) => (Some("skipped"), "not waited for".into()),
        (LinkPhase::Pending | LinkPhase::Other(_), _) => (Some("skipped"), "not started".into()),
    };
    Case {
        name: link.name.clone(),
        seconds: link.spent(now).unwrap_or_default().as_secs_f64(),
        element,
        reason: link.reason.as_ref().map_or_else(|| "NoVerdict".into(), ToString::to_string),
        message,
        details: details.finish(),
    }
}

/// What XML forbids even as a reference is spelled out.
fn escape(text: &str) -> String {
    let replacements = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\"", "&quot;"),
        ("\u{fffe}", "\\ufffe"),
        ("\u{ffff}", "\\uffff"),
    ];
    replacements.iter().fold(text::block(text), |text, (from, to)| text.replace(from, to))
}
