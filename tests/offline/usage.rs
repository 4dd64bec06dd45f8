//! Help, completions, pipes, and the exit codes that need no cluster.

use std::{fs, io, net::TcpListener, os::unix::fs::symlink, process::Command};

use crate::{GATE, installgate, support::*};

const CLUSTER_COMMANDS: [&[&str]; 4] = [&["run", "-f", "-"], &["wait", "a"], &["status", "a"], &["retry", "a"]];

#[test]
fn help_has_examples_and_knows_when_it_is_a_kubectl_plugin() {
    for command in ["run", "wait", "status", "retry", "lint", "crd", "completion"] {
        assert_contains(&installgate(&[command, "--help"]).run().succeeds(), &["Example"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-installgate");
    symlink(BINARY, &plugin).unwrap();
    assert_contains(&Command::new(plugin).args(["wait", "-h"]).run().succeeds(), &["Usage: kubectl installgate wait"]);
}

#[test]
fn each_shell_has_a_completion_script() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert_contains(&installgate(&["completion", shell]).run().succeeds(), &["INSTALLGATE_COMPLETE"]);
    }
}

#[test]
fn version_is_a_command_too() {
    assert_eq!(installgate(&["version"]).run().succeeds(), installgate(&["--version"]).run().succeeds());
    assert_eq!(installgate(&["version", "-o", "json"]).run().json()["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn bad_usage_exits_with_2() {
    for arguments in [
        &[][..],
        &["lint"],
        &["retry", "shop/db"],
        &["status", "-n", "a", "-n", "b"],
        &["run", "--rollback", "deploy/a"],
        &["run", "--", "helm", "template", "a", "b"],
        &["wait", "db", "-n", "../x"],
        &["status", "db", "-o", "xml"],
        &["status", "db", "--kubeconfig", "nowhere"],
    ] {
        installgate(arguments).run().exits_with(2);
    }
}

#[test]
fn a_cluster_that_cannot_be_reached_exits_with_3() {
    // A server of our own that hangs up on everyone.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", server.local_addr().unwrap())}}],
    });
    std::thread::spawn(move || server.incoming().for_each(drop));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, kubeconfig.to_string()).unwrap();

    let start = |arguments| installgate(arguments).env("KUBECONFIG", file.path()).start_with_input(GATE.as_bytes());
    for mut command in CLUSTER_COMMANDS.map(start) {
        assert_contains(&command.wait().exits_with(3).stderr, &["cannot reach the API server"]);
    }
    for arguments in CLUSTER_COMMANDS {
        assert_contains(&installgate(arguments).run_with_input(GATE).exits_with(3).stderr, &["kubeconfig"]);
    }
}

#[test]
fn run_refuses_bad_input_before_it_needs_a_cluster() {
    let run = |input: &str, flags: &[&str]| installgate(&["run", "-f", "-"]).args(flags).run_with_input(input);
    let two = format!("{GATE}---\n{}", GATE.replace("name: shop", "name: other"));
    assert_contains(&run(&two, &[]).exits_with(2).stderr, &["--name", "shop, other"]);
    run(&two, &["--name", "other"]).exits_with(3);
    assert_contains(&run(&GATE.replace("budget", "timeout"), &[]).exits_with(2).stderr, &["did you mean budget?"]);
    assert_contains(&run(GATE, &["-n", "elsewhere"]).exits_with(2).stderr, &["namespace shop", "elsewhere"]);
}

#[test]
fn a_closed_pipe_changes_neither_the_verdict_nor_the_error_output() {
    for (timeout, code) in [("1h", 0), ("1m", 1)] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut lint = installgate(&["lint", "-f", "tests/offline/gate.yaml", "-o", "json", "--timeout", timeout]);
        let output = lint.stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(code), &b""[..]));
    }
}
