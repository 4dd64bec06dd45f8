//! Inside a pod, the commands choose between a kubeconfig and the pod's own ServiceAccount as kubectl does.

use std::{fs, process::Command};

use crate::support::*;

/// A pod's view of the world: its account mounted where the kubelet puts it, in a mount namespace of its own.
pub struct Pod<'a> {
    ns: &'a Namespace,
    account: Kubeconfig<'a>,
}

impl<'a> Pod<'a> {
    pub fn new(ns: &'a Namespace) -> Self {
        let own = format!("--serviceaccount={}:default", ns.name);
        ns.kubectl(&["create", "clusterrolebinding", &ns.name, "--clusterrole=view", &own]).run().succeeds();
        let account = Kubeconfig::of(ns);
        account.file("ca.crt", fs::read(text(&account.cluster["certificate-authority"])).unwrap());
        account.file("token", ns.cluster.token(&ns.name, "default"));
        account.file("namespace", &ns.name);
        Self { ns, account }
    }

    pub fn command(&self, program: &str, kubeconfig: &str) -> Command {
        let script = r#"mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
                        ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@""#;
        let server: http::Uri = text(&self.account.cluster["server"]).parse().unwrap();
        let mut command = self.ns.command("unshare", &["--mount", "sh", "-c", script]);
        command.arg(&self.account.folder).arg(program).env("HOME", &self.account.folder).env("KUBECONFIG", kubeconfig);
        command.env("KUBERNETES_SERVICE_HOST", server.host().unwrap());
        command.env("KUBERNETES_SERVICE_PORT", server.port().unwrap().as_str());
        command
    }
}

fn account_of(ns: &Namespace) -> Value {
    ns.object("v1", "ServiceAccount", "default").get()["metadata"]["uid"].take()
}

#[test]
fn a_kubeconfig_that_does_not_load_is_never_replaced_by_the_pods_account() {
    let (home, other) = (Cluster::with_node().namespace(), Namespace::new());
    let (pod, config) = (Pod::new(&home), Kubeconfig::of(&other));
    other.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}");
    let absent =
        "links: [{name: a, budget: 0s, waitFor: [{apiVersion: v1, kind: ConfigMap, name: old, state: Absent}]}]";
    let run =
        |kubeconfig: &str| pod.command(BINARY, kubeconfig).args(["run", "-f", "-"]).run_with_input(gate_file(absent));

    let with_missing = format!("{}:missing", config.save().display());
    assert_eq!(account_seen_by_both(|program| pod.command(program, &with_missing)), account_of(&other));
    run(&with_missing).exits_with(1);

    let mut dangling = config.json();
    dangling["current-context"] = json!("gone");
    for (content, message) in [(dangling.to_string(), r#"no context "gone""#), ("a: [".into(), "bad:")] {
        let bad = config.file("bad", content).display().to_string();
        pod.command("kubectl", &bad).args(["get", "serviceaccounts"]).run().fails();
        assert_contains(&run(&bad).exits_with(3).stderr, &[message]);
    }
}

#[test]
fn what_a_kubeconfig_leaves_open_comes_from_the_pod() {
    let (home, other) = (Cluster::with_node().namespace(), Namespace::new());
    let (pod, mut config) = (Pod::new(&home), Kubeconfig::of(&other));
    let seen = |kubeconfig: &str| account_seen_by_both(|program| pod.command(program, kubeconfig));
    assert_eq!(seen(""), account_of(&home));
    assert_eq!(seen("missing"), account_of(&home));
    let warned = pod.command(BINARY, "missing").args(["status", "a"]).run().stderr;
    assert_contains(&warned, &["warning: missing does not exist, so this pod's own ServiceAccount"]);

    config.context["namespace"].take();
    assert_eq!(seen(&config.save().display().to_string()), account_of(&home));
    config.context = json!({"namespace": other.name});
    assert_eq!(seen(&config.save().display().to_string()), account_of(&other));
}
