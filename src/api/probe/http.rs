//! A request, and what its response must be.

use std::{collections::BTreeMap, ops::RangeInclusive};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{
    Mistake, ServicePort,
    address::{parse_path, parse_url},
    made,
};
use crate::api::{limits, rules};

const PEM_BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";

/// A GET request that must succeed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpProbe {
    /// A Service, one of whose ready pods is asked. Give this or url.
    #[schemars(length(max = limits::LABEL_CHARS), extend("pattern" = rules::LABEL_PATTERN))]
    pub service: Option<String>,
    /// The Service's port, by number or name. Default: its only one.
    pub port: Option<ServicePort>,
    /// With service: http or https. Default: https beside caBundle or insecure, and otherwise http.
    #[schemars(extend("enum" = ["http", "https", "HTTP", "HTTPS"]))]
    pub scheme: Option<String>,
    /// With service: the path and any query. Default: /.
    #[schemars(length(max = limits::URL_CHARS))]
    pub path: Option<String>,
    /// A URL, such as https://example.com/healthz. No redirect is followed.
    #[schemars(length(max = limits::URL_CHARS))]
    pub url: Option<String>,
    /// Request headers, as name: value. Whoever can read the gate can read them.
    #[schemars(extend("maxProperties" = limits::HEADERS))]
    pub headers: Option<BTreeMap<String, String>>,
    /// The status codes that count as ready: a code such as 401, a range such as 200-399, or a list of those. Default:
    /// 200-299.
    pub status: Option<StatusCodes>,
    /// Text that must be in the first 64 KiB of the body.
    #[schemars(length(max = limits::URL_CHARS))]
    pub body_contains: Option<String>,
    /// The CA certificates to trust in place of the system's, as PEM or as base64 of that.
    pub ca_bundle: Option<String>,
    /// Accept any certificate.
    pub insecure: Option<bool>,
}

/// Which servers' certificates are accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    System,
    /// As PEM.
    Authorities(String),
    Any,
}

/// `status` as its author wrote it. Anything decodes, so that validation can say what to write instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
// A structural schema has no other way to take both a number and a list.
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StatusCodes(Value);

impl HttpProbe {
    /// What is asked for. A Service goes by the name that it has in the cluster's DNS.
    pub fn uri(&self, namespace: &str) -> Option<Uri> {
        let Some(service) = &self.service else { return parse_url(self.url.as_deref()?).ok() };
        let uri = Uri::builder().scheme(if self.is_https() { "https" } else { "http" });
        let uri = uri.authority(format!("{service}.{namespace}.svc"));
        uri.path_and_query(parse_path(self.path.as_deref().unwrap_or("/")).ok()?).build().ok()
    }

    fn is_https(&self) -> bool {
        match self.url.as_deref().and_then(|url| url.split(':').next()).or(self.scheme.as_deref()) {
            Some(scheme) => scheme.eq_ignore_ascii_case("https"),
            None => self.ca_bundle.is_some() || self.insecure == Some(true),
        }
    }

    /// `None` if `caBundle` has no certificate.
    pub fn trust(&self) -> Option<Trust> {
        let Some(bundle) = &self.ca_bundle else {
            return Some(if self.insecure == Some(true) { Trust::Any } else { Trust::System });
        };
        let decoded = || String::from_utf8(STANDARD.decode(bundle.split_whitespace().collect::<String>()).ok()?).ok();
        let pem = if bundle.contains(PEM_BEGIN) { bundle.clone() } else { decoded()? };
        // YAML may have folded its lines into one.
        let bodies = pem.split(PEM_BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(PEM_END)?.0));
        let lines = bodies.flat_map(|body| [PEM_BEGIN].into_iter().chain(body.split_whitespace()).chain([PEM_END]));
        let lines: Vec<_> = lines.collect();
        (!lines.is_empty()).then(|| Trust::Authorities(lines.join("\n") + "\n"))
    }

    /// The error says what to write.
    pub fn header_map(&self) -> Result<HeaderMap, &'static str> {
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().flatten().take(limits::HEADERS) {
            let name = HeaderName::from_bytes(name.as_bytes())
                .map_err(|_| "write headers' names with letters, digits and '-', such as Authorization")?;
            let checked = HeaderValue::from_bytes(value.as_bytes()).ok().filter(|_| !value.contains(char::is_control));
            let value = checked.ok_or("remove the control characters, such as a line break at the end of a value")?;
            if [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(&name) {
                return Err("remove Content-Length and Transfer-Encoding: the request has no body");
            }
            headers.append(name, value);
        }
        Ok(headers)
    }

    pub fn accepts(&self, code: u16) -> bool {
        self.codes().iter().flatten().any(|range| range.contains(&code))
    }

    /// `200 to 299`, or `200 or 401`.
    pub fn wanted_codes(&self) -> String {
        let words = |range: RangeInclusive<u16>| match range.into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        self.codes().into_iter().flatten().map(words).collect::<Vec<_>>().join(" or ")
    }

    fn codes(&self) -> Option<Vec<RangeInclusive<u16>>> {
        let range = |written: &Value| {
            let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
            let (first, last) = text.split_once('-').unwrap_or((&text, &text));
            let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (200 <= first && first <= last && last <= 599).then_some(first..=last)
        };
        match &self.status {
            None => Some(vec![200..=299]),
            Some(StatusCodes(Value::Array(list))) if !list.is_empty() => list.iter().map(range).collect(),
            Some(StatusCodes(one)) => Some(vec![range(one)?]),
        }
    }

    pub(super) fn expectation(&self) -> String {
        let text = if self.body_contains.is_some() { ", with the text of bodyContains" } else { "" };
        format!("HTTP {}{text}", self.wanted_codes())
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let is_scheme = |scheme: &str| ["http", "https", "HTTP", "HTTPS"].contains(&scheme);
        let mut mistakes = made([
            (!self.scheme.as_deref().is_none_or(is_scheme), ("scheme", "write http or https")),
            (
                self.codes().is_none(),
                ("status", "write a code from 200 to 599, a range such as 200-399, or a list such as [200, 401]"),
            ),
            (self.body_contains.as_deref() == Some(""), ("bodyContains", "write the text, or remove the field")),
            (self.trust().is_none(), ("caBundle", "write one or more PEM certificates, or base64 of them")),
            (
                self.ca_bundle.is_some() && !self.is_https(),
                ("caBundle", "caBundle needs https: remove it, or ask by https"),
            ),
        ]);
        mistakes.extend(self.url.as_deref().and_then(|url| parse_url(url).err()).map(|message| ("url", message)));
        mistakes.extend(self.path.as_deref().and_then(|path| parse_path(path).err()).map(|message| ("path", message)));
        mistakes.extend(self.header_map().err().map(|message| ("headers", message)));
        mistakes
    }
}
