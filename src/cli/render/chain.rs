//! A spec's links and its worst case, for `lint`.

use jiff::SignedDuration;

use super::page::{Cell, Style, TextPage, Tone, column_widths};
use crate::api::{Link, OnFailure, Spec, Target, format_duration};

pub fn chain(name: &str, spec: &Spec, style: Style) -> String {
    let mut page = TextPage::new(style);
    let (count, total) = (spec.links.len(), format_duration(spec.total_budget()));
    let links = if count == 1 { "link" } else { "links" };
    page.paragraph(0, &format!("Gate {name} is valid: {count} {links}, worst case {total}"), Tone::Strong);

    let mut rows = vec![["LINK", "BUDGET", "ENDS BY"].map(|title| Cell::new(title, Tone::Faint)).to_vec()];
    let mut end = SignedDuration::ZERO;
    for link in &spec.links {
        let budget = spec.budget_of(link);
        end += budget;
        rows.push([&link.name, &format_duration(budget), &format_duration(end)].map(|text| Cell::plain(text)).to_vec());
    }
    let widths = column_widths(&rows);
    page.row_with_notes(&rows[0], &widths, &[Cell::new("WAITS FOR", Tone::Faint)]);
    for (row, link) in rows[1..].iter().zip(&spec.links) {
        let notes = link.wait_for.iter().map(with_checks).chain(settings(spec, link));
        page.row_with_notes(row, &widths, &notes.map(|note| Cell::plain(&note)).collect::<Vec<_>>());
    }
    page.finish()
}

/// `Pod[app=web]: at least 2, all Ready`.
fn with_checks(target: &Target) -> String {
    let place = match (&target.namespace, target.all_namespaces) {
        (Some(namespace), _) => format!(" in {namespace}"),
        (None, Some(true)) => " in all namespaces".into(),
        (None, _) => String::new(),
    };
    let captures = target.capture.iter().flatten().map(|(name, _)| format!("captures {name}"));
    let filter = target.filter.iter().map(|filter| format!("where {filter}"));
    let failure = target.fail_when.iter().map(|failure| format!("fails when {failure}"));
    let checks: Vec<_> = [target.expectation()].into_iter().chain(filter).chain(failure).chain(captures).collect();
    format!("{target}{place}: {}", checks.join("; ").split_whitespace().collect::<Vec<_>>().join(" "))
}

/// What sets a link apart from the default one.
fn settings(spec: &Spec, link: &Link) -> Option<String> {
    let on_failure = spec.on_failure_of(link);
    let settings = [
        spec.is_precondition(link).then(|| "precondition".to_owned()),
        link.member_budget().map(|budget| format!("memberBudget {}", format_duration(budget))),
        link.stable_for.as_ref().map(|_| format!("stableFor {}", format_duration(link.stable_for()))),
        link.fail_after.as_ref().map(|_| format!("failAfter {}", format_duration(link.fail_after()))),
        link.no_progress_for().map(|limit| format!("noProgressFor {}", format_duration(limit))),
        link.fail_on_cause().map(|limit| format!("failOnCause {}", format_duration(limit))),
        (on_failure != OnFailure::Recover).then(|| format!("onFailure {on_failure:?}")),
    ];
    let settings: Vec<_> = settings.into_iter().flatten().collect();
    (!settings.is_empty()).then(|| format!("({})", settings.join(", ")))
}
