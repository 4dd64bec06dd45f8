//! Probes that need no cluster, under `run` with no kubeconfig.

use std::{fs, path::Path, process::Command, time::Duration};

use crate::support::*;

/// With no kubeconfig and no variables but `PATH`.
fn installgate(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", "/nonexistent").args(arguments);
    command
}

fn gate(settings: &str, target: &Value) -> String {
    gate_file(&format!("links: [{{name: it, waitFor: [{target}], {settings}}}]"))
}

fn start(settings: &str, target: &Value, flags: &[&str]) -> Process {
    installgate(&["run", "-f", "-", "-o", "json"]).args(flags).start_with_input(gate(settings, target).as_bytes())
}

/// Whether one try holds, and what it saw.
fn try_once(http: &Value) -> (bool, String) {
    let output = start("budget: 0s", &json!({"http": http}), &[]).wait();
    let message = text(&link(&output.json()["status"], "it")["message"]).split_once(": ").unwrap().1.to_owned();
    (output.code == Some(0), message)
}

#[test]
fn http_says_what_it_last_saw_until_it_passes_and_keeps_secrets_out_of_status() {
    let (mut server, folder) = (Server::on_loopback(), tempfile::tempdir().unwrap());
    let http = json!({"url": server.url("/up?key=secret"), "headers": {"X-Key": "secret"}, "bodyContains": "ready"});
    let report = folder.path().join("junit.xml");
    let mut run = start("budget: 5m", &json!({"http": http}), &["--junit", report.to_str().unwrap()]);
    run.wait_for_output(&format!("GET {}: connection refused", server.url("/up")));
    server.answer(Answer::Http(503, "ready, secret"));
    run.wait_for_output("HTTP 503 Service Unavailable, not 200 to 299");
    server.answer(Answer::Http(200, "secret"));
    run.wait_for_output("HTTP 200 OK, but the text of bodyContains is not in the body");
    server.answer(Answer::Http(200, "secret and ready"));

    let (output, report) = (run.wait().exits_with(0), fs::read_to_string(report).unwrap());
    assert_contains(&report, &["<testcase", " name=\"it\"", "failures=\"0\""]);
    let told = format!("{}{}{report}", output.json()["status"], output.stderr);
    assert!(!told.to_lowercase().contains("secret"), "{told}");
    assert_contains(&server.requests()[0], &["GET /up?key=secret HTTP/1.1\r\n", "x-key: secret\r\n"]);
}

#[test]
fn a_failure_says_what_was_seen_and_reads_no_cluster() {
    let (server, folder) = (Server::on_loopback().answering(Answer::Http(500, "")), tempfile::tempdir().unwrap());
    let report = folder.path().join("junit.xml");
    let flags = ["run", "--url", &server.url("/"), "--budget=1s", "-ojson", "--junit", report.to_str().unwrap()];
    let status = installgate(&flags).run().exits_with(1).json()["status"].take();
    assert_eq!(status["links"][0]["reason"], "BudgetExceeded");
    assert_eq!(status["diagnostics"]["targets"][0]["expected"], "HTTP 200 to 299");
    assert!(items(&status["diagnostics"]["reads"]).is_empty(), "{status}");
    assert_contains(&fs::read_to_string(report).unwrap(), &["<failure", "HTTP 500 Internal Server Error"]);
}

#[test]
fn flags_make_links_of_probes_and_a_later_one_is_not_tried_early() {
    let (mut port, web) = (Server::on_loopback(), Server::on_loopback().answering(Answer::Http(204, "")));
    let mut run = installgate(&["run", "--tcp", &port.address.to_string(), "--then", "--url", &web.url("")]).start();
    run.wait_for_output("connection refused");
    assert_eq!(web.connections(), 0);
    port.answer(Answer::Nothing);
    run.wait().succeeds();
    assert_eq!((port.requests().len(), web.requests().len()), (0, 1));

    for (flag, value, advice) in [
        ("--url", "http://me:hunter2@127.0.0.1", "take the credentials out"),
        ("--tcp", "127.0.0.1", "write a host and a port"),
        ("deploy/a", "http://127.0.0.1/up", "write --url"),
    ] {
        let error = installgate(&["run", flag, value]).run().exits_with(2).stderr;
        assert!(error.contains(advice) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_redirect_is_a_status_like_any_other() {
    let elsewhere = Server::on_loopback().answering(Answer::Http(200, ""));
    let redirect = format!("HTTP/1.1 302 Found\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", elsewhere.url("/"));
    let server = Server::on_loopback().answering(Answer::Raw(redirect));
    let refused = "HTTP 302 Found, not 200 to 299; redirects are not followed";
    assert_eq!(try_once(&json!({"url": server.url("/")})), (false, refused.into()));
    assert!(try_once(&json!({"url": server.url("/"), "status": [200, "300-399"]})).0);
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn https_needs_a_certificate_that_is_trusted_and_for_the_name() {
    let (authority, other) = (Authority::new(), Authority::new());
    let server = Server::on_loopback().answering(Answer::Http(200, ""));
    let plain = server.url("/");
    server.present(&authority, "IP:127.0.0.1");
    let url = server.url("/");
    for http in [json!({"url": url}), json!({"url": url, "caBundle": other.pem()})] {
        let (holds, message) = try_once(&http);
        assert!(!holds && message.starts_with("its certificate is not trusted") && message.contains("caBundle"));
    }
    assert!(!try_once(&json!({"url": plain})).0);
    assert_eq!(server.requests().len(), 0);
    for bundle in [authority.pem(), authority.base64(), other.pem() + &authority.pem()] {
        assert!(try_once(&json!({"url": url, "caBundle": bundle})).0);
    }
    assert!(try_once(&json!({"url": url, "insecure": true})).0);

    server.present(&authority, "DNS:shop.example.com");
    assert_contains(
        &try_once(&json!({"url": url, "caBundle": authority.pem()})).1,
        &["not trusted", "shop.example.com"],
    );
    assert!(try_once(&json!({"url": url, "caBundle": authority.pem(), "headers": {"Host": "shop.example.com"}})).0);
}

#[test]
fn a_server_that_hangs_drips_or_never_ends_costs_one_try() {
    let (head, slow, fast) = ("HTTP/1.1 200 OK\r\n\r\n", Duration::from_millis(200), Duration::from_millis(1));
    let late = format!("{head}{}ready", "x".repeat(64 * 1024 - 4));
    let cases = [
        (Answer::Nothing, "no response within 5s"),
        (Answer::Endless("HTTP/1.1 200 OK\r\nA: ", "x".into(), slow), "no response within 5s"),
        (Answer::Endless(head, "x".into(), slow), "did not come within 5s"),
        (Answer::Endless(head, "x".repeat(10_000), fast), "not in the first 64 KiB"),
        (Answer::Endless("HTTP/1.1 200 OK\r\nA: ", "x".repeat(10_000), fast), "its head is too large"),
        (Answer::Endless("", "HTTP/1.1 102 Processing\r\n\r\n".repeat(1000), fast), "response"),
        (Answer::Raw(late), "not in the first 64 KiB"),
        (Answer::Raw("SSH-2.0-secret\r\n".into()), "not HTTP/1"),
        (Answer::Raw(String::new()), "closed without a response"),
    ];
    std::thread::scope(|scope| {
        for (answer, expected) in cases {
            scope.spawn(move || {
                let server = Server::on_loopback().answering(answer);
                let (holds, message) = try_once(&json!({"url": server.url("/"), "bodyContains": "ready"}));
                assert!(!holds && message.contains(expected), "{message}");
                assert_eq!(server.connections(), 1);
            });
        }
    });
    let split = Server::on_loopback().answering(Answer::Endless(head, "dy rea".into(), slow));
    assert!(try_once(&json!({"url": split.url("/"), "bodyContains": "ready"})).0);
}

#[test]
fn one_failed_try_starts_a_stability_window_again() {
    let mut server = Server::on_loopback().answering(Answer::Http(200, ""));
    let mut run = start("stableFor: 20s", &json!({"http": {"url": server.url("/")}}), &[]);
    wait_until("two tries", || server.requests().len() >= 2);
    server.answer(Answer::Http(503, ""));
    let before = server.requests().len();
    wait_until("a try to fail", || server.requests().len() > before + 1);
    let mended = jiff::Timestamp::now();
    server.answer(Answer::Http(200, ""));

    let status = run.wait().exits_with(0).json()["status"].take();
    assert!(timestamp(&link(&status, "it")["finishedAt"]).duration_since(mended).as_secs() >= 20);
}

#[test]
fn a_url_goes_through_the_callers_proxy() {
    let mut proxy = Server::on_loopback().answering(Answer::Http(200, ""));
    let mut run = installgate(&["run", "--url", "http://shop.invalid/up"]);
    run.env("http_proxy", format!("me:pw@{}", proxy.address)).run().succeeds();
    assert_contains(&proxy.requests()[0], &["GET http://shop.invalid/up ", "proxy-authorization: Basic bWU6cHc="]);

    proxy.answer(Answer::Http(407, ""));
    let any_answer = gate("budget: 0s", &json!({"http": {"url": "http://shop.invalid", "status": "200-499"}}));
    let output = installgate(&["run", "-f", "-"]).env("http_proxy", proxy.url("")).run_with_input(any_answer);
    assert_contains(&output.exits_with(1).stdout, &["HTTP 407", &format!("(through the proxy {})", proxy.url(""))]);
}

fn script(folder: &Path, script: &str) -> Value {
    json!({"command": ["sh", "-c", format!("cd \"$0\"; {script}"), folder]})
}

#[test]
fn a_command_runs_only_when_allowed_with_no_shell_and_no_input() {
    let folder = tempfile::tempdir().unwrap();
    let mut target =
        script(folder.path(), "echo secret; echo secret >&2; echo \"$1\" $(cat) >>seen; test -e done || exit 7");
    target["command"].as_array_mut().unwrap().push(json!("$HOME; *"));
    assert_contains(&start("", &target, &[]).wait().exits_with(2).stderr, &["command sh", "--allow-commands"]);
    assert!(!folder.path().join("seen").exists());

    let mut run = start("", &target, &["--allow-commands"]);
    run.wait_for_output("command sh: exited with 7");
    fs::write(folder.path().join("done"), "").unwrap();
    let output = run.wait().exits_with(0);
    assert!(!format!("{}{}", output.json()["status"], output.stderr).contains("secret"));
    assert!(fs::read_to_string(folder.path().join("seen")).unwrap().lines().all(|line| line == "$HOME; *"));

    let missing = start("budget: 0s", &json!({"command": ["test -e /"]}), &["--allow-commands"]).wait().exits_with(1);
    assert_contains(&missing.stderr, &["the program was not found"]);
}

#[test]
fn a_command_leaves_no_process_behind() {
    let is_alive = |id: &str| fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    let cases = [
        ("wait", None, 1),
        ("true", None, 0),
        ("wait", Some(Signal::INT), 130),
        ("wait", Some(Signal::TERM), 143),
        ("wait", Some(Signal::HUP), 143),
    ];
    for (then, signal, code) in cases {
        let folder = tempfile::tempdir().unwrap();
        let ids = || fs::read_to_string(folder.path().join("ids")).unwrap_or_default();
        let target = script(folder.path(), &format!("trap '' TERM INT; sleep 600 & echo $$ $! >>ids; {then}"));
        // The tests themselves may run under nohup.
        let mut run = Command::new("env");
        run.args(["--default-signal", BINARY, "run", "-f", "-", "-ojson", "--allow-commands"]);
        let mut run = run.start_with_input(gate(if signal.is_some() { "" } else { "budget: 0s" }, &target).as_bytes());
        wait_until("it to run", || !ids().is_empty());
        if let Some(signal) = signal {
            run.signal(signal);
        }
        let output = run.wait().exits_with(code);
        assert!(code != 1 || output.stderr.contains("did not end within 10s"));
        wait_until("its processes to end", || !ids().split_whitespace().any(is_alive));
    }
}

#[test]
fn lint_shows_probes_and_says_which_are_only_for_run() {
    let admits =
        json!({"admits": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "1"}}});
    let lint = |target: &Value| installgate(&["lint", "-f", "-"]).run_with_input(gate("", target));
    let output = lint(&admits).exits_with(0);
    assert_contains(&output.stdout, &["dry run of ConfigMap/a: admitted"]);
    assert_contains(&output.stderr, &["warning: spec.links[0].waitFor[0].admits", "in a Job"]);
    let output = lint(&json!({"http": {"service": "web", "port": "web", "status": 401}})).exits_with(0);
    assert!(output.stdout.contains("GET / at Service/web port web: HTTP 401") && output.stderr.is_empty());
    assert_contains(&lint(&json!({"http": {"service": "web", "pth": "/"}})).exits_with(2).stderr, &["pth", "path"]);
    let error = lint(&json!({"command": "git fetch"})).exits_with(2).stderr;
    assert!(error.contains("write a list") && !error.contains("apiVersion"), "{error}");
}
