//! Kubeconfigs to vary, and a way to tell whether they take `installgate` where they take kubectl.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{BINARY, Namespace, Output, Run, text, yaml};

/// A spec that captures the UID of the ServiceAccount `default`, which differs in every cluster and namespace.
pub const LOOK_AT_ACCOUNT: &str = "
    budget: 0s
    links: [{name: a, waitFor: [{apiVersion: v1, kind: ServiceAccount, name: default, capture: {uid: metadata.uid}}]}]";

/// The input of `run -f -`, given the YAML of a spec.
pub fn gate_file(spec: &str) -> String {
    json!({"apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate", "metadata": {"name": "app"}, "spec": yaml(spec)})
        .to_string()
}

/// Asserts that kubectl and `installgate`, each made by `command`, reach one cluster and namespace. Gives the UID.
#[track_caller]
pub fn account_seen_by_both(command: impl Fn(&str) -> Command) -> String {
    let get = ["get", "serviceaccount", "default", "--output=jsonpath={.metadata.uid}"];
    let expected = command("kubectl").args(get).run().succeeds();
    let run = command(BINARY).args(["run", "-f", "-", "-o", "json"]).run_with_input(gate_file(LOOK_AT_ACCOUNT));
    assert_eq!(text(&run.exits_with(0).json()["status"]["captured"]["uid"]), expected);
    expected
}

/// A kubeconfig with one context, which begins as the administrator's in a test's namespace.
pub struct Kubeconfig<'a> {
    pub cluster: Value,
    pub user: Value,
    pub context: Value,
    /// Holds the file, and whatever it refers to.
    pub folder: PathBuf,
    namespace: &'a Namespace,
}

impl<'a> Kubeconfig<'a> {
    pub fn of(namespace: &'a Namespace) -> Self {
        let original = yaml(&fs::read_to_string(namespace.kubeconfig()).unwrap());
        Self {
            cluster: original["clusters"][0]["cluster"].clone(),
            user: original["users"][0]["user"].clone(),
            context: json!({"cluster": "c", "user": "u", "namespace": namespace.name}),
            folder: tempfile::tempdir_in(namespace.cluster.folder()).unwrap().keep(),
            namespace,
        }
    }

    pub fn json(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "x",
            "contexts": [{"name": "x", "context": self.context}],
            "clusters": [{"name": "c", "cluster": self.cluster}],
            "users": [{"name": "u", "user": self.user}],
        })
    }

    /// Writes a file beside the kubeconfig.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let (path, draft) = (self.folder.join(name), self.folder.join("draft"));
        fs::write(&draft, content).and_then(|()| fs::rename(draft, &path)).unwrap();
        path
    }

    pub fn save(&self) -> PathBuf {
        self.file("config", self.json().to_string())
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = self.namespace.cluster.command(program);
        command.env("KUBECONFIG", self.save());
        command
    }

    /// Asserts that kubectl and `installgate` both reach the test's namespace, once `adjust` has had each command.
    #[track_caller]
    pub fn reaches_with(&self, adjust: impl Fn(&mut Command) -> &mut Command) {
        let uid = account_seen_by_both(|program| {
            let mut command = self.command(program);
            adjust(&mut command);
            command
        });
        assert_eq!(uid, self.namespace.object("v1", "ServiceAccount", "default").get()["metadata"]["uid"]);
    }

    #[track_caller]
    pub fn reaches(&self) {
        self.reaches_with(|command| command);
    }

    /// Runs a gate that passes wherever the cluster can be read.
    pub fn run(&self) -> Output {
        self.command(BINARY).args(["run", "-f", "-"]).run_with_input(gate_file(LOOK_AT_ACCOUNT))
    }

    /// Asserts that kubectl fails and that `installgate` exits with 3, and gives its reason.
    #[track_caller]
    pub fn is_refused(&self) -> String {
        self.command("kubectl").args(["get", "serviceaccount", "default"]).run().fails();
        self.run().exits_with(3).stderr
    }
}
