//! The hosts that a container's environment and arguments name.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::health::Fields;

const MOST_NAMES: usize = 200;

/// A host is known by what stands beside it: a scheme or a user, a port, or the name of a setting or a tool.
static HOST: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
    let host = "([a-z][a-z0-9.-]*)";
    let setting = r"(?i:host|addr|server|url|uri|endpoint|service|svc|broker|dsn)\w*[= ]";
    let after = Regex::new(&format!(r"(?:://|@|{setting}|-h |\b(?:nslookup|ping|curl|wget)(?: -\S+)* ){host}"));
    Some([after.ok()?, Regex::new(&format!(r"\b{host}[: ]\d{{2,5}}\b")).ok()?])
});

/// What may be the names of Services in `namespace`.
pub(super) fn services_named(container: &Value, namespace: &str) -> BTreeSet<String> {
    let variables = container.items("env").iter().map(|it| format!("{}={}", it.text("name"), it.text("value")));
    let arguments = container.items("command").iter().chain(container.items("args")).filter_map(Value::as_str);
    let texts: Vec<_> = variables.chain([arguments.collect::<Vec<_>>().join(" ")]).collect();
    let found = texts.iter().flat_map(|text| HOST.iter().flatten().flat_map(|host| host.captures_iter(text)));
    let hosts = found.filter_map(|found| Some(found.get(1)?.as_str()));
    hosts.filter_map(|host| service_of(host, namespace)).take(MOST_NAMES).map(str::to_owned).collect()
}

fn service_of<'a>(host: &'a str, namespace: &str) -> Option<&'a str> {
    match host.trim_end_matches('.').split('.').collect::<Vec<_>>()[..] {
        [service] => Some(service),
        [service, place, ..] | [_, service, place, ..] if place == namespace => Some(service),
        // A StatefulSet's pod.
        [pod, service] if pod.ends_with(|last: char| last.is_ascii_digit()) => Some(service),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_written_like_a_host_of_this_namespace_counts() {
        for (container, is_named) in [
            ("env: [{name: URL, value: 'postgres://me:pw@db/shop'}]", true),
            ("env: [{name: DB_HOST, value: db}]", true),
            ("env: [{name: SEEDS, value: 'a:9042,db.web.svc:9042'}]", true),
            ("env: [{name: PRIMARY_HOST, value: db-0.db}]", true),
            ("command: [sh, -c, 'until nc -z db 5432; do sleep 1; done']", true),
            ("args: [--host, db]", true),
            ("args: [nslookup, db]", true),
            ("env: [{name: ROLE, value: db}]", false),
            ("env: [{name: HOST, value: db.prod.svc}]", false),
            ("args: [migrate, db]", false),
        ] {
            let names = services_named(&serde_saphyr::from_str(container).unwrap(), "web");
            assert_eq!(names.contains("db"), is_named, "{container}: {names:?}");
        }
    }
}
