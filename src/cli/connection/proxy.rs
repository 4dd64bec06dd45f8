//! Chooses the proxy for a server by Go's rules, which kubectl follows. kube's NO_PROXY parser is private, and refuses
//! a list with an empty entry, such as one with a trailing comma.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use super::environment::Environment;
use crate::cluster::transport::{Proxy, host_of, port_of};

/// `proxy_url` is the kubeconfig's, and applies whatever the environment says.
pub fn choose(server: &Uri, proxy_url: &str, environment: &Environment) -> Result<Option<Proxy>, String> {
    if !proxy_url.is_empty() {
        return parse(proxy_url, "proxy-url").map(Some);
    }
    let variable = |name: &str| environment.get(name).or_else(|| environment.get(&name.to_lowercase()));
    let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let mut exceptions = variable("NO_PROXY").unwrap_or_default().split(',');
    let is_direct = is_loopback(server) || exceptions.any(|entry| covers(&entry.trim().to_lowercase(), server));
    variable(name).filter(|_| !is_direct).map(|url| parse(url, name)).transpose()
}

pub fn is_loopback(server: &Uri) -> bool {
    host_of(server) == "localhost" || address_of(host_of(server)).is_some_and(|address| address.is_loopback())
}

fn address_of(host: &str) -> Option<IpAddr> {
    host.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Whether one entry of NO_PROXY is for this server.
fn covers(entry: &str, server: &Uri) -> bool {
    let server_host = host_of(server).to_lowercase();
    let server_address = address_of(&server_host);
    if let Ok(network) = entry.parse::<IpNet>() {
        return server_address.is_some_and(|address| network.contains(&address));
    }
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if address_of(entry).is_none() => (host.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let domain = host.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(host);
    let is_host = match (address_of(host), server_address) {
        (None, None) if domain.starts_with('.') => server_host.ends_with(domain),
        (None, None) => !domain.is_empty() && (server_host == domain || server_host.ends_with(&format!(".{domain}"))),
        (address, server_address) => address == server_address,
    };
    entry == "*" || (is_host && (port.is_empty() || port == port_of(server).to_string()))
}

/// An error names the `setting` and not the URL, which may contain a password.
fn parse(url: &str, setting: &str) -> Result<Proxy, String> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
    let scheme = match scheme.to_lowercase().as_str() {
        "http" => "http",
        "https" => "https",
        "socks5" | "socks5h" => "socks5",
        _ => return Err(format!("{setting} must begin with http://, https:// or socks5://")),
    };
    let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
    let authority = rest.split('/').next().unwrap_or_default();
    let address = super::resolve::parse_url(&format!("{scheme}://{authority}"));
    let address = address.ok_or_else(|| format!("{setting} is not a URL such as http://proxy.example.com:3128"))?;
    Ok(Proxy { address, login: login.map(|(user, password)| (decode(user), decode(password))) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(server: &str, proxy_url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let proxy = choose(&server.parse().unwrap(), proxy_url, &Environment { variables, pod: None })?;
        Ok(proxy.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn no_proxy_is_read_as_in_go() {
        let (name, address, six) = ("https://API.example.com", "https://192.0.2.7:6443", "https://[2001:db8::1]:6443");
        for (server, no_proxy, is_direct) in [
            (name, "", false),
            (name, ",, ,", false),
            (name, "a, Example.com ,,", true),
            (name, "a example.com", false),
            (name, "ample.com", false),
            (name, ".example.com", true),
            (name, "*.example.com", true),
            (name, ".api.example.com", false),
            (name, "api.example.com:443", true),
            (name, "api.example.com:6443", false),
            (name, ":443", false),
            (name, "a,*", true),
            (address, "192.0.2.7", true),
            (address, "192.0.2.7:6443", true),
            (address, "192.0.2.7:443", false),
            (address, "192.0.2.1/24", true),
            (address, "192.0.3.0/24,2.7,.7", false),
            (six, "2001:db8:0::1", true),
            (six, "[2001:db8::1]:6443", true),
            (six, "2001:db8::/32", true),
            (six, "2001:db8::2", false),
            ("https://localhost:6443", "", true),
            ("https://127.0.0.2", "", true),
            ("https://[::1]", "", true),
        ] {
            let found = route(server, "", &[("HTTPS_PROXY", "proxy:3128"), ("NO_PROXY", no_proxy)]).unwrap();
            assert_eq!(found.is_none(), is_direct, "{server} with NO_PROXY={no_proxy}");
        }
    }

    #[test]
    fn the_setting_is_chosen_by_scheme_and_proxy_url_wins() {
        let all = [("HTTPS_PROXY", ""), ("https_proxy", "socks5h://s"), ("HTTP_PROXY", "a:1"), ("http_proxy", "b")];
        assert_eq!(route("https://api", "", &all), Ok(Some("socks5://s".into())));
        assert_eq!(route("http://api", "", &all), Ok(Some("http://a:1".into())));
        assert_eq!(route("https://api", "", &[("ALL_PROXY", "a"), ("HTTP_PROXY", "a")]), Ok(None));
        assert_eq!(route("https://localhost", "https://p/", &[("NO_PROXY", "*")]), Ok(Some("https://p".into())));
    }

    #[test]
    fn a_login_is_decoded_and_never_shown() {
        let proxy = parse("me%40corp:p@ss%3A@proxy:3128", "HTTPS_PROXY").unwrap();
        assert_eq!(
            (proxy.to_string(), proxy.login),
            ("http://proxy:3128".into(), Some(("me@corp".into(), "p@ss:".into())))
        );
        for url in ["ftp://me:hunter2@proxy", "http://me:hunter2@", "me:hunter2"] {
            let error = parse(url, "HTTPS_PROXY").unwrap_err();
            assert!(error.starts_with("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
        }
    }
}
