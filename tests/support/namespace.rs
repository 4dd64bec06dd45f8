//! A namespace of one test's own, and the way to everything in it.

use std::{ffi::OsStr, path::PathBuf, process::Command, thread};

use serde_json::{Value, json};

use super::{
    ApiError, BINARY, BUSYBOX, Cluster, Gate, Kind, Object, OperatorBuilder, WIDGET_API, documents, gate::GATE_API,
    items, text, wait_for, yaml,
};

/// Gates carry this label with their namespace's name, and a test's operator watches only those.
const SHARD_LABEL: &str = "test";

pub struct Namespace {
    pub name: String,
    pub cluster: Cluster,
    kubeconfig: PathBuf,
}

impl Namespace {
    /// A new namespace in the shared cluster.
    pub fn new() -> Self {
        Cluster::shared().namespace()
    }

    pub(super) fn create(cluster: &Cluster) -> Self {
        Self::named(cluster, &format!("test-{:08x}", fastrand::u32(..)))
    }

    pub fn named(cluster: &Cluster, name: &str) -> Self {
        cluster.api().post("/api/v1/namespaces", &json!({"metadata": {"name": name}})).unwrap();
        let namespace = Self::existing(cluster, name);
        namespace.object("v1", "ServiceAccount", "default").wait_until("it exists, as pods require", |_| true);
        namespace
    }

    /// A namespace that something else creates.
    pub fn existing(cluster: &Cluster, name: &str) -> Self {
        Self { name: name.to_owned(), cluster: cluster.clone(), kubeconfig: cluster.kubeconfig_for(name, None, None) }
    }

    /// `test=NAME`: the label that a gate needs for this namespace's operator to see it.
    pub fn shard(&self) -> String {
        format!("{SHARD_LABEL}={}", self.name)
    }

    /// An `apiVersion` that no other test uses, for kinds that come and go.
    pub fn own_api(&self) -> String {
        format!("{}.example.com/v1", self.name)
    }

    /// An operator for this namespace's gates, which it trusts.
    pub fn operator(&self) -> OperatorBuilder {
        OperatorBuilder::new(&self.cluster).shard(&self.shard()).trusting(&[&self.name])
    }

    /// Applies a YAML stream, `status` included, and returns its last object.
    #[track_caller]
    pub fn apply(&self, stream: &str) -> Object {
        let mut last = None;
        for manifest in documents(stream) {
            last = Some(self.try_apply(manifest).unwrap());
        }
        last.expect("nothing to apply")
    }

    /// Applies one manifest. A gate gets the shard's label, unless it has one.
    #[track_caller]
    pub fn try_apply(&self, mut manifest: Value) -> Result<Object, ApiError> {
        if manifest["kind"] == "InstallGate" && manifest["metadata"]["labels"][SHARD_LABEL].is_null() {
            manifest["metadata"]["labels"][SHARD_LABEL] = self.name.as_str().into();
        }
        Object::apply(self.cluster.api(), Some(&self.name), &manifest)
    }

    /// Creates or replaces a gate, given the YAML of its spec.
    #[track_caller]
    pub fn gate(&self, name: &str, spec: &str) -> Gate {
        self.try_gate(name, &yaml(spec)).unwrap()
    }

    #[track_caller]
    pub fn try_gate(&self, name: &str, spec: &Value) -> Result<Gate, ApiError> {
        self.try_apply(
            json!({"apiVersion": GATE_API, "kind": "InstallGate", "metadata": {"name": name}, "spec": spec}),
        )?;
        Ok(self.gate_named(name))
    }

    /// A gate whose one link, `only`, has these settings and waits for a widget.
    #[track_caller]
    pub fn gate_on_widget(&self, name: &str, widget: &str, settings: &str) -> Gate {
        let target = format!("{{apiVersion: {WIDGET_API}, kind: Widget, name: {widget}}}");
        self.gate(name, &format!("links: [{{name: only, {settings}, waitFor: [{target}]}}]"))
    }

    /// A gate that something else creates.
    pub fn gate_named(&self, name: &str) -> Gate {
        Gate::new(self, name)
    }

    /// Creates a `Widget` (`example.com/v1`) that is not ready until `set_ready(true)`.
    #[track_caller]
    pub fn widget(&self, name: &str) -> Object {
        if self.cluster.api().get(&format!("/apis/{WIDGET_API}/widgets?limit=1")).is_err() {
            Kind::new(WIDGET_API, "Widget").install(&self.cluster);
        }
        let manifest = json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}, "spec": {}});
        let widget = self.try_apply(manifest).unwrap();
        widget.set_ready(false);
        widget
    }

    /// Creates a Deployment of one pod labelled `app=NAME`, which idles if there is a node to run it.
    #[track_caller]
    pub fn deployment(&self, name: &str) -> Object {
        let container = json!({"name": "main", "image": BUSYBOX, "command": ["sleep", "1d"]});
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        self.try_apply(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}))
            .unwrap()
    }

    #[track_caller]
    pub fn object(&self, api_version: &str, kind: &str, name: &str) -> Object {
        Object::new(self.cluster.api(), api_version, kind, Some(&self.name), name)
    }

    /// The objects that match a label selector, which may be empty.
    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str, selector: &str) -> Vec<Value> {
        let api = self.cluster.api();
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", selector).finish();
        let list = api.get(&format!("{}?{query}", api.collection(api_version, kind, Some(&self.name)))).unwrap();
        items(&list["items"]).to_vec()
    }

    /// Plays the kubelet where there is none: waits for `count` pods and reports them ready. The real controllers
    /// then update their workloads.
    #[track_caller]
    pub fn make_pods_ready(&self, selector: &str, count: usize) {
        let found = || Some(self.list("v1", "Pod", selector)).filter(|pods| pods.len() >= count);
        for pod in wait_for(&format!("{count} pods with {selector}"), found) {
            let pod = self.object("v1", "Pod", text(&pod["metadata"]["name"]));
            pod.patch_status(&json!({"phase": "Running"}));
            pod.set_ready(true);
        }
    }

    /// The administrator's kubeconfig, with this as its default namespace.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// A program that acts as the administrator, in this namespace by default.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = self.cluster.command(program);
        command.env("KUBECONFIG", &self.kubeconfig).args(arguments);
        command
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        self.command("kubectl", arguments)
    }

    pub fn helm(&self, arguments: &[&str]) -> Command {
        self.command("helm", arguments)
    }

    pub fn installgate(&self, arguments: &[&str]) -> Command {
        self.command(BINARY, arguments)
    }
}

impl Drop for Namespace {
    /// Shows a failed test's gates. The namespace stays: deleting it costs the server a call for every kind.
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        let path = format!("/apis/{GATE_API}/namespaces/{}/installgates?limit=5", self.name);
        for gate in items(&self.cluster.api().get(&path).unwrap_or_default()["items"]) {
            let shown = json!({"generation": gate["metadata"]["generation"], "status": gate["status"]});
            let shown = serde_saphyr::to_string(&shown).unwrap_or_default();
            eprintln!("---- gate {}/{}\n{shown:.8000}", self.name, text(&gate["metadata"]["name"]));
        }
    }
}
