//! The route to the server: direct, or through which proxy.

use std::net::TcpListener;

use super::{
    servers::{ForwardProxy, tls_front},
    *,
};

/// Asserts that kubectl and `installgate` each ask the proxy for `expected`, or else leave it alone.
#[track_caller]
fn assert_route(config: &Kubeconfig, proxy: &ForwardProxy, variables: &[(&str, &str)], expected: Option<&str>) {
    let expected = Vec::from_iter(expected);
    let command = |program| {
        let mut command = config.command(program);
        command.envs(variables.iter().copied());
        command
    };
    command("kubectl").args(["get", "serviceaccount", "default"]).run().succeeds();
    assert_eq!(proxy.take_requests(), expected, "kubectl with {variables:?}");
    assert_contains(&command(BINARY).args(["status", "a"]).run().exits_with(2).stderr, &["/a does not exist"]);
    assert_eq!(proxy.take_requests(), expected, "installgate with {variables:?}");
}

#[test]
fn proxy_variables_choose_the_route_as_for_kubectl() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let loopback = text(&config.cluster["server"]).to_owned();
    let proxy = ForwardProxy::to(&loopback);
    let (bare, port) = (proxy.address.to_string(), loopback.rsplit(':').next().unwrap());
    let (url, tunnel) = (format!("http://{bare}"), Some("CONNECT "));
    assert_route(&config, &proxy, &[("HTTPS_PROXY", &url)], None);

    // Two spellings of the test's own server that Go does not count as loopback.
    let (by_address, by_name) = (format!("https://0.0.0.0:{port}"), format!("https://LOCALHOST:{port}"));
    config.cluster["tls-server-name"] = json!("kubernetes");
    for (server, no_proxy, expected) in [
        (&by_address, "", tunnel),
        (&by_address, "a.example,,b.example,", tunnel),
        (&by_address, "a.example, 0.0.0.0 ,", None),
        (&by_address, &format!("0.0.0.0:{port}"), None),
        (&by_address, "0.0.0.0:1", tunnel),
        (&by_address, "0.0.0.0/8", None),
        (&by_name, "a.example localhost", tunnel),
        (&by_name, "a.example,,localhost", None),
        (&by_name, ".localhost", tunnel),
    ] {
        config.cluster["server"] = json!(server);
        assert_route(&config, &proxy, &[("HTTPS_PROXY", &url), ("NO_PROXY", no_proxy)], expected);
    }
    assert_route(&config, &proxy, &[("https_proxy", &bare)], tunnel);
    assert_route(&config, &proxy, &[("HTTP_PROXY", &url), ("ALL_PROXY", &url)], None);
}

#[test]
fn proxy_url_is_used_whatever_no_proxy_says() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let proxy = ForwardProxy::to(text(&config.cluster["server"]));
    let (address, pki) = (proxy.address, ns.cluster.folder().join("pki"));
    for (url, expected) in [
        (format!("http://{address}"), "CONNECT "),
        (format!("http://me:p%40ss@{address}"), "CONNECT me:p@ss"),
        (tls_front(&pki.join("apiserver.crt"), &pki.join("apiserver.key"), &address.to_string()), "CONNECT "),
        (format!("socks5://{address}"), "SOCKS "),
        (format!("socks5://me:p%40ss@{address}"), "SOCKS me:p@ss"),
    ] {
        config.cluster["proxy-url"] = json!(url);
        assert_route(&config, &proxy, &[("NO_PROXY", "*")], Some(expected));
    }

    let (_serving, plain) = kubectl_proxy(&ns);
    let proxy = ForwardProxy::to(&plain);
    config.cluster =
        json!({"server": format!("http://{plain}"), "proxy-url": format!("http://me:pass@{}", proxy.address)});
    assert_route(&config, &proxy, &[], Some("FORWARD me:pass"));
}

#[test]
fn a_proxy_that_hangs_up_is_named_without_its_password() {
    let ns = Namespace::new();
    let (mut config, listener) = (Kubeconfig::of(&ns), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    config.cluster["proxy-url"] = json!(format!("http://me:hunter2@{address}"));
    let error = config.command(BINARY).args(["status", "a"]).run().exits_with(3).stderr;
    assert!(error.contains(&format!("through the proxy http://{address}")) && !error.contains("hunter2"), "{error}");
}
