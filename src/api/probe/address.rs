//! URLs, paths and addresses as people write them.

use http::{Uri, uri::PathAndQuery};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What a browser would escape. So is all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
const HAS_CONTROLS: &str = "remove the control characters, such as line breaks, or write them as %0A";

/// The error says what to write.
pub fn parse_url(text: &str) -> Result<Uri, &'static str> {
    let malformed = "write a URL such as https://example.com:8443/healthz";
    if text.contains(char::is_control) {
        return Err(HAS_CONTROLS);
    }
    let (scheme, rest) = text.split_once("://").ok_or("begin the URL with http:// or https://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err("begin the URL with http:// or https://");
    }
    if authority.contains('@') {
        return Err("take the credentials out of the URL, which shows in status, and write an Authorization header");
    }
    let path = parse_path(&format!("/{}", path.strip_prefix('/').unwrap_or(path)))?;
    let url = Uri::builder().scheme(scheme.as_str()).authority(authority).path_and_query(path).build();
    url.ok().filter(|url| of_url(url).is_some()).ok_or(malformed)
}

/// With its query.
pub fn parse_path(text: &str) -> Result<PathAndQuery, &'static str> {
    if text.contains(char::is_control) {
        return Err(HAS_CONTROLS);
    }
    let escaped = utf8_percent_encode(text, ESCAPED).to_string();
    escaped.parse().ok().filter(|_| text.starts_with('/')).ok_or("write a path that begins with '/', such as /healthz")
}

pub fn of_url(url: &Uri) -> Option<(String, u16)> {
    let (authority, host) = (url.authority()?.as_str(), url.host()?);
    let default_port = if url.scheme_str() == Some("https") { 443 } else { 80 };
    if authority == host { host_and_port(&format!("{host}:{default_port}")) } else { host_and_port(authority) }
}

/// Of `host:port`. The host comes without the brackets of an IPv6 address.
pub fn host_and_port(text: &str) -> Option<(String, u16)> {
    let (host, port) = text.rsplit_once(':')?;
    let port = port.parse().ok().filter(|number| *number > 0 && !port.starts_with('+'))?;
    let is_name = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<core::net::Ipv6Addr>().ok().map(|_| (address.to_owned(), port)),
        None => (!host.is_empty() && host.chars().all(is_name)).then(|| (host.to_owned(), port)),
    }
}
