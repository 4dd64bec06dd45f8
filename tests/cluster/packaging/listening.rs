//! The addresses that the manifests' `--listen` serves, on hosts with and without IPv6.
//!
//! Each operator has a network namespace of its own, with no API server in it. `/healthz` does not need one.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::read;
use crate::support::{BINARY, Run, assert_contains, has_program, json, skip};

const IPV4: &str = "127.0.0.1";
const IPV6: &str = "[::1]";

/// What a kernel that was booted with ipv6.disable=1 answers.
const NO_IPV6_SOCKETS: &str = "
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int domain, int type, int protocol) {
  if (domain != AF_INET6) return syscall(SYS_socket, domain, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}";

/// Runs the shell command `setup`, then the operator, and gives its log once it has answered on each of `hosts`.
fn serves(setup: &str, hosts: &[&str]) -> Option<String> {
    assert_contains(&read("deploy/operator/deployment.yaml"), &["--listen=:8080\n"]);
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "--pid", "--fork", "--kill-child", "sh", "-ec"]);
        command
    };
    if !has_program("unshare")
        || unshare().arg("ip link set lo up; ip address show to ::1 | grep .").run().code != Some(0)
    {
        skip("ip, IPv6, and the right to create namespaces");
        return None;
    }
    let folder = TempDir::new().unwrap();
    let kubeconfig = json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:6443"}}],
    });
    fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    fs::write(folder.path().join("no-ipv6.c"), NO_IPV6_SOCKETS).unwrap();
    let script = format!(
        r#"ip link set lo up
        {setup}
        KUBECONFIG=kubeconfig "$0" operator --listen=:8080 >log 2>&1 &
        for host; do "$0" run --url "http://$host:8080/healthz" --budget 1m || {{ cat log; exit 1; }}; done"#
    );
    let mut command = unshare();
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&folder);
    command.args([&script, BINARY]).args(hosts).run().succeeds();
    Some(fs::read_to_string(folder.path().join("log")).unwrap())
}

#[test]
fn both_families_are_served_whatever_the_hosts_default() {
    for only in [0, 1] {
        serves(&format!("echo {only} >/proc/sys/net/ipv6/bindv6only"), &[IPV4, IPV6]);
    }
}

/// As in a pod on an IPv4 network.
#[test]
fn ipv4_is_served_where_no_interface_has_ipv6() {
    serves("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6", &[IPV4]);
}

#[test]
fn ipv4_is_served_where_the_kernel_has_no_ipv6() {
    if let Some(log) = serves("cc -shared -fPIC -o no-ipv6.so no-ipv6.c; export LD_PRELOAD=$PWD/no-ipv6.so", &[IPV4]) {
        assert_contains(&log, &["listening on IPv4 alone"]);
    }
}
