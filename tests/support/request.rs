//! An HTTP request, read the way that the API server's authorizer reads it.

use std::{collections::BTreeMap, time::Instant};

use bytes::Bytes;
use http::{HeaderValue, Method, header, request::Parts};

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Instant,
    /// get, list, watch, create, update, patch or delete.
    pub verb: &'static str,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// Empty for the core group.
    pub group: String,
    /// Such as `pods`, `pods/log` or `installgates/status`. Empty for discovery.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub accept: Option<HeaderValue>,
    pub body: Bytes,
}

impl Request {
    pub(super) fn parse(parts: &Parts, body: Bytes) -> Self {
        let path = parts.uri.path();
        let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query: BTreeMap<String, String> = query.into_owned().collect();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, rest) = match segments.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            ["apis", group] => (*group, &[][..]),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some((*namespace).to_owned()), rest),
            _ => (None, rest),
        };
        let verb = match parts.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if query.get("watch").is_some_and(|value| value == "true" || value == "1") => "watch",
            _ if rest.len() == 1 => "list",
            _ => "get",
        };
        let resource = [rest.first(), rest.get(2)].into_iter().flatten().copied().collect::<Vec<_>>().join("/");
        let name = rest.get(1).map(ToString::to_string);
        Self {
            at: Instant::now(),
            verb,
            path: path.into(),
            query,
            group: group.into(),
            resource,
            namespace,
            name,
            accept: parts.headers.get(header::ACCEPT).cloned(),
            body,
        }
    }

    pub fn is(&self, verb: &str, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    pub fn is_status_write(&self) -> bool {
        self.resource == "installgates/status" && self.verb != "get"
    }
}
