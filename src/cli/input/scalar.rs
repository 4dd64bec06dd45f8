//! Resolves unquoted YAML scalars as kubectl and Helm do, which read YAML 1.1 and send JSON.
//!
//! Unlike them, serde-saphyr takes `yEs` for true, `0X1F` and `1_0.5` for text, and `123e4567` for infinity.

use serde_json::{Number, Value};

/// The value of an unquoted scalar. `None` for infinity and not-a-number, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    let is_decimal = || text.chars().all(|character| character.is_ascii_digit() || "+-.eE".contains(character));
    integer(&text).or_else(|| is_decimal().then(|| text.parse().ok().and_then(from_float)).flatten())
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// The JSON number for a float: an integer if it is whole, because kubectl sends `3.0` as `3`.
pub fn from_float(number: f64) -> Option<Number> {
    number.to_string().parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(number))
}
