//! The targets that ask whether something answers: `http`, `tcp`, `admits` and `command`.
//!
//! `http` and `admits` have their own fields and checks, and `address` parses the hosts that `http` and `tcp` name.
//! `Probe` wraps whichever one a target has, for validation and labels. The requests themselves are made in `observe`.

mod address;
mod admits;
mod http;

use std::fmt;

use address::{host_and_port, parse_url};
pub use admits::Admits;
pub use http::{HttpProbe, Trust};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{limits, rules};

/// A field of a probe, and what to write in it. No message quotes the field, which may contain a secret.
pub type Mistake = (&'static str, &'static str);

/// A target's probe, of any kind.
#[derive(Clone, Copy, Debug)]
pub enum Probe<'a> {
    Http(&'a HttpProbe),
    Tcp(&'a TcpProbe),
    Admits(&'a Admits),
    Command(&'a [String]),
}

/// A port that must accept a connection.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TcpProbe {
    /// A Service, one of whose ready pods is asked. Give this or address.
    #[schemars(length(max = limits::LABEL_CHARS), extend("pattern" = rules::LABEL_PATTERN))]
    pub service: Option<String>,
    /// The Service's port, by number or name. Default: its only one.
    pub port: Option<ServicePort>,
    /// A host and a port, such as db.example.com:5432.
    #[schemars(length(max = limits::URL_CHARS))]
    pub address: Option<String>,
}

/// Where a probe connects to.
#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Service { name: String, port: Option<ServicePort> },
    Host { name: String, port: u16 },
}

/// A Service's port as its author wrote it. Anything decodes, so that validation can say what to write instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(extend("x-kubernetes-int-or-string" = true, "pattern" = rules::LABEL_PATTERN))]
#[schemars(extend("minimum" = 1, "maximum" = u16::MAX))]
pub struct ServicePort(Value);

impl Probe<'_> {
    /// The target's field that it is written in.
    pub fn field(self) -> &'static str {
        match self {
            Self::Http(_) => "http",
            Self::Tcp(_) => "tcp",
            Self::Admits(_) => "admits",
            Self::Command(_) => "command",
        }
    }

    /// `None` for the probes that open no connection of their own, and for a probe with mistakes.
    pub fn destination(self) -> Option<Destination> {
        let (service, port, host) = match self {
            Self::Http(http) => {
                let url = http.url.as_deref().and_then(|url| parse_url(url).ok());
                (&http.service, &http.port, url.as_ref().and_then(address::of_url))
            }
            Self::Tcp(tcp) => (&tcp.service, &tcp.port, tcp.address.as_deref().and_then(host_and_port)),
            Self::Admits(_) | Self::Command(_) => return None,
        };
        let service = service.clone().map(|name| Destination::Service { name, port: port.clone() });
        service.or(host.map(|(name, port)| Destination::Host { name, port }))
    }

    pub fn has_service(self) -> bool {
        matches!(self, Self::Http(HttpProbe { service: Some(_), .. }) | Self::Tcp(TcpProbe { service: Some(_), .. }))
    }

    pub fn needs_cluster(self) -> bool {
        self.has_service() || matches!(self, Self::Admits(_))
    }

    /// Why the operator does not accept it, if it does not.
    pub fn only_for_run(self) -> Option<&'static str> {
        match self {
            Self::Admits(_) => Some(
                "admits is only for `installgate run`, since it needs the right to create: run the gate in a Job, \
                 and wait for that Job",
            ),
            Self::Command(_) => Some(
                "command is only for `installgate run --allow-commands`, since the operator runs no programs: \
                 run it in a Job, and wait for that Job",
            ),
            Self::Http(_) | Self::Tcp(_) => None,
        }
    }

    pub fn mistakes(self) -> Vec<Mistake> {
        match self {
            Self::Http(http) => {
                [service_mistakes(http.service.as_deref(), http.port.as_ref()), http.mistakes()].concat()
            }
            Self::Tcp(tcp) => {
                let is_malformed = tcp.address.as_deref().is_some_and(|address| host_and_port(address).is_none());
                let address = ("address", "write a host and a port, such as db.example.com:5432 or [fd00::1]:5432");
                let mut mistakes = service_mistakes(tcp.service.as_deref(), tcp.port.as_ref());
                mistakes.extend(is_malformed.then_some(address));
                mistakes
            }
            Self::Admits(object) => object.mistakes(),
            Self::Command(words) => made([
                (
                    words.first().is_none_or(String::is_empty),
                    ("", "write the program and then its arguments, such as [git, ls-remote, origin]"),
                ),
                (
                    words.iter().any(|word| word.contains('\0')),
                    ("", "no word of a command can contain a NUL character"),
                ),
            ]),
        }
    }

    /// What must be true of it, for people.
    pub fn expectation(self) -> String {
        match self {
            Self::Http(http) => http.expectation(),
            Self::Tcp(_) => "accepts a connection".into(),
            Self::Admits(_) => "admitted".into(),
            Self::Command(_) => "exits with 0".into(),
        }
    }
}

/// It goes into status, so it has no query, header or argument.
impl fmt::Display for Probe<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let service = |name: &str, port: Option<&ServicePort>| {
            format!("Service/{name}{}", port.map(|port| format!(" port {port}")).unwrap_or_default())
        };
        match self {
            Self::Http(http @ HttpProbe { service: Some(name), port, .. }) => {
                let path = http.path.as_deref().and_then(|path| path.split(['?', '#']).next());
                write!(out, "GET {} at {}", path.unwrap_or("/"), service(name, port.as_ref()))
            }
            Self::Http(http) => match http.url.as_deref().map(parse_url) {
                Some(Ok(url)) => {
                    let authority = url.authority().map_or("", |authority| authority.as_str());
                    write!(out, "GET {}://{authority}{}", url.scheme_str().unwrap_or_default(), url.path())
                }
                _ => out.write_str("GET"),
            },
            Self::Tcp(TcpProbe { service: Some(name), port, .. }) => {
                write!(out, "TCP {}", service(name, port.as_ref()))
            }
            Self::Tcp(tcp) => write!(out, "TCP {}", tcp.address.as_deref().unwrap_or_default()),
            Self::Admits(object) => write!(out, "dry run of {}/{}", object.kind(), object.name()),
            Self::Command(words) => {
                // A whole command line may have been written as one word.
                write!(out, "command {}", words.first().and_then(|it| it.split_whitespace().next()).unwrap_or_default())
            }
        }
    }
}

fn made<const N: usize>(checks: [(bool, Mistake); N]) -> Vec<Mistake> {
    checks.into_iter().filter_map(|(is_made, mistake)| is_made.then_some(mistake)).collect()
}

fn service_mistakes(service: Option<&str>, port: Option<&ServicePort>) -> Vec<Mistake> {
    made([
        (
            service.is_some_and(|name| !rules::is_label(name) || name.len() > limits::LABEL_CHARS),
            ("service", "write the Service's name alone, and any namespace beside the probe"),
        ),
        (
            port.is_some_and(|port| !port.is_valid()),
            ("port", "write the Service's port as a number from 1 to 65535, or by its name"),
        ),
    ])
}

impl ServicePort {
    fn is_valid(&self) -> bool {
        match &self.0 {
            Value::String(name) => rules::is_label(name),
            number => number.as_u64().is_some_and(|number| (1..=u16::MAX.into()).contains(&number)),
        }
    }

    /// Whether it means this entry of a Service's `ports`. A template may have put a number in quotes.
    pub fn matches(&self, declared: &Value) -> bool {
        let quoted = self.0.as_str().and_then(|text| text.parse::<u16>().ok());
        declared["port"] == self.0 || declared["name"] == self.0 || quoted.is_some_and(|port| declared["port"] == port)
    }
}

impl fmt::Display for ServicePort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::String(name) => out.write_str(name),
            number => number.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests;
