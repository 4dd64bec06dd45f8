//! A run as Markdown, for a CI job's summary.

use std::fmt::Write;

use jiff::Timestamp;

use super::{
    Style, chain_links, evidence::evidence, full_name, has_fresh_evidence, members::critical_paths, page::TextPage,
    run_facts, verdict::verdict,
};
use crate::{api::Gate, text};

/// `error` is what ended the command before a verdict.
pub fn markdown(gate: Option<&Gate>, error: Option<&str>, now: Timestamp) -> String {
    let name = gate.map(|gate| format!(" {}", escape(&full_name(gate)))).unwrap_or_default();
    let phase = gate.and_then(|gate| gate.status.phase.as_ref()).filter(|_| error.is_none());
    let outcome = phase.map_or_else(|| "no verdict".into(), |phase| escape(&phase.to_string()));
    // What it is appended to may not end in a line break.
    let mut page = format!("\n### InstallGate{name}: {outcome}\n\n");
    if let Some(error) = error {
        page += &fenced(&text::line(error, 4096));
    }
    let Some(gate) = gate else { return page };
    if !gate.status.links.is_empty() {
        let _ = writeln!(
            page,
            "{}\n\n| Link | Phase | Spent | Budget | Seen |\n|---|---|---|---|---|",
            escape(&run_facts(gate))
        );
        for step in chain_links(gate) {
            let cells = [&step.status.name, &step.status.phase.to_string(), &step.spent_text(now), &step.budget_text()];
            let _ =
                writeln!(page, "| {} | {} |", cells.map(|cell| escape(cell)).join(" | "), escape(&step.status.message));
        }
        page.push('\n');
    }
    let plain = |write: &dyn Fn(&mut TextPage)| {
        let mut text = TextPage::new(Style::PLAIN);
        write(&mut text);
        fenced(text.finish().trim_matches('\n'))
    };
    page += &plain(&|text| verdict(text, gate, now));
    if gate.status.links.iter().any(|link| !link.critical_path.is_empty()) {
        page += &plain(&|text| critical_paths(text, &gate.status, now));
    }
    if has_fresh_evidence(&gate.status) {
        let found = plain(&|text| evidence(text, &gate.status, now));
        let _ = writeln!(page, "<details><summary>Evidence</summary>\n\n{found}</details>");
    }
    page
}

/// One line in which nothing is markup, a link or a mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text::line(text, 4096).chars() {
        if "\\`*_[]<>|&~#$@!".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped.replace("://", "\\://")
}

/// The fence is longer than any run of backticks inside.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n\n")
}
