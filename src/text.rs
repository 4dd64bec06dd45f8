//! Makes text from users and clusters safe to show and small enough to store.

use std::fmt::Write;

const ELLIPSIS: &str = "...";

/// One harmless line of at most `max_bytes`: line breaks become spaces and other controls are spelled out.
pub fn line(text: &str, max_bytes: usize) -> String {
    let mut out = String::with_capacity(text.len().min(max_bytes));
    for character in text.trim().chars() {
        match character {
            '\n' | '\r' | '\t' if out.ends_with(' ') => {}
            '\n' | '\r' | '\t' => out.push(' '),
            other => push_visible(&mut out, other),
        }
        if out.len() > max_bytes {
            break;
        }
    }
    truncate(out, max_bytes)
}

/// Harmless text that keeps its line breaks and tabs, for logs.
pub fn block(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => out.push(character),
            other => push_visible(&mut out, other),
        }
    }
    out
}

/// Cuts on a character boundary to at most `max_bytes`, and marks the cut.
pub fn truncate(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        let mark = if max_bytes >= ELLIPSIS.len() { ELLIPSIS } else { "" };
        text.truncate(text.floor_char_boundary(max_bytes - mark.len()));
        text.push_str(mark);
    }
    text
}

fn push_visible(out: &mut String, character: char) {
    // Line separators and direction overrides are not controls, yet they rearrange what a terminal shows.
    let rearranges = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if character.is_control() || rearranges {
        let code = u32::from(character);
        let _ = if code < 0x100 { write!(out, "\\x{code:02x}") } else { write!(out, "\\u{code:04x}") };
    } else {
        out.push(character);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(line("a\u{1b}[31m\r\nb\u{202e}\0", 100), "a\\x1b[31m b\\u202e\\x00");
        assert_eq!(block("a\r\n\tb\rc\u{9b}"), "a\n\tb\\x0dc\\x9b");
    }

    #[test]
    fn a_cut_keeps_whole_characters() {
        assert_eq!(truncate("ééééé".into(), 8), "éé...");
        assert_eq!(truncate("éééé".into(), 8), "éééé");
    }

    proptest! {
        #[test]
        fn a_line_is_bounded_and_harmless(text in any::<Vec<char>>(), max in 0usize..64) {
            let shown = line(&text.into_iter().collect::<String>(), max);
            prop_assert!(shown.len() <= max);
            prop_assert!(!shown.chars().any(char::is_control));
        }
    }
}
