//! Keeps CI runners from taking printed text for a command.
//!
//! GitHub Actions obeys a line that starts with `::` after any white space, and `##[` anywhere in a line. Azure
//! Pipelines obeys `##vso[`, and TeamCity `##teamcity[`. One character of each is escaped. This is the last step before
//! text is written, since wrapping and joining can make a command of harmless pieces.

use std::{borrow::Cow, fmt::Write};

use console::strip_ansi_codes;

/// How to write the escaped character. In JSON and XML the value stays the same.
#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    Text,
    Json,
    Xml,
}

pub fn escape(text: &str, syntax: Syntax) -> Cow<'_, str> {
    let (mut escaped, mut copied) = (String::new(), 0);
    for position in commands(text) {
        escaped.push_str(&text[copied..position]);
        let code = text.as_bytes()[position];
        let _ = match syntax {
            Syntax::Text => write!(escaped, "\\x{code:02x}"),
            Syntax::Json => write!(escaped, "\\u{code:04x}"),
            Syntax::Xml => write!(escaped, "&#{code};"),
        };
        copied = position + 1;
    }
    if copied == 0 { text.into() } else { (escaped + &text[copied..]).into() }
}

pub fn has_command(text: &str) -> bool {
    commands(text).next().is_some()
}

/// For each command, the position of the character to escape.
fn commands(text: &str) -> impl Iterator<Item = usize> {
    let mut line_end = 0;
    text.split_inclusive(['\n', '\r']).flat_map(move |line| {
        let line_start = line_end;
        line_end += line.len();
        let colon = line.find("::").filter(|at| strip_ansi_codes(&line[..*at]).trim().is_empty());
        let hashes = line.match_indices('#').map(|(at, _)| at).filter(move |at| {
            let after_word = line[at + 1..].trim_start_matches(|it: char| it.is_ascii_alphabetic());
            line[..*at].ends_with('#') && after_word.starts_with('[')
        });
        colon.into_iter().chain(hashes).map(move |at| line_start + at)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_commands_are_escaped() {
        for (text, shown) in [
            ("a\n \t\u{a0}::error::x\r::stop", "a\n \t\u{a0}\\x3a:error::x\r\\x3a:stop"),
            ("  \x1b[31m::error::x", "  \x1b[31m\\x3a:error::x"),
            ("a ###[warning]x ##vso[task.complete]", "a ##\\x23[warning]x #\\x23vso[task.complete]"),
        ] {
            assert_eq!(escape(text, Syntax::Text), shown);
        }
        let harmless = "std::io at [::1]:80\n## Title [a]\n#[derive]";
        assert_eq!(escape(harmless, Syntax::Text), harmless);
    }

    proptest! {
        #[test]
        fn no_command_is_left_and_json_keeps_its_values(text in r"(#|##|\[|vso|:|::| |\n|\\|é){0,12}") {
            let json = serde_json::json!({&text: [&text]});
            let printed = escape(&format!("{json:#}"), Syntax::Json).into_owned();
            prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap(), json);
            for line in escape(&text, Syntax::Text).lines().chain(printed.lines()) {
                prop_assert!(!line.trim_start().starts_with("::") && !line.contains("##[") && !line.contains("##vso["));
            }
        }
    }
}
