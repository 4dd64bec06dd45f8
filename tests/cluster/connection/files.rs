//! Finding, merging and reading kubeconfig files.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

#[test]
fn an_empty_namespace_means_default() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    config.context["namespace"] = json!("");
    let default = ns.cluster.api().get("/api/v1/namespaces/default/serviceaccounts/default").unwrap();
    assert_eq!(account_seen_by_both(|program| config.command(program)), default["metadata"]["uid"]);

    let absent = "links: [{name: a, budget: 0s, waitFor: [{apiVersion: v1, kind: ServiceAccount, name: default, state: Absent}]}]";
    config.command(BINARY).args(["run", "-f", "-"]).run_with_input(gate_file(absent)).exits_with(1);
    config.reaches_with(|command| command.args(["-n", &ns.name]));
}

#[test]
fn files_are_merged_and_missing_or_empty_ones_skipped() {
    let ns = Namespace::new();
    let config = Kubeconfig::of(&ns);
    let mut elsewhere = config.json();
    elsewhere["contexts"][0]["context"]["namespace"] = json!("kube-system");
    config.file("elsewhere", elsewhere.to_string());
    config.file("empty", "");
    config.file(
        "blank",
        "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nclusters: null\nusers: null\npreferences: {}\n",
    );
    for list in ["config:missing", "missing:config", "blank:config", ":empty::config:config", "config:elsewhere"] {
        config.reaches_with(|command| command.current_dir(&config.folder).env("KUBECONFIG", list));
    }
    config.reaches_with(|command| {
        command.current_dir(&config.folder).env("KUBECONFIG", "elsewhere").arg("--kubeconfig=config")
    });
    config.reaches_with(|command| command.args(["--kubeconfig=", "--context="]));

    fs::create_dir(config.folder.join(".kube")).unwrap();
    config.file(".kube/config", config.json().to_string());
    config.reaches_with(|command| command.env("KUBECONFIG", "").env("HOME", &config.folder));
}

#[test]
fn a_path_is_relative_to_the_file_that_holds_it() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    config.file("ca.crt", fs::read(text(&config.cluster["certificate-authority"])).unwrap());
    config.file("token", text(&config.user["token"]));
    (config.cluster["certificate-authority"], config.user) = (json!("ca.crt"), json!({"tokenFile": "./token"}));
    let first = Kubeconfig::of(&ns).file("first", "current-context: x");
    config
        .reaches_with(|command| command.env("KUBECONFIG", format!("{}:{}", first.display(), config.save().display())));
}

#[test]
fn a_file_may_be_wrapped_or_saved_on_windows() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    let pem = fs::read_to_string(text(&config.cluster["certificate-authority"].take())).unwrap();
    let data = BASE64_STANDARD.encode(format!("# The cluster's\n{pem}").replace('\n', "\r\n"));
    let lines: Vec<_> = data.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    config.cluster["certificate-authority-data"] = json!(lines.join("\n") + "\n");
    config.reaches();

    let windows = format!("\u{feff}{}", serde_saphyr::to_string(&config.json()).unwrap().replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let path = config.file("windows", bytes);
        config.reaches_with(|command| command.env("KUBECONFIG", &path));
    }
}

#[test]
fn a_mistake_is_named_and_no_secret_is_quoted() {
    let ns = Namespace::new();
    let config = Kubeconfig::of(&ns);
    let with = |pointer: &str, value: Value| {
        let mut changed = config.json();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed.to_string()
    };
    let context = &config.json()["contexts"][0];
    for (content, message) in [
        (with("/current-context", json!("gone")), r#"no context "gone""#),
        (with("/contexts", json!([context, context])), r#"two entries named "x""#),
        (with("/users/0/user", json!("hunter2")), "users[0].user has the wrong type"),
        (with("/users/0/user", json!({"tokenFile": "gone"})), "cannot read tokenFile"),
        (with("/clusters/0/cluster/certificate-authority", json!("config")), "holds no PEM certificate"),
        (with("/clusters/0/cluster/server", json!("https://")), "server is not a URL"),
        (with("/contexts/0/context/namespace", json!("a/b")), r#"the namespace "a/b""#),
        ("hunter2".into(), "bad:1"),
    ] {
        let bad = config.file("bad", content);
        config.command("kubectl").env("KUBECONFIG", &bad).args(["get", "serviceaccount", "default"]).run().fails();
        let error = config.command(BINARY).env("KUBECONFIG", &bad).args(["status", "a"]).run().exits_with(3).stderr;
        assert!(error.contains(message) && !error.contains("hunter2"), "{error}");
        config.command(BINARY).args(["status", "a", "--kubeconfig"]).arg(&bad).run().exits_with(2);
    }
}

#[test]
fn a_server_with_no_scheme_is_plain_http_and_gets_no_credentials() {
    let ns = Namespace::new();
    let mut config = Kubeconfig::of(&ns);
    config.cluster["server"] = json!(text(&config.cluster["server"]).replace("https://", ""));
    config.command("kubectl").args(["get", "serviceaccount", "default"]).run().fails();
    assert_contains(&config.command(BINARY).args(["status", "a"]).run().exits_with(3).stderr, &["with https://"]);

    let (_serving, address) = kubectl_proxy(&ns);
    config.cluster["server"] = json!(address);
    config.user["token"] = json!("would be refused");
    config.reaches();
}

#[test]
fn a_kubeconfig_from_a_pipe_serves_the_links_after_a_probe() {
    let (ns, port) = (Namespace::new(), Server::on_loopback().answering(Answer::Nothing));
    let account = "{apiVersion: v1, kind: ServiceAccount, name: default}";
    let probe = format!("{{tcp: {{address: '{}'}}}}", port.address);
    let gate =
        gate_file(&format!("links: [{{name: a, waitFor: [{probe}]}}, {{name: b, budget: 10s, waitFor: [{account}]}}]"));
    for script in [r#""$0" run -f - --kubeconfig <(cat "$1")"#, r#"KUBECONFIG=<(cat "$1") "$0" run -f -"#] {
        let mut run = ns.command("bash", &["-c", script, BINARY]);
        let output = run.arg(ns.kubeconfig()).env_remove("KUBECONFIG").run_with_input(&gate).succeeds();
        assert_contains(&output, &[&format!("Gate {}/app passed", ns.name)]);
    }
}
