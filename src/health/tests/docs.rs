//! Checks that the tables in docs/ match the rules. `UPDATE_DOCS=1` rewrites the generated ones.

use std::{env, fs};

use crate::{
    projects::{kubernetes, rules},
    readiness::{
        failure,
        generic::{conditions, counts, fields, rollout},
        words,
    },
};

fn page(name: &str) -> (String, String) {
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    (fs::read_to_string(&path).unwrap(), path)
}

/// Compares the table that starts with `header`.
fn assert_table(name: &str, header: &str, rows: impl IntoIterator<Item = Vec<String>>) {
    let (text, path) = page(name);
    let start = text.find(header).unwrap();
    let end = text[start..].find("\n\n").map_or(text.len() - 1, |length| start + length);
    let rule = format!("|{}", "---|".repeat(header.matches('|').count() - 1));
    let rows = rows.into_iter().map(|cells| format!("| {} |", cells.join(" | ")));
    let table = [header.to_owned(), rule].into_iter().chain(rows).collect::<Vec<_>>().join("\n");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, [&text[..start], &table, &text[end..]].concat()).unwrap();
    } else {
        assert!(text[start..end] == table, "docs/{name} is out of date: run UPDATE_DOCS=1 cargo test --lib docs");
    }
}

fn code(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| format!("`{}`", item.to_string().replace('|', "\\|")))
        .collect::<Vec<_>>()
        .join(separator)
}

#[test]
fn the_architecture_page_lists_every_kind_with_a_rule() {
    let rows = rules::all()
        .unwrap()
        .chunk_by(|one, next| one.groups == next.groups)
        .map(|rules| vec![code(&rules[0].groups, "<br>"), code(rules.iter().flat_map(|rule| &rule.kinds), ", ")]);
    assert_table("architecture.md", "| Groups | Kinds with a rule |", rows);

    let stand_ins = rules::all().unwrap().iter().filter_map(|rule| Some((rule, rule.stands_for.as_ref()?)));
    let rows = stand_ins.map(|(rule, it)| vec![code(&rule.kinds, ", "), code([&it.kind], ""), code(&it.name, "-")]);
    assert_table("architecture.md", "| Kind | Stands for | Named |", rows);
}

#[test]
fn the_docs_list_every_built_in_kind_and_word() {
    let (text, _) = page("readiness.md");
    let table = text.split_once("| Kind | Ready when |").unwrap().1.split("\n\n").next().unwrap();
    let listed: Vec<_> = table.lines().skip(2).map(|row| row.split('|').nth(1).unwrap().trim()).collect();
    assert_eq!(listed, kubernetes::KINDS.iter().map(|known| known.kind).collect::<Vec<_>>());

    let group = |group: &str| if group.is_empty() { "core".to_owned() } else { format!("`{group}`") };
    let statusless = kubernetes::STATUSLESS.iter().map(|(name, kinds)| vec![group(name), kinds.join(", ")]);
    assert_table("architecture.md", "| Group | Kinds with no status |", statusless);

    let lists = [
        ("Good", words::GOOD),
        ("Step", words::STEPS),
        ("Busy", words::BUSY),
        ("Held", words::HELD),
        ("Bad", words::BAD),
        ("Filler", words::FILLER),
        ("Finite kind", words::FINITE_KINDS),
        ("Finished", words::FINISHED),
        ("Steady", words::STEADY),
        ("Unwanted", words::UNWANTED),
        ("Summary condition", conditions::SUMMARIES),
        ("Essential condition", conditions::ESSENTIALS),
        ("Workload", conditions::WORKLOADS),
        ("Advisory", failure::ADVISORY),
        ("Activity", failure::ACTIVITIES),
        ("Phase field", fields::PHASES),
        ("Whole", fields::WHOLE),
        ("Flag field", fields::FLAGS),
        ("Member flag field", fields::MEMBER_FLAGS),
        ("Weak flag field", fields::WEAK_FLAGS),
        ("Count", counts::COUNTS),
        ("Pods", rollout::PODS),
        ("Error field", fields::ERRORS),
        ("End time field", fields::END_TIMES),
        ("Not now", fields::NOT_NOW),
    ];
    assert_table(
        "architecture.md",
        "| List | Words |",
        lists.map(|(name, list)| vec![name.into(), list.replace(' ', ", ")]),
    );
}
