//! Decodes a file's bytes into text.

use std::borrow::Cow;

use encoding_rs::UTF_8;

pub const BOM: char = '\u{feff}';

/// A file's content as UTF-8.
pub struct DecodedText {
    /// The text, with every line ending turned into a line feed.
    pub content: String,
    /// Whether invalid UTF-8 became U+FFFD. That does no harm in a comment, so it is an error only inside an object.
    pub has_invalid_utf8: bool,
}

/// Reads UTF-8, or UTF-16 after a byte-order mark, as kubectl does.
pub fn decode(bytes: Vec<u8>) -> Result<DecodedText, &'static str> {
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    if has_errors && encoding != UTF_8 {
        return Err("it begins as UTF-16 text, but is cut short or is not text");
    }
    // The YAML parser rejects a NUL too, but only as an "unexpected character".
    if text.contains('\0') {
        return Err("it has NUL bytes, so it is not YAML or JSON text: save it as UTF-8, and uncompressed");
    }
    let content = match text {
        _ if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n"),
        // A large file is not copied.
        Cow::Borrowed(whole) if whole.len() == bytes.len() => String::from_utf8(bytes).unwrap_or_default(),
        text => text.into_owned(),
    };
    Ok(DecodedText { content, has_invalid_utf8: has_errors })
}
