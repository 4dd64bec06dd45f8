//! Parsers for the values that several commands take.

use std::time::Duration;

use crate::api::{is_name, parse_duration};

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = parse_duration(text);
    duration.map(jiff::SignedDuration::unsigned_abs).ok_or("write a duration with a unit, such as 90s, 15m or 1h30m")
}

/// As kubectl takes it: a negative one means a week.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let written = duration(text.strip_prefix('-').unwrap_or(text))?;
    Ok(if text.starts_with('-') && !written.is_zero() { Duration::from_hours(7 * 24) } else { written })
}

/// A gate's name, alone or after its kind as kubectl prints it.
pub fn gate_name(text: &str) -> Result<String, String> {
    match text.split_once('/') {
        Some((kind, name)) if is_gate_type(kind) && is_name(name) => Ok(name.to_owned()),
        Some((kind, _)) if !is_gate_type(kind) => Err(format!(
            "it is not a gate: `installgate why {text}` looks at any object, and a gate's namespace goes after -n"
        )),
        None if is_name(text) => Ok(text.to_owned()),
        _ => Err("a gate's name has lower-case letters, digits, '-' and '.'; its namespace goes after -n".into()),
    }
}

pub fn is_gate_type(written: &str) -> bool {
    let written = written.to_lowercase();
    let name = written.trim_end_matches(".installgate.io").trim_end_matches(".v1alpha1");
    matches!(name.trim_end_matches('s'), "installgate" | "igate")
}

/// One flag's worth. clap would take a bare `Vec` for several values.
pub type Networks = Vec<ipnet::IpNet>;

/// A list with commas, which a template may leave empty. A bare address is a network of one.
pub fn networks(text: &str) -> Result<Networks, &'static str> {
    let network = |text: &str| text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(Into::into));
    let networks = text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(network);
    networks.collect::<Result<_, _>>().map_err(|_| "write networks such as 10.20.0.0/16,fd00::/64")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_follow_its_kind_and_never_leaves_its_path() {
        for text in ["db", "igate/db", "InstallGate/db", "installgate.installgate.io/db"] {
            assert_eq!(gate_name(text).as_deref(), Ok("db"));
        }
        for text in ["", "shop/db", "..", "igate/../x", "db?watch=1", "DB"] {
            assert!(gate_name(text).is_err(), "{text}");
        }
    }
}
