use std::sync::Arc;

use console::measure_text_width;
use insta::assert_snapshot;
use proptest::prelude::*;

use super::{fixtures::*, *};

fn terminal(width: usize) -> Style {
    Style { width: Some(width), color: false, unicode: true }
}

fn live(gate: &Gate, style: Style, height: usize) -> String {
    frame(Some(gate), None, now(), style, height).join("\n")
}

#[test]
fn the_live_view_fits_wide_and_narrow_screens() {
    assert_snapshot!([100, 60, 36].map(|width| live(&waiting(), terminal(width), 24)).join("\n\n"));
}

#[test]
fn members_have_rows_and_a_timeline_at_any_size() {
    let gate = with_members();
    let views = [80, 140]
        .map(|width| live(&gate, terminal(width), 24) + "\n\n" + &status(&gate, now(), Detail::Full, terminal(width)));
    assert_snapshot!(views.join("\n") + "\n" + &live(&gate, terminal(80), 10));
    for (width, height) in (10..150).flat_map(|width| [3, 9, 40].map(|height| (width, height))) {
        let lines = frame(Some(&gate), None, now(), terminal(width), height);
        assert!(lines.len() <= height && lines.iter().all(|line| measure_text_width(line) <= width), "{lines:#?}");
    }
}

#[test]
fn the_timeline_stands_beside_earlier_runs() {
    assert_snapshot!(
        [status(&passed(), now(), Detail::Full, Style::PLAIN), status(&waiting(), now(), Detail::Full, terminal(50))]
            .join("\n")
    );
}

#[test]
fn a_failure_shows_its_evidence_and_ends_with_its_cause() {
    assert_snapshot!(outcome(&failed(), now(), Detail::Full, terminal(80)));
}

#[test]
fn the_chain_adds_up_to_its_worst_case() {
    let spec = waiting().spec.unwrap();
    assert_snapshot!([Style::PLAIN, terminal(40)].map(|style| chain("storage", &spec, style)).join("\n"));
}

#[test]
fn a_log_has_each_change_once() {
    let mut lines = changes(None, &waiting(), now(), Detail::Full);
    assert_eq!(changes(Some(&waiting()), &waiting(), now(), Detail::Full), [""; 0]);
    lines.extend(heartbeat(&waiting(), now()));
    lines.extend(changes(Some(&waiting()), &failed(), now(), Detail::Full));
    lines.extend(changes(Some(&failed()), &passed(), now(), Detail::Full));
    assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_stale_status_says_so() {
    let edited = Gate { generation: 4, ..passed() };
    assert!(
        status(&edited, now(), Detail::Full, Style::PLAIN).contains("Not up to date: the status is of generation 3")
    );
    let new = Gate { status: Arc::default(), ..passed() };
    assert_eq!(
        status(&new, now(), Detail::Full, Style::PLAIN),
        "shop/storage\nNot up to date: no operator has seen the gate yet.\n"
    );
}

#[test]
fn a_long_chain_keeps_its_current_link_on_the_screen() {
    let mut gate = waiting();
    let links = &mut Arc::make_mut(&mut gate.status).links;
    let (passed, pending) = (links[0].clone(), links[2].clone());
    links.splice(0..0, vec![passed; 40]);
    links.extend(vec![pending; 21]);
    let picture = live(&gate, terminal(80), 12);
    assert_eq!(picture.lines().count(), 12);
    for part in ["38 earlier", "▸ controller", "MissingSecret", "19 more"] {
        assert!(picture.contains(part), "{part} is not in\n{picture}");
    }
}

proptest! {
    #[test]
    fn nothing_overflows_the_screen_or_steers_it(
        suffix in "[a \u{1b}\u{7}\r\n\u{9b}\u{202e}界é]{0,40}", width in 20usize..140, height in 0usize..12, color: bool,
    ) {
        let (gate, style) = (failed_with(&suffix), terminal(width));
        let picture = frame(Some(&gate), Some(&suffix), now(), Style { color, ..style }, height);
        prop_assert!(picture.len() <= height);
        prop_assert!(picture.iter().all(|line| measure_text_width(line) <= width), "{picture:#?}");

        let all = [live(&gate, style, 50), status(&gate, now(), Detail::Full, style), outcome(&gate, now(), Detail::Full, style)].concat();
        prop_assert!(!all.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{all:?}");
    }
}

#[test]
fn reports_have_each_link_and_the_evidence() {
    assert_snapshot!([junit, markdown].map(|report| report(Some(&failed()), None, now())).join("\n"));
}

#[test]
fn foreign_text_stays_text_in_reports() {
    let gate = failed_with(" ``` </failure> a|b [x](https://a.test) \u{1b}[2J\u{ffff}\n# done");
    let (xml, page) = (junit(Some(&gate), None, now()), markdown(Some(&gate), None, now()));
    assert_eq!(xml.matches("</failure>").count(), 1);
    assert!(!xml.contains(['\u{1b}', '\u{ffff}']) && !page.contains('\u{1b}'));
    let rows = page.lines().filter(|line| line.starts_with('|'));
    assert!(rows.clone().all(|row| row.replace("\\|", "").matches('|').count() == 6), "{page}");
    assert!(rows.clone().any(|row| row.contains(r"\`\`\` \</failure\> a\|b \[x\](https\://a.test)")), "{page}");
    assert_eq!(page.lines().filter(|line| line.starts_with("````")).count(), 4, "{page}");
}

#[test]
fn a_run_with_no_verdict_is_never_a_clean_report() {
    for gate in [Some(waiting()), None] {
        assert!(junit(gate.as_ref(), Some("terminated"), now()).contains(r#"failures="0" errors="1""#));
        assert!(markdown(gate.as_ref(), Some("terminated"), now()).contains(": no verdict\n"));
    }
}

#[test]
fn by_default_a_failure_has_only_the_warnings_of_its_targets_and_a_pass_has_none() {
    assert_snapshot!(outcome(&failed(), now(), Detail::Usual, terminal(80)));
    let mut recovered = passed();
    std::sync::Arc::make_mut(&mut recovered.status).diagnostics.clone_from(&failed().status.diagnostics);
    let [usual, full] = [Detail::Usual, Detail::Full].map(|detail| status(&recovered, now(), detail, Style::PLAIN));
    assert!(!usual.contains("Events") && full.contains("Events"), "{usual}");
}
