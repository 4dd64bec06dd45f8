//! Decodes a file's bytes into text.
//!
//! serde-saphyr reads no UTF-32, needs a byte-order mark for UTF-16, and accepts UTF-16 that is cut short.

pub const BOM: char = '\u{feff}';

/// A file's content as UTF-8.
pub struct DecodedText {
    /// The text, with every line ending turned into a line feed.
    pub content: String,
    /// Whether invalid UTF-8 was replaced by U+FFFD. That is no error yet, because it does no harm in a comment.
    pub has_invalid_utf8: bool,
}

/// Reads UTF-8, or UTF-16 or UTF-32 in either byte order, with or without a byte-order mark.
pub fn decode(bytes: Vec<u8>) -> Result<DecodedText, &'static str> {
    let (mut content, has_invalid_utf8) = match bytes[..] {
        [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => (utf32(&bytes, u32::from_le_bytes)?, false),
        [0, 0, 0xfe, 0xff, ..] | [0, 0, 0, _, ..] => (utf32(&bytes, u32::from_be_bytes)?, false),
        [0xff, 0xfe, ..] | [_, 0, ..] => (utf16(&bytes, u16::from_le_bytes)?, false),
        [0xfe, 0xff, ..] | [0, _, ..] => (utf16(&bytes, u16::from_be_bytes)?, false),
        [0x1f, 0x8b, ..] => return Err("it is compressed with gzip: unpack it first"),
        _ => match String::from_utf8(bytes) {
            Ok(content) => (content, false),
            Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), true),
        },
    };
    // The YAML parser rejects a NUL too, but only as an "unexpected character".
    if content.contains('\0') {
        return Err("it holds NUL bytes, so it is not YAML or JSON text");
    }
    if content.contains('\r') {
        content = content.replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(DecodedText { content, has_invalid_utf8 })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, &'static str> {
    let (units, rest) = bytes.as_chunks();
    let text = char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok();
    text.filter(|_| rest.is_empty()).ok_or("it begins as UTF-16 text, but is cut short or is not text")
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, &'static str> {
    let (units, rest) = bytes.as_chunks();
    let text = units.iter().copied().map(unit).map(char::from_u32).collect::<Option<_>>();
    text.filter(|_| rest.is_empty()).ok_or("it begins as UTF-32 text, but is cut short or is not text")
}
